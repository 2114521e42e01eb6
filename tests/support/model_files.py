"""vLLM 0.10.2's own model files, shipped as an author would ship them: outside vLLM, with absolute imports."""

import re

from scripts.survey.fetch import source_tree


def ship(names, folder):
    """Write ``legacy_<name>.py`` for each."""
    models = source_tree("0.10.2") / "vllm" / "model_executor" / "models"
    for name in names:
        text = (models / f"{name}.py").read_text()
        for dots, package in enumerate(("vllm.model_executor.models", "vllm.model_executor", "vllm"), 1):
            text = re.sub(rf"(?m)^from \.{{{dots}}}(?=\w)", f"from {package}.", text)
        (folder / f"legacy_{name}.py").write_text(text)
    return folder
