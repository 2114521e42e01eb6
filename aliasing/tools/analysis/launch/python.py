"""The commands that Python code builds: as a list of words, or as a text for a shell."""

from __future__ import annotations

import ast
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from functools import cached_property

from aliasing.source.files import Source, Unreadable
from aliasing.source.scopes import Scope, last_name, statements
from aliasing.tools.analysis.findings import Outcome
from aliasing.tools.analysis.launch.commands import of_vllm
from aliasing.tools.analysis.launch.judging import Launch
from aliasing.tools.analysis.launch.shell import COMPUTED, Shell, Word
from aliasing.tools.analysis.mappings import nearest

_SHELLS = frozenset(
    {"system", "run", "Popen", "call", "check_call", "check_output", "split", "getoutput", "create_subprocess_shell"}
)
_MOST_WORDS, _MOST_ADDITIONS = 300, 60

Found = Iterator[tuple[ast.expr, Outcome]]


class PythonCommands:
    """For one file."""

    def __init__(self, source: Source, launch: Launch) -> None:
        self._source, self._launch = source, launch
        self._additions: dict[Scope, dict[str, list[ast.expr]]] = {}
        self._done: set[object] = set()

    def of_call(self, call: ast.Call, scope: Scope) -> Found:
        if last_name(call) == "create_subprocess_exec":
            yield from self._of_words([part for each in call.args for part in self._items(each, scope)])
        given = call.args[0] if call.args else getattr(call.func, "value", None)
        if last_name(call) not in _SHELLS or given is None:
            return
        parts = [each for each in self._parts(given, scope) if isinstance(each, ast.Constant | ast.JoinedStr)]
        if (script := " ".join(map(_text, parts))) and "vllm" in script and tuple(parts) not in self._done:
            self._done.add(tuple(parts))
            yield from self._of_shell(lambda shell: shell.run(script.replace(COMPUTED, "${_}")), parts)

    def of_list(self, node: ast.List | ast.Tuple, scope: Scope) -> Found:
        if any("vllm" in _text(each) for each in node.elts):
            whole: ast.expr = node
            while isinstance(parent := self._parents.get(whole), ast.BinOp):
                whole = parent
            targets = getattr(parent, "targets", [getattr(parent, "target", None)])
            parts = [*self._parts(whole, scope), *self._added_to(last_name(targets[0]), scope, node.lineno, 1)]
            if whole not in self._done:
                self._done.add(whole)
                yield from self._of_words([item for part in parts[:_MOST_WORDS] for item in self._items(part, scope)])

    def note_untraced(self, reported: Container[int], is_ignored: Callable[[ast.Constant], bool]) -> None:
        """Name the refused flags in strings that were not seen to go to vLLM."""
        refused = self._launch.flags.refused
        if not any(self._source.text[each.start() - 1] == "-" for each in refused.finditer(self._source.text)):
            return
        for node, parent in self._parents.items():
            if isinstance(node, ast.Constant) and "--" in _text(node) and refused.search(_text(node)):
                is_no_use = last_name(parent) == "add_argument" or isinstance(parent, ast.Expr)
                if not (is_no_use or node.lineno in reported or is_ignored(node)):
                    self._launch.untraced.append(f"{self._source.path}:{self._source.locate(node.lineno)[1]}")

    def _of_words(self, items: list[ast.expr]) -> Found:
        return self._of_shell(lambda shell: shell.add([Word(_text(each), 0) for each in items]), items)

    def _of_shell(self, feed: Callable[[Shell], None], parts: Sequence[ast.expr]) -> Found:
        try:
            feed(shell := Shell())
        except Unreadable as error:
            self._launch.passed_over.append(f"{self._source.path} {error}")
        places: dict[str, ast.expr] = {}
        for command in filter(None, map(of_vllm, shell.commands)):
            for flag, outcome in self._launch.flags.of(command):
                if flag.text not in places:
                    places[flag.text] = next((each for each in parts if flag.text in _text(each)), parts[0])
                yield places[flag.text], outcome

    def _parts(self, node: ast.expr, scope: Scope, depth: int = 0) -> list[ast.expr]:
        """What is added together. A name stands for its values, and for what is appended to it."""
        if isinstance(node, ast.BinOp):
            return [*self._parts(node.left, scope, depth), *self._parts(node.right, scope, depth)][:_MOST_WORDS]
        if isinstance(node, ast.Name) and depth < 2:
            values = [each.node for each in nearest(scope.find(node.id), node) if isinstance(each.node, ast.expr)]
            parts = [part for each in values for part in self._parts(each, scope, depth + 1)]
            return [*parts, *self._added_to(node.id, scope, node.lineno, -1)] or [node]
        return [node]

    def _items(self, node: ast.expr, scope: Scope, is_nested: bool = False) -> list[ast.expr]:
        if isinstance(node, ast.Starred) and not is_nested:
            return [item for part in self._parts(node.value, scope) for item in self._items(part, scope, True)]
        if isinstance(node, ast.List | ast.Tuple):
            return [item for each in node.elts for item in self._items(each, scope, is_nested)]
        return [node]

    def _added_to(self, name: str, scope: Scope, line: int, direction: int) -> list[ast.expr]:
        """What the statements of the scope append to the list or the text, below the line or above it."""
        if scope not in self._additions:
            found = self._additions[scope] = defaultdict(list)
            body = getattr(scope.node, "body", None)
            for statement in statements(body) if isinstance(body, list) else ():
                match statement:
                    case ast.AugAssign(target=target, value=more) | ast.Expr(
                        ast.Call(func=ast.Attribute(value=target, attr="append" | "extend"), args=[more])
                    ):
                        found[last_name(target)].append(more)
        added = self._additions[scope].get(name, []) if name else []
        index = bisect_left(added, line, key=lambda each: each.lineno)
        start, end = sorted([index, max(index + direction * _MOST_ADDITIONS, 0)])
        return added[start:end]

    @cached_property
    def _parents(self) -> dict[ast.AST, ast.AST]:
        return {child: node for node in ast.walk(self._source.tree) for child in ast.iter_child_nodes(node)}


def _text(node: ast.AST) -> str:
    if isinstance(node, ast.JoinedStr):
        return "".join(map(_text, node.values))
    return str(node.value) if isinstance(node, ast.Constant) else COMPUTED
