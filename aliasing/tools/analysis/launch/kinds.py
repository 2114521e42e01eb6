"""Tells what a file holds, by its name or else by its first line."""

from __future__ import annotations

import contextlib
import os
import re
from typing import Literal

Kind = Literal["python", "shell", "document", "dockerfile", "lines"]

_NAMES: list[tuple[Kind, str]] = [
    ("python", r".*\.(py|pyi|ipynb)"),
    ("shell", r".*\.(sh|bash|zsh|ksh|sbatch|slurm|pbs|lsf)(\.(j2|in|tpl))?"),
    ("document", r".*\.(ya?ml|json|rules)(\.(j2|jinja|tpl|gotmpl))?"),
    ("dockerfile", r"(dockerfile|containerfile)([._-].*)?|.*\.(dockerfile|containerfile)"),
    ("lines", r".*\.(env|service|mk|conf|ini|toml)|\.env\..*|(gnu)?makefile|procfile|justfile"),
]


def kind_of(path: str) -> Kind | None:
    name = os.path.basename(path)
    for kind, pattern in _NAMES:
        if re.fullmatch(pattern, name, re.IGNORECASE | re.DOTALL):
            return kind
    if "." in name or not os.path.isfile(path):
        return None
    head = b""
    with contextlib.suppress(OSError), open(path, "rb") as file:
        head = file.read(4096).removeprefix(b"\xef\xbb\xbf")
    if re.match(rb"#!.*python", head):
        return "python"
    is_script = re.match(rb"#!.*\b(ba|z|k|da)?sh\b", head) or re.search(rb"(?m)^[\w= ]*vllm serve\b", head)
    return "shell" if is_script and b"\0" not in head else None
