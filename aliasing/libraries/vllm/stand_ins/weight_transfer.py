"""The trainer's side of a transfer over NCCL. It sends with vLLM's own code, so the workers' side can read it."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Callable, Iterable
from typing import Any

import torch
from vllm.distributed.weight_transfer import nccl_common, nccl_engine, packed_tensor


@dataclasses.dataclass
class NCCLTrainerSendWeightsArgs:
    group: Any
    src: int = 0
    post_iter_func: Callable[[tuple[str, Any]], Any] | None = None
    packed: bool = False
    stream: Any = None
    packed_buffer_size_bytes: int = packed_tensor.DEFAULT_PACKED_BUFFER_SIZE_BYTES
    packed_num_buffers: int = packed_tensor.DEFAULT_PACKED_NUM_BUFFERS


@dataclasses.dataclass
class PackedUpdateInfo(nccl_engine.NCCLWeightTransferUpdateInfo):  # type: ignore[misc]
    """A trainer sends the workers its ``asdict``."""

    packed: bool = False
    packed_buffer_size_bytes: int = packed_tensor.DEFAULT_PACKED_BUFFER_SIZE_BYTES
    packed_num_buffers: int = packed_tensor.DEFAULT_PACKED_NUM_BUFFERS


def trainer_init(init_info: Any) -> Any:
    return nccl_common.trainer_init(init_info)


def trainer_send_weights(iterator: Iterable[tuple[str, Any]], *args: Any, **kwargs: Any) -> None:
    """It takes ``trainer_args``, or as in 0.16 their fields."""
    given = [*args, *kwargs.values()]
    is_bundle = len(given) == 1 and isinstance(given[0], dict | NCCLTrainerSendWeightsArgs)
    trainer_args = given[0] if is_bundle else NCCLTrainerSendWeightsArgs(*args, **kwargs)
    if isinstance(trainer_args, dict):
        trainer_args = NCCLTrainerSendWeightsArgs(**trainer_args)
    group, src, tensor_of = trainer_args.group, trainer_args.src, trainer_args.post_iter_func or operator.itemgetter(1)
    if trainer_args.packed:
        sizes = trainer_args.packed_buffer_size_bytes, trainer_args.packed_num_buffers
        packed_tensor.packed_nccl_broadcast_producer(iter(iterator), group, src, tensor_of, *sizes)
        return
    for pair in iterator:
        group.broadcast(
            tensor_of(pair).contiguous(), src=src, stream=trainer_args.stream or torch.cuda.current_stream()
        )
