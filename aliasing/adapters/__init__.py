"""The code that declarations name. Only this package and extras/ import vLLM or torch."""
