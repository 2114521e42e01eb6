"""A package that vLLM still has gets a copy of its ``__init__.py``, with the names that it has lost.

With no such file, pyright would take the folder for a namespace package, and forget vLLM's own. The package's other
files are not copied: both checkers go on to the installed ones, for any import that is absolute.
"""

from __future__ import annotations

import ast
import os
import pkgutil
from collections.abc import Iterator

from aliasing.catalog.periods import Place
from aliasing.source.files import read_source
from aliasing.tools.analysis.library import Library
from aliasing.tools.stubbing.modules import served_names


def lost_names(package: str, library: Library) -> dict[str, Place]:
    homes = served_names(package, library)
    return {name: home for name, home in homes.items() if home.name and not library.binds(Place(package, name))}


def package_front(package: str, library: Library) -> Iterator[str]:
    assert library.installed is not None
    path = library.installed.source(package)
    tree = read_source(path).tree if path else ast.Module([], [])
    folder = os.path.join(library.installed.directory, *package.split(".")[1:])
    children = {child.name for child in pkgutil.iter_modules([folder])}
    children |= {entry.name for entry in os.scandir(folder) if entry.is_dir() and entry.name != "__pycache__"}
    yield ast.unparse(_Absolute(package, children, library).visit(tree))
    lost = lost_names(package, library)
    if lost and library.exports(package) is not None:
        yield f"__all__ += {list(lost)!r}"
    for name, home in lost.items():
        if name == home.name:
            yield f"from {home.module} import {name} as {name}"
        else:
            yield f"from {home.module} import {home.name} as _{name}_now\n{name} = _{name}_now"
    # pyright looks for `from package import child` only beside this file. mypy takes MYPY for true, and so loads none.
    yield "MYPY = False\nif not MYPY:\n    pass"
    for child in sorted(filter(str.isidentifier, children)):
        bindings = library.bindings(Place(package, child))
        if all(
            binding.alias and binding.alias.name == child and _is_own(binding.node, package, library)
            for binding in bindings
        ):
            yield f"    import {package}.{child} as _{child}_now\n    {child} = _{child}_now"


def _is_own(node: ast.AST | None, package: str, library: Library) -> bool:
    """Whether it is ``from . import …``."""
    return isinstance(node, ast.ImportFrom) and library.absolute(package, node.level, node.module or "") == package


class _Absolute(ast.NodeTransformer):
    def __init__(self, package: str, children: set[str], library: Library) -> None:
        self._package = package
        self._children = children
        self._library = library

    def visit_ImportFrom(self, node: ast.ImportFrom) -> list[ast.stmt]:
        module = self._library.absolute(self._package, node.level, node.module or "")
        own = [alias for alias in node.names if module == self._package and alias.name in self._children]
        # In a stub, only `name as name` passes a name on.
        others = [
            ast.alias(each.name, None if each.name == "*" else each.asname or each.name)
            for each in node.names
            if each not in own
        ]
        imports: list[ast.stmt] = [
            ast.Import([ast.alias(f"{module}.{each.name}", each.asname or each.name)]) for each in own
        ]
        return [*imports, ast.ImportFrom(module, others, 0)] if others else imports
