"""The changed defaults that are not put back for old code, and why not."""

from aliasing.catalog.periods import Place

_REASONS = {
    "it chooses a kernel or a library": """all2all_backend assume_32_bit_indexing audio_resample_method dispatch_key
        has_col_major_scales minimax_m3_msa_decode_backend msa_decode_backend safetensors_load_strategy use_async
        use_pt_scaled_dot_product_attention""",
    "it trades memory for speed": """block_size enable_chunked_prefill enable_prefix_caching gpu_memory_utilization
        indexer_kv_dtype max_batch_size max_concurrency max_num_seqs max_score_matrix_elements""",
    "it changed for safety": "allowed_origins host port prefix_caching_hash_algo",
    "it is only spelled otherwise": "connector_version message rejection_sample_method scope task top_k",
}
LEFT_TO_THE_ENGINE = {name: reason for reason, names in _REASONS.items() for name in names.split()}


def is_configuration(place: Place) -> bool:
    """There, a default that has become None is one that vLLM now chooses for the model and the hardware."""
    return f"{place.module}.".startswith(("vllm.config.", "vllm.engine.arg_utils.", "vllm.entrypoints.llm."))
