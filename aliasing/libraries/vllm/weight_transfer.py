"""vLLM's own weight transfer, as earlier trainers drove it."""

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
_PATCH = "weight_updates"

declare(f"{_NCCL}:NCCLTrainerSendWeightsArgs").stand_in(_LAST, "a stand-in holds the same fields", "weight_transfer")

_engine = declare(f"{_NCCL}:NCCLWeightTransferEngine", _PATCH).of("attribute")
for _name in ("trainer_init", "trainer_send_weights"):
    _example = f"NCCLWeightTransferEngine.{_name}"
    _engine.translate(_name, _LAST, "NCCLTrainerWeightTransferEngine", by_hook=True, example=_example)


@fix(
    "trainers-side-of-nccl",
    f"{_NCCL}:NCCLWeightTransferEngine",
    last=_LAST,
    audience=CALLERS,
    patch=_PATCH,
    example="NCCLWeightTransferEngine.trainer_send_weights(pairs, {'group': group})",
    setup=True,
)
def serve_trainers_side(found: Found, edits: Edits) -> None:
    """The workers' class also had ``trainer_init`` and ``trainer_send_weights``."""

    def serve(name: str) -> None:
        def read(instance: Any, owner: Any) -> Any:
            from aliasing.libraries.vllm.stand_ins import weight_transfer

            notices.legacy_use(f"NCCLWeightTransferEngine.{name}", "NCCLTrainerWeightTransferEngine")
            return getattr(weight_transfer, name)

        members.add(found.value, Member(name, _LAST, read), edits)

    serve("trainer_init")
    serve("trainer_send_weights")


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
