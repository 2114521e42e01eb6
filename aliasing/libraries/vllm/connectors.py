"""KV connectors that read the cache, whose layout has changed behind the same names.

until 0.22.1   (2, blocks, block size, heads, head size)      latent attention, until 0.28.0:
until 0.25.1   (blocks, 2, block size, heads, head size)      (blocks, block size, width)
now            (blocks, heads, block size, width)

A view in the old shape would not be contiguous. Connectors reshape the cache and hand its address to kernels, so it
would lose their writes in silence. They are refused instead.
"""

import functools
import inspect
from typing import Any

from aliasing.libraries import declare, fix
from aliasing.patching.edits import Edits, Found
from aliasing.patching.fixes import OLD_PLUGINS
from aliasing.patching.wrappers import Function, on_subclass, wrap
from aliasing.plan.change import Arguments, Refused
from aliasing.runtime import callers
from aliasing.runtime.packages import PACKAGES


def _refusal(connector: Any, cache: Any) -> str:
    """Empty where the cache has the layout that the connector was written for."""
    from vllm.platforms import current_platform

    author, dimensions = PACKAGES.of_class(type(connector)), getattr(cache, "ndim", 0)
    if dimensions == 4 and connector._vllm_config.model_config.use_mla:
        last = "0.28.0"
    elif dimensions == 4:
        last = "0.22.1" if current_platform.is_cpu() else "0.25.1"
    elif dimensions == 5 and cache.shape[0] != 2:
        last = "0.22.1"
    else:
        return ""
    if not author.predates(last):
        return ""
    return (
        f"{type(connector).__name__} was written for vLLM {author.release()}, and reads the KV cache, whose layout "
        f"changed after release {last}. This layer's is {tuple(cache.shape)}, with the blocks first. Port the "
        f"connector. If it handles this layout, set ALIASING_WRITTEN_FOR={author.name}=current."
    )


@functools.cache
def _sealed_type() -> type:
    import torch

    class Sealed(torch.Tensor):  # type: ignore[misc]
        """A cache that old code may keep, and hand on to one of vLLM's connectors, but not look into."""

        refusal = ""

        @classmethod
        def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            if callers.direct().is_client:
                tensors = torch.utils._pytree.tree_leaves((args, kwargs))
                raise RuntimeError(next(each.refusal for each in tensors if isinstance(each, cls)))
            with torch._C.DisableTorchFunctionSubclass():
                return function(*args, **(kwargs or {}))

    return Sealed


def _sealed(connector: Any, cache: Any) -> Any:
    if isinstance(cache, _sealed_type()) or not (refusal := _refusal(connector, cache)):
        return cache
    sealed = cache.as_subclass(_sealed_type())
    sealed.refusal = refusal
    return sealed


def _register(wrapped: Function, connector: Any, kv_caches: dict[str, Any]) -> Any:
    return wrapped(connector, {name: _sealed(connector, cache) for name, cache in kv_caches.items()})


def _save(wrapped: Function, connector: Any, layer_name: str, kv_layer: Any, *args: Any, **kwargs: Any) -> Any:
    return wrapped(connector, layer_name, _sealed(connector, kv_layer), *args, **kwargs)


def _load(wrapped: Function, connector: Any, forward_context: Any, **kwargs: Any) -> Any:
    """For a connector that takes the caches from the layers themselves."""
    for layer in forward_context.no_compile_layers.values():
        if refusal := _refusal(connector, getattr(layer, "kv_cache", None)):
            raise RuntimeError(refusal)
    return wrapped(connector, forward_context, **kwargs)


@fix(
    "layout-of-the-kv-cache",
    "vllm.distributed.kv_transfer.kv_connector.v1.base:KVConnectorBase_V1",
    last="0.22.1",
    audience=OLD_PLUGINS,
    patch="plugins",
    example="def register_kv_caches(self, kv_caches): ...",
    setup=True,
)
def refuse_old_readers(found: Found, edits: Edits) -> None:
    """The cache had another layout. A connector that looks into one that it cannot know is refused.

    That holds for the later layouts above too.
    """

    def adapt(cls: Any) -> None:
        if (author := PACKAGES.of_own(cls)) is None or author.is_current():
            return
        for name, around in (("register_kv_caches", _register), ("save_kv_layer", _save)):
            if name in vars(cls):
                wrap(cls, name, around, edits)
        methods = (inspect.unwrap(each) for each in vars(cls).values() if inspect.isfunction(each))
        if "start_load_kv" in vars(cls) and any("no_compile_layers" in each.__code__.co_names for each in methods):
            wrap(cls, "start_load_kv", _load, edits)

    on_subclass(found.value, adapt, edits)


status = declare("vllm.v1.kv_offload.cpu.policies.base:BlockStatus", "plugins")
status.of("attribute").translate("block_id", "0.29.0", "chunk_id")
status.translate("block_id", "0.29.0", "chunk_id")


def _none_resumed(ids: Any, given: Arguments) -> Arguments:
    if ids:
        raise Refused("some are given")
    return {}


cached = declare("vllm.v1.core.sched.output:CachedRequestData", "plugins")
_why = "it is always empty, as a resumed request now comes as a new one"
cached.unused("resumed_req_ids", "0.33.0", _why, convert=_none_resumed, read=lambda own: set(), example="set()")
