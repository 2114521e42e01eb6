"""What may reach a recording: the settings that decide results, with free-form values only as hashes."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any

from aliasing.tools.recording.file import Entry

#: The settings that are written, for each section of vLLM's configuration. A checkpoint's and a pooler's all are.
_SETTINGS = {
    "model": "model dtype quantization logprobs_mode disable_sliding_window max_model_len enforce_eager model_impl",
    "cache": "cache_dtype sliding_window block_size enable_prefix_caching",
    "parallel": "tensor_parallel_size pipeline_parallel_size data_parallel_size enable_expert_parallel",
    "scheduler": "enable_chunked_prefill async_scheduling",
    "lora": "lora_dtype",
    "speculative": "num_speculative_tokens",
    "decoding": "disable_any_whitespace disable_additional_properties",
    "structured_outputs": "disable_any_whitespace disable_additional_properties",
}
SECTIONS = tuple(_SETTINGS)

#: The fields whose text is one of a few words that vLLM or transformers define.
_WORDS = re.compile(
    r"(\w+_)?dtype|quantization|logprobs_mode|model_impl|(\w+_)?pooling_type|model_type|hidden_act(ivation)?|rope_type"
    r"|task|output_kind"
)
#: The fields that hold further named fields.
_NESTED = ("rope", "guided_decoding", "structured_outputs")
_SECRET = re.compile(
    r"(^|[_-])(token|(api)?keys?|secret|password|passwd|credentials?|auth|authorization)($|[_-](?!ids?$|value))", re.I
)
#: In extra_args: what aliasing sends along, and where a request's cache is kept.
_IN_TRANSIT = ("_aliasing", "kv_transfer_params", "ec_transfer_params")


def digest(value: Any) -> str:
    return "#" + hashlib.blake2b(json.dumps(value, sort_keys=True).encode(), digest_size=8).hexdigest()


def of_engine(entry: Entry) -> Entry:
    """The configuration and the defaults of an engine, given as plain data, as they are written."""
    config = {}
    for section, values in entry["config"].items():
        names = _SETTINGS[section].split() if section in _SETTINGS else list(values)
        kept = {name: values[name] for name in names if name in values}
        if section == "model" and "model" in kept:  # One checkpoint has another path on each machine.
            kept["model"] = re.sub(r".*(/|--)", "", re.sub(r"/snapshots/.*|/$|\?.*", "", str(kept["model"])))
        config[section] = of_fields(kept)
    return {
        "config": config,
        "default_parameters": of_fields(entry["default_parameters"]),
        "generation_config": of_fields(entry.get("generation_config") or {}),
    }


def of_fields(values: Mapping[str, Any]) -> Entry:
    """Numbers stay as they are. Text and mappings become hashes, which still show that they differ."""
    return {name: _of_value(name, value) for name, value in _without_secrets(values).items()}


def _of_value(name: str, value: Any) -> Any:
    if isinstance(value, dict) and name in _NESTED:
        return of_fields(value)
    if isinstance(value, str) and _WORDS.fullmatch(name) and re.fullmatch(r"[\w.-]{1,32}", value):
        return value
    if isinstance(value, str) and re.fullmatch(r"<\w+>|-?inf|nan", value):  # An object's type, or a float.
        return value
    return value if _is_numeric(value) or not value else digest(value)


def _is_numeric(value: Any) -> bool:
    return all(map(_is_numeric, value)) if isinstance(value, list) else value is None or isinstance(value, int | float)


def _without_secrets(value: Any) -> Any:
    """A key is not even hashed: a short one could be guessed from its hash, and a renewed one is no difference."""
    if isinstance(value, list):
        return [_without_secrets(each) for each in value]
    if not isinstance(value, Mapping):
        return value
    return {
        name: _without_secrets(each)
        for name, each in value.items()
        if not name.startswith(_IN_TRANSIT) and not (isinstance(each, str) and _SECRET.search(name))
    }
