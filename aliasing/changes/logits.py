"""``sampling_metadata``, which vLLM 0.11 took out of the computing of logits."""

from aliasing.changes import declare

_WHY = "aliasing drops it from a call, and passes None to a definition that still takes it"
_LOADER = "vllm.model_executor.model_loader"
_PROCESSOR = "vllm.model_executor.layers.logits_processor:LogitsProcessor"

metadata = declare("vllm.model_executor.sampling_metadata:SamplingMetadata")
metadata.stand_in("0.10.2", "a placeholder serves for annotations", "logits.sampling_metadata:SamplingMetadata")

processor = declare(_PROCESSOR, "logits_processor", {"": "logits.processor:adapt"})
processor.method("forward").unused("sampling_metadata", "0.10.2", _WHY, by_hook=True, example="None")

_HOOKS = {
    _PROCESSOR: "logits.models:adapt_model_classes",
    f"{_LOADER}.utils:initialize_model": "logits.models:adapt_new_models",
    f"{_LOADER}.tensorizer:init_tensorizer_model": "logits.models:adapt_new_models",
    "vllm.v1.worker.gpu.model_states.interface:ModelState": "logits.bypass:watch_model_states",
}
model = declare("vllm.model_executor.models.interfaces_base:VllmModelForTextGeneration", "compute_logits", _HOOKS)
model.name = ""  # A model need not inherit from it.
model.method("compute_logits").unused(
    "sampling_metadata",
    "0.10.2",
    _WHY,
    by_hook=True,
    example="""from vllm.model_executor.models.llama import LlamaForCausalLM
LlamaForCausalLM.compute_logits(mock.Mock(), None, sampling_metadata=None)""",
)
