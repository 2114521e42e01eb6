"""Written for vLLM 0.10.2: three imports that have since moved, and a model with the two-argument compute_logits."""

from vllm import LLM, ModelRegistry, SamplingParams
from vllm.lora.models import LoRAModel  # noqa: F401
from vllm.model_executor.models.llama import LlamaForCausalLM
from vllm.model_executor.sampling_metadata import SamplingMetadata
from vllm.worker.worker_base import WorkerWrapperBase  # noqa: F401


class NoSpecialTokens(LlamaForCausalLM):
    def compute_logits(self, hidden_states, sampling_metadata: SamplingMetadata):
        logits = super().compute_logits(hidden_states, sampling_metadata)
        logits[:, :17] = float("-inf")
        return logits


ModelRegistry.register_model("LlamaForCausalLM", NoSpecialTokens)

if __name__ == "__main__":
    llm = LLM("HuggingFaceTB/SmolLM2-135M-Instruct", dtype="float32", enforce_eager=True, max_model_len=64, max_num_batched_tokens=256)
    (output,) = llm.generate(["The capital of France is"], SamplingParams(temperature=0, max_tokens=12), use_tqdm=False)
    print(f"\n    {output.prompt}{output.outputs[0].text}\n")
