"""Finds the legacy uses in users' code, for ``check`` and ``fix``. Neither that code nor vLLM is imported."""
