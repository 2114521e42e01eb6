"""Current code that patches vLLM in each way, in a compiled model and in the engine's own processes."""

import json
import os
import signal
import types

import generations
import torch
from vllm import LLM, ModelRegistry
from vllm.model_executor.models import llama
from vllm.v1.core.sched import scheduler

stock_forward, stock_check = llama.LlamaMLP.forward, scheduler.check_stop


def halved(self, x):
    return stock_forward(self, x) / 2


def checked(*args, **kwargs):
    return stock_check(*args, **kwargs)


llama.LlamaMLP.forward = halved
scheduler.check_stop = lambda *args, **kwargs: True
scheduler.check_stop = checked


class Model(llama.LlamaModel):
    def forward(self, input_ids, positions, intermediate_tensors, inputs_embeds=None):
        self.note = 1  # The compiler traces this assignment.
        return super().forward(input_ids, positions, intermediate_tensors, inputs_embeds) * 2


class Mine(llama.LlamaForCausalLM):
    def _init_model(self, vllm_config, prefix="", layer_type=llama.LlamaDecoderLayer):
        return Model(vllm_config=vllm_config, prefix=prefix, layer_type=layer_type)

    def get_input_embeddings(self, input_ids):
        return torch.zeros(0)


ModelRegistry.register_model("LlamaForCausalLM", Mine)


class Extension:
    def patch_class(self):
        stock = scheduler.Scheduler.add_request
        scheduler.Scheduler.add_request = lambda *args: stock(*args)


def patch_object(worker):
    model = worker.model_runner.model
    stock = model.compute_logits
    model.compute_logits = types.MethodType(lambda self, hidden: -stock(hidden), model)
    return os.getpid()


if __name__ == "__main__":
    options = {"worker_extension_cls": "__main__.Extension", "distributed_executor_backend": "uni"}
    llm = generations.tiny("llama", enforce_eager=False, **options)
    LLM._run_the_engine = lambda self: None
    llm.collective_rpc("patch_class")
    (worker,) = llm.collective_rpc(patch_object)
    print("\nRESULT", json.dumps(generations.sample(llm)), flush=True)
    os.kill(worker, signal.SIGKILL)
    os._exit(0)
