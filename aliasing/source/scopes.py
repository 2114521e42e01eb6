"""Which statements bind each name in a module, a class or a function. Their order is kept, and not followed."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from aliasing.source.files import Source
from aliasing.source.lazy import lazy_names
from aliasing.source.references import imports_within, strings_in

Function = ast.FunctionDef | ast.AsyncFunctionDef
Import = ast.Import | ast.ImportFrom

_GLOBAL = re.compile(r"global[\s\\]+\w+[ \t\f]*(?:[,;#\\]|$)", re.MULTILINE)


class Binding(NamedTuple):
    """``node`` is an import, a definition, a value that is assigned, or None for a value that cannot be followed."""

    scope: Scope  # in which the node is evaluated
    node: ast.AST | None
    alias: ast.alias | None = None  # of an import
    annotation: ast.expr | None = None
    at_run_time: bool = True  # False under TYPE_CHECKING, and for an annotation with no value
    statement: ast.stmt | None = None


class Scope:
    def __init__(self, node: ast.AST, path: str, module: str = "", parent: Scope | None = None) -> None:
        self.node = node
        self.path = path
        self.module = module  # its name, if it is one of vLLM's
        self.parent = parent
        self.bindings: dict[str, list[Binding]] = {}
        self.stars: list[ast.ImportFrom] = []
        #: For each name, the constant keys that statements store under it.
        self.keys: dict[str, list[ast.Constant]] = {}
        self._children: dict[ast.AST, Scope] = {}
        self._outer: set[str] = set()
        self._statement: ast.stmt | None = None  # that is being read
        match node:
            case ast.Module() | ast.ClassDef():
                self._read(node.body, True)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self._read_parameters(node.args)
                self._read(node.body, True)
            case ast.Lambda():
                self._read_parameters(node.args)
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                for generator in node.generators:
                    self._assign(generator.target, None, True)

    @classmethod
    def of_file(cls, source: Source, module: str = "") -> Scope:
        scope = cls(source.tree, os.path.abspath(source.path), module)
        if _GLOBAL.search(source.text):  # Finding the statements means reading every body.
            scope._read_globals(source.tree)
        return scope

    def child(self, node: ast.AST) -> Scope:
        if node not in self._children:
            self._children[node] = Scope(node, self.path, self.module, self)
        return self._children[node]

    @cached_property
    def top(self) -> Scope:
        return self.parent.top if self.parent else self

    def find(self, name: str) -> list[Binding]:
        """The bindings that the name may refer to here."""
        found: list[Binding] = []
        scope: Scope | None = self
        while scope is not None:
            if scope is self or not isinstance(scope.node, ast.ClassDef):
                found += scope.bindings.get(name, ())
                # A class's body reads the outer name until it has bound its own.
                if found and name not in scope._outer and not isinstance(scope.node, ast.ClassDef):
                    break
            scope = scope.parent
        return found

    @cached_property
    def instance_attributes(self) -> dict[str, list[Binding]]:
        """For a class: what its methods assign to ``self``."""
        found: dict[str, list[Binding]] = {}
        for method in statements(getattr(self.node, "body", ())):
            if not isinstance(method, Function) or not method.args.args:
                continue
            for node in statements(method.body):
                if not isinstance(node, ast.Assign | ast.AnnAssign):
                    continue
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    for part in getattr(target, "elts", [target]):
                        if isinstance(part, ast.Attribute) and getattr(part.value, "id", "") == method.args.args[0].arg:
                            value = node.value if part is target else None
                            binding = Binding(self.child(method), value, annotation=getattr(node, "annotation", None))
                            found.setdefault(part.attr, []).append(binding)
        return found

    def running(self, name: str) -> list[Binding]:
        """The scope's own bindings of the name that happen at run time."""
        return [binding for binding in self.bindings.get(name, ()) if binding.at_run_time]

    @cached_property
    def exports(self) -> list[str] | None:
        """For a module: the strings in its ``__all__``, if it has one."""
        found: list[str] | None = None
        for statement in filter(None, (binding.statement for binding in self.running("__all__"))):
            earlier = found if found and isinstance(statement, ast.AugAssign) else []
            found = [*earlier, *strings_in(statement)]
        return found

    @cached_property
    def typing_imports(self) -> dict[str, list[str]]:
        """The names that are imported only under ``TYPE_CHECKING``, with their paths."""
        nodes = dict.fromkeys(each.node for found in self.bindings.values() for each in found if not each.at_run_time)
        return imports_within(ast.Module([node for node in nodes if isinstance(node, Import)], []))

    @cached_property
    def lazy(self) -> dict[str, list[str]]:
        """For a module: the names that its own ``__getattr__`` serves, each with the paths that it may come from."""
        hooks = [each.node for each in self.running("__getattr__") if isinstance(each.node, ast.FunctionDef)]
        tables = {name: each.node for name in self.bindings for each in self.running(name)} if hooks else {}
        return lazy_names(hooks[-1], tables, self.exports or (), self.typing_imports) if hooks else {}

    def bind(self, name: str, value: ast.expr | None) -> None:
        self._bind(name, Binding(self, value))

    def _bind(self, name: str, binding: Binding) -> None:
        self.bindings.setdefault(name, []).append(binding._replace(statement=self._statement))

    def _read_parameters(self, given: ast.arguments) -> None:
        for parameter in [*given.posonlyargs, *given.args, *given.kwonlyargs]:
            self._bind(parameter.arg, Binding(self, parameter, annotation=parameter.annotation))
        for rest in filter(None, [given.vararg, given.kwarg]):
            self.bind(rest.arg, None)

    def _read_globals(self, module: ast.Module) -> None:
        pending = [(self, node) for node in statements(module.body) if isinstance(node, Function | ast.ClassDef)]
        for outer, node in pending:  # The list grows.
            own = list(statements(node.body))
            names = [name for statement in own if isinstance(statement, ast.Global) for name in statement.names]
            inner = [statement for statement in own if isinstance(statement, Function | ast.ClassDef)]
            if names or inner:
                scope = outer.child(node)
                pending += [(scope, statement) for statement in inner]
                for name in names:
                    self.bindings.setdefault(name, []).extend(scope.bindings.get(name, ()))

    def _read(self, body: Iterable[ast.stmt], runs: bool) -> None:
        for node in body:
            self._statement = node
            match node:
                case ast.Import() | ast.ImportFrom():
                    for alias in node.names:
                        if isinstance(node, ast.ImportFrom) and alias.name == "*":
                            self.stars += [node] if runs else []
                        else:
                            self._bind(bound_name(alias), Binding(self, node, alias, at_run_time=runs))
                case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                    self._bind(node.name, Binding(self, node, at_run_time=runs))
                case ast.Assign():
                    for target in node.targets:
                        self._assign(target, node.value, runs)
                case ast.AnnAssign(target=ast.Name(id=name)):
                    self._bind(name, Binding(self, node.value, None, node.annotation, runs and node.value is not None))
                case ast.AugAssign():
                    self._assign(node.target, None, runs)
                case ast.Delete() if self.module and node in getattr(self.node, "body", ()):
                    for target in node.targets:
                        self.bindings.pop(getattr(target, "id", ""), None)
                case ast.Global() | ast.Nonlocal():
                    self._outer.update(node.names)
                case ast.If():
                    typing = typing_branch(node.test)
                    is_script = self.module and getattr(getattr(node.test, "left", None), "id", "") == "__name__"
                    self._read(node.body, runs and typing is not True and not is_script)
                    self._read(node.orelse, runs and typing is not False)
                case ast.Expr() | ast.Return():
                    pass
                case _:
                    self._read_headers(node, runs)
                    self._read(_nested(node), runs)

    def _read_headers(self, node: ast.stmt, runs: bool) -> None:
        targets = [item.optional_vars for item in getattr(node, "items", ())]
        for target in filter(None, [*targets, getattr(node, "target", None), getattr(node, "name", None)]):
            self._assign(target, None, runs)
        patterns = (part for case in getattr(node, "cases", ()) for part in ast.walk(case.pattern))
        for part in [*getattr(node, "handlers", ()), *patterns]:
            if name := getattr(part, "name", None) or getattr(part, "rest", None):
                self.bind(name, None)

    def _assign(self, target: ast.expr, value: ast.expr | None, runs: bool) -> None:
        match target:
            case ast.Name():
                self._bind(target.id, Binding(self, value, at_run_time=runs))
            case ast.Tuple() | ast.List():
                for part in target.elts:
                    self._assign(part, None, runs)
            case ast.Starred():
                self._assign(target.value, None, runs)
            case ast.Subscript(value=ast.Name(id=name), slice=ast.Constant(value=str()) as key):
                self.keys.setdefault(name, []).append(key)


def bound_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def last_name(node: ast.AST | None) -> str:
    """``c`` for ``a.b.c``, and for a call of that."""
    node = node.func if isinstance(node, ast.Call) else node
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def typing_branch(test: ast.expr) -> bool | None:
    """The outcome of the test that only a type checker sees, if there is one."""
    match test:
        case ast.UnaryOp(op=ast.Not()):
            return False if typing_branch(test.operand) is True and not isinstance(test.operand, ast.BoolOp) else None
        case ast.BoolOp(op=ast.And()):
            return True if any(typing_branch(value) for value in test.values) else None
    return True if last_name(test) == "TYPE_CHECKING" else None


def statements(body: Iterable[ast.stmt], deep: bool = False) -> Iterator[ast.stmt]:
    """Those in ``body`` and its blocks; if ``deep``, also those in its functions and classes."""
    pending = list(body)[::-1]
    while pending:
        node = pending.pop()
        yield node
        if (hasattr(node, "body") or hasattr(node, "cases")) and (
            deep or not isinstance(node, Function | ast.ClassDef)
        ):
            pending += _nested(node)[::-1]


def _nested(node: ast.stmt) -> list[ast.stmt]:
    clauses = [node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())]
    blocks = [*(getattr(clause, "body", ()) for clause in clauses), getattr(node, "orelse", ())]
    return [statement for block in [*blocks, getattr(node, "finalbody", ())] for statement in block]
