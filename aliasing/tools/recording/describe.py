"""vLLM's objects as the plain data that is written, in every release."""

from __future__ import annotations

import dataclasses
import enum
import inspect
import math
import sys
from collections.abc import Mapping
from typing import Any

from aliasing.tools.recording import privacy

_MOST_NUMBERS = 4096
#: What is written for a log-probability of minus infinity.
LOWEST = -9999.0


def plain(value: Any, depth: int = 4) -> Any:
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if value is None or isinstance(value, int | str):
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
    return {str(name): plain(each, depth) for name, each in items.items() if not str(name).startswith("_")}


def parameters(params: Any) -> dict[str, Any]:
    return privacy.of_fields(fields(params, 12))  # A schema is deep.


def engine(own: Any) -> dict[str, Any]:
    whole = getattr(own, "vllm_config", own)
    sections = {name: vars(whole).get(f"{name}_config") for name in privacy.SECTIONS}
    model: Any = sections["model"]
    sections["pooler"] = getattr(model, "pooler_config", None)
    config = {name: fields(section, 0) for name, section in sections.items() if section is not None}
    config["checkpoint"] = _checkpoint(model.hf_text_config)
    vllm, template = sys.modules["vllm"], getattr(tokenizer_of(own), "chat_template", None)
    versions = {name: getattr(sys.modules.get(name), "__version__", None) for name in ("vllm", "transformers", "torch")}
    defaults = {**fields(vllm.PoolingParams()), **fields(vllm.SamplingParams())}
    generation = plain(getattr(model, "try_get_generation_config", dict)())
    return {
        "versions": {name: each and str(each) for name, each in versions.items()},
        **privacy.of_engine({"config": config, "default_parameters": defaults, "generation_config": generation}),
        "chat_template": template and privacy.digest(template),
    }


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


def number(value: float) -> float | None:
    """None for NaN."""
    return None if math.isnan(value) else round(max(LOWEST, min(value, -LOWEST)), 6)


def pooled(data: Any) -> dict[str, Any]:
    """Of a large one, evenly spaced values."""
    shape, flat = (list(data.shape), data.flatten()) if hasattr(data, "shape") else ([len(data)], data)
    values = flat[:: max(1, math.ceil(len(flat) / _MOST_NUMBERS))]
    return {"shape": shape, "values": list(map(number, values.tolist() if hasattr(values, "tolist") else values))}


def chosen(tokens: Any, logprobs: Any) -> list[float | None]:
    """The log-probability of each token, from vLLM's dicts. The first of a prompt has none."""
    pairs = zip(tokens, logprobs, strict=False)
    return [number(found[token].logprob) if found and token in found else 0.0 for token, found in pairs]
