"""Sums up what a package's files show of a library, and leaves out the code that is there only for older releases."""

import contextlib
import functools
import gc
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

from aliasing.catalog.resolver import Resolver
from aliasing.runtime.dating.evidence import NOTHING, Code, Shown
from aliasing.runtime.dating.judging import Judge, Sign
from aliasing.source.files import Unreadable, python_source
from aliasing.source.uses import Context, Function, Reader

#: In bytes. Of more code than this, only the functions that name something of a library are read.
_READ_IN_FULL = 200_000
#: A name that more files have is too common to trace.
_MOST_CALLERS = 8


class Found(NamedTuple):
    sign: Sign
    file: str
    line: int
    context: Context

    @property
    def shown(self) -> Shown:
        return self.sign.release, f"{self.sign.what} ({f'{self.file}:' if self.file else 'line '}{self.line})"


class Reading:
    def __init__(self, contents: Mapping[str, bytes], libraries: Collection[str]) -> None:
        self._contents, self._libraries = contents, libraries
        words = [library.encode() for library in libraries]
        relevant = [file for file, content in contents.items() if any(word in content for word in words)]
        is_large = sum(len(contents[file]) for file in relevant) > _READ_IN_FULL
        self._read = functools.cache(self._read_file)
        self._dead: dict[str, bool] = {}
        with _collector_paused():
            self._files = {file: reader for file in relevant if (reader := self._read(file, "" if is_large else None))}

    def code(self, resolver: Resolver) -> Code:
        judge, rank = Judge(resolver), resolver.catalog.rank
        uses = [(name, use) for name, file in self._files.items() for use in file.uses]
        uses = [(name, use) for name, use in uses if use.path[0] == resolver.catalog.root]
        with _collector_paused():
            signs = ((sign, name, use) for name, use in uses for sign in judge.signs(use, self._files[name]))
            found = [Found(sign, name, use.line, use.context) for sign, name, use in signs]
            found.sort(key=lambda each: rank(each.sign.release or None))

            def of_kind(*kinds: str) -> list[Found]:
                return [each for each in found if each.sign.kind in kinds]

            known, old = of_kind("knows", "needs_new"), of_kind("needs_old")
            knows = known[-1].shown if known else NOTHING
            # Nothing runs both what had gone by a release and what came with it, so the former is left over.
            floor = rank(knows[0]) if known else 0
            fitting = [each for each in old if rank(each.sign.release) >= floor or _is_at_the_top(each)]
            limits = (self._first_alive(each) for _, each in groupby(fitting, lambda each: each.sign.release))
            needs = self._first_alive(each for each in reversed(of_kind("needs_new")) if not each.context.function)[0]
            if needs:
                needs = self._first_alive(each for each in old if rank(each.sign.release) < rank(needs))[0] or needs
            is_hinted = bool(old or of_kind("hint", "probe")) or any(any(judge.hints(f)) for f in self._files.values())
            return Code(
                is_used=bool(uses),
                limits=tuple(each for each in limits if each != NOTHING),
                imports_until=self._first_alive(filter(_is_at_the_top, old)),
                knows=knows,
                needs=needs,
                probes=frozenset({each.sign.place for each in of_kind("probe")} - {each.sign.place for each in old}),
                may_be_old=is_hinted,
            )

    def _first_alive(self, found: Iterable[Found]) -> Shown:
        return next((each.shown for each in found if not self._is_dead(each.file, each.context)), NOTHING)

    def _is_dead(self, file: str, context: Context) -> bool:
        """Whether the place, its function, its module or a folder above it is reached only on some releases."""
        modules = file.removesuffix(".py").removesuffix("__init__").split("/")
        return context.is_for_some or any(map(self._is_behind_tests, filter(None, [context.function, *modules])))

    def _is_behind_tests(self, name: str) -> bool:
        """What the package never mentions is there for its users to call."""
        if name not in self._dead:
            self._dead[name] = False  # It is the answer for a function that leads back to itself.
            word = name.encode()
            files = [file for file, content in self._contents.items() if word in content]
            if len(files) <= _MOST_CALLERS and not name.startswith("__") and len(self._dead) < 200:
                readers = ((file, self._read(file, name)) for file in files)
                mentions = [(file, each) for file, reader in readers if reader for each in reader.contexts_of(name)]
                outside = [(file, each) for file, each in mentions if name != each.function and f"{name}/" not in file]
                self._dead[name] = bool(outside) and all(self._is_dead(*each) for each in outside)
        return self._dead[name]

    def _read_file(self, file: str, word: str | None) -> Reader | None:
        """With a ``word``, functions are skipped that have neither it nor anything of a library."""
        try:
            source = python_source(file, self._contents[file])
        except Unreadable:
            return None

        def may_skip(function: Function, names: list[str]) -> bool:
            text = "\n".join(source.lines[function.lineno - 1 : function.end_lineno])
            if word:
                return word not in text
            has_library = any(library in text for library in self._libraries)
            return not has_library and not any(name in text and re.search(rf"\b{name}\b", text) for name in names)

        try:
            return Reader(source.tree, self._libraries, None if word is None else may_skip)
        except RecursionError:  # Such as a generated chain of a thousand "elif".
            return None


def _is_at_the_top(found: Found) -> bool:
    """In a script, or run by importing the package. Old and new names there were mixed on purpose."""
    return not found.file or (found.file == "__init__.py" and not found.context.function)


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Syntax trees have no cycles, and collecting while they are built doubles the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
