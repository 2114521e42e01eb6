"""What the code that loads adapters has lost. vLLM 0.12 dropped the tokens that an adapter could add to a model."""

from __future__ import annotations

from aliasing.patching.verdict import Rows

_NO_EXTRA_TOKENS = "adapters can no longer add tokens"

#: vLLM's DEFAULT_VOCAB_PADDING_SIZE, to which its own models now pad with LoRA as without.
_PADDING = 64

_config = Rows("LoRAConfig")

ROWS = (
    _config.drop("lora_extra_vocab_size", "0.11.2", _NO_EXTRA_TOKENS, 0, 256),
    _config.refuse("bias_enabled", "0.11.0", "LoRA biases are no longer applied", False),
    Rows("LoRAConfig", "attribute").drop("lora_vocab_padding_size", "0.11.2", _NO_EXTRA_TOKENS, _PADDING),
    Rows("LoRAModel", "attribute").drop("extra_vocab_size", "0.11.2", _NO_EXTRA_TOKENS, 0),
    Rows("WorkerLoRAManager", "attribute").drop("embedding_padding_modules", "0.11.2", _NO_EXTRA_TOKENS, []),
    Rows("LoRAModel.from_lora_tensors").refuse("embeddings", "0.11.2", _NO_EXTRA_TOKENS, None, {}),
    Rows("LoRAModel.from_local_checkpoint").refuse(
        "tensorizer_config_dict", "0.31.0", "adapters are no longer read with tensorizer", None
    ),
    *(
        # Not a drop, which would warn: every caller had to pass them, and they only made room for added tokens.
        Rows(f"LoRAModel.{method}").translate(
            name, "0.11.2", "no argument", reason=_NO_EXTRA_TOKENS, convert=lambda value, given: {}
        )
        for method in ("from_lora_tensors", "from_local_checkpoint")
        for name in ("target_embedding_padding", "embedding_modules", "embedding_padding_modules")
    ),
)
