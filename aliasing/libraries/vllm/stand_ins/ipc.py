"""The trainer's side of a transfer over CUDA IPC. vLLM's own code makes the handles, so the workers can read them."""

from __future__ import annotations

import dataclasses
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from vllm.distributed.weight_transfer import clients, ipc_engine, packed_tensor

from aliasing.runtime import callers


@dataclasses.dataclass
class IPCTrainerSendWeightsArgs:
    send_mode: str | Callable[[Any], None] | None = None
    llm_handle: Any = None
    url: str | None = None
    packed: bool = False
    packed_buffer_size_bytes: int = packed_tensor.DEFAULT_PACKED_BUFFER_SIZE_BYTES
    #: ``send_mode`` until 0.21.0.
    mode: str | None = None

    def __post_init__(self) -> None:
        how = self.send_mode or self.mode
        if not (callable(how) or (how == "ray" and self.llm_handle is not None) or (how == "http" and self.url)):
            raise ValueError(f"send_mode must be 'ray' with llm_handle, 'http' with url, or a callable, got {how!r}")
        if self.packed:
            raise TypeError(
                "IPCTrainerSendWeightsArgs(packed=True) was last in vLLM 0.26.0. Packing is now agreed with the "
                "workers beforehand: use IPCTrainerWeightTransferEngine."
            )


def _send(arguments: IPCTrainerSendWeightsArgs, info: dict[str, Any]) -> None:
    how = arguments.send_mode or arguments.mode
    if callable(how):
        how(ipc_engine.IPCWeightTransferUpdateInfo(**info))
    elif how == "http":
        clients.HTTPVLLMWeightSyncClient(arguments.url).update_weights(info)
    else:
        import ray

        handles = arguments.llm_handle if isinstance(arguments.llm_handle, list) else [arguments.llm_handle]
        ray.get([handle.update_weights.remote({"update_info": info}) for handle in handles])


class _Source:
    def __init__(self, pairs: Iterable[tuple[str, Any]]) -> None:
        self._pairs = pairs

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        return iter(self._pairs)

    iter_full = __iter__


def trainer_send_weights(iterator: Iterable[tuple[str, Any]], trainer_args: Any) -> None:
    """Until 0.21.0 each rank that called it sent alone. Later all ranks called it, and the first sent for all."""
    arguments = IPCTrainerSendWeightsArgs(**trainer_args) if isinstance(trainer_args, dict) else trainer_args
    is_alone = arguments.mode or callers.direct().predates("0.21.0") or not torch.distributed.is_initialized()
    engine = ipc_engine.IPCTrainerWeightTransferEngine(
        client=types.SimpleNamespace(update_weights=lambda info: _send(arguments, info)),
        source=_Source(iterator),
        is_sender=bool(is_alone) or torch.distributed.get_rank() == 0,
    )
    if is_alone:
        engine._all_gather_and_merge_handles = list
    shared = engine._send_unpacked(engine.source)
    if not is_alone:
        engine._post_send_sync()
    del shared  # The other ranks' tensors must live until the workers have read them.
