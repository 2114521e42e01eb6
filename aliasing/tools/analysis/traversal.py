"""Goes through one file, knowing at each node its scope and what guards it. Subclasses judge the uses."""

from __future__ import annotations

import ast
import contextlib
import functools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from aliasing.plan.change import Change
from aliasing.source.files import Source
from aliasing.source.scopes import Function, Scope, last_name, statements, typing_branch
from aliasing.tools.analysis import guards, logits
from aliasing.tools.analysis.calls import Calls
from aliasing.tools.analysis.conditions import Conditions
from aliasing.tools.analysis.declared import Declared
from aliasing.tools.analysis.findings import IGNORE, Outcome
from aliasing.tools.analysis.gates import Gates
from aliasing.tools.analysis.guards import Guard, Spans
from aliasing.tools.analysis.launch.judging import Launch
from aliasing.tools.analysis.library import Library
from aliasing.tools.analysis.members import Members
from aliasing.tools.analysis.names import Names
from aliasing.tools.analysis.patches import Patches
from aliasing.tools.analysis.project import Project
from aliasing.tools.analysis.review import Reviewer
from aliasing.tools.analysis.stale_calls import DriftOf
from aliasing.tools.analysis.transformers import Transformers
from aliasing.tools.analysis.values import (
    Evaluator,
    Value,
)

Located = ast.stmt | ast.expr | ast.alias | ast.keyword

_LEAVES = (ast.Constant, ast.expr_context, ast.operator, ast.boolop, ast.unaryop, ast.cmpop)
_NODES = [kind for base in ast.AST.__subclasses__() for kind in (base, *base.__subclasses__())]
_WORTH_A_VISIT = frozenset(kind for kind in _NODES if not issubclass(kind, _LEAVES))


class Use(NamedTuple):
    node: Located
    outcome: Outcome
    guarded: bool
    scope: Scope
    change: Change | None = None  # the declaration on an attribute or on a key
    is_sure: bool = False  # of an attribute: whether its object is seen to be built as that class
    holder: ast.AST | None = None  # of a key: the expression by which its dict is passed


class Context:
    """What is shared by all the files of a run."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self._reviewer = Reviewer(library.history)
        self.project = Project()
        self.evaluator = Evaluator(library, self.project)
        self.declared = Declared(self.evaluator)
        self.names = Names(self.evaluator, self.declared)
        self.members = Members(self.evaluator, self.declared)
        self.patches = Patches(self.evaluator)
        self.calls = Calls(self.evaluator, self.declared)
        self.conditions = Conditions(library.version, self.project)
        self.launch = Launch(library, self.declared)
        self.gates = Gates(library, self.project)
        self._transformers = functools.cache(lambda release: Transformers(library.resolver, release))

    @property
    def drift(self) -> DriftOf:
        return (lambda place: []) if self.library.written_for else self._reviewer.drift

    @property
    def transformers(self) -> Transformers:
        return self._transformers(self.library.written_for)


class Traversal(ast.NodeVisitor):
    def __init__(self, source: Source, context: Context, is_for_vllm: bool) -> None:
        self.source = source
        self.uses: list[Use] = []
        self._context = context
        self._library = context.library
        self._evaluator = context.evaluator
        self._is_for_vllm = is_for_vllm
        self._checks_logits = "logits" in source.text and logits.metadata_is_gone(context.library)
        self._scope = Scope.of_file(source)
        self._guard = Guard(branch=source.path.endswith(".pyi"))
        self._probes = 0
        self._decided: tuple[tuple[ast.expr, bool], ...] = ()  # the tests of the version around this node
        self._flags: set[str] = set()  # names that tell whether a guarded import, which fails here, has worked
        self._mentions_version = "version" in source.text.lower() or "inspect" in source.text
        self._may_test = self._mentions_version or "vllm" in source.text.lower()
        #: The code that does not run on the target, and the code that may not.
        self._dead: list[ast.AST] = []
        self._doubtful: list[ast.AST] = []
        #: For each name: whether every read of it is in such code.
        self._is_read_in_doubt: dict[str, bool] = {}
        self._functions: list[Function] = []
        self._has_lazy_annotations = any(
            isinstance(node, ast.ImportFrom) and node.module == "__future__" and alias.name == "annotations"
            for node in source.tree.body
            for alias in getattr(node, "names", ())
        )

    def walk(self) -> None:
        """A use is judged by where it is written: a key that one branch puts in a dict is found at a later call."""
        self._block(self.source.tree.body)
        if not self.uses:
            return
        unsure = [*self._doubtful, *(each for each in self._functions if self._is_read_in_doubt.get(each.name))]
        dead, doubtful = Spans(self._dead), Spans(unsure)
        kept = (use for use in self.uses if use.node not in dead and not self.is_ignored(use.node))
        self.uses = [use._replace(guarded=use.guarded or use.node in doubtful) for use in kept]

    def is_ignored(self, node: Located) -> bool:
        """By a comment on its line, or on the line that opens the brackets which it is in."""
        return node.lineno in self._ignored_lines

    @functools.cached_property
    def _ignored_lines(self) -> set[int]:
        if "aliasing" not in self.source.text:
            return set()
        lines = self.source.lines
        marked = {number for number, line in enumerate(lines, 1) if IGNORE.search(line)}
        for node in statements(self.source.tree.body, deep=True):
            if node.lineno in marked and not hasattr(node, "body") and node.end_lineno != node.lineno:
                marked.update(range(node.lineno, (node.end_lineno or 0) + 1) if "(" in lines[node.lineno - 1] else ())
        return marked

    def _add(self, node: Located, outcome: Outcome | None, change: Change | None = None, **more: Any) -> None:
        if outcome is not None:
            self.uses.append(Use(node, outcome, self._guard.covers(outcome.error), self._scope, change, **more))

    def _values(self, node: ast.AST | None) -> list[Value]:
        return self._evaluator.evaluate(node, self._scope)

    def generic_visit(self, node: ast.AST) -> None:
        """As the base class's, but it passes over constants, operators and contexts, which are half of all nodes."""
        for field in node._fields:
            value = getattr(node, field, None)
            for child in value if type(value) is list else (value,):
                if type(child) in _WORTH_A_VISIT:
                    self.visit(child)  # type: ignore[arg-type]

    def _visit(self, nodes: Iterable[ast.AST | None]) -> None:
        for node in filter(None, nodes):
            self.visit(node)

    @contextlib.contextmanager
    def _within(self, guard: Guard, scope: Scope | None = None) -> Iterator[None]:
        before = self._guard, self._scope
        self._guard, self._scope = guard, scope or self._scope
        yield
        self._guard, self._scope = before

    def _block(self, body: list[ast.stmt]) -> None:
        """After a branch that leaves, the rest runs only if that was not taken."""
        before = self._guard
        for index, node in enumerate(body):
            if not isinstance(node, ast.If):
                self.visit(node)
                continue
            outcome, depends = self._if(node)
            leaving = [guards.leaves(block) for block in (node.body, node.orelse)]
            if depends and (any(leaving) if outcome is None else leaving[not outcome]):
                if body[index + 1 :]:
                    rest = guards.from_first_to_last(body[index + 1], body[-1])
                    (self._doubtful if outcome is None else self._dead).append(rest)
                self._guard = self._guard._replace(branch=True)
            elif outcome is not None and leaving[outcome] and not (node.body if outcome else node.orelse):
                self._gate(node.test, outcome, body[index + 1 : index + 5])
        self._guard = before

    def _branch(self, is_guarded: bool) -> contextlib.AbstractContextManager[None]:
        return self._within(self._guard._replace(branch=self._guard.branch or is_guarded))

    def visit_FunctionDef(self, node: Function) -> None:
        self._visit([*node.decorator_list, node.args])
        self._annotation(node.returns)
        # The body runs later, outside any handler that surrounds the definition.
        self._functions += [node] * (not node.decorator_list and not isinstance(self._scope.node, ast.ClassDef))
        with self._within(Guard(self._guard.branch), self._scope.child(node)):
            self._block(node.body)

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

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        self._visit([*node.decorator_list, *node.bases, *node.keywords])
        with self._within(self._guard, self._scope.child(node)):
            self._visit(node.body)

    def visit_arg(self, node: ast.arg) -> None:
        self._annotation(node.annotation)

    def _annotation(self, node: ast.expr | None, is_evaluated: bool = True) -> None:
        if node is not None:
            with self._within(self._guard._replace(unevaluated=self._has_lazy_annotations or not is_evaluated)):
                self.visit(node)

    def visit_If(self, node: ast.If | ast.IfExp) -> None:
        self._if(node)

    visit_IfExp = visit_If

    def _if(self, node: ast.If | ast.IfExp) -> tuple[bool | None, bool]:
        outcome, depends = self._test(node.test)
        if outcome is not None and isinstance(node, ast.If):
            self._gate(node.test, outcome, node.body if outcome else node.orelse)
        typing, outer = typing_branch(node.test), self._decided
        self._decided = outer if outcome is None else (*outer[-8:], (node.test, outcome))
        for block, side in ((node.body, True), (node.orelse, False)):
            with self._side([block] if isinstance(block, ast.expr) else block, side, outcome, depends):
                self._guard = self._guard._replace(unevaluated=self._guard.unevaluated or typing is side)
                self.visit(block) if isinstance(block, ast.expr) else self._block(block)
        self._decided = outer
        return outcome, depends

    def _gate(self, test: ast.expr, outcome: bool, block: list[ast.stmt]) -> None:
        self._add(test, self._context.gates.of_branch([*self._decided, (test, outcome)], block, self._scope))

    def visit_Assert(self, node: ast.Assert) -> None:
        if self._test(node.test)[0] is False:
            self._gate(node.test, False, [ast.Raise()])
        self._visit([node.msg])

    def _side(
        self, nodes: Iterable[ast.AST], side: bool, outcome: bool | None, depends: bool
    ) -> contextlib.AbstractContextManager[None]:
        if is_skipped := depends and outcome is not side:
            (self._doubtful if outcome is None else self._dead).extend(nodes)
        return self._branch(is_skipped)

    def visit_BoolOp(self, node: ast.BoolOp) -> None:
        goes_on = isinstance(node.op, ast.And)
        outcome: bool | None = goes_on
        for value in node.values:
            with self._side([value], goes_on, outcome, True):
                own, depends = self._test(value)
            if depends and own is not goes_on and outcome in (goes_on, None):
                outcome = own

    def visit_Compare(self, node: ast.Compare) -> None:
        self.generic_visit(node)
        if self._mentions_version and "version" in self.source.lines[node.lineno - 1].lower():
            for outcome in self._context.conditions.doubts(node, self._scope):
                self._add(node, outcome)

    def _test(self, test: ast.expr) -> tuple[bool | None, bool]:
        """Visit a test. Gives its outcome on the target if that is sure, and whether it depends on the target."""
        before = self._probes
        self.visit(test)
        outcome, depends = self._context.conditions.decide(test, self._scope) if self._may_test else (None, False)
        depends |= bool(self._flags) and any(getattr(part, "id", None) in self._flags for part in ast.walk(test))
        return outcome, depends or self._probes > before or (
            self._mentions_version and guards.tests_version(test, self._scope)
        )

    def visit_Try(self, node: ast.Try) -> None:
        before = len(self.uses)
        with self._within(self._guard.catching(guards.survived(node.handlers))):
            self._block(node.body)
        outcomes = (use.outcome for use in self.uses[before:])
        errors = [each.error for each in outcomes if each.error and (each.fails or self._library.was_dead(each))]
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
