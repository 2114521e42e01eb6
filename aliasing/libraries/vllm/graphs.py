"""CUDA graphs, the cache of compiled graphs, and the settings of them that are left to vLLM."""

import os
from collections.abc import Callable
from typing import Any

from aliasing.libraries import fix
from aliasing.libraries.vllm.parts import model_hooks
from aliasing.libraries.vllm.parts.settings import in_force
from aliasing.patching.edits import Edits, Found
from aliasing.patching.fixes import CALLERS, OLD_PLUGINS, OLD_WORK, PLUGINS, always
from aliasing.patching.wrappers import Function
from aliasing.plan.releases import TRANSFORMERS
from aliasing.runtime import callers
from aliasing.runtime.packages import PACKAGES

_VLLM_COMPILE = 3


@fix(
    "no-graphs-without-compiling",
    "vllm.config:VllmConfig.__post_init__",
    last="0.29.0",
    audience=OLD_WORK,
    patch="cuda_graphs",
    example="CompilationConfig(level=0)",
)
def skip_graphs(wrapped: Function, config: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Below level 3 there were no CUDA graphs, unless only full ones were asked for. Now it falls back on those."""
    from vllm.config import CUDAGraphMode

    settings = config.compilation_config
    mode = 0 if os.environ.get("TORCH_COMPILE_DISABLE") == "1" else settings.mode
    graphs = settings.cudagraph_mode
    is_piecewise = (
        not isinstance(graphs, CUDAGraphMode) or graphs.requires_piecewise_compilation()
    )  # So is the default.
    if isinstance(mode, int) and mode != _VLLM_COMPILE and is_piecewise:
        settings.cudagraph_mode = CUDAGraphMode.NONE
    return wrapped(config, *args, **kwargs)


@fix(
    "only-compiled-code-captured",
    "vllm.model_executor.model_loader.utils:initialize_model",
    "vllm.model_executor.model_loader.tensorizer:init_tensorizer_model",
    last="0.10.2",
    audience=OLD_PLUGINS,
    patch="cuda_graphs",
    example="a model whose forward branches on its tensors",
    setup=True,
)
def capture_as_before(found: Found, edits: Edits) -> None:
    """CUDA graphs held only the parts of a model that it marked for compiling. The default is now all of it."""

    def visit(model: Any, config: Any) -> None:
        settings = config.compilation_config
        is_default = getattr(settings.cudagraph_mode, "name", "") == "FULL_AND_PIECEWISE"
        if is_default and capture_as_before.is_for(PACKAGES.of_class(type(model))):
            is_compiled = any(vars(each).get("do_not_compile") is False for each in model.modules())
            settings.cudagraph_mode = type(settings.cudagraph_mode)["PIECEWISE" if is_compiled else "NONE"]

    model_hooks.on_new_models(found, edits, visit)


@fix(
    "releases-in-the-cache-key",
    "vllm.envs:compile_factors",
    last="0.35.0",
    audience=PLUGINS,
    patch="compile_cache",
    example="ALIASING_WRITTEN_FOR=plugin=0.10.2, then plugin=0.13.0",
    needs=always,
)
def add_our_factors(wrapped: Function, /, *args: Any, **kwargs: Any) -> dict[str, object]:
    """A compiled graph depended on what vLLM hashes. With old code, it also depends on each package's release."""
    releases = ((each.name, each.release(), each.release(TRANSFORMERS)) for each in PACKAGES.clients())
    ours = {
        "settings": in_force(),
        "program": PACKAGES.program().release(),
        "packages": sorted({" ".join(each) for each in releases if any(each[1:])}),
    }
    return {**wrapped(*args, **kwargs), "aliasing": ours}


class _NoneIfUnset:
    """A field whose default is vLLM's mark for "not set". vLLM and current code get the mark."""

    def __init__(self, name: str, mark: object, default: object) -> None:
        self._name, self._mark, self._default = name, mark, default
        self._is_for_old_code: Callable[[], bool] = callers.untraced(lambda: none_for_unset.is_asked_for())

    def __get__(self, config: Any, owner: Any = None) -> Any:
        value = self._default if config is None else config.__dict__.get(self._name, self._mark)
        return None if value is self._mark and self._is_for_old_code() else value

    def __set__(self, config: Any, value: Any) -> None:
        config.__dict__[self._name] = self._mark if value is None and self._is_for_old_code() else value


@fix(
    "unset-settings-are-none",
    "vllm.config",
    last="0.35.0",
    audience=CALLERS,
    patch="engine_args",
    example="CompilationConfig().cudagraph_mode is None",
    setup=True,
)
def none_for_unset(found: Found, edits: Edits) -> None:
    """A setting that was left to vLLM was None, and assigning None left it to vLLM again. It is now a mark."""
    from vllm.config.utils import is_runtime_default

    for cls in {each for each in vars(found.module).values() if isinstance(each, type)}:
        for name, field in vars(cls).get("__pydantic_fields__", {}).items():
            if is_runtime_default(field.default):
                edits.set(cls, name, _NoneIfUnset(name, field.default, getattr(cls, name, field.default)))
