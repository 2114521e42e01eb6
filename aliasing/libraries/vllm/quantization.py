"""The names of quantization methods, as they are given and as they are read back."""

import sys
from typing import Any

from aliasing.libraries import fix, since
from aliasing.patching.edits import Edits, Found
from aliasing.patching.fixes import OLD_CALLERS, always
from aliasing.patching.wrappers import Function
from aliasing.runtime import callers, notices

_HOME = "vllm.model_executor.layers.quantization"

#: For each name that is no longer taken, its last release.
LOST = dict(
    since(
        """nvfp4@0.8.5.post1 aqlm@0.10.0 marlin@0.10.1.1 qqq@0.10.1.1 neuron_quant@0.10.1.1 tpu_int8@0.13.0
        cpu_gptq@0.13.0 deepspeedfp@0.14.1 hqq@0.14.1 rtn@0.14.1 gptq_marlin_24@0.15.1 ipex@0.15.1 bitblas@0.15.1
        gptq_bitblas@0.15.1 ptpc_fp8@0.18.1 petit_nvfp4@0.19.1 cpu_awq@0.22.1 auto-round@0.23.0 gguf@0.23.0
        bitsandbytes@0.27.1 fp_quant@0.33.0"""
    )
)
#: Those whose checkpoints another method reads.
_SUCCESSORS = {
    "nvfp4": "modelopt_fp4",
    "petit_nvfp4": "modelopt_fp4",
    "cpu_gptq": "gptq",
    "gptq_bitblas": "gptq",
    "cpu_awq": "awq",
    "auto-round": "inc",
}
_PLUGINS = {"bitsandbytes": "vllm-bnb-plugin", "gguf": "vllm-gguf-plugin"}
#: What vLLM now calls a method: the last release with the old name, that name, and the one where Marlin runs.
_RENAMED = {
    "gpt_oss_mxfp4": ("0.19.1", "mxfp4", "mxfp4"),
    "auto_gptq": ("0.21.0", "gptq", "gptq_marlin"),
    "auto_awq": ("0.23.0", "awq", "awq_marlin"),
}
_ASKED = "_aliasing_quantization"


def verify(wrapped: Function, config: Any) -> None:
    """Around ``ModelConfig._verify_quantization``."""
    from vllm.model_executor.layers.quantization import QUANTIZATION_METHODS

    asked = vars(config)[_ASKED] = config.quantization
    if asked in _SUCCESSORS and asked not in QUANTIZATION_METHODS:
        notices.legacy_use(f"quantization={asked!r}", repr(_SUCCESSORS[asked]))
        config.quantization = _SUCCESSORS[asked]
    try:
        wrapped(config)
    except ValueError as error:
        name = config.quantization
        if name not in LOST or name in QUANTIZATION_METHODS:
            raise
        advice = f"It is a plugin now: install {_PLUGINS[name]}." if name in _PLUGINS else "It has no successor."
        raise ValueError(f"The quantization method {name} was last in vLLM {LOST[name]}. {advice}") from error


@callers.untraced
def _for_the_caller(name: Any, asked: str | None = None) -> Any:
    last, plain, marlin = _RENAMED.get(name, ("", "", ""))
    if not last or not callers.direct().predates(last):
        return name
    has_marlin = sys.modules["vllm.platforms"].current_platform.is_cuda()
    return asked if asked in (plain, marlin) else marlin if has_marlin else plain


@fix(
    "name-of-a-quantization-config",
    f"{_HOME}.auto_gptq:AutoGPTQConfig.get_name",
    f"{_HOME}.auto_awq:AutoAWQConfig.get_name",
    f"{_HOME}.mxfp4:GptOssMxfp4Config.get_name",
    last="0.23.0",
    audience=OLD_CALLERS,
    patch="model_files",
    example='quant_config.get_name() in ("gptq", "gptq_marlin")',
    needs=always,
)
def give_old_name(wrapped: Function, /, *args: Any) -> Any:
    """It was "gptq", "awq" or "mxfp4". With Marlin's kernels, the first two ended in "_marlin"."""
    return _for_the_caller(wrapped(*args))


@fix(
    "name-in-a-model-config",
    "vllm.config:ModelConfig",
    last="0.23.0",
    audience=OLD_CALLERS,
    patch="engine_args",
    example='model_config.quantization == "awq"',
    needs=always,
    setup=True,
)
def read_old_name(found: Found, edits: Edits) -> None:
    """``quantization`` had those names too."""

    class Name:
        def __get__(self, config: Any, cls: type) -> Any:
            own = {} if config is None else config.__dict__
            return _for_the_caller(own.get("quantization"), own.get(_ASKED))

        def __set__(self, config: Any, name: Any) -> None:
            config.__dict__["quantization"] = name

    edits.set(found.value, "quantization", Name())
