"""What the files of multimodal models import, and vLLM no longer has."""

from __future__ import annotations

import importlib
from importlib.util import find_spec
from typing import Any

import torch
from vllm.model_executor.models import utils

from aliasing.libraries.vllm.stand_ins.writes import StandIn


def _places(input_ids: torch.Tensor, placeholders: int | list[int]) -> torch.Tensor:
    return torch.isin(input_ids, torch.as_tensor(placeholders, device=input_ids.device))


def merge_multimodal_embeddings(
    input_ids: torch.Tensor, inputs_embeds: torch.Tensor, multimodal_embeddings: Any, placeholder_token_id: Any
) -> torch.Tensor:
    places = _places(input_ids, placeholder_token_id)
    return utils._merge_multimodal_embeddings(inputs_embeds, multimodal_embeddings, places)


def embed_multimodal(
    input_ids: torch.Tensor, multimodal_token_id: int, get_text_embeds: Any, multimodal_embeds: Any
) -> torch.Tensor:
    """The placeholder may lie outside the vocabulary."""
    places = _places(input_ids, multimodal_token_id)
    return utils._merge_multimodal_embeddings(
        get_text_embeds(input_ids.masked_fill(places, 0)), multimodal_embeds, places
    )


def apply_rotary_pos_emb_vision(t: torch.Tensor, freqs: torch.Tensor) -> torch.Tensor:
    """``t`` is by batch, position, head and channel. Each channel of the first half turns with one of the second."""
    angles = freqs.float()[:, None]
    first, second, rest = t.float().split([angles.shape[-1]] * 2 + [t.shape[-1] - 2 * angles.shape[-1]], -1)
    turned = first * angles.cos() - second * angles.sin(), second * angles.cos() + first * angles.sin()
    return torch.cat([*turned, rest], -1).type_as(t)


class _Backends(StandIn):
    def __getattr__(cls, name: str) -> Any:
        """Old files list the backends that they support. One that is gone is equal to none that can be chosen."""
        if not name.isupper():
            raise AttributeError(name)
        home = "vllm.v1.attention.backends.registry"
        registry = importlib.import_module(home if find_spec(home) else "vllm.attention.backends.registry")
        return registry.AttentionBackendEnum.__members__.get(name.removesuffix("_VLLM_V1"), name)


class _Backend(metaclass=_Backends):
    """The members of ``AttentionBackendEnum``."""
