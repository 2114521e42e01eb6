"""The names that a module's ``__getattr__`` serves: lazy re-exports and vLLM's own deprecation shims."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping, Sequence

from aliasing.source.references import Paths, imports_within, paths_of, strings_in


def lazy_names(
    hook: ast.FunctionDef, tables: Mapping[str, ast.AST | None], exported: Sequence[str], typing_only: Paths
) -> dict[str, list[str]]:
    """Each served name, with the paths that it may come from. Those that lead nowhere are dropped later.

    ``tables`` are the module's assignments, ``exported`` is its ``__all__``, and ``typing_only`` is what it
    imports under ``TYPE_CHECKING``.
    """
    scope = imports_within(hook)
    found: dict[str, list[str]] = {}
    for name, paths in [*_branches(hook, scope), *_table_entries(hook, tables)]:
        found.setdefault(name, []).extend(paths)
    for name in [*found, *exported]:
        if not found.get(name):
            in_modules = [f"{path}.{name}" for paths in scope.values() for path in paths]
            found[name] = [*scope.get(name, ()), *in_modules]
        found[name] += typing_only.get(name, ())
    return found


def _branches(hook: ast.FunctionDef, scope: Paths) -> Iterator[tuple[str, list[str]]]:
    """``if name == "Old": return New``, and ``if name in ("A", "B"): ...``."""
    parameters = [argument.arg for argument in hook.args.args]
    for node in ast.walk(hook):
        match node:
            case ast.If(test=ast.Compare(left=ast.Name(id=asked), ops=[ast.Eq() | ast.In()], comparators=[names])):
                branch = ast.Module(node.body, [])
                results = [child.value for child in ast.walk(branch) if isinstance(child, ast.Return)]
                if asked in parameters and results:
                    local = {**scope, **imports_within(branch)}
                    paths = [path for result in results for path in paths_of(result, local)]
                    yield from ((name, paths) for name in strings_in(names))


def _table_entries(hook: ast.FunctionDef, tables: Mapping[str, ast.AST | None]) -> Iterator[tuple[str, list[str]]]:
    # With ``table[name]()``, as in vllm.envs, the name is not the entry but what the entry computes.
    callees = [node.func for node in ast.walk(hook) if isinstance(node, ast.Call)]
    called = {ast.unparse(callee.value) for callee in callees if isinstance(callee, ast.Subscript)}
    for node in ast.walk(hook):
        if isinstance(node, ast.Name) and isinstance(table := tables.get(node.id), ast.Dict):
            for key, value in zip(table.keys, table.values, strict=True):
                if isinstance(key, ast.Constant) and isinstance(key.value, str):
                    yield key.value, [] if node.id in called else _entry_paths(key.value, value)


def _entry_paths(name: str, entry: ast.expr) -> list[str]:
    match entry:
        case ast.Constant(value=str(text)):
            module, _, attribute = text.partition(":")
        case ast.Tuple(elts=[ast.Constant(value=str(module)), ast.Constant(value=str(attribute))]):
            pass
        case _:
            return paths_of(entry, {})
    path = f"{module}.{attribute or name}"
    # A bare word is a submodule, except in the tables of configs and processors that transformers has taken over.
    return [path] if "." in module or module == "transformers" else [f".{path}"]
