"""Finds the code that uses vLLM as it imports it, and the words that it mentions."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec
from types import CodeType, FrameType
from typing import Any

from aliasing.runtime.written_for import ORIGINS, Origin

_IMPORTERS = ("_frozen_importlib", "importlib")
_WORD, _CALLED = r"[A-Za-z_]\w*", r"\b(\w+)(?=\s*[(.]|\s+as\b)|(?<=[(.])(\w+)(?=\s*[,)])"


class Client:
    """One top-level package, or the script."""

    def __init__(self, origin: Origin) -> None:
        self.origin = origin
        self.words: set[str] = set()
        #: The words that it may call, as opposed to those in annotations.
        self.called: set[str] = set()
        #: Whether it may use what it does not mention: it imports by a computed name, or is typed in bit by bit.
        self.is_dynamic = False
        self._namespaces: dict[int, dict[str, Any]] = {}
        self._taken: tuple[set[str], set[str], tuple[str, bool]] = set(), set(), ("", False)
        self._files: dict[str, bool] = {}

    @property
    def release(self) -> str:
        """The one that its calls are for, or may be."""
        return self.origin.release if self.origin.is_known else ORIGINS.doubt(self.origin)

    def read(self, frame: FrameType) -> None:
        self._namespaces[id(frame.f_globals)] = frame.f_globals
        if self.origin.is_known and not self._files:  # Its other files may be handed vLLM's objects.
            for path in _files_of(self.origin.package):
                self._read_file(path)
        if not self._read_file(frame.f_code.co_filename):
            self.mention(set(_words_in(frame.f_code)))
            self.is_dynamic = True

    def mention(self, words: set[str]) -> None:
        self.words |= words
        self.called |= words

    def rebind(self, before: object, after: object) -> None:
        """Replace what its modules have imported already."""
        for namespace in self._namespaces.values():
            namespace.update({name: after for name, value in namespace.items() if value is before})

    def take_news(self) -> set[str]:
        """The words that call for another look: those it has come to use, or all if its release is another."""
        words, called, state = self._taken
        if (len(words), len(called), state) == (len(self.words), len(self.called), (self.release, self.is_dynamic)):
            return set()
        self._taken = set(self.words), set(self.called), (self.release, self.is_dynamic)
        return (self.words - words) | (self.called - called) if state == self._taken[2] else self._taken[0]

    def _read_file(self, path: str) -> bool:
        if path not in self._files:
            try:
                with open(path, encoding="utf-8", errors="replace") as file:
                    text = file.read()
            except OSError:  # It is a cell, a string or part of an archive.
                text = ""
            if is_read := "vllm" in text.lower():
                self.words.update(re.findall(_WORD, text))
                self.called.update(filter(None, map("".join, re.findall(_CALLED, text))))
            self._files[path] = is_read
        return self._files[path]


def watching_spec(on_import: Callable[[str, FrameType, bool], None]) -> type[ModuleSpec]:
    """A class for a module's spec that tells who imports the module, and whether by ``import_module``.

    No finder is asked for a module that is loaded. But each import of it asks its spec whether it is still running.
    """

    def tell(spec: ModuleSpec, frame: FrameType | None) -> None:
        is_by_name = False
        while frame and (name := str(frame.f_globals.get("__name__"))).startswith(_IMPORTERS):
            frame, is_by_name = frame.f_back, is_by_name or name == "importlib"
        if frame and not name.startswith(("vllm.", "aliasing.")):
            try:
                on_import(spec.name, frame, is_by_name)
            except BaseException:  # Before 3.13, an import statement would drop it, and the rest go unguarded unseen.
                sys.excepthook(*sys.exc_info())
                raise

    class Spec(ModuleSpec):
        @property
        def _initializing(self) -> Any:
            frame = sys._getframe(0).f_back
            if frame and frame.f_globals.get("__name__", "")[:5] != "vllm.":
                tell(self, frame)
            return self.__dict__.get("_initializing", False)

        @_initializing.setter
        def _initializing(self, value: bool) -> None:
            self.__dict__["_initializing"] = value
            tell(self, sys._getframe(0).f_back)

        def __reduce__(self) -> tuple[Any, ...]:
            return object.__new__, (ModuleSpec,), vars(self)

    Spec.__name__ = Spec.__qualname__ = ModuleSpec.__name__
    return Spec


def _files_of(package: str) -> Iterator[str]:
    for root in getattr(sys.modules.get(package), "__path__", ()):
        for folder, _, names in os.walk(root):
            yield from (os.path.join(folder, name) for name in names if name.endswith(".py"))


def _words_in(code: CodeType) -> Iterator[str]:
    yield from (*code.co_names, *code.co_varnames)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _words_in(constant)
        else:
            yield from re.findall(_WORD, repr(constant))
