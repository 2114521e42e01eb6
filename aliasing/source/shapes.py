"""What a function or a class offers its callers: parameters, fields, members and bases."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from aliasing.plan.signatures import Signature
from aliasing.source.scopes import Function, Scope, last_name, typing_branch

#: Bases from other libraries that bring no member or parameter of note.
PLAIN_BASES = frozenset({"ABC", "Generic", "Protocol", "object"})
PROPERTIES = ("property", "cached_property", "setter")
#: A default that is neither a literal nor a name.
COMPUTED = "..."

#: Decorators that leave the parameters of a function, or of a class, as they are.
_TRANSPARENT = frozenset(
    {"abstractmethod", "asynccontextmanager", "cache", "classmethod", "config", "contextmanager", "dataclass"}
    | {"deprecated", "final", "inference_mode", "lru_cache", "no_grad", "override", "staticmethod"}
)
#: A subclass of one of these takes its fields as parameters without a decorator; of the last two, only by keyword.
_RECORD_BASES = frozenset({"Struct", "NamedTuple", "BaseModel", "TypedDict"})
_BY_KEYWORD = frozenset({"BaseModel", "TypedDict"})
_NO_TUPLE = frozenset({"Tensor", "bool", "bytes", "dict", "float", "int", "list", "set", "str"})
_LONGEST_DEFAULT = 60


class Field(NamedTuple):
    name: str
    default: str | None
    is_keyword_only: bool


class ClassShape(NamedTuple):
    """What one class statement says. It holds no syntax tree, so it can be stored."""

    bases: tuple[str, ...]  # as they are written
    members: dict[str, Signature | None]  # None for one that is no method
    fields: tuple[Field, ...]
    is_dataclass: bool
    is_wrapped: bool


def has_decorator(node: Function | ast.ClassDef, *names: str) -> bool:
    return any(last_name(decorator) in names for decorator in node.decorator_list)


def signature_of(function: Function | ast.Lambda, bound: bool = False) -> Signature:
    given = function.args
    positional = [parameter.arg for parameter in [*given.posonlyargs, *given.args]]
    keyword_only = [parameter.arg for parameter in given.kwonlyargs]
    defaults = [
        *zip(positional[::-1], given.defaults[::-1], strict=False),
        *zip(keyword_only, given.kw_defaults, strict=True),
    ]
    return Signature(
        tuple(positional[bound:]),
        tuple(keyword_only),
        {name: text for name, node in defaults if node and (text := default_text(node))},
        bool(given.vararg),
        bool(given.kwarg),
        isinstance(function, ast.AsyncFunctionDef),
        not isinstance(function, ast.Lambda) and _is_wrapped(function),
        given.kwarg is not None and not _reads(function, given.kwarg.arg),
        0 if isinstance(function, ast.Lambda) else _length(function.returns),
    )


def class_shape(body: Scope) -> ClassShape:
    node = body.node
    assert isinstance(node, ast.ClassDef)
    members: dict[str, Signature | None] = dict.fromkeys(body.instance_attributes)
    for name, bindings in body.bindings.items():
        method = bindings[-1].node  # After any overloads.
        members[name] = None
        if isinstance(method, Function) and not has_decorator(method, *PROPERTIES):
            members[name] = signature_of(method, bound=not has_decorator(method, "staticmethod"))
    bases = tuple(ast.unparse(base).partition("[")[0] for base in node.bases)
    return ClassShape(
        bases, members, tuple(_fields(node)), has_decorator(node, "dataclass", "config"), _is_wrapped(node)
    )


def constructor(ancestry: Sequence[ClassShape | str]) -> Signature | None:
    """Of the first class in a method resolution order, in which another library's class is its bare name.

    None if such a class decides, or a ``__new__`` that names its parameters.
    """
    shapes = [each for each in ancestry if isinstance(each, ClassShape)]
    foreign = {each for each in ancestry if isinstance(each, str)} - PLAIN_BASES
    is_wrapped = any(shape.is_wrapped for shape in shapes)
    for index, shape in enumerate(ancestry):
        if isinstance(shape, str):
            if shape in foreign:
                return None
        elif "__new__" in shape.members and not _takes_anything(shape.members["__new__"]):
            return None
        elif init := shape.members.get("__init__"):
            return init._replace(is_wrapped=init.is_wrapped or is_wrapped)
        elif shape.is_dataclass or foreign & _RECORD_BASES:
            records = [each for each in ancestry[index:] if isinstance(each, ClassShape)]
            records = [each for each in records if each.is_dataclass or foreign & _RECORD_BASES]
            signature = _of_fields(records, by_keyword=bool(foreign & _BY_KEYWORD))
            if "TypedDict" in foreign:  # Nothing checks that a key is given.
                signature = signature._replace(defaults=dict.fromkeys(signature.names, COMPUTED))
            return signature._replace(is_wrapped=is_wrapped or bool(foreign - _RECORD_BASES))
    return None


def default_text(node: ast.expr | None) -> str | None:
    """A literal, a dotted name or COMPUTED, seen through ``field(…)``. None where there is no default."""
    match node:
        case None:
            return None
        case ast.Call(args=[ast.Name(id=cls), ast.Constant(value=str(name))]) if last_name(node) == "get_field":
            return f"{cls}.{name}"  # vLLM's way to repeat the default of another class's field.
        case ast.Call() if last_name(node) in ("field", "Field"):
            options = {keyword.arg: keyword.value for keyword in node.keywords}
            if isinstance(factory := options.get("default_factory"), ast.Lambda):
                return default_text(factory.body)
            if factory:
                return {"dict": "{}", "list": "[]"}.get(last_name(factory), COMPUTED)
            given = options.get("default") or next(iter(node.args), None)
            return None if getattr(given, "value", None) is ... else default_text(given)
    text = ast.unparse(node)
    is_plain = not any(isinstance(part, ast.Name) for part in ast.walk(node)) or is_dotted_name(text)
    return text if is_plain and len(text) <= _LONGEST_DEFAULT else COMPUTED


def is_dotted_name(text: str) -> bool:
    return len(text) < 300 and all(part.isidentifier() for part in text.split("."))


def _takes_anything(method: Signature | None) -> bool:
    return method is not None and method.takes_args and method.takes_keywords and not method.names


def _of_fields(records: Sequence[ClassShape], by_keyword: bool) -> Signature:
    fields = {each.name: each for record in reversed(records) for each in record.fields}.values()
    return Signature(
        tuple(each.name for each in fields if not (by_keyword or each.is_keyword_only)),
        tuple(each.name for each in fields if by_keyword or each.is_keyword_only),
        {each.name: each.default for each in fields if each.default},
        takes_keywords=by_keyword,
        ignores_keywords=by_keyword,
    )


def _fields(cls: ast.ClassDef) -> Iterator[Field]:
    by_keyword = any("kw_only=True" in ast.unparse(option) for option in [*cls.decorator_list, *cls.keywords])
    for node in _running(cls.body):
        if isinstance(node, ast.AnnAssign):
            text = ast.unparse(node)
            by_keyword |= "KW_ONLY" in text
            if not any(mark in text for mark in ("KW_ONLY", "ClassVar", "init=False", "PrivateAttr")):
                yield Field(last_name(node.target), default_text(node.value), by_keyword or "kw_only=True" in text)


def _running(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """A field may have one type for checkers, and another at run time."""
    for node in body:
        if isinstance(node, ast.If):
            yield from _running(node.orelse if typing_branch(node.test) else node.body)
        else:
            yield node


def _is_wrapped(node: Function | ast.ClassDef) -> bool:
    return not all(name in _TRANSPARENT or name.startswith("register") for name in map(last_name, node.decorator_list))


def _reads(function: ast.AST, name: str) -> bool:
    """For more than to test for it, or to log it."""
    match function:
        case ast.Name(ctx=ast.Load()):
            return function.id in (name, "locals")
        case ast.If(test=ast.Name()):
            return any(_reads(statement, name) for statement in [*function.body, *function.orelse])
        case ast.Call(func=ast.Attribute(value=ast.Name(id="logger" | "warnings"))):
            return False
    return any(_reads(child, name) for child in ast.iter_child_nodes(function))


def _length(annotation: ast.expr | None) -> int:
    """See ``Signature.returns``."""
    match annotation:
        case ast.Subscript(value=kind, slice=ast.Tuple(elts=parts)) if last_name(kind).lower() == "tuple":
            return len(parts) if ast.unparse(parts[-1]) != "..." else 0
        case ast.Subscript(value=kind) | kind:
            return int(last_name(kind) in _NO_TUPLE)
