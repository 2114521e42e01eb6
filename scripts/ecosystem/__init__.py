"""Runs published packages that use vLLM on an engine, with and without aliasing."""
