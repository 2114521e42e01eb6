"""The functions and the methods with which a model file builds its attention masks."""

from typing import Any

from aliasing.libraries import declare
from aliasing.libraries.transformers.parts.members import lost_members
from aliasing.plan.change import Arguments, Refused


def _follows_the_cache(positions: Any, given: Arguments) -> Arguments:
    """The positions are now taken to start where the cache ends."""
    import torch

    cache, mask = given.get("past_key_values"), given.get("attention_mask")
    if positions is None or torch.compiler.is_compiling() or getattr(mask, "ndim", 0) == 4:
        return {}
    if positions[:1].tolist() not in ([], [0 if cache is None else int(cache.get_seq_length())]):
        raise Refused("the positions start elsewhere")
    return {}


_ORDER = "config input_embeds attention_mask cache_position past_key_values position_ids"
_ARGUMENTS = "config=mock.Mock(), input_embeds=None, attention_mask=None, cache_position=None, past_key_values=None"
for name in ("causal_mask", "sliding_window_causal_mask", "chunked_causal_mask", "masks_for_generate"):
    mask = declare(f"transformers.masking_utils:create_{name}", "transformers")
    _example = f"\ncreate_{name}({_ARGUMENTS})"
    _last = "5.3.0" if name == "masks_for_generate" else "5.8.1"
    mask.translate("input_embeds", "5.1.0", "inputs_embeds", example=_example)
    mask.unused(
        "cache_position", _last, "they start where the cache ends", adapter=_follows_the_cache, example=_example
    )
    mask.reorder(
        "5.1.0",
        f"{_ORDER} or_mask_function and_mask_function",
        when=lambda args, kwargs: hasattr(args[3], "dtype") if len(args) > 3 else False,
    )


def _additive(mask: Any, dtype: Any) -> Any:
    import torch

    spread = mask[:, None, None, :] if mask.ndim == 2 else mask[:, None] if mask.ndim == 3 else mask
    return (1.0 - spread.to(dtype)) * torch.finfo(dtype).min


mixin = declare("transformers.modeling_utils:ModuleUtilsMixin", "transformers")


@lost_members(mixin, "self.get_extended_attention_mask(attention_mask, input_shape)", {}, last="5.16.1")
class _Members:
    """A model made its additive masks with these."""

    def invert_attention_mask(self: Any, encoder_attention_mask: Any) -> Any:
        return _additive(encoder_attention_mask, self.dtype)

    def get_extended_attention_mask(
        self: Any, attention_mask: Any, input_shape: Any, device: Any = None, dtype: Any = None
    ) -> Any:
        if isinstance(device, type(self.dtype)):  # transformers 5 had no device.
            dtype = device
        if attention_mask.ndim not in (2, 3):
            raise ValueError(f"An attention mask has 2 or 3 dimensions, and not {attention_mask.ndim}.")
        if attention_mask.ndim == 2 and getattr(self.config, "is_decoder", False):
            queries, keys = input_shape[1], attention_mask.shape[1]
            attention_mask = attention_mask[:, None].expand(-1, queries, -1).tril(keys - queries)
        return _additive(attention_mask, dtype or self.dtype)
