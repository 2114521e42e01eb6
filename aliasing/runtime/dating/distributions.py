"""Reads the metadata of installed distributions as text. ``importlib.metadata`` is too slow to import and to ask."""

import os
import re
from collections.abc import Iterator

from aliasing.catalog import days

_METADATA_FILES = ("METADATA", "PKG-INFO")

#: A name, a version, the packages that it installs, what it always requires, whether it is made for vLLM or
#: transformers, and the project's folder if the install is editable.
Summary = tuple[str, str, tuple[str, ...], tuple[str, ...], bool, str]


def summarise(info: str) -> Summary:
    """``info`` is a ``.dist-info`` or an ``.egg-info``."""
    head = _head(info)
    name, version = _plain(_field(head, "Name")), _field(head, "Version")
    lines = requirements(info)
    always = tuple(project_of(line) for line in lines if not re.search(r";.*\bextra\b", line))
    is_plugin = "[vllm." in _text(info, "entry_points.txt")
    is_client = is_plugin or days.has(name) or any(project_of(line) in ("vllm", "transformers") for line in lines)
    return name, version, tuple(sorted(_packages(info))), always, is_client, _editable_project(info)


def requirements(info: str) -> list[str]:
    return re.findall(r"(?m)^Requires-Dist: *(.+)", _head(info)) or list(_requirements_of_egg(info))


def project_of(requirement: str) -> str:
    return _plain(re.split(r"[^\w.-]", requirement, maxsplit=1)[0])


def _plain(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


def _text(*parts: str) -> str:
    try:
        with open(os.path.join(*parts), encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def _head(info: str) -> str:
    text = next(filter(None, (_text(info, name) for name in _METADATA_FILES)), "") or _text(info)
    return text.partition("\n\n")[0]


def _field(head: str, name: str) -> str:
    found = re.search(rf"(?m)^{name}: *(\S+)", head)
    return found[1] if found else ""


def _requirements_of_egg(info: str) -> Iterator[str]:
    """Its file has a section ``[extra:marker]`` for each condition."""
    condition = ""
    for line in filter(None, map(str.strip, _text(info, "requires.txt").splitlines())):
        if line.startswith("["):
            extra, _, marker = line.strip("[]").partition(":")
            condition = " and ".join(filter(None, [marker and f"({marker})", extra and f'extra == "{extra}"']))
        else:
            yield f"{line}; {condition}" if condition else line


def _packages(info: str) -> set[str]:
    """The top-level names. A namespace package is shared, so its parts are listed too, as ``llama_index/llms/vllm``."""
    files = re.findall(r'(?m)^"?([^,"\n]+\.(?:py|so|pyd))"?,', _text(info, "RECORD"))
    regular = {os.path.dirname(file) for file in files if file.endswith("/__init__.py")}
    found = set()
    for folder in {os.path.dirname(file) or file.partition(".")[0] for file in files}:
        parts = folder.split("/")
        prefixes = ("/".join(parts[:end]) for end in range(1, len(parts)))
        found.add(next((prefix for prefix in prefixes if prefix in regular), folder))
    found = {each for each in found if each.partition("/")[0].isidentifier() and not each.startswith("__editable__")}
    return found or set(_text(info, "top_level.txt").split())


def _editable_project(info: str) -> str:
    text = _text(info, "direct_url.json")
    found = re.search(r'"url": *"file://([^"]*)"', text)
    if not found or not re.search(r'"editable": *true', text):
        return ""
    from urllib.parse import unquote

    return os.path.realpath(unquote(found[1]))
