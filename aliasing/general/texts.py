"""The source code of a client."""

import functools
import os
import re
import sys
from collections.abc import Iterator

from aliasing.runtime.packages import Package

_LONGEST = 2**21  # characters. More is generated, or is no source.
_ASSIGNED = re.compile(r"(?<!\bself)\.(\w+)\s*=(?!=)")
_OF_A_CLASS = re.compile(r"\b(?:[A-Z]\w*|cls)\.(\w+)")
_SETS_BY_NAME = re.compile(r"\b(?:setattr|patch(?:\.object)?)\(")
_QUOTED = re.compile(r"""["'.:](\w+)["']""")


def texts_of(package: Package) -> Iterator[str]:
    """Of each file that mentions vLLM. Code with no file may be on the command line."""
    if not package.path:
        yield " ".join(sys.orig_argv)
        return
    walked = (os.path.join(folder, name) for folder, _, names in os.walk(package.path) for name in names)
    for path in [package.path, *(each for each in walked if each.endswith(".py"))]:
        try:
            with open(path, encoding="utf-8", errors="replace") as file:
                text = file.read(_LONGEST)
        except OSError:  # It is the folder itself, or part of an archive.
            continue
        if "vllm" in text.lower():
            yield text


@functools.cache
def has_call(package: Package, name: str) -> bool:
    call = re.compile(rf"(?<![\w.])(?<!def ){name}[(\[]")
    return any(map(call.search, texts_of(package)))


def assigned_in(text: str) -> set[str]:
    """The attributes that it may assign to, other than those of ``self``."""
    return {*_ASSIGNED.findall(text), *(_QUOTED.findall(text) if _SETS_BY_NAME.search(text) else ())}


def read_from_classes_in(text: str) -> set[str]:
    """The attributes that it may read from a class, and not from an object."""
    return set(_OF_A_CLASS.findall(text))


@functools.cache
def calls_method(package: Package, name: str) -> bool:
    """Whether it calls a method of that name on any object, here or in a worker. Not by way of ``super()``."""
    call = re.compile(
        rf"""(?<!super\(\))\.{name}\(|(?:rpc|method)\w*\(\s*(?:method=)?["']{name}["']|\.{name}\.remote\("""
    )
    return any(map(call.search, texts_of(package)))
