"""Takes in a new vLLM release: ``python -m scripts.release``. docs/new-release.md says how to read its list."""
