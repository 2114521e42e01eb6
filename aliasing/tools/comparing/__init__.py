"""``aliasing compare``. It needs no vLLM."""
