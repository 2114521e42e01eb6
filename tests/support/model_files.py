"""A release's own files, shipped as an author would ship them: outside vLLM, with absolute imports."""

import re

from scripts.survey.fetch import source_tree


def ship(names, folder, release="0.10.2", package="vllm.model_executor.models"):
    """Write ``legacy_<name>.py`` for each."""
    parts = package.split(".")
    for name in names:
        text = source_tree(release).joinpath(*parts, f"{name}.py").read_text()
        for dots in range(1, len(parts) + 1):
            text = re.sub(rf"(?m)^from \.{{{dots}}}(?=\w)", f"from {'.'.join(parts[: len(parts) + 1 - dots])}.", text)
        (folder / f"legacy_{name}.py").write_text(text)
    return folder
