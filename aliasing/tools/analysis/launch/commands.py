"""Finds the words of a command line that go to vLLM. A flag of another program, or of Docker, does not count."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from aliasing.tools.analysis.launch.shell import COMPUTED, Word

#: An image whose entry point is the server.
IMAGE = re.compile(r"(^|/)vllm[\w-]*(/vllm[\w-]*)?-(openai|cpu|tpu|xpu)[\w-]*([:@.]|$)|(^|/)vllm/vllm[\w-]*(:|@|$)")

_SUBCOMMANDS = frozenset({"serve", "run-batch", "bench"})
_MODULE = re.compile(r"(-m)?vllm\.entrypoints\.[\w.]+|(.*/)?vllm/entrypoints/.*\.py")
_SETTING = re.compile(r"\+*[\w.]*\bvllm\.(\w+=.*)", re.DOTALL)  # as Hydra takes it
_PREFIXES = frozenset({"exec", "nohup", "env", "sudo", "time", "srun"})


class Command(NamedTuple):
    words: list[Word]  # those after the program's name
    is_sure: bool = True  # False where the program is not known, and only the flags can tell whether it is vLLM


def of_vllm(words: list[Word]) -> Command | None:
    """What one simple command gives to vLLM, or may."""
    texts = [each.text for each in words]
    runs_image = next((index for index, text in enumerate(texts) if text == "run"), len(texts))
    entry = next((index for index, text in enumerate(texts) if text.startswith("--entrypoint")), None)
    is_entry_vllm = entry is None or "vllm" in (texts[entry].partition("=")[2], *texts[entry + 1 : entry + 2])
    for index, text in enumerate(texts):
        is_command = os.path.basename(text) == "vllm" and not _SUBCOMMANDS.isdisjoint(texts[index + 1 : index + 2])
        if is_command or _MODULE.fullmatch(text):
            return Command(words[index + 1 :])
    for index, text in enumerate(texts[runs_image:], runs_image):
        if IMAGE.search(text) and is_entry_vllm and texts[index - 1] != "--name":
            return Command(words[index + 1 :])
    if settings := [Word(f"--{found[1]}", each.offset) for each in words if (found := _SETTING.fullmatch(each.text))]:
        return Command(settings, is_sure=False)
    start = next((index for index, text in enumerate(texts) if text not in _PREFIXES), 0)
    program = "".join(texts[start : start + 1])
    is_any_image = os.path.basename(program) in ("docker", "podman", "nerdctl") and runs_image < len(texts)
    if is_any_image or program.startswith("--") or program.endswith(COMPUTED):
        is_of_python = any(text.endswith(".py") for text in texts)
        return None if is_of_python else Command(words[start:], is_sure=False)
    return None
