"""A model's lost members, and the precision in which it is loaded."""

from __future__ import annotations

import sys
from typing import Any

from aliasing.libraries import declare, fix
from aliasing.libraries.transformers.parts.members import constant, lost_members, note
from aliasing.patching.edits import Edits, Found
from aliasing.patching.fixes import CALLERS, OLD_WORK
from aliasing.patching.wrappers import Function
from aliasing.plan.releases import LAST_TRANSFORMERS_4 as LAST_4

model = declare("transformers.modeling_utils:PreTrainedModel", "transformers")


@lost_members(model, 'model.warnings_issued["estimate_tokens"] = True', {}, last="5.0.0")
class _Members:
    """Trainers and model files used these of a model."""

    is_parallelizable = constant(False)

    @property
    def warnings_issued(self) -> dict[str, bool]:
        return vars(self).setdefault("warnings_issued", {})  # type: ignore[no-any-return]

    def estimate_tokens(self: Any, input_dict: dict[str, Any]) -> int:
        return int(input_dict[self.main_input_name].numel()) if self.main_input_name in input_dict else 0

    def get_head_mask(self, head_mask: Any, num_hidden_layers: int, is_attention_chunked: bool = False) -> list[None]:
        if head_mask is not None:
            raise NotImplementedError("transformers 5 has no masking of attention heads; pass head_mask=None")
        return [None] * num_hidden_layers

    def _tie_or_clone_weights(self: Any, output_embeddings: Any, input_embeddings: Any) -> None:
        output_embeddings.weight = input_embeddings.weight
        self._adjust_bias(output_embeddings, input_embeddings)


@fix(
    "float32-by-default",
    f"{model.path}.from_pretrained",
    last=LAST_4,
    audience=OLD_WORK,
    patch="transformers",
    example="AutoModelForCausalLM.from_pretrained(path)",
)
def load_in_full_precision(wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
    """``from_pretrained`` loaded float32, and now loads the checkpoint's dtype unless it is given ``dtype``.

    In bfloat16, an optimizer's small steps round to nothing, and training all but stops with no error.
    """
    has_chosen = kwargs.get("dtype") is not None or kwargs.get("torch_dtype") is not None
    # A quantizer chose the dtype then, as it does now.
    is_quantized = kwargs.get("quantization_config") or getattr(kwargs.get("config"), "quantization_config", None)
    if not has_chosen and not is_quantized:
        kwargs.pop("torch_dtype", None)
        kwargs["dtype"] = sys.modules["torch"].get_default_dtype()
    return wrapped(*args, **kwargs)


@fix(
    "default-rope-function",
    "transformers.modeling_rope_utils:ROPE_INIT_FUNCTIONS",
    last=LAST_4,
    audience=CALLERS,
    patch="transformers",
    example='ROPE_INIT_FUNCTIONS["default"]',
    setup=True,
)
def add_default_function(found: Found, edits: Edits) -> None:
    """The table had an entry for no scaling. It is not listed, so current code sees no change."""

    class Functions(dict[str, Any]):
        def __missing__(self, key: str) -> Any:
            if key != "default" or not add_default_function.is_asked_for():
                raise KeyError(key)
            from aliasing.libraries.transformers.stand_ins.models import _compute_default_rope_parameters

            note('ROPE_INIT_FUNCTIONS["default"]')
            return _compute_default_rope_parameters

    edits.rebind(*found, Functions(found.value))
