"""Out-of-tree model classes, as the registry meets them.

``get_input_embeddings`` became ``embed_input_ids`` in vLLM 0.11.1, and the registry rejects a class without that.
"""

from __future__ import annotations

import inspect
from contextvars import ContextVar
from types import FunctionType
from typing import Any, NoReturn

from aliasing.libraries.vllm import experts
from aliasing.libraries.vllm.parts import layers, model_files
from aliasing.patching.callees import accepted_keywords
from aliasing.patching.edits import Edits
from aliasing.patching.wrappers import Function, wrapper_of
from aliasing.plan.releases import VLLM
from aliasing.runtime import notices
from aliasing.runtime.packages import OWN, PACKAGES

_OLD, _NEW = "get_input_embeddings", "embed_input_ids"
_NO_CACHES = (None,) * 1024  # One for each layer.
#: Which tokens stand for media, during a call of an old method that cannot pass it on.
_PLACES: ContextVar[Any] = ContextVar("places", default=None)
_OURS = "_aliasing_model_files"


def _is_vllms(cls: type) -> bool:
    """A model file may be loaded under vLLM's name, for its relative imports."""
    return PACKAGES.of_own(cls) is OWN[VLLM]


def adapt_class(cls: Any, edits: Edits) -> None:
    """For a class that is not current."""
    if hasattr(vars(cls).get("__init__"), _OURS):
        return
    author, has_old_logits = PACKAGES.of_class(cls), any(map(_has_old_logits, cls.__mro__))
    is_old = _serve_new_name(cls, edits) or has_old_logits
    if is_old:
        last, sign = ("0.10.2", "compute_logits(sampling_metadata=)") if has_old_logits else ("0.11.0", _OLD)
        PACKAGES.note_old_form(author, VLLM, last, sign)
    if not hasattr(cls, _NEW):  # It was optional.
        edits.set(cls, _NEW, _cannot_embed)
    if "kv_caches" in accepted_keywords(cls.forward):
        edits.set(cls, "forward", _without_caches(cls.forward))
    if _parses_old_media(cls):
        edits.set(cls, "embed_multimodal", _as_one_request)
    if "load_weights" in vars(cls):
        edits.set(cls, "load_weights", wrapper_of(cls.load_weights, _explain_expert_names))
    init = cls.__init__
    if "config" in accepted_keywords(init) and "vllm_config" not in accepted_keywords(init):
        init = _from_whole_config(init)

    def build(wrapped: Function, model: Any, /, *args: Any, **kwargs: Any) -> None:
        with model_files.building(PACKAGES.of_class(cls)):
            wrapped(model, *args, **kwargs)
        _adapt_parts(model, is_old, edits)

    edits.set(cls, "__init__", wrapper_of(init, build))
    setattr(cls.__init__, _OURS, True)


def _adapt_parts(model: Any, is_old: bool, edits: Edits) -> None:
    for part in model.modules() if is_old or PACKAGES.of_class(type(model)).release() else ():
        if type(part).__name__ in ("MambaMixer", "MambaMixer2"):
            layers.adapt_mixer(part)
        elif _is_vllms(type(part)) and type(part).__name__.endswith(("DeltaNetAttention", "Qwen3NextAttention")):
            layers.adapt_attention(part)
        elif _is_vllms(type(part)) and "embeddings" in part._modules and not _is_vllms(type(part.embeddings)):
            layers.adapt_embeddings(part.embeddings)
    kinds = {type(part) for part in model.modules()}
    if sum(_serve_new_name(kind, edits) for kind in kinds) or is_old:
        for kind in kinds:
            _serve_old_name(kind, edits)


def _explain_expert_names(load: Function, model: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Only the experts that an old file builds itself have their old names, and not those in one of vLLM's layers."""
    try:
        return load(model, *args, **kwargs)
    except KeyError as error:
        new = str(*error.args[:1]).replace(".experts.", ".experts.routed_experts.")
        names = (name for name, _ in type(model).named_parameters(model))
        if ".routed_experts." not in new or not any(name.endswith(new) for name in names):
            raise
        raise KeyError(f"{error.args[0]} was its name until release {experts.LAST_LAYER}. It is now {new}.") from error


def _from_whole_config(old: Function) -> Function:
    """Until 0.6.3 a model took the parts of the configuration. The registry now rejects one that does."""

    def __init__(self: Any, *args: Any, vllm_config: Any = None, prefix: str = "", **kwargs: Any) -> None:
        if vllm_config is not None:
            parts = {name: getattr(vllm_config, name) for name in ("cache_config", "quant_config", "lora_config")}
            parts |= {"config": vllm_config.model_config.hf_config, "scheduler_config": vllm_config.scheduler_config}
            kwargs |= {
                name: each for name, each in {**parts, "prefix": prefix}.items() if name in accepted_keywords(old)
            }
        old(self, *args, **kwargs)

    return __init__


def _parses_old_media(cls: type) -> bool:
    """Whether it reads its media itself, and from a time when they came by request and then by item."""
    has_new = any(
        _is_vllms(base) and not vars(base).get("_is_protocol") and "embed_multimodal" in vars(base)
        for base in cls.__mro__
    )
    has_old = any(not _is_vllms(base) and "get_multimodal_embeddings" in vars(base) for base in cls.__mro__)
    is_merged = any(not _is_vllms(base) and vars(base).get("merge_by_field_config") for base in cls.__mro__)
    return has_old and not has_new and not is_merged


def _as_one_request(self: Any, **media: Any) -> Any:
    batched = {name: each[None] if hasattr(each, "ndim") else [each] for name, each in media.items()}
    return self.get_multimodal_embeddings(**batched)


def _without_caches(old: Function) -> Function:
    """Until 0.7.3 a model handed each attention layer its cache. The layer now finds that itself."""
    notices.legacy_use("a model's forward(kv_caches, attn_metadata)", "forward(input_ids, positions)")
    names = accepted_keywords(old)

    def forward(self: Any, input_ids: Any, positions: Any, **kwargs: Any) -> Any:
        given = {name: value for name, value in kwargs.items() if value is not None or name in names}
        return old(self, input_ids, positions, **{"kv_caches": _NO_CACHES, "attn_metadata": None, **given})

    return forward


def _has_old_logits(cls: type) -> bool:
    method = vars(cls).get("compute_logits")
    if not isinstance(method, FunctionType) or _is_vllms(cls):
        return False
    return "sampling_metadata" in inspect.signature(inspect.unwrap(method)).parameters


def _serve_new_name(cls: type, edits: Edits) -> bool:
    """Whether any of its classes has the old method. Also where it overrides one that vLLM has renamed."""
    old = [base for base in cls.__mro__ if _embeds_the_old_way(base)]
    for base in old:
        if _NEW not in vars(base):
            notices.legacy_use(f"{base.__name__}.{_OLD}", _NEW)
            edits.set(base, _NEW, _embed_input_ids)
    return bool(old)


def _embeds_the_old_way(cls: type) -> bool:
    method = vars(cls).get(_OLD)
    if not isinstance(method, FunctionType) or _is_vllms(cls):
        return False
    if vars(cls).get(_NEW, _embed_input_ids) is not _embed_input_ids:
        return False
    # In transformers it takes nothing, and returns the layer.
    return len(inspect.signature(method).parameters) > 1 and not cls.__module__.startswith("transformers.")


def _serve_old_name(cls: type, edits: Edits) -> None:
    """For a legacy model that extends or contains one of vLLM's, and calls it by the old name."""
    for base in cls.__mro__:
        # Not on a protocol, which would then demand the old name of every model.
        if _is_vllms(base) and not vars(base).get("_is_protocol") and hasattr(base, _NEW) and _OLD not in vars(base):
            edits.set(base, _OLD, _with_places(getattr(base, _NEW)))


def _embed_input_ids(self: Any, *args: Any, **kwargs: Any) -> Any:
    if "is_multimodal" not in kwargs or "is_multimodal" in accepted_keywords(self.get_input_embeddings):
        return self.get_input_embeddings(*args, **kwargs)
    token = _PLACES.set(kwargs.pop("is_multimodal"))
    try:
        return self.get_input_embeddings(*args, **{key: each for key, each in kwargs.items() if "oov" not in key})
    finally:
        _PLACES.reset(token)


def _with_places(embed: Function) -> Function:
    if "is_multimodal" not in accepted_keywords(embed):
        return embed
    return lambda self, *args, **kwargs: embed(self, *args, **{"is_multimodal": _PLACES.get(), **kwargs})


def _cannot_embed(self: Any, *args: Any, **kwargs: Any) -> NoReturn:
    raise NotImplementedError(f"{type(self).__name__} has neither {_NEW} nor {_OLD}")
