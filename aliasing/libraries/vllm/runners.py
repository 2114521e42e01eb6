"""Which model runner an engine takes, and which front end."""

from typing import Any

from aliasing.libraries import fix
from aliasing.patching.fixes import OLD_PLUGINS, REQUESTS
from aliasing.patching.wrappers import Function


@fix(
    "patches-of-the-first-runner",
    "vllm.v1.worker.gpu.model_runner:GPUModelRunner.load_model",
    last="0.21.0",
    audience=OLD_PLUGINS,
    patch="first_runner",
    example="vllm.v1.sample.sampler.Sampler.forward = forward",
)
def refuse_dead_patches(wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
    """A patch of the first model runner took effect. A worker that has the second all the same refuses to start."""
    from aliasing.libraries.vllm.parts import first_runner

    result = wrapped(*args, **kwargs)
    first_runner.refuse_the_second()
    return result


@fix(
    "python-front-end",
    "vllm.v1.utils:RustFrontendProcessManager.__init__",
    last="0.21.0",
    audience=REQUESTS,
    patch="python_front_end",
    example="VLLM_USE_RUST_FRONTEND=1 vllm serve MODEL --task generate",
)
def refuse_rust(wrapped: Function, /, *args: Any, **kwargs: Any) -> None:
    """The server was in Python. That in Rust has none of the fixes, and is refused where there is old code."""
    raise RuntimeError(
        "This server has settings or plugins for an old vLLM. The Rust front end, which came after vLLM 0.21, would "
        "bypass all that aliasing does for their requests and replies. Unset VLLM_USE_RUST_FRONTEND, or set "
        "ALIASING_EXCLUDE=python_front_end if every client is current."
    )
