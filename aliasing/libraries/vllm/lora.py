"""LoRA requests, and what clients that replace ``_load_adapter`` call. vLLM 0.12 dropped an adapter's added tokens."""

from aliasing.libraries import declare

_NO_EXTRA_TOKENS = "adapters can no longer add tokens"
_NO_TENSORIZER = "adapters are no longer read with tensorizer"

#: vLLM's DEFAULT_VOCAB_PADDING_SIZE, to which its own models now pad with LoRA as without.
_PADDING = 64

request = declare("vllm.lora.request:LoRARequest", "request_params", entries=("",))
request.translate("lora_local_path", "0.13.0", "lora_path", None, example="LoRARequest('a', 1, lora_local_path='p')")
request.of("attribute").translate("local_path", "0.13.0", "lora_path")
request.drop("long_lora_max_len", "0.13.0", "it applied only with long_lora_scaling_factors", None)
request.refuse("tensorizer_config_dict", "0.31.0", _NO_TENSORIZER, None)
request.note_positions("0.31.0", 3, "the fourth was lora_local_path until 0.13.0, and is base_model_name")

config = declare("vllm.config:LoRAConfig", "lora")
config.drop("lora_extra_vocab_size", "0.11.2", _NO_EXTRA_TOKENS, 0, 256)
config.refuse("bias_enabled", "0.11.0", "LoRA biases are no longer applied", False)
config.of("attribute").drop("lora_vocab_padding_size", "0.11.2", _NO_EXTRA_TOKENS, _PADDING)

manager = declare("vllm.lora.worker_manager:WorkerLoRAManager", "lora")
manager.of("attribute").drop("embedding_padding_modules", "0.11.2", _NO_EXTRA_TOKENS, [])

model = declare("vllm.lora.models:LoRAModel", "lora")
model.of("attribute").drop("extra_vocab_size", "0.11.2", _NO_EXTRA_TOKENS, 0)
model.method("from_lora_tensors").refuse("embeddings", "0.11.2", _NO_EXTRA_TOKENS, None, {})
model.method("from_local_checkpoint").refuse("tensorizer_config_dict", "0.31.0", _NO_TENSORIZER, None)
for method in ("from_lora_tensors", "from_local_checkpoint"):
    for name in ("target_embedding_padding", "embedding_modules", "embedding_padding_modules"):
        model.method(method).unused(name, "0.11.2", _NO_EXTRA_TOKENS)
