"""Works out a test of vLLM's version for the target, also where a flag or a helper of the project's makes it."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from aliasing.source.scopes import Binding, Scope, last_name
from aliasing.source.shapes import has_decorator
from aliasing.tools.analysis.findings import AS_TEXT, CLOSED_LIST, Outcome
from aliasing.tools.analysis.project import Project

Locals = dict[str, Any]

_DEEPEST = 8
_ORDERS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    **_ORDERS,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: lambda a, b: a in b,
    ast.NotIn: lambda a, b: a not in b,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("Version", "parse", "parse_version", "LooseVersion"), Version),
    "SpecifierSet": SpecifierSet,
    "int": int,
    "str": str,
    "bool": bool,
    "tuple": tuple,
    "list": list,
}
_MEMBERS = frozenset({"base_version", "public", "release", "major", "minor", "micro"})
_METHODS = frozenset({"split", "partition", "startswith", "strip", "contains"})


class _Undecided(Exception):
    """The value is known only at run time."""


class Conditions:
    """A small interpreter. It runs nothing of the user's: only comparisons of versions, texts and numbers."""

    def __init__(self, version: str, project: Project) -> None:
        self._text, self._project = version, project
        self._is_used, self._depth = False, 0
        self._doubts: list[tuple[ast.Compare, Scope, Outcome]] = []

    def decide(self, test: ast.expr, scope: Scope) -> tuple[bool | None, bool]:
        """Its outcome if the version settles that, and whether it looks at the version at all."""
        self._is_used = False
        outcome = self._truth(test, scope, {})
        return outcome if self._is_used else None, self._is_used

    def doubts(self, comparison: ast.Compare, scope: Scope) -> list[Outcome]:
        self._doubts.clear()
        self._truth(comparison, scope, {})
        return [outcome for node, _, outcome in self._doubts if node is comparison]

    def _truth(self, node: ast.expr, scope: Scope, own: Locals) -> bool | None:
        if isinstance(node, ast.BoolOp):
            outcomes, decisive = [self._truth(each, scope, own) for each in node.values], isinstance(node.op, ast.Or)
            return decisive if decisive in outcomes else None if None in outcomes else not decisive
        try:
            return bool(self._value(node, scope, own))
        except (_Undecided, InvalidVersion, TypeError, ValueError, LookupError):
            return None

    def _value(self, node: ast.AST | None, scope: Scope, own: Locals) -> Any:
        match node:
            case ast.Constant():
                return node.value
            case ast.Tuple() | ast.List() | ast.Set():
                return (list if isinstance(node, ast.List) else tuple)(
                    self._value(each, scope, own) for each in node.elts
                )
            case ast.Slice():
                return slice(*(each and self._value(each, scope, own) for each in (node.lower, node.upper, node.step)))
            case ast.Subscript():
                return self._value(node.value, scope, own)[self._value(node.slice, scope, own)]
            case ast.UnaryOp(op=ast.Not()):
                return not self._known(node.operand, scope, own)
            case ast.BoolOp():
                return self._known(node, scope, own)
            case ast.IfExp():
                return self._value(node.body if self._known(node.test, scope, own) else node.orelse, scope, own)
            case ast.Compare():
                return self._compare(node, scope, own)
            case ast.Name() if own.get(node.id, _Undecided) is not _Undecided:
                return own[node.id]
            case ast.Name() if node.id not in own:
                return self._deeper(self._bound, node.id, scope)
            case ast.Attribute(attr="__version__" | "version" | "__version_tuple__") if _is_vllm(node.value, scope):
                return self._version(node.attr)
            case ast.Attribute() if node.attr in _MEMBERS and isinstance(
                owner := self._value(node.value, scope, own), Version
            ):
                return getattr(owner, node.attr)
            case ast.Call():
                return self._deeper(self._call, node, scope, own)
        raise _Undecided

    def _known(self, node: ast.expr, scope: Scope, own: Locals) -> bool:
        if (outcome := self._truth(node, scope, own)) is None:
            raise _Undecided
        return outcome

    def _deeper(self, work: Callable[..., Any], *arguments: Any) -> Any:
        if self._depth == _DEEPEST:
            raise _Undecided
        self._depth += 1
        try:
            return work(*arguments)
        finally:
            self._depth -= 1

    def _version(self, name: str = "") -> Any:
        self._is_used = True
        return Version(self._text).release if "tuple" in name else self._text

    def _compare(self, node: ast.Compare, scope: Scope, own: Locals) -> bool:
        values = [self._value(each, scope, own) for each in (node.left, *node.comparators)]
        outcome = True
        for op, a, b in zip(node.ops, values, values[1:], strict=False):
            outcome &= (step := bool(_COMPARISONS[type(op)](a, b)))
            if type(op) in _ORDERS and isinstance(a, str) and isinstance(b, str) and self._text in (a, b):
                is_wrong = step != _ORDERS[type(op)](Version(a), Version(b))
                how = "wrong" if is_wrong else "right, by chance"
                message = f"vLLM's version is compared as text, so {a!r} against {b!r} comes out {how}."
                self._doubts.append((node, scope, Outcome(AS_TEXT, "changed", message, fails=is_wrong)))
            elif (
                isinstance(op, ast.In | ast.NotIn)
                and str(a) == self._text
                and isinstance(b, list | tuple)
                and a not in b
            ):
                message = f"vLLM's version is looked up in a closed list, which lacks {self._text}."
                self._doubts.append((node, scope, Outcome(CLOSED_LIST, "changed", message)))
        return outcome

    def _bound(self, name: str, scope: Scope) -> Any:
        """Of several bindings, the one that asks vLLM is taken to win over constants, which are for its absence."""
        bindings = scope.find(name)
        if len(bindings) > _DEEPEST:
            raise _Undecided
        asking = [each for each in bindings if not isinstance(each.node, ast.Constant)]
        if len(asking or bindings) != 1:
            raise _Undecided
        was_used, self._is_used = self._is_used, False
        try:
            value = self._of_binding(name, (asking or bindings)[0])
            if len(bindings) > 1 and not self._is_used:
                raise _Undecided
            return value
        finally:
            self._is_used |= was_used

    def _of_binding(self, name: str, binding: Binding) -> Any:
        if isinstance(binding.node, ast.ImportFrom) and binding.alias:
            if (binding.node.module or "").partition(".")[0] == "vllm" and "__version" in binding.alias.name:
                return self._version(binding.alias.name)
            return self._deeper(self._bound, binding.alias.name, self._source_of(binding))
        if isinstance(binding.node, ast.FunctionDef):
            return binding
        if binding.node is None and isinstance(binding.statement, ast.Assign):
            own: Locals = {}
            self._run([binding.statement], binding.scope, own)
            return self._value(ast.Name(name), binding.scope, {name: _Undecided, **own})
        return self._value(binding.node, binding.scope, {})

    def _source_of(self, binding: Binding) -> Scope:
        assert isinstance(binding.node, ast.ImportFrom)
        stem = self._project.stem(binding.scope.path, binding.node.level, binding.node.module or "")
        if not stem or not (found := self._project.any_scope(stem)):
            raise _Undecided
        return found

    def _call(self, node: ast.Call, scope: Scope, own: Locals) -> Any:
        name, first = last_name(node), next(iter(node.args), None)
        if isinstance(first, ast.Constant | ast.Name) and not node.args[1:] and _asks_after_a_package(name):
            if self._value(first, scope, own) != "vllm":
                raise _Undecided
            is_pair = any(each.arg == "return_version" for each in node.keywords)
            return (True, self._version()) if is_pair else self._version() if "version" in name.lower() else True
        if name == "map" and last_name(first) == "int" and len(node.args) == 2:
            return tuple(map(int, self._value(node.args[1], scope, own)))
        if name in _FUNCTIONS and len(node.args) == 1:
            return _FUNCTIONS[name](self._value(first, scope, own))
        if isinstance(node.func, ast.Attribute) and name in _METHODS:
            if isinstance(text := self._value(node.func.value, scope, own), str | SpecifierSet):
                return getattr(text, name)(*(self._value(each, scope, own) for each in node.args))
        elif isinstance(node.func, ast.Name) and isinstance(helper := self._value(node.func, scope, own), Binding):
            return self._helper(helper, node, scope, own)
        elif isinstance(node.func, ast.Attribute) and last_name(node.func.value) in ("self", "cls"):
            return self._helper(_method(name, scope), node, scope, own)
        raise _Undecided

    def _helper(self, helper: Binding, call: ast.Call, scope: Scope, own: Locals) -> Any:
        function = helper.node
        assert isinstance(function, ast.FunctionDef)
        names, inner = [each.arg for each in function.args.args], helper.scope.child(function)
        names = names[isinstance(call.func, ast.Attribute) and not has_decorator(function, "staticmethod") :]
        given = {
            name: self._maybe(each, helper.scope, {})
            for name, each in zip(names[::-1], function.args.defaults[::-1], strict=False)
        }
        passed = [*zip(names, call.args, strict=False), *((str(each.arg), each.value) for each in call.keywords)]
        given |= {name: self._maybe(each, scope, own) for name, each in passed}
        return next(iter(self._run(function.body, inner, given)), None)

    def _maybe(self, node: ast.expr, scope: Scope, own: Locals) -> Any:
        try:
            return self._value(node, scope, own)
        except _Undecided:
            return _Undecided

    def _run(self, body: list[ast.stmt], scope: Scope, own: Locals) -> list[Any]:
        """What the statements return, as a list of one or none."""
        for node in body:
            match node:
                case ast.Return():
                    return [self._value(node.value or ast.Constant(None), scope, own)]
                case ast.Assign(targets=[ast.Name(id=name)]):
                    own[name] = self._maybe(node.value, scope, own)
                case ast.Assign(targets=[ast.Tuple(elts=parts)]):
                    own.update(zip(map(last_name, parts), self._value(node.value, scope, own), strict=True))
                case ast.If() | ast.Try():
                    is_first = isinstance(node, ast.Try) or self._known(node.test, scope, own)
                    if returned := self._run(node.body if is_first else node.orelse, scope, own):
                        return returned
                case ast.Expr() | ast.Import() | ast.ImportFrom() | ast.Pass():
                    pass
                case _:
                    raise _Undecided
        return []


def _method(name: str, scope: Scope) -> Binding:
    """Of the class that the code is in. Only one that is named for versions is followed: a subclass may replace it."""
    while scope.parent and not isinstance(scope.node, ast.ClassDef):
        scope = scope.parent
    found = scope.bindings.get(name, []) if "version" in name.lower() else []
    if len(found) != 1 or not isinstance(found[0].node, ast.FunctionDef):
        raise _Undecided
    return found[0]


def _asks_after_a_package(name: str) -> bool:
    return name in ("version", "get_version", "find_spec") or (
        "package" in name and ("version" in name or "available" in name)
    )


def _is_vllm(node: ast.expr, scope: Scope) -> bool:
    """The package, its module ``version``, or ``distribution("vllm")``."""
    if isinstance(node, ast.Call):
        return "distribution" in last_name(node) and [getattr(each, "value", None) for each in node.args] == ["vllm"]
    root = node.value if isinstance(node, ast.Attribute) and node.attr == "version" else node
    return any(
        each.alias and each.alias.name in ("vllm", "vllm.version") for each in scope.find(getattr(root, "id", ""))
    )
