"""Reads vLLM source trees, without importing them, and makes the catalog. The import hook never loads this."""
