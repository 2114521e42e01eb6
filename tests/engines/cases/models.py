"""Tiny models of vLLM's real classes, built by its real ``initialize_model`` on the CPU."""

import atexit
import contextlib
import json
import os
import tempfile

WIDTH, HIDDEN = 128, 64


def configure():
    """A one-process world and the configuration of a tiny Llama, left current."""
    import torch
    from safetensors.torch import save_file
    from vllm.config import DeviceConfig, ModelConfig, VllmConfig, set_current_vllm_config
    from vllm.distributed import init_distributed_environment, initialize_model_parallel
    from vllm.model_executor.models import registry

    folder = tempfile.mkdtemp()
    save_file({"unused": torch.zeros(1)}, os.path.join(folder, "model.safetensors"))  # Or vLLM asks the hub, twice.
    with open(os.path.join(folder, "config.json"), "w") as file:
        sizes = {"hidden_size": HIDDEN, "intermediate_size": 32, "num_attention_heads": 1, "vocab_size": WIDTH}
        json.dump({"model_type": "llama", "architectures": ["LlamaForCausalLM"], "num_hidden_layers": 0, **sizes}, file)
    registry._run_in_subprocess = lambda inspect: inspect()  # Another interpreter would take as long again to start.
    config = VllmConfig(device_config=DeviceConfig("cpu"))
    config.model_config = ModelConfig(model=folder, skip_tokenizer_init=True, dtype="float32", enforce_eager=True)
    config.compilation_config.custom_ops = ["none"]
    for field in ("mode", "level"):
        if field in vars(config.compilation_config):
            setattr(config.compilation_config, field, 0)
    stack = contextlib.ExitStack()
    atexit.register(stack.close)
    stack.enter_context(set_current_vllm_config(config))
    init_distributed_environment(1, 0, f"file://{folder}/rendezvous", 0, backend="gloo")
    initialize_model_parallel(1, 1)
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    return config


def with_weights(module):
    """Random weights, and a plain matrix product in place of the kernels that loading would choose."""
    import torch

    for parameter in module.parameters():
        parameter.data.normal_()
    for layer in module.modules():
        if type(layer).__name__ == "ParallelLMHead":
            layer.quant_method.apply = lambda head, x, bias=None: torch.nn.functional.linear(x, head.weight, bias)
    return module


def build(config, cls=None):
    """A model, hidden states, and the logits that its output layer gives for them."""
    import torch
    from vllm.model_executor.model_loader.utils import initialize_model

    model = with_weights(initialize_model(vllm_config=config, model_class=cls or llama()))
    hidden = torch.randn(3, HIDDEN)
    return model, hidden, torch.nn.functional.linear(hidden, model.lm_head.weight)


def llama():
    from vllm.model_executor.models.llama import LlamaForCausalLM

    return LlamaForCausalLM


def legacy_llama():
    """Adds one to every logit."""

    class Legacy(llama()):
        def compute_logits(self, hidden_states, sampling_metadata):
            return super().compute_logits(hidden_states, sampling_metadata) + 1

    return Legacy


def wrap(cls, model):
    """A real wrapper class around the model. Its constructor needs a GPU, and does nothing else that matters here."""
    wrapper = object.__new__(cls)
    vars(wrapper).update(runnable=model, is_debugging_mode=False)
    return wrapper


def wrapper_classes():
    import importlib
    import importlib.util

    homes = {
        "CUDAGraphWrapper": "vllm.compilation.cuda_graph",
        "BreakableCUDAGraphWrapper": "vllm.compilation.breakable_cudagraph",
        "UBatchWrapper": "vllm.v1.worker.gpu_ubatch_wrapper",
    }
    found = (
        getattr(importlib.import_module(home), name, None)
        for name, home in homes.items()
        if importlib.util.find_spec(home)
    )
    return list(filter(None, found))


def model_state(model, config, cls):
    """Runs the base constructor, as each of vLLM's model states does."""
    from vllm.v1.worker.gpu.model_states.interface import ModelState

    state = object.__new__(cls)
    ModelState.__init__(state, config, model, None, "cpu")
    return state
