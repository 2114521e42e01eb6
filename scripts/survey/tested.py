"""An index of what each fix relies on in its target, in each release. ``aliasing/runtime/tested.py`` reads it.

It is those facts of the history that the fix's code names, so that an unrelated change does not put a fix out of use.
"""

from __future__ import annotations

import ast
import functools
import inspect
import re
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from aliasing import libraries
from aliasing.catalog.history import History
from aliasing.catalog.periods import Place
from aliasing.catalog.store import Catalog
from aliasing.libraries import resolvers
from aliasing.patching.fixes import Fix
from aliasing.plan.releases import release_key
from aliasing.runtime.tested import SEPARATOR, key_of

_OURS = "aliasing.libraries."


def format_tested(catalog: Catalog) -> Iterator[str]:
    """A line for each fix and target, with each release in which its shape changed."""
    versions = [each.version for each in catalog.releases]
    histories = {version: History(resolvers.for_release(version, catalog)) for version in versions}
    fixes = {key_of(fix, path): (fix, path) for fix in libraries.fixes() for path in fix.paths}
    for key, (fix, path) in sorted(fixes.items()):
        code = _reached(inspect.getmodule(fix.code).__name__, fix.code.__name__)  # type: ignore[union-attr]
        words, imports = _words(code), _imports(code)
        changes, before = [], ""
        for version in (each for each in versions if release_key(each) >= release_key(fix.change.last)):
            resolver = histories[version].resolver
            facts = [*_facts(fix, path, words, histories[version]), *map(str, filter(resolver.tree.has, imports))]
            if (shape := SEPARATOR.join(facts)) != before:
                changes.append(f"{version}:{shape}")
                before = shape
        if changes:
            yield f"{key}\t{' '.join(changes)}\n"


def _facts(fix: Fix, path: str, words: set[str], history: History) -> Iterator[str]:
    old, method = libraries.split(path)
    if not (period := history.resolver.definition(Place.parse(old))):
        return
    place = period.place
    if (own := history.signature(place, method or "")) and not own.is_wrapped:
        is_open = fix.is_setup or inspect.getfullargspec(fix.code).varkw
        if not is_open:
            yield f"[{','.join(own.names)}]"
        elif method is not None or period.kind == "function" or not fix.is_setup or "__init__" in words:
            yield f"({','.join(own.required)})"
        yield from (f"{name}=" for name in own.names if is_open and name in words and name not in own.required)
    for member in sorted(history.members(place) & words - {method}):
        signature = history.signature(place, member) if fix.is_setup and not member.endswith("__") else None
        yield f"{member}({','.join(signature.required)})" if signature and not signature.is_wrapped else f".{member}"


def _words(code: list[ast.AST]) -> set[str]:
    """The attributes, keywords, parameters and strings in it."""
    found: set[str] = set()
    for node in (node for each in code for node in ast.walk(each)):
        if isinstance(node, ast.Attribute | ast.keyword | ast.arg):
            found.add(node.attr if isinstance(node, ast.Attribute) else node.arg or "")
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            found.add(node.value)
    return found


def _imports(code: list[ast.AST]) -> list[Place]:
    """Also a module that it names in a string."""
    statements = (node for each in code for node in ast.walk(each) if isinstance(node, ast.ImportFrom))
    places = {Place(each.module or "", alias.name) for each in statements for alias in each.names}
    places |= {Place(word) for word in _words(code) if re.fullmatch(r"vllm(\.\w+)+", word)}
    return sorted(place for place in places if place.module.partition(".")[0] == "vllm")


def _reached(module: str, name: str) -> list[ast.AST]:
    """The definition, and each in ``aliasing.libraries`` that it uses, without the declaration itself."""
    seen, code = [(module, name)], []
    for module, name in seen:  # The list grows.
        definitions, imported = _read(module)
        if name in imported:
            used = [imported[name]]
        elif node := definitions.get(name):
            code.append(node)
            used = [(module, each.id) for each in ast.walk(node) if isinstance(each, ast.Name)]
            dotted = (each for each in ast.walk(node) if isinstance(each, ast.Attribute))
            used += [
                (".".join(imported[key]), each.attr) for each in dotted if (key := ast.unparse(each.value)) in imported
            ]
        else:
            continue
        seen += [each for each in dict.fromkeys(used) if each not in seen]
    return code


@functools.cache
def _read(module: str) -> tuple[dict[str, ast.AST], dict[str, tuple[str, str]]]:
    """A module's definitions, and what it imports from our libraries. Nothing for what is no module."""
    parent = find_spec(module.rpartition(".")[0]) if module.startswith(_OURS) else None
    spec = find_spec(module) if parent and parent.submodule_search_locations else None
    tree = ast.parse(Path(spec.origin).read_bytes() if spec and spec.origin else "")
    definitions: dict[str, ast.AST] = {}
    for node in tree.body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            node.decorator_list, definitions[node.name] = [], node
        elif isinstance(node, ast.Assign) and not isinstance(node.value, ast.Call):
            definitions |= dict.fromkeys(map(ast.unparse, node.targets), node.value)
    statements = (node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom))
    ours = [
        (each.module or "", alias) for each in statements if str(each.module).startswith(_OURS) for alias in each.names
    ]
    return definitions, {alias.asname or alias.name: (source, alias.name) for source, alias in ours}
