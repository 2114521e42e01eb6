"""The V0 ``SamplingMetadata``, which vLLM 0.11 removed along with every argument that took one.

``vllm.v1.sample.metadata.SamplingMetadata`` is a different class. Legacy code imports the old one to annotate
``compute_logits``, and on the V1 engine was only ever given None.
"""

from __future__ import annotations

import inspect
from typing import Any, NoReturn

from aliasing.libraries.vllm.stand_ins.writes import StandIn
from aliasing.runtime import callers, notices

PARAMETER = "sampling_metadata"

_GONE = (
    "vLLM 0.11 removed the V0 SamplingMetadata, and aliasing serves only a placeholder for annotations. "
    "Select the hidden states before compute_logits, and pass None."
)


class _Placeholder(StandIn):
    def __getattr__(cls, name: str) -> NoReturn:
        raise AttributeError(f"SamplingMetadata has no attribute {name!r}: {_GONE}")


class SamplingMetadata(metaclass=_Placeholder):
    """A placeholder for annotations."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise TypeError(f"SamplingMetadata cannot be built: {_GONE}")


def is_parameter(parameter: inspect.Parameter) -> bool:
    """Whether a parameter says, by name or annotation, that it takes the metadata."""
    return PARAMETER in parameter.name or "SamplingMetadata" in str(parameter.annotation)


@callers.untraced
def may_be_given() -> bool:
    """By whoever has just made a call in the old form."""
    return callers.direct().may_use("0.10.2")


def discard(metadata: Any, call: str) -> None:
    """Let go of what a legacy caller passed, unless the old vLLM would have computed something else because of it."""
    import torch

    if isinstance(getattr(metadata, "selected_token_indices", None), torch.Tensor):
        raise TypeError(f"{call} can no longer select hidden states by selected_token_indices. {_GONE}")
    notices.legacy_use(f"{call}({PARAMETER})", message=f"{call} no longer takes {PARAMETER}; it is dropped")
