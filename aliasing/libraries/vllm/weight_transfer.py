"""vLLM's own weight transfer, as earlier trainers drove it."""

import functools
import importlib
import os
from typing import Any

from aliasing.libraries import declare, fix
from aliasing.libraries.vllm.trainers import PACKING
from aliasing.patching import members
from aliasing.patching.edits import Edits, Found
from aliasing.patching.fixes import CALLERS, OLD_WORK, WORK
from aliasing.patching.members import Member
from aliasing.patching.wrappers import Function
from aliasing.runtime import notices

_NCCL, _LAST = "vllm.distributed.weight_transfer.nccl_engine", "0.27.1"
_IPC, _PATCH = "vllm.distributed.weight_transfer.ipc_engine", "weight_updates"

declare(f"{_NCCL}:NCCLTrainerSendWeightsArgs").stand_in(_LAST, "a stand-in holds the same fields", "weight_transfer")
declare(f"{_IPC}:IPCTrainerSendWeightsArgs").stand_in("0.26.0", "a stand-in holds the same fields", "ipc")

#: For each class of the workers: the module of our stand-ins, and the trainer's functions that the class had.
_TRAINERS = {
    f"{_NCCL}:NCCLWeightTransferEngine": ("weight_transfer", "trainer_init", "trainer_send_weights"),
    f"{_IPC}:IPCWeightTransferEngine": ("ipc", "trainer_send_weights"),
}
for _path, (_, *_names) in _TRAINERS.items():
    _engine = declare(_path, _PATCH)
    for _name in _names:
        _new = _engine.name.replace("Weight", "TrainerWeight")
        _engine.of("attribute").translate(_name, _LAST, _new, by_hook=True, example=f"{_engine.name}.{_name}")


@fix(
    "trainers-side-of-a-transfer",
    *_TRAINERS,
    last=_LAST,
    audience=CALLERS,
    patch=_PATCH,
    example="NCCLWeightTransferEngine.trainer_send_weights(pairs, {'group': group})",
    setup=True,
)
def serve_trainers_side(found: Found, edits: Edits) -> None:
    """The workers' classes also had the trainer's functions, such as ``trainer_send_weights``."""
    module, *names = next(served for path, served in _TRAINERS.items() if path.endswith(f":{found.name}"))

    def read(name: str, instance: Any, owner: Any) -> Any:
        notices.legacy_use(f"{found.name}.{name}", found.name.replace("Weight", "TrainerWeight"))
        return getattr(importlib.import_module(f"aliasing.libraries.vllm.stand_ins.{module}"), name)

    for name in names:
        members.add(found.value, Member(name, _LAST, functools.partial(read, name)), edits)


_info = declare(f"{_NCCL}:NCCLWeightTransferUpdateInfo", _PATCH)
for _name in PACKING:
    _example = f"NCCLWeightTransferUpdateInfo([], [], [], {_name}=1)"
    _info.translate(_name, _LAST, f"NCCLWeightTransferInitInfo({_name}=)", by_hook=True, example=_example)


@fix(
    "packing-in-the-update-info",
    f"{_info.path}.__init__",
    last=_LAST,
    audience=CALLERS,
    patch=_PATCH,
    example="asdict(NCCLWeightTransferUpdateInfo(names, dtype_names, shapes, packed=True))",
)
def keep_packing(wrapped: Function, info: Any, /, *args: Any, **kwargs: Any) -> None:
    """It said how the tensors are packed, and a trainer sent the workers all its fields."""
    if kwargs.keys().isdisjoint(PACKING) or type(info).__module__ != _NCCL:
        wrapped(info, *args, **kwargs)
        return
    from aliasing.libraries.vllm.stand_ins.weight_transfer import PackedUpdateInfo

    notices.legacy_use("NCCLWeightTransferUpdateInfo(packed=)", "NCCLWeightTransferInitInfo(packed=)")
    info.__class__ = PackedUpdateInfo
    info.__init__(*args, **kwargs)


@fix(
    "update-without-start",
    "vllm.v1.worker.gpu_worker:Worker.update_weights",
    last="0.20.2",
    audience=WORK,
    patch=_PATCH,
    example='llm.update_weights({"update_info": info})',
    needs=lambda found: hasattr(found.value, "start_weight_update"),
)
def update_in_one_call(wrapped: Function, worker: Any, update_info: Any) -> None:
    """``update_weights`` was a whole update. It now has to come between ``start_weight_update`` and the finish."""
    if worker._weight_update_active or not isinstance(update_info, dict):
        wrapped(worker, update_info)
        return
    notices.legacy_use("update_weights alone", "start_weight_update, update_weights and finish_weight_update")
    update_info = dict(update_info)
    if not update_info.pop("is_checkpoint_format", True):
        raise ValueError(
            "update_weights took is_checkpoint_format=False until vLLM 0.20.2, and the kernels' formats have changed "
            "since. Send the weights in the checkpoint's format."
        )
    worker.start_weight_update()
    wrapped(worker, update_info)
    worker.finish_weight_update()


@fix(
    "updates-of-some-layers",
    "vllm.model_executor.model_loader.reload.direct:direct_reload_enabled",
    last="0.34.0",
    audience=OLD_WORK,
    patch=_PATCH,
    example="worker.reload_weights(weights_iterator=trained_layers)",
)
def reload_by_layer(wrapped: Function) -> Any:
    """An update could leave layers out. vLLM now chooses a way of reloading that needs them all."""
    return "VLLM_RELOAD_MODE" in os.environ and wrapped()
