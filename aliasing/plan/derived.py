"""The changes that follow from two signatures of one callable, and need no declaration."""

import ast
import contextlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from aliasing.plan.calls import Step, common_start
from aliasing.plan.change import Action, Change, Form, Target
from aliasing.plan.signatures import Signature


def literal(text: str | None) -> tuple[Any, ...]:
    """The value of a default, or nothing where the history has only a name for it."""
    with contextlib.suppress(ValueError, SyntaxError):
        return tuple(value for value in [ast.literal_eval(text or "")] if value is not ...)
    return ()


def lost_keywords(
    target: Target, method: str, others: Iterable[tuple[str, Signature]], now: Signature, form: Form = "keyword"
) -> Iterator[Change]:
    """``others`` are the signatures of other releases, nearest first. A keyword is harmless with its default there."""
    seen = set(now.names)
    for release, other in others:
        heirs = renamed_in_place(other, now)
        for name in (name for name in other.names if name not in seen):
            why = "nothing is known to do what it " + ("did" if form == "keyword" else "does")
            why += f", though {heirs[name]} stands in its place" if name in heirs else ""
            if default := literal(other.defaults.get(name)):
                why += f", so only its default, {default[0]!r}, is accepted"
            yield Change(target, method, form, name, "refuse", release, "", why, default)
        seen.update(other.names)


def renamed_in_place(then: Signature, now: Signature) -> dict[str, str]:
    """Parameters that have gone, each with the one that came to stand between the same neighbours."""
    matcher = SequenceMatcher(None, then.positional, now.positional, autojunk=False)
    runs = [
        (then.positional[i:j], now.positional[k:m]) for tag, i, j, k, m in matcher.get_opcodes() if tag == "replace"
    ]
    pairs = (pair for old, new in runs for pair in zip(old, new, strict=False))
    return {old: new for old, new in pairs if old not in now.names and new not in then.names}


class Recipe(NamedTuple):
    """How to give a call its meaning. Of the keywords that result, some may be for the planner."""

    kept: int  # how many arguments stay positional
    names: tuple[str, ...]  # the keywords for the rest
    defaults: dict[str, Any]
    steps: list[Step]


class OldCalls:
    """What calls of one callable meant in one release. ``defaults`` are those to put back."""

    def __init__(
        self,
        target: Target,
        method: str,
        release: str,
        signatures: tuple[Signature, Signature],
        defaults: Mapping[str, Any],
        declared: Collection[Change] = (),
    ) -> None:
        self._then, self._now = then, now = signatures

        def change(form: Form, name: str, there: str, here: str, action: Action = "translate") -> Change:
            return Change(
                target,
                method,
                form,
                name,
                action,
                release,
                "",
                f"{there} in vLLM {release}, and {here} here",
                is_exact=True,
            )

        self._defaults = {
            name: (value, change("default", name, f"is {value!r}", now.defaults.get(name, "another")))
            for name, value in defaults.items()
        }
        self._uncertain: dict[int, Change] = {}
        self._names = list(then.positional)
        translated = {each.name for each in declared if each.action != "refuse"}
        for old, new in renamed_in_place(then, now).items():
            is_alike, is_required = old in new or new in old, old in then.required and new in now.required
            if (is_alike or is_required) and old not in translated:
                self._names[index := self._names.index(old)] = new
                if not (is_alike and is_required):
                    self._uncertain[index] = change("position", "", f"has {old} as number {index + 1}", new, "note")
        self._stable = stable = common_start(self._names, now.positional)
        if now.takes_args and stable == len(now.positional):  # It passes the rest on.
            self._stable = stable = len(self._names)
        there, here = ("".join(each.positional[stable : stable + 1]) or "none" for each in signatures)
        self._order = change("position", "", f"has {there} as number {stable + 1}", here)
        self.result = None
        if not then.returns_the_same(now):
            derived = change("result", "", f"is {_result(then)}", _result(now), "note")
            self.result = next((each for each in declared if each.form == "result"), derived)

    @property
    def changes(self) -> list[Change]:
        """All that some call would meet."""
        order = [self._order] * (self._stable < len(self._names))
        return [
            *self._uncertain.values(),
            *order,
            *(each for _, each in self._defaults.values()),
            *filter(None, [self.result]),
        ]

    def recipe(self, count: int, keywords: Collection[str], is_complete: bool = True) -> Recipe | None:
        """None for a call that needs nothing. One that its release would have rejected is from a branch for another."""
        then, given = self._then, [*self._names[:count], *keywords]
        is_newer = not then.takes_keywords and any(
            name in self._now.names and name not in then.names for name in keywords
        )
        if is_newer or then.misfit(count, keywords, False):
            return None
        changes, kept = [change for index, change in self._uncertain.items() if index < count], count
        if self._stable < count <= len(self._names):
            changes, kept = [*changes, self._order], self._stable
        elif self._stable < len(self._names) < count:  # What went to *args cannot be given by keyword.
            changes.append(self._order._replace(action="note"))
        missing = {name: pair for name, pair in self._defaults.items() if is_complete and name not in given}
        changes += [*(each for _, each in missing.values()), *filter(None, [self.result])]
        defaults = {name: value for name, (value, _) in missing.items()}
        return Recipe(kept, tuple(self._names[kept:count]), defaults, list(map(Step, changes))) if changes else None


def _result(signature: Signature) -> str:
    shape = f"a tuple of {signature.returns}" if signature.returns > 1 else "one value"
    return f"a coroutine that gives {shape}" if signature.is_async else shape
