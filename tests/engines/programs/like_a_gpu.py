"""The CPU builds pack dense weights and discard the originals, in every release. On a GPU they stay as they are."""

import torch
from vllm import EngineArgs
from vllm.model_executor.layers import layernorm, utils, vocab_parallel_embedding


def leave_unpacked(layer, remove_weight):
    layer.cpu_linear = torch.nn.functional.linear


def create_engine_config(self, *args, create=EngineArgs.create_engine_config, **kwargs):
    self.enforce_eager, self.dtype, self.enable_sleep_mode = True, "float32", False
    return create(self, *args, **kwargs)


utils.dispatch_cpu_unquantized_gemm = vocab_parallel_embedding.dispatch_cpu_unquantized_gemm = leave_unpacked
EngineArgs.create_engine_config = create_engine_config
layernorm.RMSNorm.forward_cpu = layernorm.RMSNorm.forward_native  # 0.13.0's CPU kernel gets Qwen3's heads wrong.


class Extension:
    """As a worker extension, it has a worker import this file."""

    def update(self, path):
        from safetensors.torch import load_file

        for pair in load_file(path).items():
            self.model_runner.model.load_weights([pair])

    def has_gpu_runner(self):
        return any(base.__module__ == "vllm.v1.worker.gpu.model_runner" for base in type(self.model_runner).__mro__)
