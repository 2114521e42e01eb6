"""Definitions that are only a deprecated name for another one, and so state their successor."""

from __future__ import annotations

import ast
import re

from aliasing.source.references import imports_within, paths_of
from aliasing.source.scopes import Function

_DEPRECATED = re.compile(rb"deprecat|renamed|backwards?[ -]compat", re.IGNORECASE)
_CONSTRUCTORS = frozenset({"__init__", "__post_init__", "__new__", "__init_subclass__"})


def forwarded_to(node: ast.ClassDef | Function, source: bytes) -> list[str]:
    """The path of what ``node`` stands in for, if it adds nothing to that but a warning."""
    target = _sole_base(node) if isinstance(node, ast.ClassDef) else _sole_call(node)
    if target is None or not _DEPRECATED.search(source):
        return []
    return paths_of(target, imports_within(node))


def _sole_base(node: ast.ClassDef) -> ast.expr | None:
    return node.bases[0] if len(node.bases) == 1 and all(map(_adds_nothing_to_class, node.body)) else None


def _adds_nothing_to_class(member: ast.stmt) -> bool:
    if isinstance(member, ast.FunctionDef) and member.name in _CONSTRUCTORS:
        return all(_does_nothing(statement) or _is_plain_super_call(statement, member) for statement in member.body)
    return _does_nothing(member)


def _is_plain_super_call(statement: ast.stmt, method: ast.FunctionDef) -> bool:
    match statement:
        case ast.Expr(value=ast.Call() as call) | ast.Return(value=ast.Call() as call):
            return ast.unparse(call.func) == f"super().{method.name}" and _passed(call) == parameters(method)[1:]
    return False


def _sole_call(node: Function) -> ast.expr | None:
    match [statement for statement in node.body if not _does_nothing(statement)]:
        case [ast.Return(value=ast.Call() as call) | ast.Return(value=ast.Await(value=ast.Call() as call))]:
            if _passed(call) == parameters(node):
                return call.func
    return None


def _does_nothing(statement: ast.stmt) -> bool:
    match statement:
        case ast.Pass() | ast.Import() | ast.ImportFrom() | ast.Expr(value=ast.Constant()):
            return True
        case ast.Expr(value=ast.Call(func=ast.Attribute(attr=method))):
            return method.startswith("warn")
    return False


def parameters(node: Function) -> list[str]:
    given = node.args
    every = [*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg]
    return [parameter.arg for parameter in every if parameter]


def _passed(call: ast.Call) -> list[str | None]:
    """The names that a call passes on, with None for an argument that it computes or renames."""
    values = [argument.value if isinstance(argument, ast.Starred) else argument for argument in call.args]
    names = [value.id if isinstance(value, ast.Name) else None for value in values]
    for keyword in call.keywords:
        name = keyword.value.id if isinstance(keyword.value, ast.Name) else None
        names.append(name if keyword.arg in (None, name) else None)
    return names
