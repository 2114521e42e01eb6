"""Finds every use of vLLM in one file: to the names, it adds definitions and calls."""

from __future__ import annotations

import ast
import functools
import re

from aliasing.catalog.drift import Drift
from aliasing.plan.change import Change
from aliasing.source.files import Source
from aliasing.source.scopes import Function, Import, last_name, statements
from aliasing.source.shapes import is_dotted_name
from aliasing.tools.analysis import declared, logits, plugins
from aliasing.tools.analysis.calls import Planned, changed_defaults
from aliasing.tools.analysis.findings import Outcome
from aliasing.tools.analysis.library import is_vllm
from aliasing.tools.analysis.mappings import Mappings
from aliasing.tools.analysis.name_uses import as_attribute
from aliasing.tools.analysis.stale_calls import OldPaths
from aliasing.tools.analysis.text_uses import TextUses
from aliasing.tools.analysis.traversal import Context, Use
from aliasing.tools.analysis.values import (
    Definition,
    Foreign,
    Instance,
    Member,
    Module,
    Value,
    argument,
    is_certain,
)

_MODULE_LOADERS = frozenset({"import_module", "__import__", "importorskip", "find_spec"})
_SETTERS_OF_VARIABLES = frozenset({"setdefault", "putenv", "setenv"})


class Walker(TextUses):
    def __init__(self, source: Source, context: Context, is_for_vllm: bool) -> None:
        super().__init__(source, context, is_for_vllm)
        self.defaults: dict[str, tuple[Change, ast.Call]] = {}
        #: Every call into vLLM, by its node.
        self.calls: dict[ast.AST | None, Planned] = {}
        #: Calls into vLLM with keywords that cannot be read, and imports of names that cannot be.
        self.opaque: list[ast.Call] = []
        #: Calls that rely on a served name's parameters as they were.
        self.stale: dict[ast.Call, list[Drift]] = {}
        self._mappings = Mappings()
        imports = {ast.dump(each): each for each in statements(source.tree.body, deep=True) if isinstance(each, Import)}
        self._old_paths = OldPaths(imports.values(), context.drift)

    @functools.cached_property
    def _words_after(self) -> dict[str, set[str]]:
        return {
            start: set(re.findall(rf"{re.escape(start)}(\w+)", self.source.text))
            for start in ("self.", "def ", "'", '"')
        }

    def visit_FunctionDef(self, node: Function) -> None:
        cls = self._evaluator.enclosing_class(self._scope) if isinstance(self._scope.node, ast.ClassDef) else None
        if node.name == logits.METHOD and self._checks_logits:
            self._add(node, logits.definition(node, self._is_for_vllm and cls is not None))
        elif cls is not None:
            stale = self._context.members.override(cls, node, node.name in self._words_after["self."])
            # A model need not inherit from vLLM. It is known by its compute_logits.
            renamed = logits.METHOD in self._scope.bindings and self._context.declared.overrides.get(node.name)
            if renamed and renamed.new not in self._scope.bindings:
                stale = stale or declared.accepted(renamed)
            bases = [place.name for place in self._context.members.vllm_classes(cls)]
            hooked = plugins.of_method(node, self._scope.bindings, bases) if self._is_for_vllm else None
            if hooked and self._library.resolver.is_after(hooked.last):
                stale = declared.accepted(hooked)._replace(error=None)
            self._add(node, stale)
        super().visit_FunctionDef(node)

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        self._must_be_classes(node.bases, "subclassed")
        self.stale.update(self._old_paths.stale(node))
        super().visit_ClassDef(node)

    def visit_Await(self, node: ast.Await) -> None:
        self.visit(node.value)
        for value in self._values(node.value.func) if isinstance(node.value, ast.Call) else ():
            changes = self._context.declared.of(value.receiver, value.name) if isinstance(value, Member) else []
            for change in (change for change in changes if change.form == "awaited"):
                self._add(node, declared.accepted(change))

    def visit_Call(self, node: ast.Call) -> None:
        self.generic_visit(node)
        self.of_call(node)
        self._add(node, self._context.gates.of_call(node))
        if self._checks_logits:
            self._add(node, logits.call(node, self._is_for_vllm))
        self.stale.update(self._old_paths.stale(node))
        # A call of super() was found with its class, and is reported here, under its own guards.
        for change in self.stale.get(node, ()):
            self._add(node, Outcome(change.label, "changed", change.message, fails=True))
        callees = self._values(node.func)
        name = next((value.path.rpartition(".")[2] for value in callees if isinstance(value, Foreign)), last_name(node))
        if name == "partial" and node.args:
            rest = [*node.args[1:], ast.Starred(node, ast.Load())]
            self._arguments(
                ast.copy_location(ast.Call(node.args[0], rest, node.keywords), node), self._values(node.args[0])
            )
        elif name in _MODULE_LOADERS:
            self._load(node, is_probe=name in ("find_spec", "importorskip"))
        elif name in ("isinstance", "issubclass") and len(node.args) == 2:
            self._must_be_classes(node.args[1:], f"given to {name}")
        elif name in ("getattr", "hasattr") and len(node.args) > 1:
            self._get(node, is_probe=name == "hasattr" or len(node.args) > 2)
        elif (
            name in ("patch", "object", "multiple", "setattr", "delattr")
            or last_name(getattr(node.func, "value", None)) == "patch"
        ):
            self._mock(node, name)
        elif name in _SETTERS_OF_VARIABLES and node.args:
            self._variable(node.args[0], argument(node, 1, "value"))
        self._arguments(node, callees)
        if self._is_for_vllm and isinstance(node.func, ast.Attribute) and not any(self._values(node.func.value)):
            self._method_by_name(node.func)

    def _method_by_name(self, method: ast.Attribute) -> None:
        """Of an object whose class the code does not show, unless the file defines it or probes for it."""
        place = self._library.naming.class_that_lost(method.attr, last_name(method.value))
        if place and not any(method.attr in self._words_after[each] for each in ("def ", "'", '"')):
            owners = [Instance(each) for each in self._evaluator.at(place) if isinstance(each, Definition)]
            for outcome in (self._context.members.vanished(each, method.attr, "", AttributeError) for each in owners):
                remark = " Only the object's name suggests that it is one."
                self._add(method, outcome and outcome._replace(message=outcome.message + remark))

    def _arguments(self, node: ast.Call, values: list[Value]) -> None:
        calls = self._context.calls
        found = list(map(calls.callee, values))
        callees = [callee for index, callee in enumerate(found) if callee not in found[:index]]
        for callee in filter(None, callees):
            arguments = self._mappings.arguments_of(node, self._scope)
            planned = calls.plan(callee, arguments)
            is_replaced = callee.place.name in self._patched_names  # by the code's own
            for where, outcome, _ in planned.found:
                # Of several things that it may be, the code's own tests may tell which; so a misfit shows nothing.
                is_misfit = outcome.name.startswith("vllm.") or (outcome.fails and "(positional" in outcome.name)
                if (len(callees) == 1 and not is_replaced) or not is_misfit:
                    self._add(where, outcome)
            is_sure = len(callees) == 1 and not is_replaced and callee.is_direct and all(map(is_certain, values))
            self.calls[node] = planned._replace(is_sure=is_sure)
            if not arguments.is_complete:
                self.opaque.append(node)
            for change in changed_defaults(callee, arguments):
                self.defaults.setdefault(change.name, (change, node))

    def _must_be_classes(self, nodes: list[ast.expr], use: str) -> None:
        for node in nodes:
            if isinstance(node, ast.Tuple | ast.BinOp):
                self._must_be_classes(node.elts if isinstance(node, ast.Tuple) else [node.left, node.right], use)
            elif not isinstance(node, ast.Call):
                for value in self._values(node):
                    self._add(node, self._context.names.not_a_class(value, use))

    def _load(self, node: ast.Call, is_probe: bool) -> None:
        given = argument(node, 0, "name")
        module = self._evaluator.module_argument(node, self._scope)
        if given is None or module is None:
            if (
                given is not None
                and self._evaluator.text(given, self._scope) is None
                and any("vllm" in self._words_after[quote] for quote in "'\"")
            ):
                self.opaque.append(node)
            return
        outcome = self._library.module(module).outcome
        if outcome and is_probe and self._library.module(module.rpartition(".")[0]).target:
            self._probes += 1
            outcome = outcome._replace(fails=False)  # It only raises for a missing parent.
        self._add(given, outcome)

    def _get(self, node: ast.Call, is_probe: bool) -> None:
        name, owners = self._evaluator.text(node.args[1], self._scope), self._values(node.args[0])
        if name is None:
            return
        before = len(self.uses)
        with self._within(self._guard.catching([AttributeError] * is_probe)):
            for module in (owner for owner in owners if isinstance(owner, Module)):
                self._add(node.args[1], as_attribute(self._context.names.attribute(module.name, name).outcome))
            of_members = len(self.uses)
            self._read_member(node.args[1], owners, name)
        if len(node.args) > 2 and self._library.written_for and not self._guard.covers(AttributeError):
            self.uses[of_members:] = map(_behind_a_default, self.uses[of_members:])
        self._probes += is_probe and len(self.uses) > before

    def _mock(self, node: ast.Call, function: str) -> None:
        """``mock.patch`` and its kin, ``monkeypatch.setattr``, and ``setattr``."""
        target = argument(node, 0, "target")
        path = self._evaluator.text(target, self._scope)
        if target is None:
            return
        if path is None:
            given = argument(node, 1, "attribute")
            if given is not None and (name := self._evaluator.text(given, self._scope)):
                self._patch(given, self._values(target), name, argument(node, 2, "new"))
        elif is_vllm(path := path.replace(":", ".")) and is_dotted_name(path) and "." in path:
            parent, _, name = path.rpartition(".")
            step, rest = self._context.names.dotted(parent)
            owners = self._evaluator.at(step.target)
            for part in rest:
                owners = [each for owner in owners for each in self._evaluator.attribute(owner, part)]
            if step.target is None or step.target.name:
                self._add(target, as_attribute(step.outcome))
            missing = (
                self._context.names.dotted(path)[0].outcome if any(isinstance(o, Module) for o in owners) else None
            )
            if missing and missing.fails and not any(keyword.arg in ("create", "raising") for keyword in node.keywords):
                self._add(target, as_attribute(missing))
            else:
                self._patch(target, owners, name, argument(node, 1, "new") if function != "dict" else None)


def _behind_a_default(use: Use) -> Use:
    """On its own release the code got the member. The default is no guard, but a change of what it does."""
    if not use.outcome.fails:
        return use
    message = f"{use.outcome.message} So this always gives its default."
    return use._replace(outcome=use.outcome._replace(message=message, fails=False, error=None), guarded=False)
