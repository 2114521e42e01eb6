"""vLLM's objects as plain data, in every release, and without secrets."""

from __future__ import annotations

import dataclasses
import enum
import hashlib
import inspect
import json
import math
import os
import re
import sys
from collections.abc import Mapping
from typing import Any

_SECRET = re.compile(
    r"(^|_)(token|key|keys|secret|password|passwd|credentials?|auth|authorization)($|_(?!ids?$|value))", re.I
)
_SECTIONS = ("model", "cache", "parallel", "scheduler", "lora", "speculative", "decoding", "structured_outputs")
_MOST_NUMBERS = 4096
_LOWEST = -9999.0


def plain(value: Any, depth: int = 4) -> Any:
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, str):
        return _without_secrets(value)
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=str)
    if isinstance(value, list | tuple):
        return [plain(each, depth) for each in value]
    if type(value).__name__ == "dtype":
        return str(value).removeprefix("torch.")
    if depth and (isinstance(value, Mapping) or (dataclasses.is_dataclass(value) and not isinstance(value, type))):
        return fields(value, depth - 1)
    return f"<{type(value).__name__}>"


def fields(owner: Any, depth: int = 4) -> dict[str, Any]:
    if isinstance(owner, Mapping):
        items = dict(owner)
    elif hasattr(owner, "__struct_fields__"):
        items = {name: getattr(owner, name) for name in owner.__struct_fields__}
    else:
        items = dict(getattr(owner, "__dict__", {}))
    kept = ((str(name), each) for name, each in items.items() if not str(name).startswith("_"))
    return {name: plain(each, depth) for name, each in kept if not (isinstance(each, str) and _SECRET.search(name))}


def _without_secrets(text: str) -> str:
    if len(text) >= 8:
        for name, secret in os.environ.items():
            if len(secret) >= 8 and secret in text and _SECRET.search(name):
                text = text.replace(secret, "<secret>")
    return text


def parameters(params: Any) -> dict[str, Any]:
    return fields(params, 12)  # A schema is deep.


def engine(own: Any) -> dict[str, Any]:
    whole = getattr(own, "vllm_config", own)
    sections = {name: getattr(whole, f"{name}_config", None) for name in _SECTIONS}
    model: Any = sections["model"]
    sections["pooler"] = getattr(model, "pooler_config", None)
    config = {
        name: fields(section, 0) for name, section in sections.items() if section is not None and _is_real(whole, name)
    }
    config["checkpoint"] = _checkpoint(model.hf_text_config)
    vllm, template = sys.modules["vllm"], getattr(tokenizer_of(own), "chat_template", None)
    versions = {name: getattr(sys.modules.get(name), "__version__", None) for name in ("vllm", "transformers", "torch")}
    defaults = {**parameters(vllm.PoolingParams()), **parameters(vllm.SamplingParams())}
    return {
        "versions": {name: each and str(each) for name, each in versions.items()},
        "written_for": os.environ.get("ALIASING_WRITTEN_FOR", ""),
        "config": config,
        "default_parameters": defaults,
        "generation_config": plain(getattr(model, "try_get_generation_config", dict)()),
        "chat_template": template and digest(template),
    }


def _is_real(whole: Any, section: str) -> bool:
    """Not an old name that aliasing serves."""
    return f"{section}_config" in vars(whole) or section == "pooler"


def _checkpoint(config: Any) -> dict[str, Any]:
    """transformers 4 and 5 hold the rotary settings in different places."""
    own = vars(config)
    rope = {"rope_theta": own.get("rope_theta"), **(own.get("rope_parameters") or own.get("rope_scaling") or {})}
    flat = {name: each for name, each in fields(own, 0).items() if not name.startswith("rope_")}
    rope = {name: each for name, each in rope.items() if each not in (None, "default") and name != "type"}
    return {**flat, "rope": plain({name: each for name, each in rope.items() if name != "partial_rotary_factor"})}


def tokenizer_of(own: Any) -> Any:
    """Up to 0.10.2 an engine held a group of them."""
    held = inspect.getattr_static(own, "tokenizer", None) and own.tokenizer
    return vars(held).get("tokenizer", held) if type(held).__name__.endswith("Group") else held


def digest(value: Any) -> str:
    return hashlib.blake2b(json.dumps(value, sort_keys=True).encode(), digest_size=8).hexdigest()


def number(value: float) -> float | None:
    """None for NaN."""
    return None if math.isnan(value) else round(max(_LOWEST, min(value, -_LOWEST)), 6)


def pooled(data: Any) -> dict[str, Any]:
    """Of a large one, evenly spaced values."""
    shape, flat = (list(data.shape), data.flatten()) if hasattr(data, "shape") else ([len(data)], data)
    values = flat[:: max(1, math.ceil(len(flat) / _MOST_NUMBERS))]
    return {"shape": shape, "values": list(map(number, values.tolist() if hasattr(values, "tolist") else values))}


def chosen(tokens: Any, logprobs: Any) -> list[float | None]:
    """The log-probability of each token, from vLLM's dicts. The first of a prompt has none."""
    pairs = zip(tokens, logprobs, strict=False)
    return [number(found[token].logprob) if found and token in found else 0.0 for token, found in pairs]
