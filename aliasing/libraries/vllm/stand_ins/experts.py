"""``FusedMoE`` was a class until vLLM 0.23, and then a function until 0.26. Each package gets that of its release."""

from typing import Any

from aliasing.libraries.vllm.experts import LAST_LAYER
from aliasing.runtime import callers


def __getattr__(name: str) -> Any:
    if name != "FusedMoE":
        raise AttributeError(name)
    from vllm.model_executor.layers.fused_moe import layer

    from aliasing.libraries.vllm.stand_ins import fused_moe

    # Code that is still undated has only probed for it, and takes a class for a sign of an old vLLM.
    asker = callers.direct()
    return fused_moe.FusedMoE if asker.release() and asker.may_use(LAST_LAYER) else layer.FusedMoEFactory
