"""Uses that are written as text or as plain data: commands, the keys of dicts, and what is of transformers."""

from __future__ import annotations

import ast
from typing import Any

from aliasing.source.scopes import last_name, statements
from aliasing.tools.analysis import declared, settings
from aliasing.tools.analysis.launch import commands
from aliasing.tools.analysis.name_uses import NameUses

_SHELLS = frozenset({"system", "run", "Popen", "call", "check_call", "check_output", "split", "getoutput"})


class TextUses(NameUses):
    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        super().visit_ImportFrom(node)
        for alias in node.names if not node.level else ():
            self._add(alias, self._context.transformers.name(f"{node.module}.{alias.name}"))

    def visit_Attribute(self, node: ast.Attribute) -> None:
        super().visit_Attribute(node)
        link: ast.expr = node
        while isinstance(link, ast.Attribute):
            self._of_transformers(link, link.value, link.attr)
            link = link.value

    def _of_transformers(self, node: ast.expr, owner: ast.expr, name: str) -> None:
        if last_name(owner) == "transformers":
            outcome = self._context.transformers.name(f"transformers.{name}")
            self._add(node, outcome and outcome._replace(error=AttributeError))
        elif last_name(owner) != "self" and ("transformers" in self.source.text or self._is_for_vllm):
            self._add(node, self._context.transformers.member(owner, name))

    def visit_Dict(self, node: ast.Dict) -> None:
        super().visit_Dict(node)
        self._keys("", node)
        for key, value in zip(node.keys, node.values, strict=True):
            self._keys(str(getattr(key, "value", "")), value)

    def visit_keyword(self, node: ast.keyword) -> None:
        super().visit_keyword(node)
        self._keys(node.arg or "", node.value)

    def visit_Subscript(self, node: ast.Subscript) -> None:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Store) and isinstance(node.slice, ast.Constant):
            self._key(last_name(node.value), node.slice, str(node.slice.value), None)

    def _keys(self, option: str, holder: ast.AST | None) -> None:
        """``holder`` is the value of a keyword or a key named ``option``."""
        mappings = [holder]
        if isinstance(holder, ast.Name) and option in settings.HOLDERS:
            mappings = [binding.node for binding in self._scope.find(holder.id)]
        for node in mappings:
            if isinstance(node, ast.Dict) and (not option or option in settings.HOLDERS):
                for key in (key for key in node.keys if isinstance(key, ast.Constant)):
                    self._key(option, key, str(key.value), holder)
            elif isinstance(node, ast.Call) and last_name(node) == "dict":
                for keyword in node.keywords:
                    self._key(option, keyword, keyword.arg or "", holder)

    def _key(self, option: str, node: ast.Constant | ast.keyword, key: str, holder: ast.AST | None) -> None:
        if change := settings.of_key(option, key, self._library.resolver):
            self._add(node, declared.accepted(change)._replace(error=None), change, holder=holder)

    def of_call(self, node: ast.Call) -> None:
        name = last_name(node)
        for where, outcome in self._context.transformers.call(node):
            self._add(where, outcome)
        if name == "getattr" and len(node.args) > 1 and isinstance(node.args[1], ast.Constant):
            self._of_transformers(node.args[1], node.args[0], str(node.args[1].value))
        elif name == "dict":
            self._keys("", node)
        elif name in _SHELLS and self._is_for_vllm:
            given: Any = node.args[0] if node.args else getattr(node.func, "value", None)
            sources = [each.node for each in self._scope.find(given.id)] if isinstance(given, ast.Name) else [given]
            for source in (each for each in sources if isinstance(each, ast.Constant | ast.JoinedStr)):
                for command in commands.in_script(_word(source)):
                    for _, outcome in self._context.launch.of_arguments(command.words):
                        self._add(source, outcome)

    def visit_List(self, node: ast.List | ast.Tuple) -> None:
        self.generic_visit(node)
        if not any(isinstance(each, ast.Constant) and "vllm" in str(each.value) for each in node.elts):
            return
        items = [*node.elts, *self._added_to(node)]
        for words in commands.arguments(list(map(_word, items))):
            for flag, outcome in self._context.launch.of_arguments(words):
                self._add(next((each for each in items if flag in _word(each)), node), outcome)

    visit_Tuple = visit_List

    def _added_to(self, node: ast.expr) -> list[ast.expr]:
        """What the statements of its scope append to the list."""
        names = {name for name, bindings in self._scope.bindings.items() if any(each.node is node for each in bindings)}
        found: list[ast.expr] = []
        for statement in (
            statements(getattr(self._scope.node, "body", ()))
            if names and not isinstance(self._scope.node, ast.Lambda)
            else ()
        ):
            match statement:
                case ast.AugAssign(target=ast.Name(id=name), value=more) if name in names:
                    found += getattr(more, "elts", ())
                case ast.Expr(ast.Call(func=ast.Attribute(value=ast.Name(id=name)), args=[more])) if name in names:
                    found += getattr(more, "elts", [more])
        return found


def _word(node: ast.AST) -> str:
    """What is computed stands as an underscore."""
    if isinstance(node, ast.JoinedStr):
        return "".join(map(_word, node.values))
    return str(node.value) if isinstance(node, ast.Constant) else "_"
