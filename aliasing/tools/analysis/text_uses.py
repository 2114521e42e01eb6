"""Uses that are written as text or as plain data: commands, the keys of dicts, and what is of transformers."""

from __future__ import annotations

import ast

from aliasing.source.files import Source
from aliasing.source.scopes import last_name
from aliasing.tools.analysis import declared, settings
from aliasing.tools.analysis.launch.python import PythonCommands
from aliasing.tools.analysis.mappings import nearest
from aliasing.tools.analysis.name_uses import NameUses
from aliasing.tools.analysis.traversal import Context


class TextUses(NameUses):
    def __init__(self, source: Source, context: Context, is_for_vllm: bool) -> None:
        super().__init__(source, context, is_for_vllm)
        self._commands = PythonCommands(source, context.launch)
        self._may_use_transformers = is_for_vllm or "transformers" in source.text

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
        elif last_name(owner) != "self" and self._may_use_transformers:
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
            mappings = [binding.node for binding in nearest(self._scope.find(holder.id), holder)]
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
        elif self._is_for_vllm:
            for where, outcome in self._commands.of_call(node, self._scope):
                self._add(where, outcome)

    def visit_List(self, node: ast.List | ast.Tuple) -> None:
        self.generic_visit(node)
        for where, outcome in self._commands.of_list(node, self._scope) if self._is_for_vllm else ():
            self._add(where, outcome)

    visit_Tuple = visit_List

    def walk(self) -> None:
        super().walk()
        self._commands.note_untraced({use.node.lineno for use in self.uses}, self.is_ignored)
