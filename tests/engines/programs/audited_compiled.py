"""A model that vLLM compiles, with patches and an override in what is traced. It needs no engine."""

import json

import torch
from vllm.forward_context import set_forward_context
from vllm.model_executor.layers.layernorm import RMSNorm
from vllm.model_executor.models import llama

from tests.engines.cases import models

config = models.configure()
config.compilation_config.mode, config.compilation_config.backend = 2, "eager"
config.compilation_config.splitting_ops = []
stock = llama.LlamaModel.embed_input_ids
llama.LlamaModel.embed_input_ids = lambda self, ids: stock(self, ids) + 1
RMSNorm.forward = lambda self, x, residual=None: (x / 2, residual)


class Model(llama.LlamaModel):
    def forward(self, input_ids, positions, intermediate_tensors, inputs_embeds=None):
        self.note = 1
        return super().forward(input_ids, positions, intermediate_tensors, inputs_embeds) * 2


model = models.with_weights(Model(vllm_config=config))
with set_forward_context(None, config):
    sums = [model(torch.arange(length), torch.arange(length), None).sum().item() for length in (3, 5, 4)]
assert torch._dynamo.utils.counters["stats"]["unique_graphs"] == 1
print("\nRESULT", json.dumps({"sums": sums, "graph": dict(torch._dynamo.utils.counters["stats"])}))
