"""The layers of vLLM's own models, which other model files build, with the arguments that they used to take."""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection
from types import SimpleNamespace
from typing import Any

from aliasing.patching.callees import accepted_keywords
from aliasing.patching.wrappers import Function, wrapper_of
from aliasing.plan.change import Arguments, Change, Derived


def config_with(**parts: Any) -> Any:
    from vllm.config import get_current_vllm_config

    whole = copy.copy(get_current_vllm_config())
    vars(whole).update(parts)
    return whole


def whole_config(value: None, given: Arguments) -> Arguments:
    return {"vllm_config": config_with(cache_config=given.get("cache_config"), quant_config=given.get("quant_config"))}


def built_from_parts(layer_type: Any) -> Callable[..., Any]:
    """A decoder layer that takes the parts of the configuration, for a model that passes the whole."""

    def build(vllm_config: Any, prefix: str) -> Any:
        parts = {"cache_config": vllm_config.cache_config, "quant_config": vllm_config.quant_config}
        return layer_type(config=vllm_config.model_config.hf_config, **parts, prefix=prefix)

    return build


def rope_parameters(theta: float, scaling: Any) -> dict[str, Any]:
    return {"rope_type": (scaling or {}).get("type", "default"), **(scaling or {}), "rope_theta": theta}


def rope_as_parameters(value: Any, given: Arguments) -> Arguments:
    return {"rope_parameters": Derived(rope_parameters(given.get("rope_theta", 10000), given.get("rope_scaling")))}


def rope_in_config(value: Any, given: Arguments) -> Arguments:
    """A layer that took no config gets one with nothing else. From the model's own, it would now read more."""
    config = copy.copy(given.get("config", SimpleNamespace()))
    kept = {key: each for key, each in (getattr(config, "rope_parameters", None) or {}).items() if "partial" in key}
    from_parts = rope_as_parameters(value, given)["rope_parameters"].value
    vars(config)["rope_parameters"] = given.get("rope_parameters") or {**kept, **from_parts}
    return {"config": Derived(config)}


def _with_parts(value: Any, given: Arguments) -> Arguments:
    whole = config_with(**{name: given[name] for name in _PARTS[1:] if name in given})
    if "config" in given and given["config"] is not whole.model_config.hf_config:
        whole.model_config = copy.copy(whole.model_config)
        vars(whole.model_config).update(hf_config=given["config"], hf_text_config=given["config"])
    return {"vllm_config": Derived(whole)}


_PARTS = ("config", "cache_config", "quant_config", "model_config")


def settled(lost: Change, names: Collection[str]) -> Change:
    """What becomes of a keyword that a layer of any of vLLM's models, or any service, has lost, given its others.

    vLLM made each of these changes to all of them at once. Any other keyword stays refused.
    """
    translated = lost._replace(action="translate", why="", harmless=())
    if (lost.name, lost.last) == ("model_config", "0.11.0") and not lost.method and "engine_client" in names:
        return translated._replace(why="the engine's own is used", convert=lambda value, given: {})
    if lost.method or not lost.target.path.startswith("vllm.model_executor.models."):
        return lost
    if lost.name in ("rope_theta", "rope_scaling") and "rope_parameters" in names:
        return translated._replace(new="rope_parameters", adapter=rope_as_parameters)
    if lost.name in ("rope_theta", "rope_scaling", "rope_parameters") and "config" in names:
        return translated._replace(new="the config's rope_parameters", adapter=rope_in_config)
    if lost.name in _PARTS and "vllm_config" in names:
        return translated._replace(new="a part of vllm_config", adapter=_with_parts)
    if lost.name == "multimodal_config":
        return translated._replace(why="the layer reads the engine's own", convert=lambda value, given: {})
    return lost


def adapt_mixer(mixer: Any) -> None:
    """In an old model. A Mamba mixer wrote into ``output``, and took the caches of the V0 engine, which were None."""
    takes_output = "output" in accepted_keywords(mixer.forward)

    def old_forward(forward: Function, hidden_states: Any, output: Any = None, *caches: Any, **kwargs: Any) -> Any:
        kwargs = {name: each for name, each in kwargs.items() if name not in ("mamba_cache_params", "mamba2_metadata")}
        if output is None or takes_output:
            return forward(hidden_states, *([output] if takes_output else []), **kwargs)
        output.copy_(forward(hidden_states, *caches[2:], **kwargs))
        return None

    mixer.forward = wrapper_of(mixer.forward, old_forward)


def adapt_attention(part: Any) -> None:
    """In an old model. The attention layers of the hybrid models wrote into ``output``, and now return their result."""
    if "output" in accepted_keywords(part.forward):
        return

    def old_forward(forward: Function, /, *args: Any, output: Any = None, **kwargs: Any) -> Any:
        result = forward(*args, **kwargs)
        if output is None:
            return result
        output.copy_(result)
        return None

    part.forward = wrapper_of(part.forward, old_forward)


def adapt_embeddings(own: Any) -> None:
    """An old model's, inside one of vLLM's encoders. Those now pass ``inputs_embeds``, which is None for a text."""
    if "inputs_embeds" in accepted_keywords(own.forward):
        return

    def new_forward(forward: Function, /, *args: Any, inputs_embeds: Any = None, **kwargs: Any) -> Any:
        return forward(*args, **kwargs, **({} if inputs_embeds is None else {"inputs_embeds": inputs_embeds}))

    own.forward = wrapper_of(own.forward, new_forward)
