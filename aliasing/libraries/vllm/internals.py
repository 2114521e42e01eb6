"""What the general rules cannot tell from the history, in the parts that plugins and trainers reach into."""

from aliasing.libraries import ON_DEMAND, declare

_LAYERS = "vllm.model_executor.layers"

batch = declare("vllm.forward_context:BatchDescriptor", ON_DEMAND)
batch.translate("uniform_decode", "0.11.2", "uniform")

_OVERRIDE = "class Own({}):\n    def {}(self): ...\nvars(Own).get({!r})(None)"
for path, old, last, new in (
    ("vllm.v1.attention.backends.utils:AttentionMetadataBuilder", "cudagraph_support", "0.11.0", "_cudagraph_support"),
    (f"{_LAYERS}.vocab_parallel_embedding:VocabParallelEmbedding", "forward_native", "0.19.1", "forward"),
):
    cls = declare(path, ON_DEMAND)
    cls.of("override").translate(old, last, new, example=_OVERRIDE.format(cls.name, old, new))

parse = declare("vllm.lora.utils:parse_fine_tuned_lora_name", ON_DEMAND)
parse.result("0.11.0", "it has lost is_bias, and refuses the name of a bias", lambda result: (*result, False))
for path, method, last, gained in (
    (f"{_LAYERS}.fused_moe.layer:determine_expert_map", "", "0.11.0", "a mask"),
    (f"{_LAYERS}.fused_moe.fused_moe:fused_topk", "", "0.8.5.post1", "indices"),
    ("vllm.v1.core.kv_cache_manager:KVCacheManager", "get_computed_blocks", "0.25.1", "a boundary"),
):
    declare(path, ON_DEMAND).method(method).result(
        last, f"it has gained {gained}, at its end", lambda result: result[:2]
    )
