"""What vLLM's layers and loader do otherwise while an old model file is built and loaded."""

from __future__ import annotations

import contextlib
import inspect
import itertools
import sys
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from aliasing import behaviours, eras
from aliasing.changes import models
from aliasing.patching.callees import accepted_keywords
from aliasing.patching.edits import Edits, Found, NotNeeded, UnknownShape
from aliasing.patching.wrappers import Function, wrap_method, wraps
from aliasing.runtime import notices
from aliasing.runtime.written_for import Origin

#: Of the file whose model is being built, with a count of its unnamed attention layers.
_FILE: ContextVar[tuple[Origin, Iterator[int]] | None] = ContextVar("file", default=None)
_BLOCKS = {"linear_attention": "mamba", "full_attention": "attention"}


@contextlib.contextmanager
def for_file(origin: Origin) -> Iterator[None]:
    from vllm import config

    whole = getattr(config, "get_current_vllm_config_or_none", config.get_current_vllm_config)()
    text = getattr(getattr(whole, "model_config", None), "hf_text_config", None)
    lent = _windows(text) if text and behaviours.restores(models.WINDOWS, origin) else {}
    token = _FILE.set(_FILE.get() or (origin, itertools.count()))
    for name, value in lent.items():
        vars(text)[name] = value
    is_hybrid = hasattr(text, "layers_block_type") and behaviours.restores(models.BLOCKS, origin)
    try:
        with _old_blocks(type(text)) if is_hybrid else contextlib.nullcontext():
            yield
    finally:
        _FILE.reset(token)
        for name in lent:
            del vars(text)[name]


@contextlib.contextmanager
def _old_blocks(cls: Any) -> Iterator[None]:
    """transformers 5 has renamed the kinds of layer of a Mamba hybrid. vLLM's own layers read the new names."""
    own, read = vars(cls).get("__getattribute__"), cls.__getattribute__

    def __getattribute__(config: Any, name: str) -> Any:
        value = read(config, name)
        is_old = name in ("layers_block_type", "layer_types") and eras.caller() not in ("vllm", "transformers")
        return [_BLOCKS.get(each, each) for each in value] if is_old and value else value

    cls.__getattribute__ = __getattribute__
    try:
        yield
    finally:
        setattr(cls, "__getattribute__", own) if own else delattr(cls, "__getattribute__")


def _windows(config: Any) -> dict[str, Any]:
    """vLLM put these on the config of a model that has a sliding window in only some of its layers."""
    kinds = list(getattr(config, "layer_types", None) or ())
    if not {"sliding_attention", "full_attention"} <= set(kinds):
        return {}
    old = {
        "interleaved_sliding_window": config.sliding_window,
        "sliding_window_pattern": kinds.index("full_attention") + 1,
    }
    return {name: value for name, value in old.items() if name not in vars(config)}


def name_attention(found: Found, edits: Edits) -> None:
    """Until 0.6.4 an attention layer needed no name. Its cache is now found by one."""

    def wrap(init: Function) -> Function:
        @wraps(init)
        def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
            if (file := _FILE.get()) and len(args) < 10 and not kwargs.get("prefix"):
                kwargs["prefix"] = f"unnamed.{next(file[1])}.attn"
            init(self, *args, **kwargs)

        return __init__

    wrap_method(found.value, "__init__", edits, wrap)


def keep_dynamic_rope(found: Found, edits: Edits) -> None:
    """Its base was that for ``factor`` times the trained length. vLLM now takes that for the trained length itself."""
    get = found.value
    if (dynamic := getattr(found.module, "DynamicNTKScalingRotaryEmbedding", None)) is None:
        raise UnknownShape("the class of dynamic rope is not beside get_rope")
    if "max_trained_positions" not in accepted_keywords(dynamic):
        raise NotNeeded("this vLLM's dynamic rope is as it was")

    @wraps(get)
    def get_rope(*args: Any, **kwargs: Any) -> Any:
        given = {
            **dict(zip(("head_size", "max_position", "is_neox_style", "rope_parameters"), args, strict=False)),
            **kwargs,
        }
        settings, file = given.get("rope_parameters") or {}, _FILE.get()
        is_dynamic = settings.get("rope_type") == "dynamic" and settings.keys().isdisjoint(
            ("alpha", "max_trained_positions")
        )
        if not (is_dynamic and len(args) <= 4 and behaviours.restores(models.DYNAMIC_ROPE, file[0] if file else None)):
            return get(*args, **kwargs)
        trained, settings = given["max_position"], dict(settings)
        settings["max_trained_positions"] = trained
        return get(**{**given, "max_position": trained * settings["factor"], "rope_parameters": settings})

    edits.rebind(*found, get_rope)


def demand_all_weights(found: Found, edits: Edits) -> None:
    """vLLM now excuses every layer that has a quantization method, and each linear layer has one."""

    def wrap(track: Function) -> Function:
        @wraps(track)
        def track_weights_loading(self: Any, model: Any, loaded: set[str] | None, *args: Any, **kwargs: Any) -> None:
            if loaded is not None and behaviours.restores(models.ALL_WEIGHTS, behaviours.origin_of(type(model))):
                names = {name for name, each in model.named_parameters() if each.numel() > 1}
                if missing := sorted(names - loaded) if not kwargs.get("quantized") else ():
                    raise ValueError(f"These weights were not in the checkpoint, or were not loaded from it: {missing}")
            track(self, model, loaded, *args, **kwargs)

        return track_weights_loading

    if not hasattr(found.value, "track_weights_loading"):
        raise NotNeeded("this vLLM still demands every weight")
    wrap_method(found.value, "track_weights_loading", edits, wrap)


def allow_subscripts(found: Found, edits: Edits) -> None:
    """For a class that was generic."""
    if hasattr(found.value, "__class_getitem__"):
        raise NotNeeded(f"this vLLM's {found.name} is still generic")
    edits.set(found.value, "__class_getitem__", classmethod(lambda cls, item: cls))


def configure_states(found: Found, edits: Edits) -> None:
    """vLLM sizes the cache of a model without attention only if it knows the architecture by name."""

    def wrap(update: Function) -> Function:
        @wraps(update)
        def try_verify_and_update_config(self: Any) -> None:
            update(self)
            is_unsized = getattr(self.cache_config, "mamba_block_size", 0) is None
            if is_unsized and self.model_config is not None and self.model_config.is_attention_free:
                from vllm.model_executor.models.config import MambaModelConfig

                if self.model_config.has_inner_state:
                    MambaModelConfig.verify_and_update_config(self)

        return try_verify_and_update_config

    wrap_method(found.value, "try_verify_and_update_config", edits, wrap)


def name_positions(found: Found, edits: Edits) -> None:
    """The decorator checks a constructor's positional arguments against annotations that are one place off."""
    decorate = found.value

    @wraps(decorate)
    def _support_torch_compile(cls: Any, *args: Any, **kwargs: Any) -> Any:
        names = [] if cls.__module__.startswith("vllm.") else list(inspect.signature(cls.__init__).parameters)[1:]
        cls = decorate(cls, *args, **kwargs)
        if names[:1] == ["config"] and "vllm_config" not in names:
            init = cls.__init__
            cls.__init__ = lambda self, *args, **kwargs: init(self, **dict(zip(names, args, strict=False)), **kwargs)
        return cls

    edits.rebind(*found, _support_torch_compile)


def keep_first_operator(found: Found, edits: Edits) -> None:
    """A copy of a model file registers its operators, and vLLM may have moved those to where it always loads them."""
    register = found.value

    @wraps(register)
    def direct_register_custom_op(op_name: str, *args: Any, **kwargs: Any) -> Any:
        is_plugins = not kwargs.get("target_lib") and len(args) < 4 and eras.caller() != "vllm"
        if not (is_plugins and hasattr(sys.modules["torch"].ops.vllm, op_name)):
            return register(op_name, *args, **kwargs)
        message = (
            f"vLLM has its own operator vllm::{op_name}. Calls reach that, and not this one; rename it to keep it."
        )
        return notices.legacy_use(f"vllm::{op_name}", message=message, always_warn=True)

    edits.rebind(*found, direct_register_custom_op)
