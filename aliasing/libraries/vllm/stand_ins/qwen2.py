"""The classes of ``qwen2.py``, which vLLM 0.35 deleted. Qwen2 is Llama with a bias on its queries, keys and values."""

from __future__ import annotations

import copy
import types
from typing import Any

from vllm.model_executor.models import llama

from aliasing.libraries.vllm.parts import layers
from aliasing.libraries.vllm.stand_ins.writes import StandIn


class Qwen2MLP(llama.LlamaMLP, metaclass=StandIn):  # type: ignore[misc]
    def __init__(
        self, hidden_size: int, intermediate_size: int, hidden_act: str, quant_config: Any = None, prefix: str = ""
    ) -> None:
        super().__init__(hidden_size, intermediate_size, hidden_act, quant_config, prefix=prefix)


class Qwen2Attention(llama.LlamaAttention, metaclass=StandIn):  # type: ignore[misc]
    def __init__(
        self, hidden_size: int, num_heads: int, num_kv_heads: int, *, max_position: int = 4096 * 32, **options: Any
    ) -> None:
        if options.pop("dual_chunk_attention_config", None) or options.pop("qk_norm", False):
            raise TypeError("This vLLM has no Qwen2Attention, and its stand-in has no dual chunks and no qk_norm.")
        options.pop("rms_norm_eps", None)
        old = layers.rope_parameters(options.pop("rope_theta", 10000), options.pop("rope_scaling", None))
        config = types.SimpleNamespace(rope_parameters=options.pop("rope_parameters", None) or old)
        super().__init__(config, hidden_size, num_heads, num_kv_heads, max_position, bias=True, **options)


class Qwen2DecoderLayer(llama.LlamaDecoderLayer, metaclass=StandIn):  # type: ignore[misc]
    def __init__(self, config: Any, cache_config: Any = None, quant_config: Any = None, prefix: str = "") -> None:
        own = copy.copy(config)
        vars(own).update(
            qkv_bias=True, attention_bias=False, bias=False, mlp_bias=False, head_dim=None, layer_types=None
        )
        whole = layers.config_with(cache_config=cache_config, quant_config=quant_config)
        super().__init__(vllm_config=whole, prefix=prefix, config=own)


class Qwen2Model(llama.LlamaModel, metaclass=StandIn):  # type: ignore[misc]
    def __init__(self, *, vllm_config: Any, prefix: str = "", decoder_layer_type: Any = None) -> None:
        config = vllm_config.model_config.hf_config
        if (text := config.get_text_config()) is not config:
            vllm_config = vllm_config.with_hf_config(text)
        if len(set(getattr(text, "layer_types", None) or ())) > 1:
            raise ValueError("Qwen2Model cannot have a sliding window in only some of its layers.")
        layer_type = layers.built_from_parts(decoder_layer_type or Qwen2DecoderLayer)
        super().__init__(vllm_config=vllm_config, prefix=prefix, layer_type=layer_type)


class Qwen2ForCausalLM(llama.LlamaForCausalLM, metaclass=StandIn):  # type: ignore[misc]
    def _init_model(self, vllm_config: Any, prefix: str = "", layer_type: Any = None) -> Qwen2Model:
        return Qwen2Model(vllm_config=vllm_config, prefix=prefix)
