"""Walks one file, keeping track of scopes and guards, and has each use of vLLM judged."""

from __future__ import annotations

import ast
import contextlib
import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from aliasing.catalog.stints import Place
from aliasing.compat import verdicts
from aliasing.patching.verdict import Verdict
from aliasing.tools.analysis import adapters, declared, guards, logits
from aliasing.tools.analysis.calls import Calls, arguments_of
from aliasing.tools.analysis.declared import Declared
from aliasing.tools.analysis.findings import Judgement
from aliasing.tools.analysis.guards import Guard
from aliasing.tools.analysis.library import Library, Step, is_vllm
from aliasing.tools.analysis.members import Members
from aliasing.tools.analysis.names import Names
from aliasing.tools.analysis.project import Project
from aliasing.tools.analysis.scopes import Function, Import, Scope, last_name, statements, typing_branch
from aliasing.tools.analysis.sources import Source
from aliasing.tools.analysis.values import (
    Definition,
    Evaluator,
    Foreign,
    Instance,
    Member,
    Module,
    Value,
    argument,
    is_class,
    is_dotted_name,
)

Located = ast.stmt | ast.expr | ast.alias | ast.keyword

_MODULE_LOADERS = frozenset({"import_module", "__import__", "importorskip", "find_spec"})
_SETTERS_OF_VARIABLES = frozenset({"setdefault", "putenv", "setenv"})


class Use(NamedTuple):
    node: Located
    judgement: Judgement
    guarded: bool
    rename: str | None = None  # for a keyword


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


class Judges:
    """What is shared by all the files of a run."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self.project = Project()
        self.evaluator = Evaluator(library, self.project)
        self.declared = Declared(library, self.evaluator)
        self.names = Names(self.evaluator, self.declared)
        self.members = Members(self.evaluator, self.declared)
        self.calls = Calls(self.evaluator, self.declared)


class Walker(ast.NodeVisitor):
    def __init__(self, source: Source, judges: Judges, is_for_vllm: bool) -> None:
        self.source = source
        self.uses: list[Use] = []
        self.imports: list[Imported] = []
        self.chains: list[Chain] = []
        #: Names of modules that the code assigns or patches, as they are written, each with where it now is.
        self.patched: dict[Place, Place | None] = {}
        self.defaults: dict[Verdict, ast.Call] = {}
        #: Calls into vLLM with keywords that cannot be read, and imports of names that cannot be.
        self.opaque: list[ast.Call] = []
        self._judges = judges
        self._library = judges.library
        self._evaluator = judges.evaluator
        self._is_for_vllm = is_for_vllm
        self._checks_logits = "logits" in source.text and logits.metadata_is_gone(judges.library)
        self._scope = Scope(source.tree, os.path.abspath(source.path))
        self._guard = Guard(branch=source.path.endswith(".pyi"))
        self._probes = 0
        self._flags: set[str] = set()  # names that tell whether a guarded import, which fails here, has worked
        self._mentions_version = "version" in source.text.lower()
        self._has_lazy_annotations = any(
            isinstance(node, ast.ImportFrom) and node.module == "__future__" and alias.name == "annotations"
            for node in source.tree.body
            for alias in getattr(node, "names", ())
        )

    def _add(self, node: Located, judgement: Judgement | None, rename: str | None = None) -> None:
        if judgement is not None:
            self.uses.append(Use(node, judgement, self._guard.covers(judgement.error), rename))

    def _values(self, node: ast.AST | None) -> list[Value]:
        return self._evaluator.evaluate(node, self._scope)

    def _visit(self, nodes: Iterable[ast.AST | None]) -> None:
        for node in filter(None, nodes):
            self.visit(node)

    @contextlib.contextmanager
    def _within(self, guard: Guard, scope: Scope | None = None) -> Iterator[None]:
        before = self._guard, self._scope
        self._guard, self._scope = guard, scope or self._scope
        yield
        self._guard, self._scope = before

    def _branch(self, is_guarded: bool) -> contextlib.AbstractContextManager[None]:
        return self._within(self._guard._replace(branch=self._guard.branch or is_guarded))

    # Scopes and guards.

    def visit_FunctionDef(self, node: Function) -> None:
        self._visit([*node.decorator_list, node.args])
        self._annotation(node.returns)
        cls = self._evaluator.enclosing_class(self._scope) if isinstance(self._scope.node, ast.ClassDef) else None
        if node.name == logits.METHOD and self._checks_logits:
            self._add(node, logits.definition(node, self._is_for_vllm and cls is not None))
        elif cls is not None:
            stale = self._judges.members.override(cls, node, f"self.{node.name}" in self.source.text)
            self._add(node, stale or adapters.old_embedding(node.name, self._scope.bindings, self._library))
        # The body runs later, outside any handler that surrounds the definition.
        with self._within(Guard(self._guard.branch), self._scope.child(node)):
            self._visit(node.body)

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_Lambda(self, node: ast.Lambda) -> None:
        self.visit(node.args)
        with self._within(Guard(self._guard.branch), self._scope.child(node)):
            self.visit(node.body)

    def visit_ListComp(self, node: ast.expr) -> None:
        with self._within(self._guard, self._scope.child(node)):
            self.generic_visit(node)

    visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_ListComp

    def visit_NamedExpr(self, node: ast.NamedExpr) -> None:
        self._scope.bind(node.target.id, node.value)
        self.visit(node.value)

    def visit_Await(self, node: ast.Await) -> None:
        self.visit(node.value)
        for value in self._values(node.value.func) if isinstance(node.value, ast.Call) else ():
            if isinstance(value, Member) and (callee := self._judges.calls.callee(value)) and callee.owner:
                verdict = self._judges.declared.in_force(verdicts.awaited(callee.owner.partition(".")[0], value.name))
                self._add(node, verdict and declared.noted(verdict))

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        self._visit([*node.decorator_list, *node.bases, *node.keywords])
        self._must_be_classes(node.bases, "subclassed")
        with self._within(self._guard, self._scope.child(node)):
            self._visit(node.body)

    def visit_arg(self, node: ast.arg) -> None:
        self._annotation(node.annotation)

    def _annotation(self, node: ast.expr | None, is_evaluated: bool = True) -> None:
        if node is not None:
            with self._branch(self._has_lazy_annotations or not is_evaluated):
                self.visit(node)

    def visit_If(self, node: ast.If | ast.IfExp) -> None:
        depends = self._depends_on_vllm(node.test)
        typing = typing_branch(node.test)
        for block, is_typing in ((node.body, typing is True), (node.orelse, typing is False)):
            with self._branch(depends or is_typing):
                self._visit([block] if isinstance(block, ast.expr) else list(block))

    visit_IfExp = visit_If

    def visit_BoolOp(self, node: ast.BoolOp) -> None:
        depends = False
        for value in node.values:
            with self._branch(depends):
                depends |= self._depends_on_vllm(value)

    def _depends_on_vllm(self, test: ast.expr) -> bool:
        """Visit a test, and tell whether it asks for vLLM's version or for a name that this vLLM lacks."""
        before = self._probes
        self.visit(test)
        is_flag = bool(self._flags) and any(getattr(part, "id", None) in self._flags for part in ast.walk(test))
        return is_flag or self._probes > before or (self._mentions_version and guards.tests_version(test, self._scope))

    def visit_Try(self, node: ast.Try) -> None:
        before = len(self.uses)
        with self._within(self._guard.catching(guards.survived(node.handlers))):
            self._visit(node.body)
        errors = [use.judgement.error for use in self.uses[before:] if use.judgement.fails and use.judgement.error]
        if errors:
            fallbacks = statements(statement for handler in node.handlers for statement in handler.body)
            self._flags.update(last_name(target) for each in fallbacks for target in getattr(each, "targets", ()))
        for handler in node.handlers:
            caught = guards.errors_named(handler.type)
            self._visit([handler.type])
            # A fallback is guarded unless it is sure to be needed.
            with self._branch(
                issubclass(ModuleNotFoundError, caught) and not any(issubclass(e, caught) for e in errors)
            ):
                self._visit(handler.body)
        with self._branch(bool(errors)):
            self._visit(node.orelse)
        self._visit(node.finalbody)

    visit_TryStar = visit_Try  # type: ignore[assignment]

    def visit_With(self, node: ast.With | ast.AsyncWith) -> None:
        self._visit(node.items)
        calls = [item.context_expr for item in node.items if last_name(item.context_expr) in ("suppress", "raises")]
        caught = (
            error for call in calls for given in getattr(call, "args", ()) for error in guards.errors_named(given)
        )
        with self._within(self._guard.catching(caught)):
            self._visit(node.body)

    visit_AsyncWith = visit_With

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
                    self._library.module(module) if is_star else self._judges.names.attribute(module, alias.name),
                )
        else:
            source = self._evaluator.imported_from(node, self._scope)
            for alias in node.names:  # The project notes which names its modules take from each other.
                self._evaluator.attribute(source, alias.name)

    def _import(self, node: Import, alias: ast.alias, step: Step) -> None:
        error = step.judgement and step.judgement.error
        self.imports.append(Imported(node, alias, step, self._scope, self._guard.covers(error or ModuleNotFoundError)))
        self._add(alias, step.judgement)

    def visit_Name(self, node: ast.Name) -> None:
        if isinstance(node.ctx, ast.Load):
            self._follow(node, [])
            if self._scope.top.stars and not self._scope.find(node.id):
                self._add(node, self._judges.names.starred(node.id, self._scope))

    def visit_Attribute(self, node: ast.Attribute) -> None:
        links, root = [node], node.value
        while isinstance(root, ast.Attribute):
            links.insert(0, root)
            root = root.value
        if not isinstance(root, ast.Name):
            self.visit(root)
        elif self._scope.top.stars and not self._scope.find(root.id):
            self._add(root, self._judges.names.starred(root.id, self._scope))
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
                steps.append(self._judges.names.attribute(target.module, link.attr))
        passed = links[: len(steps) - 1]
        if isinstance(root, ast.Name):
            is_sure = self._values(root) == [module]
            self.chains.append(Chain(root, passed, steps, self._scope, self._guard.covers(AttributeError), is_sure))
        if passed and isinstance(passed[-1].ctx, ast.Load):
            self._add(passed[-1], _as_attribute(steps[-1].judgement))

    def _read_member(self, node: ast.expr, owners: list[Value], name: str) -> None:
        members = self._judges.members
        for value in owners:
            self._add(node, self._judges.names.member_of_function(value, name))
        for owner in _receivers(owners):
            verdict = members.verdict(owner, name)
            self._add(node, declared.read(verdict) if verdict else members.vanished(owner, name, "", AttributeError))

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
        members, values = self._judges.members, self._values(value)
        for module in (owner.name for owner in owners if isinstance(owner, Module)):
            step = self._judges.names.attribute(module, name)
            self.patched[Place(module, name)] = step.target
            judgement = step.judgement
            if judgement and judgement.fails:
                # A name that vLLM never had is the user's own addition.
                is_new = not self._library.resolver.resolve(Place(module, name)).lineage
                message = f"{judgement.message} Assigning it changes nothing in vLLM."
                judgement = (
                    self._library.module(module).judgement
                    if is_new
                    else judgement._replace(message=message, error=None)
                )
            misfit = step.target and step.target.name and members.function_patch(step.target, values, value)
            self._add(node, misfit or _as_attribute(judgement))
        if name == logits.METHOD:
            nodes = [value, *(each.node for each in values if isinstance(each, Definition))]
            for function in (each for each in nodes if isinstance(each, Function | ast.Lambda) and self._checks_logits):
                if getattr(function, "name", "") != logits.METHOD:
                    self._add(node, logits.definition(function, self._is_for_vllm))
            return
        for each in owners:
            self._add(node, self._judges.names.member_of_function(each, name))
        for owner in _receivers(owners):
            if verdict := members.verdict(owner, name):
                self._add(node, declared.given(verdict, {name: value}, is_complete=False))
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
            self._add(value, _as_attribute(self._judges.names.dotted(path)[0].judgement))

    def _variable(self, node: ast.expr | ast.keyword | None, value: ast.expr | None) -> None:
        name = node.arg if isinstance(node, ast.keyword) else self._evaluator.text(node, self._scope)
        if node and name and name.startswith("VLLM_"):
            verdict = self._judges.declared.in_force(verdicts.variable(name))
            if verdict and not self._library.binds(Place("vllm.envs", name)):
                self._add(node, declared.exported(verdict, self._evaluator.text(value, self._scope)))

    # Calls.

    def visit_Call(self, node: ast.Call) -> None:
        self.generic_visit(node)
        if self._checks_logits:
            self._add(node, logits.call(node, self._is_for_vllm))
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

    def _arguments(self, node: ast.Call, values: list[Value]) -> None:
        calls = self._judges.calls
        callees = list(dict.fromkeys(map(calls.callee, values)))
        for callee in filter(None, callees):
            arguments = arguments_of(node, self._scope)
            # Of several things that it may be, the code's own tests may tell which; so only verdicts are applied.
            for remark in calls.remarks(
                callee if len(callees) == 1 else callee._replace(signature=None, passes_on=None), arguments
            ):
                self._add(remark.node, remark.judgement, remark.rename if len(callees) == 1 else None)
            if not arguments.is_complete:
                self.opaque.append(node)
            # The first argument of each call with such a default is the model.
            given = [*(keyword.name for keyword in arguments.keywords), *["model"] * bool(node.args)]
            for verdict in self._judges.declared.changed_defaults(callee.owner) if callee.owner else ():
                if verdict.name not in given:
                    self.defaults.setdefault(verdict, node)

    def _must_be_classes(self, nodes: list[ast.expr], use: str) -> None:
        for node in nodes:
            if isinstance(node, ast.Tuple | ast.BinOp):
                self._must_be_classes(node.elts if isinstance(node, ast.Tuple) else [node.left, node.right], use)
            elif not isinstance(node, ast.Call):
                for value in self._values(node):
                    self._add(node, self._judges.names.not_a_class(value, use))

    def _load(self, node: ast.Call, is_probe: bool) -> None:
        given = argument(node, 0, "name")
        module = self._evaluator.module_argument(node, self._scope)
        if given is None or module is None:
            if given is not None and self._evaluator.text(given, self._scope) is None and "'vllm." in ast.dump(given):
                self.opaque.append(node)
            return
        judgement = self._library.module(module).judgement
        if judgement and is_probe and self._library.module(module.rpartition(".")[0]).target:
            self._probes += 1
            judgement = judgement._replace(fails=False)  # It only raises for a missing parent.
        self._add(given, judgement)

    def _get(self, node: ast.Call, is_probe: bool) -> None:
        name, owners = self._evaluator.text(node.args[1], self._scope), self._values(node.args[0])
        if name is None:
            return
        before = len(self.uses)
        with self._within(self._guard.catching([AttributeError] * is_probe)):
            for module in (owner for owner in owners if isinstance(owner, Module)):
                self._add(node.args[1], _as_attribute(self._judges.names.attribute(module.name, name).judgement))
            self._read_member(node.args[1], owners, name)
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
            step, rest = self._judges.names.dotted(parent)
            owners = self._evaluator.at(step.target)
            for part in rest:
                owners = [each for owner in owners for each in self._evaluator.attribute(owner, part)]
            if step.target is None or step.target.name:
                self._add(target, _as_attribute(step.judgement))
            missing = (
                self._judges.names.dotted(path)[0].judgement if any(isinstance(o, Module) for o in owners) else None
            )
            if missing and missing.fails and not any(keyword.arg in ("create", "raising") for keyword in node.keywords):
                self._add(target, _as_attribute(missing))
            else:
                self._patch(target, owners, name, argument(node, 1, "new") if function != "dict" else None)


def _receivers(values: list[Value]) -> list[Definition | Instance]:
    return [
        value for value in values if isinstance(value, Instance) or (isinstance(value, Definition) and is_class(value))
    ]


def _as_attribute(judgement: Judgement | None) -> Judgement | None:
    """What raises ImportError in an import raises AttributeError in a dotted name."""
    return judgement._replace(error=AttributeError) if judgement and judgement.error else judgement
