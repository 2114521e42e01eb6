"""``compute_logits``, which lost its ``sampling_metadata`` argument in vLLM 0.11."""
