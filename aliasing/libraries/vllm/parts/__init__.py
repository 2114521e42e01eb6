"""The longer code of fixes. Each file is loaded once it is needed, and may import vLLM and torch."""
