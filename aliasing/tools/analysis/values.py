"""What an expression may stand for, as far as imports, assignments and annotations tell.

What is vLLM's is known from the catalog alone, so the answers are the same whether or not vLLM is installed.
"""

from __future__ import annotations

import ast
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, TypeVar

from aliasing.catalog.periods import Place
from aliasing.source.files import Unreadable, parse
from aliasing.source.scopes import Binding, Function, Scope, last_name
from aliasing.source.shapes import PROPERTIES, has_decorator, is_dotted_name
from aliasing.tools.analysis.library import Library, is_vllm
from aliasing.tools.analysis.project import Project


@dataclass(frozen=True)
class Module:
    """One of vLLM's, by the name that the code used."""

    name: str


@dataclass(frozen=True)
class OwnModule:
    stem: str


@dataclass(frozen=True)
class Foreign:
    """Something in another library."""

    path: str


@dataclass(frozen=True)
class Definition:
    kind: str  # class, function or value
    place: Place | None  # None for the user's own
    node: ast.ClassDef | Function | None = None  # None for vLLM's
    scope: Scope | None = field(default=None, compare=False)  # the one that holds the node
    is_stand_in: bool = False  # vLLM has lost it, and an object of ours is served


@dataclass(frozen=True)
class Instance:
    cls: Definition
    is_super: bool = False
    is_interface: bool = False  # known only by an annotation that names an abstract class; it is of some subclass
    is_annotated: bool = False  # known only by an annotation or by its name, which nothing enforces


@dataclass(frozen=True)
class Member:
    """A method of the user's, or any attribute that a class of vLLM's may have."""

    receiver: Definition | Instance
    name: str
    function: Definition | None = None


#: None is anything that cannot be followed.
Value = Module | OwnModule | Foreign | Definition | Instance | Member | None

Answer = TypeVar("Answer")

_IMPORTERS = frozenset({"importlib.import_module", "pytest.importorskip"})
_MOST_VALUES = 16


class Evaluator:
    def __init__(self, library: Library, project: Project) -> None:
        self.library = library
        self.project = project
        self._known: dict[object, list[Value]] = {}
        self._answers: dict[object, Any] = {}
        self._orders: dict[Definition, list[Definition | Foreign | None]] = {}

    def forget(self) -> None:
        """Let go of the user's syntax trees. What is needed again is read again."""
        self._known.clear()
        self._orders.clear()
        self._answers.clear()
        self.project.forget()

    def remembered(self, key: tuple[object, ...], work: Callable[[], Answer]) -> Answer:
        """What ``work`` gives, until the syntax trees are let go."""
        if key not in self._answers:
            self._answers[key] = work()
        answer: Answer = self._answers[key]
        return answer

    def evaluate(self, node: ast.AST | None, scope: Scope) -> list[Value]:
        """Each thing that it may be. A constant None, which stands in for a failed import, is left out."""
        match node:
            case ast.Name():
                return self._name(node.id, scope)
            case ast.Attribute():
                return _union(self.attribute(value, node.attr) for value in self.evaluate(node.value, scope))
            case ast.Call():
                return _union(self._call(value, node, scope) for value in self.evaluate(node.func, scope))
            case ast.Await() | ast.NamedExpr():
                return self.evaluate(node.value, scope)
            case ast.IfExp():
                return _union([self.evaluate(node.body, scope), self.evaluate(node.orelse, scope)])
            case ast.Subscript():  # A generic class.
                return _union([value if is_class(value) else None] for value in self.evaluate(node.value, scope))
            case ast.Constant(value=None):
                return []
        return [None]

    def text(self, node: ast.AST | None, scope: Scope, depth: int = 0) -> str | None:
        """The string that an expression must be."""
        match node:
            case ast.Constant(value=str(text)):
                return text
            case ast.Name() if depth < 4 and len(bindings := scope.find(node.id)) == 1:
                return self.text(bindings[0].node, bindings[0].scope, depth + 1)
            case ast.FormattedValue(conversion=-1, format_spec=None):
                return self.text(node.value, scope, depth)
            case ast.JoinedStr() | ast.BinOp(op=ast.Add()):
                parts = node.values if isinstance(node, ast.JoinedStr) else [node.left, node.right]
                texts = [self.text(part, scope, depth) for part in parts]
                return None if None in texts else "".join(filter(None, texts))
        return None

    def attribute(self, value: Value, name: str) -> list[Value]:
        match value:
            case Module():
                step = self.library.attribute(value.name, name)
                if step.outcome and step.outcome.status == "adapted":
                    place = Place(value.name, name)
                    is_class = name.lstrip("_")[:1].isupper()  # It may have become a function before it went.
                    kind = "class" if is_class else next(iter(self.library.kinds(place)), "value")
                    return [Definition(kind, place, is_stand_in=True)]
                return self.at(step.target)
            case Foreign():
                return [Foreign(f"{value.path}.{name}")]
            case OwnModule():
                return self._own_attribute(value.stem, name)
            case Definition(kind="class") | Instance():
                return self._member(value, name)
        return [None]

    def at(self, place: Place | None) -> list[Value]:
        """What a place that exists holds."""
        if place is None:
            return []
        if not is_vllm(place.module):
            return [Foreign(".".join(filter(None, place)))]
        if not place.name:
            return [Module(place.module)]
        if place not in self._known:
            self._known[place] = self._at(place) or [None]
        return self._known[place]

    def _at(self, place: Place) -> list[Value]:
        resolver = self.library.resolver
        if row := resolver.definition(place):
            return [Definition(row.kind, row.place)]
        return next(
            ([Module(row.place.module)] for row in resolver.resolve(place).lineage[1:] if not row.place.name), []
        )

    def imported_from(self, node: ast.ImportFrom, scope: Scope) -> Value:
        return self._module(node.level, node.module or "", scope)

    def _module(self, level: int, dotted: str, scope: Scope) -> Value:
        if not level and is_vllm(dotted):
            return Module(dotted)
        stem = self.project.stem(scope.path, level, dotted)
        return OwnModule(stem) if stem else Foreign(dotted)

    def _own_attribute(self, stem: str, name: str) -> list[Value]:
        scope, child = self.project.scope(stem), os.path.join(stem, name)
        values = self._name(name, scope, builtins=False) if scope else []
        if scope and values:
            self.project.shared.add((scope.path, name))
        return values or [OwnModule(child) if self.project.file(child) or os.path.isdir(child) else None]

    def _name(self, name: str, scope: Scope, builtins: bool = True) -> list[Value]:
        if bindings := scope.find(name):
            if (known := (bindings[0], len(bindings))) not in self._known:
                self._known[known] = []  # As in ``model = wrap(model)``.
                self._known[known] = _union(map(self._binding, bindings))
            return self._known[known]
        key = Place(scope.path, name)
        if scope.top.stars and key not in self._known:
            self._known[key] = []
            modules = (self.imported_from(star, scope) for star in scope.top.stars)
            found = _union(self.attribute(module, name) for module in modules if isinstance(module, Module | OwnModule))
            self._known[key] = [value for value in found if value]
        return self._known.get(key) or ([Foreign(name)] if builtins else [])

    def _binding(self, binding: Binding) -> list[Value]:
        values = self._known.get(binding)
        if values is None:
            self._known[binding] = []  # As in ``model = wrap(model)``.
            values = self._known[binding] = _union([self._bound(binding)])
        return values

    def _bound(self, binding: Binding) -> list[Value]:
        scope, node, alias = binding.scope, binding.node, binding.alias
        match node:
            case ast.Import() if alias:
                module = self._module(0, alias.name if alias.asname else alias.name.partition(".")[0], scope)
                return self.at(self.library.module(module.name).target) if isinstance(module, Module) else [module]
            case ast.ImportFrom() if alias:
                return self.attribute(self.imported_from(node, scope), alias.name)
            case ast.ClassDef() | ast.FunctionDef() | ast.AsyncFunctionDef():
                return [Definition("class" if isinstance(node, ast.ClassDef) else "function", None, node, scope)]
            case ast.arg() if receiver := self._receiver(node, scope):
                return [receiver]
        values = self.evaluate(node, scope)
        if binding.annotation is not None and not any(values):
            return self._instances(binding.annotation, scope.parent or scope if isinstance(node, ast.arg) else scope)
        return values

    def _receiver(self, parameter: ast.arg, scope: Scope) -> Value:
        """What ``self`` or ``cls`` is."""
        method, cls = scope.node, self.enclosing_class(scope)
        if not isinstance(method, Function) or cls is None or scope.parent is None or scope.parent.node is not cls.node:
            return None
        decorators = set(map(last_name, method.decorator_list))
        if [*method.args.posonlyargs, *method.args.args][:1] != [parameter] or "staticmethod" in decorators:
            return None
        # ``cls`` may be a subclass with another constructor, so only its attributes are followed.
        return Instance(cls)

    def enclosing_class(self, scope: Scope) -> Definition | None:
        while scope.parent is not None:
            if isinstance(scope.node, ast.ClassDef):
                return Definition("class", None, scope.node, scope.parent)
            scope = scope.parent
        return None

    def _instances(self, annotation: ast.expr, scope: Scope) -> list[Value]:
        match annotation:
            case ast.Constant(value=str(text)):
                try:
                    body = parse(text.strip()).body
                except Unreadable:
                    return [None]
                return self._instances(body[0].value, scope) if body and isinstance(body[0], ast.Expr) else [None]
            case ast.BinOp(op=ast.BitOr()):
                return _union([self._instances(annotation.left, scope), self._instances(annotation.right, scope)])
            case ast.Subscript() if last_name(annotation.value) in ("Optional", "Union"):
                return _union(
                    self._instances(each, scope) for each in getattr(annotation.slice, "elts", [annotation.slice])
                )
        values = self.evaluate(annotation, scope)
        classes = [value if isinstance(value, Definition) and is_class(value) else None for value in values]
        return [cls and Instance(cls, is_interface=self._is_abstract(cls), is_annotated=True) for cls in classes]

    def _call(self, callee: Value, call: ast.Call, scope: Scope) -> list[Value]:
        match callee:
            case Definition(kind="class"):
                return [Instance(callee)]
            case Foreign(path="super") if cls := self.enclosing_class(scope):
                named = self.evaluate(call.args[0], scope) if call.args else [cls]
                return [Instance(each, is_super=True) if isinstance(each, Definition) else None for each in named]
            case Foreign(path="getattr") if len(call.args) > 1 and (name := self.text(call.args[1], scope)):
                return _union(self.attribute(value, name) for value in self.evaluate(call.args[0], scope))
            case Foreign() if callee.path in _IMPORTERS and (name := self.module_argument(call, scope)):
                return self.at(self.library.module(name).target)
            case Member(receiver=Definition() as cls) if callee.name.startswith("from_"):
                return [Instance(cls)]
            case Member(function=Definition() as function):
                return self._call(function, call, scope)
            case Definition(kind="function", place=Place(name=name)) | Member(name=name) if name.startswith("get_"):
                return self._named(name) or [None]
            case Definition(node=ast.FunctionDef(returns=ast.expr() as returns), scope=Scope() as home):
                return self._instances(returns, home)
            case Definition(node=ast.AsyncFunctionDef(returns=ast.expr() as returns), scope=Scope() as home):
                return self._instances(returns, home)
        return [None]

    def module_argument(self, call: ast.Call, scope: Scope) -> str | None:
        """The vLLM module that a call such as ``import_module(name, package)`` asks for."""
        name = self.text(argument(call, 0, "name"), scope) or ""
        if name.startswith(".") and (package := self.text(argument(call, 1, "package"), scope)):
            dotted = name.lstrip(".")
            name = ".".join(filter(None, [package.rsplit(".", len(name) - len(dotted) - 1)[0], dotted]))
        return name if is_vllm(name) and is_dotted_name(name) else None

    # Classes.

    def ancestry(self, cls: Definition) -> list[Definition | Foreign | None]:
        """The class and its bases, in the order in which attributes are looked up."""
        if cls not in self._orders:
            self._orders[cls] = [cls]
            lines: list[Definition | Foreign | None] = [cls]
            for place in self.library.history.bases(cls.place) if cls.place and not cls.is_stand_in else ():
                lines.append(next(iter(self.at(place)), None))  # type: ignore[arg-type]
            for base in cls.node.bases if isinstance(cls.node, ast.ClassDef) and cls.scope else ():
                assert cls.scope is not None
                values = [value for value in self.evaluate(base, cls.scope) if value != cls]
                parent = next((value for value in values if isinstance(value, Definition) and is_class(value)), None)
                foreign = next((value for value in values if isinstance(value, Foreign)), None)
                lines += self.ancestry(parent) if parent else [foreign]
            self._orders[cls] = list(dict.fromkeys(lines[::-1]))[::-1]  # A shared base comes after all its heirs.
        return self._orders[cls]

    def classes(self, receiver: Definition | Instance) -> list[Definition]:
        """The ancestry that is vLLM's or the user's."""
        cls, skip = (receiver.cls, receiver.is_super) if isinstance(receiver, Instance) else (receiver, False)
        return [base for base in self.ancestry(cls)[skip:] if isinstance(base, Definition)]

    def find_member(self, receiver: Definition | Instance, name: str) -> tuple[Definition, list[Binding]] | None:
        """The class that has the attribute and, if that is the user's, how it binds it."""
        classes, history = self.classes(receiver), self.library.history
        for cls in classes:
            if cls.scope and cls.node and name in (body := cls.scope.child(cls.node)).bindings:
                return cls, body.bindings[name]
            if cls.place and not cls.is_stand_in and name in self.library.own_members(cls.place):
                return cls, []
            if cls.place and name == "__init__" and not cls.is_stand_in and history.signature(cls.place):
                return cls, []
        bodies = ((cls, cls.scope.child(cls.node)) for cls in classes if cls.scope and cls.node)
        return next(((cls, found) for cls, body in bodies if (found := body.instance_attributes.get(name))), None)

    def _member(self, receiver: Definition | Instance, name: str) -> list[Value]:
        if (receiver, name) not in self._known:
            self._known[receiver, name] = []  # As in ``self.model = self.model.half()``.
            self._known[receiver, name] = self._find_values(receiver, name)
        return self._known[receiver, name]

    def _find_values(self, receiver: Definition | Instance, name: str) -> list[Value]:
        found = self.find_member(receiver, name)
        if found is None:
            return [Member(receiver, name)]
        if place := found[0].place:
            is_method = name == "__init__" or self.library.history.signature(place, name)
            return [Member(receiver, name)] if is_method else self._named(name) or [None]
        values: list[Value] = []
        for binding in found[1]:
            method = binding.node
            if not isinstance(method, Function):
                # An object's class may have put another class in the place of one that its base names.
                values += [
                    None if is_class(each) and isinstance(receiver, Instance) else each
                    for each in self._binding(binding)
                ]
            elif not has_decorator(method, *PROPERTIES):
                values.append(Member(receiver, name, Definition("function", None, method, binding.scope)))
            elif method.returns is not None:
                values += self._instances(method.returns, binding.scope)
        return _union([values]) or [None]

    def _named(self, name: str) -> list[Value]:
        """What an attribute or a getter of vLLM's gives, as far as its name tells."""
        place = self.library.naming.class_of(name)
        cls = place and Definition("class", place)
        return [Instance(cls, is_interface=self._is_abstract(cls), is_annotated=True)] if cls else []

    def _is_abstract(self, cls: Definition) -> bool:
        if cls.place:
            return not cls.is_stand_in and self.library.is_abstract(cls.place)
        assert isinstance(cls.node, ast.ClassDef)
        body = cls.node.body
        bases = {last_name(getattr(base, "value", base)) or last_name(base) for base in cls.node.bases}
        decorators = {last_name(each) for node in body for each in getattr(node, "decorator_list", ())}
        is_empty = all(isinstance(node, ast.Pass | ast.Expr) for node in body)
        return is_empty or "abstractmethod" in decorators or not bases.isdisjoint(("ABC", "Protocol"))


def is_class(value: Value) -> bool:
    return isinstance(value, Definition) and value.kind == "class"


def is_certain(value: Value) -> bool:
    """Whether it is vLLM's own function, class or object, with no class of the user's in between."""
    match value:
        case Member():
            return is_certain(value.receiver)
        case Instance(is_super=True):
            return isinstance(value.cls.node, ast.ClassDef) and len(value.cls.node.bases) == 1
        case Instance():
            return not value.is_annotated and is_certain(value.cls)
    return isinstance(value, Definition) and value.place is not None


def argument(call: ast.Call, index: int, name: str) -> ast.expr | None:
    by_name = (keyword.value for keyword in call.keywords if keyword.arg == name)
    return call.args[index] if index < len(call.args) else next(by_name, None)


def _union(groups: Iterable[list[Value]]) -> list[Value]:
    """Of a great many, the rest count as one that cannot be followed."""
    values = list(dict.fromkeys(chain.from_iterable(groups)))
    return values if len(values) <= _MOST_VALUES else [*values[: _MOST_VALUES - 1], None]
