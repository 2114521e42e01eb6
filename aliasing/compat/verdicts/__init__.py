"""One verdict on each keyword, attribute and variable that vLLM's public classes have lost or changed since 0.6.3.

The adapters apply these rows, ``aliasing check`` reports them and docs/verdicts.md lists them. Nothing here imports
vLLM or torch.
"""
