"""Classes of a plugin that vLLM builds and calls, other than models."""
