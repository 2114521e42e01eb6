"""Finds the release of vLLM and of transformers that a package was written for. ``dater.py`` is the way in."""
