"""Goes through the pairs, and finds the first layer at which each parts."""

from __future__ import annotations

import functools
import math
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from aliasing.libraries.vllm import admission, chats
from aliasing.tools.comparing import settings
from aliasing.tools.comparing.pairing import pair
from aliasing.tools.comparing.reading import Entry, Recording

LAYERS = ("configuration", "prompt", "parameters", "output", "numbers")
_EXAMPLES, _CONTEXT = 3, 40


class Rounding(NamedTuple):
    """The most that rounding is taken to explain."""

    logprob: float
    tie: float  # between the log-probabilities of two tokens
    embedding: float  # as a share of its length


_ROUNDING = {"float32": Rounding(0.01, 0.01, 0.002), "float16": Rounding(0.1, 0.05, 0.01)}
_OF_BFLOAT16 = Rounding(0.5, 0.25, 0.05)


class Finding(NamedTuple):
    layer: str  # or "near tie"
    what: str
    cause: str = ""


@dataclass
class Comparison:
    versions: list[dict[str, str]]
    pairs: int = 0
    sampled: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    examples: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def first_layer(self) -> str | None:
        return next((layer for layer in LAYERS if self.counts[layer]), None)

    def add(self, finding: Finding, count: int = 1) -> None:
        self.counts[finding.layer] += count
        if sum(each.layer == finding.layer for each in self.examples) < _EXAMPLES and finding not in self.examples:
            self.examples.append(finding)


def compare(old: Recording, new: Recording) -> Comparison:
    result = Comparison([next(iter(each.engines.values()))["versions"] for each in (old, new)])
    found, met = pair(old, new), set()

    @functools.lru_cache(1024)
    def of_parameters(*ids: str) -> list[Finding]:
        engines = old.engines[ids[2]], new.engines[ids[3]]
        differences = settings.of_parameters(old.parameters(ids[0]), new.parameters(ids[1]), engines)
        causes = dict.fromkeys(filter(None, (settings.cause_of(each, engines) for each in differences)))
        return [Finding("parameters", "; ".join(map(str, differences)), " ".join(causes))] * bool(differences)

    for first, second in found.pairs:
        a, b = old.at(first.offset), new.at(second.offset)
        engines = old.engines[a["engine"]], new.engines[b["engine"]]
        if (ids := (a["engine"], b["engine"])) not in met:
            met.add(ids)
            _configurations(engines, result)
        is_sampled = any(
            own.parameters(each["parameters"]).get("temperature") and not own.is_greedy
            for own, each in ((old, a), (new, b))
        )
        result.pairs, result.sampled = result.pairs + 1, result.sampled + is_sampled
        findings = [*_prompts(a, b, engines), *of_parameters(a["parameters"], b["parameters"], *ids)]
        if finding := next(iter(findings), None) or next(_outputs(a, b, engines, is_sampled), None):
            result.add(finding)
    for own, other, left in zip((old, new), (new, old), found.left, strict=True):
        if left and (own.is_partial or other.is_partial):
            result.notes.append(f"{len(left)} requests are only in {own.path}; a recording stopped early")
        elif left:
            text = own.at(left[0].offset)["prompt_text"][-2 * _CONTEXT :]
            result.add(Finding("prompt", f"{len(left)} only in {own.path}, such as {text!r}"), len(left))
    return result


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
            cause = settings.explanation(engines, chats.keep_developer_role.change.label)
        yield Finding("prompt", _place(a["prompt"], b["prompt"], a["prompt_text"], b["prompt_text"]), cause)
    elif a.get("lora") != b.get("lora") and None in (a.get("lora"), b.get("lora")):  # Trainers name them by the time.
        yield Finding("parameters", str(settings.Difference("lora_request", a.get("lora"), b.get("lora"))))


def _outputs(a: Entry, b: Entry, engines: tuple[Entry, Entry], is_sampled: bool) -> Iterator[Finding]:
    rounding = max(_ROUNDING.get(each["config"]["model"].get("dtype"), _OF_BFLOAT16) for each in engines)
    if "pooled" in a or "pooled" in b:
        yield from _pooled(a.get("pooled", {}), b.get("pooled", {}), rounding)
        return
    split = 0 if is_sampled else _common(a["tokens"], b["tokens"])
    before, after = ([*each["prompt_logprobs"], *(values[0] for _, values in each["top"][:split])] for each in (a, b))
    is_aligned = len(a["prompt_logprobs"]) == len(b["prompt_logprobs"])
    drift = max(map(_distance, before, after), default=0) if is_aligned else 0
    if not is_sampled and a["tokens"] != b["tokens"]:
        gaps = [gap for gap in (_gap(a, b, split), _gap(b, a, split)) if gap is not None]
        is_tie = bool(gaps) and max(gaps) <= rounding.tie and drift <= rounding.logprob
        lead = f"one led by {max(gaps):.3g} in log-probability" if gaps else "neither was a close second"
        cause = f"A near tie, which rounding explains: {lead}." if is_tie else f"A real difference: {lead}."
        yield Finding("near tie" if is_tie else "output", _place(a["tokens"], b["tokens"], a["text"], b["text"]), cause)
    elif not is_sampled and a["finish"] != b["finish"]:
        what = str(settings.Difference("finish_reason", a["finish"], b["finish"]))
        yield Finding("output", what, settings.explanation(engines, admission.length_comes_first.change.label))
    elif drift > rounding.logprob:
        what = f"log-probabilities differ by {drift:.3g} after {a['prompt_text'][-_CONTEXT:]!r}"
        yield Finding("numbers", what, f"A real difference: rounding explains at most {rounding.logprob}.")


def _gap(own: Entry, other: Entry, place: int) -> float | None:
    """By how much a run preferred its token to the other's. Infinite if that was not among its best."""
    if place >= min(len(own["top"]), len(other["tokens"])):
        return None
    ids, values = own["top"][place]
    rival = other["tokens"][place]
    if rival in ids:
        return _distance(values[0], values[ids.index(rival)])
    return _distance(values[0], values[-1]) if _distance(values[0], values[-1]) > _OF_BFLOAT16.tie else None


def _pooled(a: Entry, b: Entry, rounding: Rounding) -> Iterator[Finding]:
    if a.get("shape") != b.get("shape"):
        yield Finding("output", str(settings.Difference("shape", a.get("shape"), b.get("shape"))))
        return
    error = math.hypot(*map(_distance, a["values"], b["values"])) / (
        math.hypot(*(each or 0 for each in a["values"])) or 1
    )
    if error > rounding.embedding:
        what = f"the pooled outputs differ by {error:.3g} of their length"
        yield Finding("numbers", what, f"A real difference: rounding explains at most {rounding.embedding}.")


def _distance(a: float | None, b: float | None) -> float:
    """None is NaN."""
    return abs(a - b) if a is not None and b is not None else 0 if a is b else math.inf


def _common(a: list[int], b: list[int]) -> int:
    return (
        len(a)
        if a == b
        else next((i for i, pair in enumerate(zip(a, b, strict=False)) if pair[0] != pair[1]), min(len(a), len(b)))
    )


def _place(a: list[int], b: list[int], first: str, second: str) -> str:
    token, start = _common(a, b), len(os.path.commonprefix([first, second]))
    if first == second:
        return f"at token {token}: ids {a[token : token + 4]} -> {b[token : token + 4]}"
    before, (old, new) = (
        first[max(0, start - _CONTEXT) : start],
        (each[start : start + _CONTEXT] for each in (first, second)),
    )
    return f"at token {token}, after {before!r}: {old!r} -> {new!r}"
