"""``aliasing stubs``: one ``.pyi`` for each module that is gone and served.

A package that vLLM still has gets no ``__init__.pyi``, so that checkers go on to vLLM's own files for everything else.
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from aliasing.catalog.resolver import Resolver
from aliasing.catalog.stints import MODULE_KINDS, Place
from aliasing.compat import resolvers
from aliasing.survey.cache import write_atomically
from aliasing.tools import CommandError
from aliasing.tools.analysis import reports
from aliasing.tools.analysis.library import Library
from aliasing.tools.target import installed_tree

_MARK = "# Written by `aliasing stubs`"


def stubs(directory: str) -> int:
    library = Library(resolvers.for_install(installed_tree()))
    folder = Path(directory, "vllm")
    earlier = [path for path in folder.rglob("*") if not path.is_dir()]
    for path in earlier:
        if path.suffix != ".pyi" or not path.read_bytes().startswith(_MARK.encode()):
            raise CommandError(reports.plain(f"{path} was not written by aliasing; choose another folder"))

    modules = sorted({row.place.module for row in library.resolver.catalog if row.kind in MODULE_KINDS})
    served = [module for module in modules if (step := library.module(module)).judgement and step.target]
    packages = {module.rpartition(".")[0] for module in served}
    files = {
        Path(directory, *module.split("."), "__init__.pyi")
        if module in packages
        else Path(directory, *module.split(".")).with_suffix(".pyi"): "\n".join(_stub(module, library)) + "\n"
        for module in served
    }
    for path in set(earlier) - set(files):
        path.unlink()
    for path in sorted(folder.rglob("*"), reverse=True):  # An empty folder would be a package to a checker.
        if path.is_dir() and not any(path.iterdir()):
            path.rmdir()
    Path(directory).mkdir(parents=True, exist_ok=True)
    for path, text in files.items():
        write_atomically(path, text.encode())
    print(
        reports.plain(
            f"Wrote stubs for {reports.count(len(files), 'module')} that vLLM {library.version} lacks, in {directory}"
        )
    )
    print("Give that folder to mypy as MYPYPATH, or to pyright as stubPath.")
    print("A name that left a module which vLLM still has gets no stub; `aliasing fix` rewrites those.")
    return 0


def _stub(module: str, library: Library) -> Iterator[str]:
    resolver, moved = library.resolver, library.module(module).home
    yield reports.plain(f"{_MARK} for vLLM {library.version}.")
    yield "# mypy: ignore-errors"  # It may name a library that is not installed.
    if moved:
        yield f"from {moved.module} import *"
    homes = {name: home for name in resolver.catalog.names(module) if (home := _home(Place(module, name), resolver))}
    for name, home in homes.items():
        yield f"from {home.module} import {home.name} as {name}" if home.name else f"import {home.module} as {name}"
    yield f"__all__ = {list(homes)!r}"  # A stub exports a renamed import only if it is listed.


def _home(place: Place, resolver: Resolver) -> Place | None:
    answer = resolver.resolve(place)
    return answer.home if answer.is_served else None
