"""Evidence on whether a release calls a method, from the names that its sources read."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from aliasing.catalog.periods import Place

_CLASS = re.compile(r"^class (\w+).*\n((?:[ \t)#].*\n|\n)*)", re.MULTILINE)
_METHOD = re.compile(r"^    (?:async )?def (\w+)", re.MULTILINE)
_ON_SELF = re.compile(r"(?<![\w.])(?:self|cls)\.(\w+)")
_NAME = re.compile(r"""[."']([A-Za-z_]\w*)""")


class _Class(NamedTuple):
    methods: frozenset[str]
    reads: frozenset[str]  # those of them that it reads on itself


class Callers:
    """It errs towards a call: a name that is read on any other object, or is in a string, may be any class's."""

    def __init__(self, tree_of: Callable[[str], Path]) -> None:
        self._tree_of = tree_of
        self._release = functools.cache(self._read_release)
        self._files: dict[int, tuple[dict[str, _Class], frozenset[str]]] = {}

    def methods(self, release: str, cls: Place) -> frozenset[str]:
        """Those in the class's own body, with its properties."""
        found = self._release(release)[0].get(cls)
        return found.methods if found else frozenset()

    def is_called_within(self, release: str, classes: Iterable[Place], name: str) -> bool:
        """By one of these classes that also defines it."""
        known = self._release(release)[0]
        return any(name in known[each].reads for each in classes if each in known)

    def is_called_elsewhere(self, release: str, name: str) -> bool:
        return name in self._release(release)[1]

    def _read_release(self, release: str) -> tuple[dict[Place, _Class], set[str]]:
        tree, classes, names = self._tree_of(release), dict[Place, _Class](), set[str]()
        for path in tree.rglob("*.py"):
            module = ".".join(path.relative_to(tree).with_suffix("").parts).removesuffix(".__init__")
            text = path.read_text(encoding="utf-8", errors="replace")
            if hash(text) not in self._files:  # Most files are the same in the next release.
                self._files[hash(text)] = _read_file(text)
            own, read = self._files[hash(text)]
            classes |= {Place(module, name): each for name, each in own.items()}
            names |= read
        return classes, names


def _read_file(text: str) -> tuple[dict[str, _Class], frozenset[str]]:
    """Its classes, and each name that it reads other than as a class's own method."""
    classes, names = {}, set(_NAME.findall(_CLASS.sub("", text)))
    for name, body in _CLASS.findall(text):
        methods, on_self = frozenset(_METHOD.findall(body)), frozenset(_ON_SELF.findall(body))
        classes[name] = _Class(methods, on_self & methods)
        names.update(on_self - methods, _NAME.findall(_ON_SELF.sub("", body)))
    return classes, frozenset(names)
