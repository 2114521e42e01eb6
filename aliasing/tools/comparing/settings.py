"""How two engines' configurations and two requests' parameters differ, and why. Renames are not differences."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from aliasing.tools.recording.file import Entry

#: What decides a result. Any other setting chooses kernels, memory or scheduling, or shows in a later layer.
_DECISIVE = re.compile(
    r"model\.(dtype|quantization|logprobs_mode|disable_sliding_window)|cache\.cache_dtype|lora\.lora_dtype"
    r"|pooler\.(\w*pooling_type|step_tag_id|dimensions)|structured_outputs\.disable_(any_whitespace|additional_properties)"
    r"|checkpoint\.(?!.*(version|dtype|name_or_path|use_cache|architectures|max_position_embeddings|token_id)).*"
)
_NOISE = re.compile(r"_id$|path|dir$|checkpoint\.(\w+_)?sliding_window$")
#: How a result is handed over, and what has had its effect on the prompt or the number of sequences.
_NOT_ASKED = {
    *("output_kind", "n", "best_of", "truncate_prompt_tokens", "output_text_buffer_length", "skip_clone"),
    *("skip_reading_prefix_cache", "flat_logprobs", "requires_token_ids", "watermarking", "logits_processors"),
    *("task", "normalize", "activation", "softmax", "use_activation"),
}
_RENAMED = {"decoding": "structured_outputs", "guided_decoding": "structured_outputs"}
_OF_BACKENDS = {"backend", "backend_was_auto", "disable_fallback"}
_ABSENT = object()


class Difference(NamedTuple):
    name: str
    old: Any
    new: Any
    is_decisive: bool = True

    def __str__(self) -> str:
        return f"{self.name}: {json.dumps(self.old)[:80]} -> {json.dumps(self.new)[:80]}"


def of_configurations(old: Entry, new: Entry) -> list[Difference]:
    """Of the settings that both have."""
    before, after = (dict(_flat(each["config"])) for each in (old, new))
    windows = _sliding_window(before), _sliding_window(after)
    found = [Difference("sliding_window", *windows)] if windows[0] != windows[1] else []
    for name in sorted(before.keys() & after.keys()):
        values, is_rope = [before[name], after[name]], name == "checkpoint.rope"
        is_unset = None in values and name != "model.quantization"
        is_same = values[0] == values[1] or str(values[0]).lower() == str(values[1]).lower()  # An enum became text.
        if not is_same and not _NOISE.search(name) and not (is_unset or str(values[0]).startswith("<")):
            if is_rope:
                keys = sorted(values[0].keys() | values[1].keys())
                found += [
                    Difference(key, *(each.get(key) for each in values))
                    for key in keys
                    if values[0].get(key) != values[1].get(key)
                ]
            else:
                found.append(Difference(name, values[0], values[1], bool(_DECISIVE.fullmatch(name))))
    return found


def _sliding_window(config: Mapping[str, Any]) -> Any:
    """Releases keep it in different places. To have none is a value too."""
    names = ["cache.sliding_window", "checkpoint.sliding_window", "checkpoint.interleaved_sliding_window"]
    if config.get("checkpoint.use_sliding_window") is False:
        del names[1:]
    sizes = list({str(config[name]): config[name] for name in names if config.get(name)}.values())
    return sizes[0] if len(sizes) == 1 else sizes or None


def _flat(config: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for section, values in config.items():
        for name, value in values.items():
            yield f"{_RENAMED.get(section, section)}.{name}", value


def of_parameters(old: Entry, new: Entry, engines: tuple[Entry, Entry]) -> list[Difference]:
    """One that only one release has counts if it was set."""
    before, after, *defaults = map(_normal, (old, new, *(each["default_parameters"] for each in engines)))
    found = []
    for name in sorted(before.keys() | after.keys()):
        first, second = before.get(name, defaults[1].get(name)), after.get(name, defaults[0].get(name))
        if first != second:
            found.append(Difference(name, first, second))
    return found


def _normal(values: Entry) -> Entry:
    found = {_RENAMED.get(name, name): _set_part(value) for name, value in values.items() if name not in _NOT_ASKED}
    if "top_k" in found:
        found["top_k"] = max(found["top_k"] or 0, 0)
    if isinstance(asked := found.get("structured_outputs"), dict):
        found["structured_outputs"] = _set_part(
            {key: each for key, each in asked.items() if key not in _OF_BACKENDS and each}
        )
    if isinstance(ids := found.get("stop_token_ids"), list):
        found["stop_token_ids"] = sorted(ids)
    return found


def _set_part(value: Any) -> Any:
    return None if value in ([], {}) else value


def cause_of(difference: Difference, engines: tuple[Entry, Entry]) -> str:
    """Why a parameter differs, if it came from generation_config.json or is each release's default."""
    key = difference.name.replace("max_tokens", "max_new_tokens")
    for side, engine, value in zip(("old", "new"), engines, difference[1:3], strict=True):
        if (engine.get("generation_config") or {}).get(key, _ABSENT) == value:
            return f"The {side} run took it from the model's generation_config.json. {remedy(engines)}".strip()
    if tuple(each["default_parameters"].get(difference.name, _ABSENT) for each in engines) == difference[1:3]:
        return f"Its default has changed. {remedy(engines)}".strip()
    return ""


def remedy(engines: tuple[Entry, Entry]) -> str:
    """What to try where vLLM may have changed a behaviour between the two releases."""
    old, new = (re.match(r"\d+(\.\d+)*", str(each["versions"].get("vllm"))) for each in engines)
    if not old or not new or old[0] == new[0]:
        return ""
    return f"If vLLM changed this, ALIASING_WRITTEN_FOR={old[0]} asks for the old behaviour."
