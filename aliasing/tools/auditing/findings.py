"""What the notes of all processes come to, as text and as JSON."""

from __future__ import annotations

import dataclasses
import fnmatch
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from aliasing.tools.auditing import notes
from aliasing.tools.auditing.notes import Note

VERSION = 1
RAN, NEVER_RAN, OVERWRITTEN, NOT_WATCHED = "ran", "never ran", "overwritten", "not watched"

Place = dict[str, Any]


@dataclasses.dataclass
class Finding:
    """One patch or override. docs/keeping-patches.md has the fields."""

    target: str
    kind: str
    state: str
    fails: bool
    idle: bool
    who: str
    path: str
    line: int
    defined: Place | None
    overwritten_by: Place | None
    reason: str
    made_in: list[Place]
    ran_in: list[Place]


@dataclasses.dataclass
class Audit:
    findings: list[Finding]
    #: Whether any process has imported vLLM.
    saw_vllm: bool
    #: The patterns of idle patches that match none.
    unmatched: list[str]

    @property
    def fails(self) -> bool:
        return any(each.fails for each in self.findings)

    def as_json(self, status: int) -> dict[str, Any]:
        patches = list(map(dataclasses.asdict, self.findings))
        return {
            "version": VERSION,
            "status": status,
            "saw_vllm": self.saw_vllm,
            "patches": patches,
            "unmatched": self.unmatched,
        }

    def lines(self) -> Iterator[str]:
        for line in self._lines():
            yield "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)

    def _lines(self) -> Iterator[str]:
        for each in self.findings:
            mark = "  FAILS" if each.fails else "  as expected" if each.idle and each.state == NEVER_RAN else ""
            yield f"{each.state:<13}{each.target}{mark}"
            how = "overridden" if each.kind == "override" else f"assigned on the {each.kind}"
            yield f"{'':<13}{how} by {each.who}, {_where(dataclasses.asdict(each))}"
            details = [each.reason] if each.reason else []
            details += [f"overwritten by {by['who']}, {_where(by)}" for by in [each.overwritten_by] if by]
            names = sorted({process["name"] for process in each.ran_in})
            details += [f"ran in {', '.join(names)}"] if names else []
            yield from (f"{'':<13}{detail}" for detail in details)
        yield from (f"No patch matches {pattern!r}, which is expected to be idle." for pattern in self.unmatched)
        if not self.saw_vllm:
            yield "No process was seen to import vLLM."
        else:
            states = [each.state for each in self.findings]
            counts = ", ".join(f"{states.count(state)} {state}" for state in dict.fromkeys(states))
            yield f"Patches and overrides of vLLM: {counts or 'none'}."


def audit_of(folder: str, idle: Sequence[str]) -> Audit:
    every = list(notes.read(folder))
    by_key: dict[str, list[Note]] = {}
    keys: dict[str, list[str]] = {}
    for note in every:
        for token in note.get("tokens", ()):
            keys.setdefault(token, []).append(note["key"])
    for note in every:
        for key in [note["key"]] if "key" in note else keys.get(note.get("token", ""), []):
            by_key.setdefault(key, []).append(note)
    made = (each for each in by_key.values() if any(note["event"] == notes.MADE for note in each))
    findings = sorted((_finding(each, idle) for each in made), key=lambda each: (each.fails, each.path, each.line))
    unmatched = [pattern for pattern in idle if not any(_matches(each.target, pattern) for each in findings)]
    return Audit(findings, bool(every), unmatched)


def _finding(own: list[Note], idle: Sequence[str]) -> Finding:
    made, runs = ([note for note in own if note["event"] == event] for event in (notes.MADE, notes.RAN))
    facts = list({_process(note): note for note in made}.values())  # Each process's last word.
    first = min(facts, key=lambda note: (note["site"] is None, bool(note["problem"])))
    turns = (note for note in own if note["event"] in (notes.OVERWRITTEN, notes.BACK, notes.RAN_AGAIN))
    last = {note["event"]: note for note in {_process(note): note for note in turns}.values()}
    # A forked worker may show that a patch which its parent displaced is still called.
    overwriting = None if notes.RAN_AGAIN in last else last.get(notes.OVERWRITTEN)
    is_watched = any(note["tokens"] for note in made)
    state = OVERWRITTEN if overwriting else RAN if runs else NEVER_RAN if is_watched else NOT_WATCHED
    is_idle = any(_matches(first["target"], pattern) for pattern in idle)
    is_needed = (first["kind"] != "override" or bool(first["problem"])) and not is_idle
    return Finding(
        first["target"],
        first["kind"],
        state,
        fails=state == OVERWRITTEN or (state == NEVER_RAN and is_needed),
        idle=is_idle,
        **_place(first["site"] or first["defined"]),
        defined=first["defined"] and _place(first["defined"]),
        overwritten_by=_place(overwriting["by"]) if overwriting and overwriting["by"] else None,
        reason=_reason(first, state),
        made_in=_processes(made),
        ran_in=_processes(runs),
    )


def _reason(made: Note, state: str) -> str:
    if state == NOT_WATCHED:
        return "it is no Python function, so its calls cannot be seen"
    if state == NEVER_RAN and made["problem"]:
        return f"vLLM cannot call it: {made['problem']}"
    if state == NEVER_RAN and made["site"] is None:
        return "it was found a moment after it was assigned, and a call in that moment would have been missed"
    return ""


def _matches(target: str, pattern: str) -> bool:
    """The pattern may leave out the module, and the class."""
    return any(fnmatch.fnmatchcase(target.replace(":", "."), start + pattern.replace(":", ".")) for start in ("", "*."))


def _place(site: Sequence[Any]) -> Place:
    return dict(zip(("who", "path", "line"), site, strict=True))


def _where(place: Place) -> str:
    return f"{place['path'].removeprefix(os.getcwd() + os.sep)}:{place['line']}"


def _process(note: Note) -> tuple[str, int]:
    return note["process"]["host"], note["process"]["pid"]


def _processes(some: Iterable[Note]) -> list[Place]:
    return list({_process(note): note["process"] for note in some}.values())
