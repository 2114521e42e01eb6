"""Compares what two engines made of the same request."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from typing import NamedTuple

from aliasing.tools.comparing import settings
from aliasing.tools.comparing.results import NEAR_TIE, NOT_SHOWN, Finding
from aliasing.tools.comparing.rounding import Rounding, Tally
from aliasing.tools.recording.describe import LOWEST
from aliasing.tools.recording.file import Entry

CONTEXT = 40
#: Rounding affects some requests more than the average one.
_SLACK = 1.5


class Answer(NamedTuple):
    request: Entry
    engine: Entry
    #: 0 if it was greedy.
    temperature: float
    #: Where the engine, replaying a greedy request, most wanted another token.
    choice: Entry | None

    @property
    def mode(self) -> str:
        return str(self.engine["config"]["model"].get("logprobs_mode") or "raw_logprobs").lower()


def tally(old: Answer, new: Answer) -> Tally:
    """Of every token that both runs scored after the same tokens."""
    a, b, found = old.request, new.request, Tally()
    if "pooled" in a or "pooled" in b:
        return found
    are_logits = old.mode.endswith("logits")
    if len(a["prompt_logprobs"]) == len(b["prompt_logprobs"]):
        _count(found, a["prompt_logprobs"][1:], b["prompt_logprobs"][1:], 1, are_logits)
    if old.mode == new.mode:
        before, after, scale = a["logprobs"][: common(a["tokens"], b["tokens"])], b["logprobs"], 1.0
        if old.mode.startswith("processed"):  # Temperature magnifies rounding, which also moves the edge of top_p.
            kept = [pair for pair in zip(before, after, strict=False) if LOWEST not in pair]
            before, after, scale = [pair[0] for pair in kept], [pair[1] for pair in kept], min(old.temperature or 1, 1)
        _count(found, before, after, scale, are_logits)
    return found


def _count(found: Tally, old: list[float | None], new: list[float | None], scale: float, are_logits: bool) -> None:
    for a, b in zip(old, new, strict=False):
        if a is None or b is None:  # NaN, on one side as far off as a number can be.
            difference, weight = 0 if a is b else LOWEST, 1.0
        else:
            difference, weight = (b - a) * scale, 1 if are_logits else -math.expm1(min(a, b, 0))
        found.tokens += 1
        found.weight += weight
        found.absolute += abs(difference)
        found.signed += difference


def findings(old: Answer, new: Answer, numbers: Tally, rounding: Rounding, pairs: int) -> Iterator[Finding]:
    """At most one difference, and whatever keeps this pair, one of so many, from showing that the runs agree."""
    a, b = old.request, new.request
    if "pooled" in a or "pooled" in b:
        yield from _of_pooled(a.get("pooled", {}), b.get("pooled", {}), rounding)
        return
    excess = numbers.excess(rounding, pairs, _SLACK)
    output = _of_tokens(old, new, rounding, pairs)
    if output and (output.layer == "output" or not excess):
        yield output
    elif excess:
        yield Finding("numbers", f"after {a['prompt_text'][-CONTEXT:]!r}, log-probabilities {excess}")
    scored = [len(each["logprobs"]) >= len(each["tokens"]) for each in (a, b)]
    if scored[0] != scored[1] or len(a["prompt_logprobs"]) != len(b["prompt_logprobs"]):
        yield Finding(NOT_SHOWN, "one run lacks log-probabilities that the other has")
    elif old.mode != new.mode:
        yield Finding(NOT_SHOWN, f"one run has {old.mode} and the other {new.mode}; give both the same logprobs_mode")
    elif not any(scored) and (old.temperature or new.temperature) and not output:
        yield Finding(NOT_SHOWN, "neither run has the log-probabilities of its samples; record them again")


def _of_tokens(old: Answer, new: Answer, rounding: Rounding, pairs: int) -> Finding | None:
    a, b = old.request, new.request
    split = common(a["tokens"], b["tokens"])
    if split < min(len(a["tokens"]), len(b["tokens"])):
        if not old.temperature and not new.temperature:
            return _of_split(a, b, split, rounding, pairs)
        if "replays" in a or "replays" in b:
            return Finding(NOT_SHOWN, "the engine did not emit the old tokens; is ALIASING_RECORD set in its workers?")
        return Finding(NOT_SHOWN, "the runs sampled different tokens; record the new one with --replay")
    if a["tokens"] != b["tokens"]:
        where = describe_place(a["tokens"], b["tokens"], a["text"], b["text"])
        return Finding("output", where, "A real difference: one run ended there, and the other went on.")
    if a["finish"] != b["finish"]:
        what = str(settings.Difference("finish_reason", a["finish"], b["finish"]))
        return Finding("output", what, settings.remedy((old.engine, new.engine)))
    if a["text"] != b["text"]:
        return Finding(
            "output", _describe_texts(a["text"], b["text"]), "The tokens are the same, and their text is not."
        )
    # Of two replays of one run, both may have wanted the same other token.
    wanted = [each.choice for each in (old, new) if each.choice]
    if wanted and not (len(wanted) == 2 and len({(each["place"], each["token"]) for each in wanted}) == 1):
        choice = max(wanted, key=lambda each: each["lead"])
        if choice["lead"] > rounding.most(1, pairs * len(a["tokens"])):
            what = f"at token {choice['place']} of the answer to {a['prompt_text'][-CONTEXT:]!r}"
            return Finding("output", what, f"Left to itself, it takes id {choice['token']}, by {choice['lead']:.3g}.")
    return None


def _of_split(a: Entry, b: Entry, place: int, rounding: Rounding, pairs: int) -> Finding:
    """Two greedy runs chose different tokens. Together, their leads are how far their scores are apart."""
    where = describe_place(a["tokens"], b["tokens"], a["text"], b["text"])
    leads = [_lead(own["top"][place], other["tokens"][place]) for own, other in ((a, b), (b, a)) if own["top"][place:]]
    if not leads:
        return Finding("output", where, "A real difference, or a near tie: neither run has log-probabilities.")
    apart = sum(lead for lead, _ in leads)
    if len(leads) == 2:
        apart = max(apart, _distance(a["logprobs"][place], b["logprobs"][place]))
    if apart > rounding.most(1, pairs):
        return Finding("output", where, f"A real difference: the scores of the two tokens are {apart:.3g} apart.")
    if not all(is_exact or lead <= 2 * rounding.size for lead, is_exact in leads):
        return Finding(NOT_SHOWN, "greedy outputs part at what may be a tie; record the new run with --replay")
    return Finding(NEAR_TIE, where, f"Rounding explains {apart:.3g}. What follows is compared only in a --replay.")


def _lead(top: list[list[float | None]], rival: int) -> tuple[float, bool]:
    """By how much a run preferred its token to the rival, and whether that is exact. If not, it is at least that."""
    ids, values = top
    return _distance(values[0], values[ids.index(rival) if rival in ids else -1]), rival in ids


def _of_pooled(a: Entry, b: Entry, rounding: Rounding) -> Iterator[Finding]:
    if a.get("shape") != b.get("shape"):
        yield Finding("output", str(settings.Difference("shape", a.get("shape"), b.get("shape"))))
        return
    length = math.hypot(*(each or 0 for each in a["values"]))
    error = math.hypot(*map(_distance, a["values"], b["values"])) / (length or 1)
    if error > rounding.embedding:
        what = f"the pooled outputs differ by {error:.3g} of their length, and rounding explains {rounding.embedding}"
        yield Finding("numbers", what)


def _distance(a: float | None, b: float | None) -> float:
    """None is NaN."""
    return abs(a - b) if a is not None and b is not None else 0 if a is b else math.inf


def common(a: list[int], b: list[int]) -> int:
    """How many tokens they begin with alike."""
    if a == b:
        return len(a)
    return next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


def describe_place(a: list[int], b: list[int], first: str, second: str) -> str:
    """Where two lists of tokens part, in their texts if that shows it."""
    token = common(a, b)
    if first == second:
        return f"at token {token}: ids {a[token : token + 4]} -> {b[token : token + 4]}"
    return f"at token {token}, {_describe_texts(first, second)}"


def _describe_texts(first: str, second: str) -> str:
    start = len(os.path.commonprefix([first, second]))
    old, new = (each[start : start + CONTEXT] for each in (first, second))
    return f"after {first[max(0, start - CONTEXT) : start]!r}: {old!r} -> {new!r}"
