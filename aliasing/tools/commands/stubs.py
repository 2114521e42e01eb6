"""``aliasing stubs``."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from aliasing.catalog.periods import MODULE_KINDS
from aliasing.libraries import resolvers
from aliasing.runtime.storage import write_atomically
from aliasing.tools.analysis import reports
from aliasing.tools.analysis.library import Library
from aliasing.tools.commands.target import installed_tree
from aliasing.tools.errors import CommandError
from aliasing.tools.stubbing.modules import module_stub
from aliasing.tools.stubbing.packages import lost_names, package_front

_MARK = "# Written by `aliasing stubs`"


def stubs(directory: str) -> int:
    library = Library(resolvers.for_install(installed_tree()))
    folder = Path(directory, "vllm")
    earlier = [path for path in folder.rglob("*") if not path.is_dir()]
    for path in earlier:
        if not path.read_bytes().startswith(_MARK.encode()):
            raise CommandError(reports.plain(f"{path} was not written by aliasing; choose another folder"))

    files = {Path(directory, name): _text(lines, library) for name, lines in _files(library)}
    for path in set(earlier) - set(files):
        path.unlink()
    for path in sorted(folder.rglob("*"), reverse=True):  # An empty folder would be a package to a checker.
        if path.is_dir() and not any(path.iterdir()):
            path.rmdir()
    Path(directory).mkdir(parents=True, exist_ok=True)
    for path, text in files.items():
        write_atomically(path, text.encode())
    print(reports.plain(f"Wrote {reports.count(len(files), 'file')} for vLLM {library.version} in {directory}"))
    print("Give that folder to mypy as MYPYPATH, or to pyright as stubPath.")
    print("A name that left a file which vLLM still has, other than an __init__.py, gets no stub.")
    return 0


def _files(library: Library) -> Iterator[tuple[str, Iterator[str]]]:
    catalog = library.resolver.catalog
    rows = [row for row in catalog if row.kind in MODULE_KINDS]
    modules = sorted({row.place.module for row in rows})
    served = [module for module in modules if (step := library.module(module)).outcome and step.target]
    packages = {row.place.module for row in rows if row.kind == "package" and library.is_package(row.place.module)}
    fronts = {package for package in packages if lost_names(package, library)}
    above = {module.rsplit(".", up)[0] for module in [*served, *fronts] for up in range(1, module.count(".") + 1)}
    for module in served:
        yield module.replace(".", "/") + ("/__init__.pyi" if module in above else ".pyi"), module_stub(module, library)
    for package in filter(library.is_package, sorted(fronts | above)):
        yield package.replace(".", "/") + "/__init__.pyi", package_front(package, library)


def _text(lines: Iterator[str], library: Library) -> str:
    return "\n".join([reports.plain(f"{_MARK} for vLLM {library.version}."), "# mypy: ignore-errors", *lines, ""])
