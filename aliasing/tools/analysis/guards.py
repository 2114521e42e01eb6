"""What stands between a use and a failure: a handler, a test of vLLM's version, or TYPE_CHECKING."""

from __future__ import annotations

import ast
import builtins
from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate
from typing import Any, NamedTuple

from aliasing.source.scopes import Scope, last_name

_OF_LOOKUPS = (ModuleNotFoundError, ImportError, AttributeError, NameError)
_MOST_BINDINGS = 16
_EXITS = frozenset({"exit", "_exit", "quit", "abort"})


class Guard(NamedTuple):
    branch: bool = False  # The code may never run on this vLLM.
    caught: tuple[type, ...] = ()
    unevaluated: bool = False  # It is an annotation, which is harmless, but is no reason not to rewrite it.

    def covers(self, error: type[Exception] | None) -> bool:
        return self.branch or self.unevaluated or (error is not None and issubclass(error, self.caught))

    def catching(self, errors: Iterable[type]) -> Guard:
        return self._replace(caught=(*self.caught, *errors))


class Spans:
    """Tells whether a node lies within any of these."""

    def __init__(self, nodes: Iterable[Any]) -> None:
        spans = sorted(((each.lineno, each.col_offset), (each.end_lineno, each.end_col_offset)) for each in nodes)
        self._starts, self._ends = [start for start, _ in spans], list(accumulate((end for _, end in spans), max))

    def __contains__(self, node: Any) -> bool:
        index = bisect_right(self._starts, place := (node.lineno, node.col_offset))
        return bool(index) and place < self._ends[index - 1]


def from_first_to_last(first: ast.stmt, last: ast.stmt) -> ast.stmt:
    """A node that spans both, and all between them."""
    return ast.Pass(
        lineno=first.lineno, col_offset=first.col_offset, end_lineno=last.end_lineno, end_col_offset=last.end_col_offset
    )


def leaves(block: list[ast.stmt]) -> bool:
    """Not by an error: what follows a refusal of this vLLM is what its user wants to know about."""
    return bool(block) and isinstance(block[-1], ast.Return | ast.Continue)


def errors_named(node: ast.expr | None) -> tuple[type, ...]:
    """The built-in exceptions in an ``except`` clause."""
    if node is None:
        return (BaseException,)
    found = (getattr(builtins, last_name(part), None) for part in getattr(node, "elts", [node]))
    return tuple(error for error in found if isinstance(error, type))


def survived(handlers: list[ast.ExceptHandler]) -> list[type]:
    """The errors of ours after which the program goes on. A handler that raises again guards nothing."""
    errors: list[type] = []
    for error in (*_OF_LOOKUPS, TypeError):
        handler = next((handler for handler in handlers if issubclass(error, errors_named(handler.type))), None)
        # ``except Exception`` around a call is there to log its failure, not to try another way.
        if handler and not gives_up(handler.body[-1]) and error in (*_OF_LOOKUPS, *errors_named(handler.type)):
            errors.append(error)
    return errors


def gives_up(last: ast.stmt) -> bool:
    return isinstance(last, ast.Raise) or (isinstance(last, ast.Expr) and last_name(last.value) in _EXITS)


def tests_version(test: ast.expr, scope: Scope) -> bool:
    """Whether the expression depends on which vLLM is installed, and not merely on whether one is."""
    pending: list[tuple[ast.AST, Scope]] = [(test, scope)]
    seen: set[ast.AST] = set()
    while pending:
        node, scope = pending.pop()
        match node:
            case ast.Compare(comparators=[ast.Constant(value=None)]):
                continue
            case ast.Name() if not _names_version(node.id):
                for binding in scope.find(node.id)[:_MOST_BINDINGS]:
                    module = getattr(binding.node, "module", None) or ""
                    if binding.alias and _names_version(f"{module}.{binding.alias.name}", imported=True):
                        return True
                    if isinstance(binding.node, ast.expr) and binding.node not in seen and _may_be_one(binding.node):
                        seen.add(binding.node)
                        pending.append((binding.node, binding.scope))
                continue
            case ast.Name():
                return True
            case ast.Attribute() if _names_version(node.attr) or _is_of_vllm(node, scope):
                return True
            case ast.Call() if "version" in last_name(node).lower() and _is_given_vllm(node, scope):
                return True
            case ast.Call() if last_name(node) in ("signature", "getfullargspec"):  # It asks what a function takes.
                return True
        pending += [(child, scope) for child in ast.iter_child_nodes(node)]
    return False


def _may_be_one(value: ast.expr) -> bool:
    """An engine or a table that was built with the version among other things is no version."""
    if isinstance(value, ast.Call):
        is_plain = last_name(value) in ("tuple", "map") or (len(value.args) < 2 and not value.keywords)
        return is_plain or "version" in last_name(value).lower()
    return not isinstance(value, ast.Dict | ast.List | ast.JoinedStr | ast.IfExp)


def _names_version(name: str, imported: bool = False) -> bool:
    package, _, last = name.lower().rpartition(".")
    return "version" in last and (
        "vllm" in last or "transformers" in last or (imported and package.partition(".")[0] == "vllm")
    )


def _is_of_vllm(node: ast.Attribute, scope: Scope) -> bool:
    """``vllm.__version__``, and ``distribution("vllm").version``."""
    owner = node.value
    if "version" not in node.attr:
        return False
    if isinstance(owner, ast.Call):
        return _is_given_vllm(owner, scope)
    aliases = (binding.alias for binding in scope.find(getattr(owner, "id", ""))[:_MOST_BINDINGS])
    return any(alias and alias.name.partition(".")[0] in ("vllm", "transformers") for alias in aliases)


def _is_given_vllm(call: ast.Call, scope: Scope) -> bool:
    given: list[ast.AST | None] = [*call.args, *(keyword.value for keyword in call.keywords)]
    given += [binding.node for name in given if isinstance(name, ast.Name) for binding in scope.find(name.id)]
    return any(isinstance(node, ast.Constant) and node.value == "vllm" for node in given)
