"""A model's lost members, and the precision in which it is loaded."""

from __future__ import annotations

from typing import Any

import torch

from aliasing import eras
from aliasing.adapters.transformers import members
from aliasing.patching.edits import Edits, Found
from aliasing.patching.wrappers import Function, wrap_method, wraps


class _Members:
    is_parallelizable = members.constant(False)

    @property
    def warnings_issued(self) -> dict[str, bool]:
        return vars(self).setdefault("warnings_issued", {})  # type: ignore[no-any-return]

    def estimate_tokens(self: Any, input_dict: dict[str, Any]) -> int:
        return int(input_dict[self.main_input_name].numel()) if self.main_input_name in input_dict else 0

    def get_head_mask(self, head_mask: Any, num_hidden_layers: int, is_attention_chunked: bool = False) -> list[None]:
        if head_mask is not None:
            raise NotImplementedError("transformers 5 has no masking of attention heads; pass head_mask=None")
        return [None] * num_hidden_layers


def adapt(found: Found, edits: Edits) -> None:
    members.restore(found.value, vars(_Members), edits)
    wrap_method(found.value, "from_pretrained", edits, _in_full_precision)


def _in_full_precision(load: Function) -> Function:
    """In bfloat16, an optimizer's small steps round to nothing, and training all but stops with no error."""
    label = "from_pretrained(dtype=)"
    difference = "from_pretrained loaded float32 by default, and now loads the checkpoint's dtype, often bfloat16."

    @wraps(load)
    def from_pretrained(*args: Any, **kwargs: Any) -> Any:
        relies = kwargs.get("dtype") is None and kwargs.get("torch_dtype") is None
        # A quantizer chose the dtype then, as it does now.
        quantized = kwargs.get("quantization_config") or getattr(kwargs.get("config"), "quantization_config", None)
        if relies and not quantized and eras.wants_old_default(label, difference, through_transformers=True):
            kwargs.pop("torch_dtype", None)
            kwargs["dtype"] = torch.get_default_dtype()
        return load(*args, **kwargs)

    return from_pretrained


def get_parameter_device(parameter: torch.nn.Module) -> torch.device:
    return next(parameter.parameters()).device


def get_parameter_dtype(parameter: torch.nn.Module) -> torch.dtype:
    """That of the first parameter that is a float, or else of the last."""
    dtypes = [each.dtype for each in parameter.parameters()]
    return next((dtype for dtype in dtypes if dtype.is_floating_point), dtypes[-1])
