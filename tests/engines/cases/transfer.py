"""An old trainer sends weights to vLLM's worker and NCCL engine. A queue stands for NCCL, and mocks for streams."""

import dataclasses
import os
import types
from unittest import mock

from . import current, legacy, ours, raises
from .updates import experts, is_fresh, reloaded


class Group:
    """Each tensor that is broadcast is kept, until ``is_receiving``."""

    def __init__(self):
        import torch

        self.device, self.sent, self.is_receiving = torch.device("cpu"), [], False

    def broadcast(self, tensor, src, stream=None):
        tensor.copy_(self.sent.pop(0)) if self.is_receiving else self.sent.append(tensor.clone())


def worker_of(model, group):
    import gpu_layers
    from vllm.distributed.weight_transfer.nccl_engine import NCCLWeightTransferEngine
    from vllm.v1.worker import gpu_worker

    for name in ("synchronize", "empty_cache", "current_stream", "current_device_index"):
        mock.patch(f"torch.accelerator.{name}").start()
    for name in ("cuda.current_stream", "cuda.stream", "Event", "Tensor.record_stream"):
        mock.patch(f"torch.{name}").start()
    streams = "vllm.distributed.weight_transfer.packed_tensor._get_streams"
    mock.patch(streams, lambda device, count: [mock.Mock()] * count).start()
    worker = object.__new__(gpu_worker.Worker)
    worker.vllm_config, worker.model_runner = gpu_layers.CONFIG, mock.Mock(extensible_kv_cache=None)
    worker._weight_update_active = worker._kv_cache_reclaimable = False
    worker._incomplete_weight_updates, worker._weight_update_kv_cache_loan = set(), mock.Mock()
    worker.weight_transfer_engine = NCCLWeightTransferEngine(None, gpu_layers.CONFIG, gpu_layers.CPU, model)
    worker.weight_transfer_engine.model_update_group = group
    return worker


def describe(weights):
    return {
        "names": [name for name, _ in weights],
        "dtype_names": ["bfloat16"] * len(weights),
        "shapes": [list(each.shape) for _, each in weights],
    }


def arrives(send, *, is_one_call=False):
    """``send(group, weights)`` is the trainer, and gives the update's information."""

    def update(model, weights):
        group = Group()
        worker = worker_of(model, group)
        info = send(group, weights)
        group.is_receiving = True
        if is_one_call:
            worker.update_weights(info)
        else:
            worker.start_weight_update()
            worker.update_weights(info)
            worker.finish_weight_update()
        assert not group.sent and not worker._weight_update_active and not worker.weight_transfer_engine.packed

    return is_fresh(experts(), update)


def as_today(group, weights):
    for _, each in weights:
        group.broadcast(each, 0)
    return describe(weights)


@current("official")
def a_current_trainer():
    assert arrives(as_today)


@legacy("official")
def a_trainer_of_0_26():
    from vllm.distributed.weight_transfer import nccl_engine as nccl

    def send(group, weights):
        packing = {"packed": True, "packed_buffer_size_bytes": 1 << 16}
        arguments = nccl.NCCLTrainerSendWeightsArgs(group=group, **packing)
        nccl.NCCLWeightTransferEngine.trainer_send_weights(iterator=iter(weights), trainer_args=arguments)
        assert 1 < len(group.sent) < len(weights)
        return dataclasses.asdict(nccl.NCCLWeightTransferUpdateInfo(**describe(weights), **packing))

    assert arrives(send)


@legacy("official")
def a_trainer_of_0_16():
    from vllm.distributed.weight_transfer import nccl_engine as nccl

    def send(group, weights):
        halves = ((name, each / 2) for name, each in weights)
        nccl.NCCLWeightTransferEngine.trainer_send_weights(halves, group, post_iter_func=lambda pair: pair[1] * 2)
        return {**describe(weights), "is_checkpoint_format": True, "packed": False}

    assert arrives(send, is_one_call=True)


@legacy("official")
def a_server_takes_the_packing_from_the_request():
    """No code of this process is old."""
    from vllm.distributed.weight_transfer import packed_tensor

    def send(group, weights):
        packed_tensor.packed_nccl_broadcast_producer(iter(weights), group, 0, lambda pair: pair[1])
        return {**describe(weights), "packed": True}

    assert arrives(send)


@legacy("official")
def the_trainer_joins_as_the_first_rank():
    from vllm.distributed.weight_transfer import nccl_common, nccl_engine

    nccl_common.stateless_init_process_group = lambda *arguments: arguments
    info = {"master_address": "127.0.0.1", "master_port": 1, "rank_offset": 1, "world_size": 3}
    with mock.patch("torch.accelerator.current_device_index", lambda: 5):
        for form in (info, types.SimpleNamespace(**info)):
            assert nccl_engine.NCCLWeightTransferEngine.trainer_init(form) == ("127.0.0.1", 1, 0, 3, 5)


def over_ipc(send):
    """``send(ipc_engine, weights)`` is the trainer, and gives what it sent. A handle is here the tensor itself."""
    from vllm.distributed.weight_transfer import ipc_engine

    mock.patch("torch.cuda.get_device_properties", lambda index: types.SimpleNamespace(uuid="a")).start()
    mock.patch("torch.cuda.ipc_collect").start()
    ipc_engine.reduce_tensor = lambda tensor: (None, (tensor, *[0] * 6))
    ipc_engine.rebuild_cuda_tensor = lambda tensor, *rest: tensor

    def update(model, weights):
        worker = worker_of(model, None)
        worker.weight_transfer_engine = ipc_engine.IPCWeightTransferEngine(
            None, worker.vllm_config, Group().device, model
        )
        worker.start_weight_update()
        worker.update_weights(send(ipc_engine, weights))
        worker.finish_weight_update()

    return is_fresh(experts(), update)


@legacy("official")
def a_trainer_of_0_26_over_ipc():
    def send(ipc, weights):
        sent = []
        ipc.IPCWeightTransferEngine.trainer_send_weights(iter(weights), ipc.IPCTrainerSendWeightsArgs(sent.append))
        with raises(TypeError, "packed=True", "0.26.0"):
            ipc.IPCTrainerSendWeightsArgs(sent.append, packed=True)
        return dataclasses.asdict(*sent)

    assert over_ipc(send)


@legacy("official")
def a_trainer_of_0_19_over_ipc_and_http():
    os.environ["VLLM_ALLOW_INSECURE_SERIALIZATION"] = "1"  # As vLLM has always demanded for handles over HTTP.

    def send(ipc, weights):
        with mock.patch("requests.post") as post:
            ipc.IPCWeightTransferEngine.trainer_send_weights(iter(weights), {"mode": "http", "url": "http://127.0.0.1"})
        assert post.call_args.args == ("http://127.0.0.1/update_weights",)
        return post.call_args.kwargs["json"]["update_info"]

    assert over_ipc(send)


@ours("official")
def the_kernels_format_is_refused():
    os.environ["ALIASING_WRITTEN_FOR"] = "0.19.1"
    with raises(ValueError, "vLLM 0.20.2", "checkpoint's format"):
        arrives(lambda group, weights: {**describe(weights), "is_checkpoint_format": False}, is_one_call=True)


@legacy("official")
def an_update_in_one_call():
    os.environ["ALIASING_WRITTEN_FOR"] = "0.19.1"
    assert arrives(as_today, is_one_call=True)


@current("official")
def later_code_must_start_an_update():
    os.environ["ALIASING_WRITTEN_FOR"] = "0.21.0"
    with raises(RuntimeError, "start_weight_update must be called"):
        arrives(as_today, is_one_call=True)


def assert_a_layer_may_be_left_out():
    import gpu_layers
    import torch
    from vllm.config import WeightTransferConfig
    from vllm.model_executor.model_loader.reload import direct

    def build():
        model = gpu_layers.Linear()
        model.frozen = torch.nn.Linear(2, 2, bias=False).requires_grad_(False)
        direct.track_loaded_params(model)
        model.load_weights([("frozen.weight", torch.zeros(2, 2))])
        return model

    gpu_layers.CONFIG.weight_transfer_config = WeightTransferConfig()
    assert is_fresh(build, reloaded, after_sleep=False)


@legacy("official")
def an_update_that_leaves_a_layer_out():
    os.environ["ALIASING_WRITTEN_FOR"] = "0.34.0"
    assert_a_layer_may_be_left_out()


@current("official")
def a_current_update_must_be_whole():
    with raises(RuntimeError, "every update must resend them"):
        assert_a_layer_may_be_left_out()
