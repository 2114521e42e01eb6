"""A plugin written for vLLM 0.10.2. It never imports aliasing."""

from types import MethodType

from vllm.model_executor.models.gpt2 import GPT2LMHeadModel
from vllm.model_executor.sampling_metadata import SamplingMetadata


class EvenTokensOnly(GPT2LMHeadModel):
    def compute_logits(self, hidden_states, sampling_metadata: SamplingMetadata):
        logits = self.logits_processor(self.lm_head, hidden_states, sampling_metadata, None)
        if logits is not None:
            logits[:, 1::2] = float("-inf")
        return logits


class Extension:
    def favour(self, *tokens):
        model = self.model_runner.model
        original = model.compute_logits

        def compute_logits(self, hidden_states, sampling_metadata):
            logits = original(hidden_states, sampling_metadata=sampling_metadata)
            if logits is not None:
                for rank, token in enumerate(tokens):
                    logits[:, token] = 1000 - rank
            return logits

        model.compute_logits = MethodType(compute_logits, model)
