"""Goes through the pairs, finds the first layer at which each parts, and then judges the runs as wholes."""

from __future__ import annotations

import bisect
import functools
from collections.abc import Iterator

from aliasing.tools.comparing import evidence, outputs, rounding, settings
from aliasing.tools.comparing.index import Indexed, Recording, most
from aliasing.tools.comparing.pairing import pair
from aliasing.tools.comparing.results import NEAR_TIE, NOT_SHOWN, Comparison, Finding, Place
from aliasing.tools.comparing.rounding import BFLOAT16, TRUNCATED_BFLOAT16, Rounding, Tally
from aliasing.tools.recording.file import Entry

_HIDDEN = (
    "kernels that truncate bfloat16 may explain the differences, but so may another rotary base, adapter or update, "
    "and the files do not both show those; record both runs again on the V1 engine, or in float32"
)


class _Stretches:
    """The log-probabilities between one weight update and the next. Together, requests show what none does alone."""

    def __init__(self) -> None:
        self._found: dict[tuple[int | None, bool, Rounding], tuple[Place, Tally]] = {}

    def add(self, place: Place, has_adapter: bool, allowed: Rounding, numbers: Tally) -> None:
        for update in (place.update, None):
            self._found.setdefault((update, has_adapter, allowed), (place, Tally()))[1].add(numbers)

    def findings(self, has_evidence: bool) -> Iterator[Finding]:
        """The first stretch that rounding does not explain, or else the run as a whole."""
        for (update, has_adapter, allowed), (place, numbers) in sorted(
            self._found.items(), key=lambda each: (each[0][0] is None, each[1][0])
        ):
            if excess := numbers.excess(allowed, len(self._found)):
                which = f"{numbers.tokens} tokens" + " with an adapter" * has_adapter
                when = "of the whole run" if update is None else "from there to the next weight update or the end"
                yield Finding("numbers", f"over the {which} {when}, log-probabilities {excess}", place=place)
                return
            if update is None and numbers.is_suspect(allowed):
                yield Finding(NOT_SHOWN, "the log-probabilities differ by more than is usual; record more requests")
            elif allowed == TRUNCATED_BFLOAT16 and not has_evidence and numbers.is_suspect(BFLOAT16):
                yield Finding(NOT_SHOWN, _HIDDEN)


def compare(old: Recording, new: Recording) -> Comparison:
    result = Comparison([each.versions for each in (old, new)])
    found, stretches, met = pair(old, new), _Stretches(), set()
    result.pairs, result.free, result.updates = len(found.pairs), new.free, most(old.updates)
    in_order = sorted(old.requests)

    def place_of(request: Indexed) -> Place:
        return Place(bisect.bisect(in_order, request), request.updates)

    @functools.lru_cache(1024)
    def of_parameters(*ids: str) -> list[Finding]:
        engines = old.engines[ids[2]], new.engines[ids[3]]
        differences = settings.of_parameters(old.parameters(ids[0]), new.parameters(ids[1]), engines)
        causes = dict.fromkeys(filter(None, (settings.cause_of(each, engines) for each in differences)))
        return [Finding("parameters", "; ".join(map(str, differences)), " ".join(causes))] * bool(differences)

    found.pairs.sort()
    if behind := evidence.first_behind(old, new, found.pairs):
        what = f"the new engine's weights changed at {most(new.updates)} of the old one's {result.updates} updates"
        result.add(Finding("numbers", what, "A weight update did not arrive.", place_of(behind)))
    for finding in evidence.of_rotary(old, new, place_of(found.pairs[0][0])) if found.pairs else ():
        result.add(finding)
    for first, second in found.pairs:
        before, after, place = _answer(old, first), _answer(new, second), place_of(first)
        a, b, engines = before.request, after.request, (before.engine, after.engine)
        if (ids := (a["engine"], b["engine"])) not in met:
            met.add(ids)
            _configurations(engines, result)
        result.sampled += bool(before.temperature or after.temperature)
        findings = [*_prompts(a, b, engines), *of_parameters(a["parameters"], b["parameters"], *ids)][:1]
        if not findings:
            allowed, numbers = max(map(_rounding, (old, new), engines)), outputs.tally(before, after)
            findings += evidence.of_adapters(first, second, engines)
            findings = findings or list(outputs.findings(before, after, numbers, allowed, result.pairs))
            stretches.add(place, a.get("lora") is not None, allowed, numbers)
            result.numbers.add(numbers)
        for finding in findings:
            result.add(finding._replace(place=place))
    for finding in stretches.findings(evidence.is_complete(old, new)):
        is_earlier = result.first_place and finding.place and finding.place < result.first_place
        if is_earlier or not result.counts["numbers"]:  # Otherwise a request has already shown it.
            result.add(finding, int(finding.layer != NOT_SHOWN))
    for own, other, left in zip((old, new), (new, old), found.left, strict=True):
        if left and result.pairs and not (other.is_partial or own.is_at_its_limit):
            text = own.at(left[0].offset)["prompt_text"][-2 * outputs.CONTEXT :]
            what = f"{len(left)} only in {own.path}, such as {text!r}"
            result.add(Finding("prompt", what, place=place_of(left[0]) if own is old else None), len(left))
        elif left and result.pairs:
            reason = f"{len(left)} requests are only in {own.path}, and a recording stopped early"
            result.add(Finding(NOT_SHOWN, reason), 0)
    for reason in _gaps(old, new, result):
        result.add(Finding(NOT_SHOWN, reason), 0)
    if any(_rounding(own, each) == TRUNCATED_BFLOAT16 for own in (old, new) for each in own.engines.values()):
        result.notes.insert(
            0, "a run's kernels may truncate bfloat16, which can hide a small fault; float32 shows more"
        )
    if old.is_at_its_limit and new.is_at_its_limit:
        result.notes.insert(0, "both recordings stopped at their limits, so the rest of the runs is not compared")
    return result


def _answer(recording: Recording, indexed: Indexed) -> outputs.Answer:
    request = recording.at(indexed.offset)
    temperature = 0 if recording.is_greedy else recording.parameters(request["parameters"]).get("temperature") or 0
    choice = recording.choices.get((request["engine"], request["arrival"]))
    return outputs.Answer(request, recording.engines[request["engine"]], temperature, choice)


def _rounding(recording: Recording, engine: Entry) -> Rounding:
    return rounding.of_dtype(engine["config"]["model"].get("dtype"), recording.may_truncate)


def _gaps(old: Recording, new: Recording, result: Comparison) -> Iterator[str]:
    """Why the files, as wholes, cannot show that the runs agree."""
    yield from filter(None, (old.flaw, new.flaw))
    if old.is_at_its_limit != new.is_at_its_limit:
        yield f"{(old if old.is_at_its_limit else new).path} hit its limit before the other; --max-requests raises it"
    if not result.pairs:
        empty = [f"{each.path} is empty" for each in (old, new) if not each.requests]
        yield f"{' and '.join(empty) or 'no request is in both files'}, so nothing was compared"
    if result.counts[NEAR_TIE] > 2 + result.numbers.tokens / 4:
        yield "too few tokens come before the near ties; record the new run with --replay"


def _configurations(engines: tuple[Entry, Entry], result: Comparison) -> None:
    for difference in settings.of_configurations(*engines):
        if difference.is_decisive:
            result.add(Finding("configuration", str(difference)))
        elif str(difference) not in result.notes:
            result.notes.append(str(difference))


def _prompts(a: Entry, b: Entry, engines: tuple[Entry, Entry]) -> Iterator[Finding]:
    if a["prompt"] != b["prompt"]:
        cause = ""
        if engines[0].get("chat_template") != engines[1].get("chat_template"):
            cause = "The tokenizer's chat template differs."
        elif "developer" in a["prompt_text"] and "developer" not in b["prompt_text"]:
            cause = f"The role 'developer' is no longer passed to the template. {settings.remedy(engines)}".strip()
        where = outputs.describe_place(a["prompt"], b["prompt"], a["prompt_text"], b["prompt_text"])
        yield Finding("prompt", where, cause)
    elif (a.get("lora") is None) != (b.get("lora") is None):  # Trainers name them by the time.
        yield Finding("parameters", str(settings.Difference("lora_request", a.get("lora"), b.get("lora"))))
