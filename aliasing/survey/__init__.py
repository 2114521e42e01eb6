"""Reads vLLM source trees, without importing them, and matches each with the one before."""
