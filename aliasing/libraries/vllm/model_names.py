"""Names that model files import and vLLM no longer has. Each is served by something of ours, or by its successor."""

from aliasing.libraries import declare, since

_LAYERS, _MODELS = "vllm.model_executor.layers", "vllm.model_executor.models"
_CONFIGS, _QUANTIZATION = "vllm.transformers_utils.configs", f"{_LAYERS}.quantization"


def _serve(ours: str, why: str, entries: str, new: str = "") -> list[str]:
    for path, last in since(entries):
        declare(path).stand_in(last, why, ours, new)
    return [path.partition(":")[2] for path, _ in since(entries)]


OF_V0 = _serve(
    "models",
    "only the V0 engine used it, so a placeholder can be named but not used",
    f"""{_LAYERS}.sampler:SamplerOutput@0.10.2 {_MODELS}.constant_size_cache:ConstantSizeCache@0.10.2
    {_MODELS}.mamba_cache:MambaCacheManager@0.10.2 {_MODELS}.mamba_cache:MambaCacheParams@0.10.2
    {_LAYERS}.mamba.mamba2_metadata:Mamba2Metadata@0.10.2 {_LAYERS}.mamba.mamba2_metadata:prepare_mamba2_metadata@0.10.2
    {_LAYERS}.mamba.mamba2_metadata:update_metadata@0.10.2
    vllm.model_executor.pooling_metadata:PoolingMetadata@0.10.1.1 vllm.sequence:PoolerOutput@0.10.2
    {_MODELS}.utils:merge_multimodal_embeddings_from_map@0.10.2 vllm.multimodal.base:MultiModalPlaceholderMap@0.10.2
    vllm.model_executor.model_loader.weight_utils:kv_cache_scales_loader@0.6.6.post1""",
)
OF_INDEXERS = _serve(
    "models",
    "only DeepSeek V3.2 used it, so a placeholder can be named but not used",
    "vllm.utils.deep_gemm:fp8_mqa_logits@0.19.1 vllm.utils.deep_gemm:fp8_paged_mqa_logits@0.19.1",
)
_why = "a model may build one, which only the V0 engine would have called"
_serve("models", _why, f"{_LAYERS}.sampler:Sampler@0.10.2 {_LAYERS}.sampler:get_sampler@0.10.2")
_serve(
    "models",
    "a stand-in does what it did",
    f"""vllm.utils:LayerBlockType@0.11.0 vllm.utils:is_hip@0.6.3.post1
    {_QUANTIZATION}.compressed_tensors.utils:get_compressed_tensors_cache_scale@0.6.6.post1""",
)
_serve(
    "multimodal",
    "a stand-in does what it did",
    f"""{_MODELS}.utils:merge_multimodal_embeddings@0.11.2 {_MODELS}.utils:embed_multimodal@0.11.0
    {_MODELS}.qwen2_vl:apply_rotary_pos_emb_vision@0.12.0 vllm.platforms.interface:_Backend@0.11.0""",
)
_serve("encoder_attention", "a stand-in does what it did", "vllm.attention.layer:MultiHeadAttention@0.13.0")
_serve(
    "poolers",
    "a stand-in builds vLLM's own poolers",
    " ".join(f"{_LAYERS}.pooler:{name}@0.13.0" for name in ("ClassifierPooler", "PoolingMethod", "PoolingType")),
)
_PARTS = ("MLP", "Attention", "DecoderLayer", "Model", "ForCausalLM")
_serve(
    "qwen2",
    "a stand-in is made of Llama's layers",
    " ".join(f"{_MODELS}.qwen2:Qwen2{name}@0.34.0" for name in _PARTS),
)

SUCCESSORS = {}
for entry, new in {
    f"{_QUANTIZATION}.gptq:GPTQConfig@0.21.0": f"{_QUANTIZATION}.auto_gptq:AutoGPTQConfig",
    f"{_QUANTIZATION}.awq:AWQConfig@0.23.0": f"{_QUANTIZATION}.auto_awq:AutoAWQConfig",
    f"{_QUANTIZATION}.awq_marlin:AWQMarlinConfig@0.23.0": f"{_QUANTIZATION}.auto_awq:AutoAWQConfig",
    "vllm.config:QuantizationConfig@0.11.0": f"{_QUANTIZATION}.base_config:QuantizationConfig",
    f"{_MODELS}.qwen2_moe:Qwen2MoeMLP@0.34.0": f"{_MODELS}.qwen3_moe:Qwen3MoeMLP",
    f"{_CONFIGS}.falcon:RWConfig@0.34.0": "transformers:FalconConfig",
    f"{_CONFIGS}.nemotron:NemotronConfig@0.31.0": "transformers:NemotronConfig",
    f"{_CONFIGS}.nemotron_h:NemotronHConfig@0.31.0": "transformers:NemotronHConfig",
    f"{_CONFIGS}.qwen3_next:Qwen3NextConfig@0.31.0": "transformers:Qwen3NextConfig",
    f"{_CONFIGS}.qwen3_5:Qwen3_5Config@0.31.0": "transformers:Qwen3_5Config",
    f"{_CONFIGS}.qwen3_5:Qwen3_5TextConfig@0.31.0": "transformers:Qwen3_5TextConfig",
    f"{_CONFIGS}.qwen3_5:Qwen3_5VisionConfig@0.31.0": "transformers:Qwen3_5VisionConfig",
    f"{_CONFIGS}.qwen3_5_moe:Qwen3_5MoeConfig@0.31.0": "transformers:Qwen3_5MoeConfig",
    f"{_CONFIGS}.qwen3_5_moe:Qwen3_5MoeTextConfig@0.31.0": "transformers:Qwen3_5MoeTextConfig",
    f"{_CONFIGS}.qwen3_5_moe:Qwen3_5MoeVisionConfig@0.31.0": "transformers:Qwen3_5MoeVisionConfig",
    f"{_CONFIGS}.hyperclovax:HyperCLOVAXConfig@0.31.0": "transformers:HyperCLOVAXConfig",
    f"{_CONFIGS}.olmo_hybrid:OlmoHybridConfig@0.31.0": "transformers:OlmoHybridConfig",
    f"{_CONFIGS}.olmo3:Olmo3Config@0.18.1": "transformers:Olmo3Config",
    f"{_CONFIGS}.lfm2_moe:Lfm2MoeConfig@0.31.0": "transformers:Lfm2MoeConfig",
    f"{_CONFIGS}.flex_olmo:FlexOlmoConfig@0.28.0": "transformers:FlexOlmoConfig",
}.items():
    (name,) = _serve("models", "a stand-in is that class", entry, new)
    SUCCESSORS[name] = new
