"""Imports, dotted names and assignments."""

from __future__ import annotations

import ast
from typing import NamedTuple

from aliasing.catalog.periods import Place
from aliasing.source.files import Source
from aliasing.source.scopes import Function, Import, Scope
from aliasing.source.shapes import is_dotted_name
from aliasing.tools.analysis import declared, logits
from aliasing.tools.analysis.findings import Outcome
from aliasing.tools.analysis.library import Step, is_vllm
from aliasing.tools.analysis.traversal import Context, Traversal
from aliasing.tools.analysis.values import (
    Definition,
    Instance,
    Module,
    Value,
    is_certain,
    is_class,
)


class Imported(NamedTuple):
    """One name of an import from vLLM, legacy or not."""

    statement: Import
    alias: ast.alias
    step: Step
    scope: Scope
    guarded: bool


class Chain(NamedTuple):
    """A name that stands for a module of vLLM, with the attributes that lead through modules, legacy or not."""

    root: ast.Name
    links: list[ast.Attribute]
    steps: list[Step]  # for the root, and then for each link
    scope: Scope
    guarded: bool
    is_sure: bool  # whether the root can be nothing else


class NameUses(Traversal):
    def __init__(self, source: Source, context: Context, is_for_vllm: bool) -> None:
        super().__init__(source, context, is_for_vllm)
        self.imports: list[Imported] = []
        self.chains: list[Chain] = []
        #: Names of modules that the code assigns or patches, as they are written, each with where it now is.
        #: A member of a class is there as ``Class.member``.
        self.patched: dict[Place, Place | None] = {}
        self._patched_names: set[str] = set()

    # Imports and dotted names.

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            if is_vllm(alias.name):
                self._import(node, alias, self._library.module(alias.name))

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        if not node.level and is_vllm(module := node.module or ""):
            for alias in node.names:
                is_star = alias.name == "*"
                self._import(
                    node,
                    alias,
                    self._library.module(module) if is_star else self._context.names.attribute(module, alias.name),
                )
        else:
            source = self._evaluator.imported_from(node, self._scope)
            for alias in node.names:  # The project notes which names its modules take from each other.
                self._evaluator.attribute(source, alias.name)

    def _import(self, node: Import, alias: ast.alias, step: Step) -> None:
        error = step.outcome and step.outcome.error
        is_left = self._guard._replace(unevaluated=False).covers(error or ModuleNotFoundError) or self.is_ignored(alias)
        self.imports.append(Imported(node, alias, step, self._scope, is_left))
        self._add(alias, step.outcome)

    def visit_Name(self, node: ast.Name) -> None:
        if isinstance(node.ctx, ast.Load):
            self._is_read_in_doubt[node.id] = self._guard.branch and self._is_read_in_doubt.get(node.id, True)
            self._follow(node, [])
            if self._scope.top.stars and not self._scope.find(node.id):
                self._add(node, self._context.names.starred(node.id, self._scope))

    def visit_Attribute(self, node: ast.Attribute) -> None:
        links, root = [node], node.value
        while isinstance(root, ast.Attribute):
            links.insert(0, root)
            root = root.value
        if not isinstance(root, ast.Name):
            self.visit(root)
        elif self._scope.top.stars and not self._scope.find(root.id):
            self._add(root, self._context.names.starred(root.id, self._scope))
        self._follow(root, links)

    def _follow(self, root: ast.expr, links: list[ast.Attribute]) -> None:
        values, was_module = self._values(root), False
        for index in range(len(links) + 1):
            if not any(values):
                return
            owner = links[index - 1] if index else root
            if not was_module:
                for module in (value for value in values if isinstance(value, Module)):
                    self._through_modules(owner, module, links[index:])
            was_module = any(isinstance(value, Module) for value in values)
            for link in links[index : index + 1]:
                if isinstance(link.ctx, ast.Load):
                    self._read_member(link, values, link.attr)
                values = [each for value in values for each in self._evaluator.attribute(value, link.attr)]

    def _through_modules(self, root: ast.expr, module: Module, links: list[ast.Attribute]) -> None:
        """However many modules a dotted name passes through, it gives one finding."""
        steps = [self._library.module(module.name)]
        for link in links:
            if (target := steps[-1].target) and not target.name and is_vllm(target.module):
                steps.append(self._context.names.attribute(target.module, link.attr))
        passed = links[: len(steps) - 1]
        if isinstance(root, ast.Name):
            is_sure = self._values(root) == [module]
            guarded = self._guard._replace(unevaluated=False).covers(AttributeError) or self.is_ignored(root)
            self.chains.append(Chain(root, passed, steps, self._scope, guarded, is_sure))
        if passed and isinstance(passed[-1].ctx, ast.Load):
            self._add(passed[-1], as_attribute(steps[-1].outcome))

    def _read_member(self, node: ast.expr, owners: list[Value], name: str) -> None:
        members = self._context.members
        for value in owners:
            self._add(node, self._context.names.member_of_function(value, name))
        for owner in _receivers(owners):
            change = members.change(owner, name)
            outcome = declared.read(change) if change else members.vanished(owner, name, "", AttributeError)
            self._add(node, outcome, change, is_sure=_is_sure(owners))

    # Assignments.

    def visit_Assign(self, node: ast.Assign) -> None:
        self.generic_visit(node)
        for target in node.targets:
            for part in getattr(target, "elts", [target]):
                self._assigned(part, node.value if part is target else None)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        self._visit([node.target, node.value])
        self._annotation(node.annotation, is_evaluated=not isinstance(self._scope.node, Function))
        if node.value is not None:
            self._assigned(node.target, node.value)

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        self.generic_visit(node)
        self._assigned(node.target, None)

    def visit_Delete(self, node: ast.Delete) -> None:
        self.generic_visit(node)
        for target in node.targets:
            if isinstance(target, ast.Attribute):
                self._patch(target, self._values(target.value), target.attr, None)

    def _assigned(self, target: ast.expr, value: ast.expr | None) -> None:
        if isinstance(target, ast.Subscript):
            self._variable(target.slice, value)
        elif isinstance(target, ast.Attribute):
            self._class_by_name(target.attr, value)
            self._patch(target, self._values(target.value), target.attr, value)

    def _patch(self, node: ast.expr, owners: list[Value], name: str, value: ast.expr | None) -> None:
        members, values = self._context.members, self._values(value)
        for module in (owner.name for owner in owners if isinstance(owner, Module)):
            step = self._context.names.attribute(module, name)
            self.patched[Place(module, name)] = step.target
            self._patched_names.add(name)
            outcome = step.outcome
            if outcome and outcome.fails:
                # A name that vLLM never had is the user's own addition.
                is_new = not self._library.resolver.resolve(Place(module, name)).lineage
                message = f"{outcome.message} Assigning it changes nothing in vLLM."
                outcome = (
                    self._library.module(module).outcome if is_new else outcome._replace(message=message, error=None)
                )
            misfit = step.target and step.target.name and members.function_patch(step.target, values, value)
            replaced = self._context.patches.of_name(Place(module, name), step.target, values) if value else None
            found = misfit or replaced or as_attribute(outcome)
            if found and found.fails and not (misfit or replaced) and self._library.module(module).outcome:
                found = found._replace(
                    error=ModuleNotFoundError
                )  # Code that survives the module's loss needs no patch.
            self._add(node, found)
        if name == logits.METHOD:
            nodes = [value, *(each.node for each in values if isinstance(each, Definition))]
            for function in (each for each in nodes if isinstance(each, Function | ast.Lambda) and self._checks_logits):
                if getattr(function, "name", "") != logits.METHOD:
                    self._add(node, logits.definition(function, self._is_for_vllm))
            return
        for each in owners:
            self._add(node, self._context.names.member_of_function(each, name))
        for owner in _receivers(owners):
            if isinstance(owner, Definition) and owner.place:
                self.patched[Place(owner.place.module, f"{owner.place.name}.{name}")] = None
            if isinstance(owner, Definition) and owner.is_stand_in:
                self._add(node, self._context.patches.member_of_stand_in(owner, name))
            elif change := members.change(owner, name):
                self._add(node, self._context.declared.assigned(change, value), change, is_sure=_is_sure(owners))
            else:
                self._add(node, members.patch(owner, name, values, value))

    def visit_Dict(self, node: ast.Dict) -> None:
        self.generic_visit(node)
        for key, value in zip(node.keys, node.values, strict=True):
            self._variable(key, value)
            self._class_by_name(self._evaluator.text(key, self._scope) or "", value)

    def visit_keyword(self, node: ast.keyword) -> None:
        self.visit(node.value)
        self._variable(node, node.value)
        self._class_by_name(node.arg or "", node.value)

    def _class_by_name(self, option: str, value: ast.expr | None) -> None:
        """vLLM imports what options such as ``worker_cls`` name."""
        path = self._evaluator.text(value, self._scope) if option.endswith("_cls") else None
        if value is not None and path and is_vllm(path) and is_dotted_name(path):
            self._add(value, as_attribute(self._context.names.dotted(path)[0].outcome))
        elif value is not None and path and option == "worker_extension_cls":
            module, _, name = path.rpartition(".")
            source = self._evaluator.imported_from(ast.ImportFrom(module, [], 0), self._scope)
            for cls in (each for each in self._evaluator.attribute(source, name) if isinstance(each, Definition)):
                for outcome in self._context.patches.of_extension(cls):
                    self._add(value, outcome)

    def _variable(self, node: ast.expr | ast.keyword | None, value: ast.expr | None) -> None:
        name = node.arg if isinstance(node, ast.keyword) else self._evaluator.text(node, self._scope)
        if node and name and name.startswith("VLLM_"):
            change = self._context.declared.variables.get(name)
            if change and not self._library.binds(Place("vllm.envs", name)):
                self._add(node, declared.exported(change, self._evaluator.text(value, self._scope)))


def _is_sure(owners: list[Value]) -> bool:
    return len(owners) == 1 and is_certain(owners[0])


def _receivers(values: list[Value]) -> list[Definition | Instance]:
    return [
        value for value in values if isinstance(value, Instance) or (isinstance(value, Definition) and is_class(value))
    ]


def as_attribute(outcome: Outcome | None) -> Outcome | None:
    """What raises ImportError in an import raises AttributeError in a dotted name."""
    return outcome._replace(error=AttributeError) if outcome and outcome.error else outcome
