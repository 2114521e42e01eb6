"""A plugin's own layers that keep a state in the cache, as Mamba's do."""

import importlib
import sys
from typing import Any, NoReturn

from aliasing.libraries import declare, fix
from aliasing.patching import members
from aliasing.patching.edits import Edits, Found
from aliasing.patching.fixes import OLD_PLUGINS, PLUGINS
from aliasing.patching.members import Member
from aliasing.patching.wrappers import Function, intercept, on_subclass, wrap
from aliasing.runtime import callers, notices
from aliasing.runtime.packages import PACKAGES

_BASE, _PATCH = "vllm.model_executor.layers.mamba.abstract:MambaBase", "model_files"


class _OnlyEngine:
    """``ForwardContext.virtual_engine``. A plain 0 would pick the first block or state of a cache that is no list."""

    def __index__(self, *other: object) -> NoReturn:
        raise TypeError(
            "ForwardContext.virtual_engine was last in release 0.18.1, and a layer's kv_cache is no longer a list. "
            "It can only index the kv_cache of your own subclass of MambaBase."
        )

    __eq__ = __hash__ = __bool__ = __index__


class _States(tuple[Any, ...]):
    def __getitem__(self, index: Any) -> Any:
        return tuple(self) if isinstance(index, _OnlyEngine) else super().__getitem__(index)


def _state_indices(metadata: Any) -> Any:
    """The requests that decode come first. Each has a row now, whose other columns are for speculated tokens."""
    decoding, prefilling = metadata.state_indices_tensor_d, metadata.state_indices_tensor_p
    parts = [*([] if decoding is None else [decoding[:, 0]]), *([] if prefilling is None else [prefilling])]
    return sys.modules["torch"].cat(parts)


metadata = declare("vllm.v1.attention.backends.mamba_attn:BaseMambaAttentionMetadata", _PATCH).of("attribute")
_example = (
    "import torch\nit.state_indices_tensor_d, it.state_indices_tensor_p = None, torch.ones(1)\nit.state_indices_tensor"
)
_new = "the two tensors that end in _d and _p"
metadata.translate("state_indices_tensor", "0.16.0", _new, read=_state_indices, example=_example)


@fix(
    "states-by-engine",
    _BASE,
    last="0.18.1",
    audience=PLUGINS,
    patch=_PATCH,
    example="self.kv_cache[forward_context.virtual_engine]",
    setup=True,
)
def index_states_by_engine(found: Found, edits: Edits) -> None:
    """A layer's ``kv_cache`` was a list, with its states for each virtual engine.

    ``virtual_engine`` is served only once there is such a layer. Other code probes for it, to tell the releases apart.
    """

    def read(context: Any) -> _OnlyEngine:
        notices.legacy_use("ForwardContext.virtual_engine", "no index into kv_cache")
        return _OnlyEngine()

    def assign(wrapped: Function, layer: Any, name: str, value: Any) -> None:
        wrapped(layer, name, _States(value) if name == "kv_cache" and isinstance(value, list | tuple) else value)

    def adapt(cls: type) -> None:
        if index_states_by_engine.is_for(PACKAGES.of_class(cls)):
            from vllm.forward_context import ForwardContext

            intercept(cls, "__setattr__", assign, edits)
            engine = Member("virtual_engine", index_states_by_engine.change.last, members.of_objects(property(read)))
            members.add(ForwardContext, engine, edits)

    on_subclass(found.value, adapt, edits)


_RENAMED_KINDS = {"linear_attention": "LINEAR", "gdn_attention": "GDN_ATTN"}


@fix(
    "kind-of-state-by-name",
    _BASE,
    last="0.20.2",
    audience=PLUGINS,
    patch=_PATCH,
    example='@property\ndef mamba_type(self): return "short_conv"',
    setup=True,
)
def take_names_of_kinds(found: Found, edits: Edits) -> None:
    """``mamba_type`` was a string. vLLM now needs a member of ``MambaAttentionBackendEnum``."""

    def read(wrapped: Function, layer: Any) -> Any:
        kind = wrapped(layer)
        if not isinstance(kind, str) or callers.direct().is_client:
            return kind
        from vllm.v1.attention.backends.registry import MambaAttentionBackendEnum

        notices.legacy_use(f"mamba_type = {kind!r}", "a MambaAttentionBackendEnum")
        return MambaAttentionBackendEnum[_RENAMED_KINDS.get(kind, kind.upper())]

    def adapt(cls: type) -> None:
        if isinstance(vars(cls).get("mamba_type"), property) and take_names_of_kinds.is_for(PACKAGES.of_class(cls)):
            wrap(cls, "mamba_type", read, edits)

    on_subclass(found.value, adapt, edits)


@fix(
    "no-cached-prefixes-of-a-hybrid",
    "vllm.engine.arg_utils:EngineArgs._set_default_chunked_prefill_and_prefix_caching_args",
    last="0.27.1",
    audience=OLD_PLUGINS,
    patch=_PATCH,
    example="class MyForCausalLM(nn.Module, IsHybrid): ...",
)
def cache_no_prefixes(wrapped: Function, arguments: Any, model: Any) -> None:
    """Prefix caching was off for a hybrid by default, so its layers did not have to resume from a state."""
    if arguments.enable_prefix_caching is None and model.is_hybrid:
        entry = model.registry.models.get(model.architecture)
        module = entry.model_cls.__module__ if hasattr(entry, "model_cls") else getattr(entry, "module_name", "vllm")
        author = PACKAGES.of(vars(sys.modules.get(module) or importlib.import_module(module.partition(".")[0])))
        if author and cache_no_prefixes.is_for(author):
            arguments.enable_prefix_caching = False
    wrapped(arguments, model)
