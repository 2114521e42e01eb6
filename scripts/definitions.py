"""Reads the parameters of a function or class from the source of a release.

Definitions are cut out by pattern, since vLLM's code is uniformly formatted and parsing every release is too slow.
"""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Callable, Container, Iterable, Mapping
from importlib.util import resolve_name
from pathlib import Path
from typing import NamedTuple

from aliasing.catalog.resolver import Resolver
from aliasing.catalog.stints import Place, Stint
from aliasing.catalog.trees import InstalledTree
from aliasing.tools.analysis.scopes import Function, last_name
from aliasing.tools.analysis.signatures import PLAIN_BASES, RECORD_BASES, RECORD_DECORATORS, Signature, has_decorator

CODE = ("class", "function")

_LONG_STRINGS = re.compile(r'""".*?"""', re.DOTALL)
_DEFINITION = re.compile(
    r"^(?:@.*\n(?:[ )\]}#].*\n)*)*(?:class|def|async def) (\w+).*\n(?:[ )\]}#].*\n|\n)*", re.MULTILINE
)
_CONSTANT = re.compile(
    r"""^(\w+)(?:: [^=\n]+)? = (-?\d[\d_.]*(?:e-?\d+)?|True|False|"[^"\\\n]*") *(?:#.*)?$""", re.MULTILINE
)


class Parameters(NamedTuple):
    positional: tuple[str, ...] = ()
    keyword_only: tuple[str, ...] = ()
    #: Those that are a constant. None is left out: it mostly asks for a choice, or spells the old value another way.
    defaults: Mapping[str, object] = {}
    are_fields: bool = False  # which a dataclass inherits, unlike the parameters of a written constructor


class Shape(NamedTuple):
    """What one definition says of the arguments that it takes."""

    own: Parameters
    base: str = ""  # the class whose fields come first, or whose constructor it inherits
    named: Mapping[str, str] = {}  # the defaults that are a name, whose value only the release can tell


@functools.cache
def shape_of(source: str) -> Shape | None:
    """None where the definition does not tell."""
    node = ast.parse(source).body[0]
    is_method = isinstance(node, ast.ClassDef)
    if isinstance(node, ast.ClassDef):
        inits = [member for member in node.body if getattr(member, "name", "") == "__init__"]
        if not inits:
            return _class_shape(node)
        node = inits[-1]  # After any overloads.
    assert isinstance(node, Function)
    signature = Signature.of(node, bound=is_method)
    defaults = [
        *zip(reversed(signature.positional), reversed(node.args.defaults), strict=False),
        *zip(signature.keyword_only, node.args.kw_defaults, strict=True),
    ]
    return Shape(Parameters(signature.positional, signature.keyword_only, _constants(defaults)), named=_names(defaults))


def _class_shape(cls: ast.ClassDef) -> Shape | None:
    bases = [last_name(base.value if isinstance(base, ast.Subscript) else base) for base in cls.bases]
    parents = [base for base in bases if base not in PLAIN_BASES | RECORD_BASES]
    if not has_decorator(cls, *RECORD_DECORATORS) and RECORD_BASES.isdisjoint(bases):
        return Shape(Parameters(), next(iter(parents), ""))
    if len(parents) > 1:
        return None
    by_keyword = "kw_only=True" in "".join(map(ast.unparse, [*cls.decorator_list, *cls.keywords]))
    positional: list[str] = []
    keyword_only: list[str] = []
    defaults: list[tuple[str, ast.expr | None]] = []
    for field in (node for node in cls.body if isinstance(node, ast.AnnAssign)):
        text, name = ast.unparse(field), last_name(field.target)
        if "KW_ONLY" in text:
            by_keyword = True
        elif "ClassVar" not in text and "init=False" not in text:
            (keyword_only if by_keyword or "kw_only=True" in text else positional).append(name)
            options = field.value.keywords if isinstance(field.value, ast.Call) else []
            defaults.append((name, next((each.value for each in options if each.arg == "default"), field.value)))
    own = Parameters(tuple(positional), tuple(keyword_only), _constants(defaults), are_fields=True)
    return Shape(own, next(iter(parents), ""), _names(defaults))


def _names(defaults: Iterable[tuple[str, ast.expr | None]]) -> dict[str, str]:
    return {name: node.id for name, node in defaults if isinstance(node, ast.Name)}


def _constants(defaults: Iterable[tuple[str, ast.expr | None]]) -> dict[str, object]:
    found: dict[str, object] = {}
    for name, node in defaults:
        match node:
            case ast.Constant(value=int() | float() | str()) | ast.UnaryOp(op=ast.USub(), operand=ast.Constant()):
                found[name] = ast.literal_eval(node)
    return found


@functools.cache
def definitions_in(text: str) -> dict[str, str]:
    return {match[1]: match[0] for match in _DEFINITION.finditer(_LONG_STRINGS.sub('""', text) + "\n")}


@functools.cache
def constants_in(text: str) -> dict[str, object]:
    return {name: ast.literal_eval(value) for name, value in _CONSTANT.findall(_LONG_STRINGS.sub('""', text))}


class Release:
    def __init__(self, resolver: Resolver, folder: Path) -> None:
        self.resolver = resolver
        self._tree = InstalledTree(str(folder / "vllm"))
        self._definitions = functools.cache(lambda module: definitions_in(self._text(module)))
        self._constants = functools.cache(lambda module: constants_in(self._text(module)))

    def _text(self, module: str) -> str:
        path = self._tree.source(module)
        return Path(path).read_text("utf-8") if path else ""

    def _origin(self, module: str, name: str) -> Place:
        """Where the module has the name from. The catalog leaves out what models and kernels import."""
        statement = re.search(rf"^from (\S+) import (?:\([^)]*|.*)\b{name}\b", self._text(module), re.MULTILINE)
        is_package = str(self._tree.source(module)).endswith("__init__.py")
        package = module if is_package else module.rpartition(".")[0]
        return Place(resolve_name(statement[1], package) if statement else module, name)

    def _home(self, place: Place, contents: Callable[[str], Container[str]]) -> Place:
        """Follows imports to the module whose ``contents`` have the name."""
        seen = []
        while place not in seen and place.name not in contents(place.module):
            seen.append(place)
            place = self._origin(*place)
        return place

    def own_parameters(self, module: str, shape: Shape) -> Parameters:
        """Those of a definition in the module, with the values of the constants that it names."""
        defaults = dict(shape.own.defaults)
        for parameter, name in shape.named.items():
            home = self._home(Place(module, name), self._constants)
            if name in (constants := self._constants(home.module)):
                defaults[parameter] = constants[name]
        return shape.own._replace(defaults=defaults)

    def parameters_at(self, place: Place) -> Parameters | None:
        """Those of what this release has at the place, whether it defines it there or imports it."""
        place = self._home(place, self._definitions)
        return next((self.parameters(self.resolver.lineage(row)) for row in self.resolver.in_force(place)), None)

    def parameters(self, lineage: tuple[Stint, ...]) -> Parameters | None:
        """Those that the lineage's definition has in this release."""
        resolver = self.resolver
        stint = next((each for each in lineage if each.kind in CODE and resolver.is_in_force(each)), None)
        source = stint and self._definitions(stint.place.module).get(stint.place.name)
        shape = shape_of(source) if source else None
        if stint is None or shape is None:
            return None
        own = self.own_parameters(stint.place.module, shape)
        if not shape.base:
            return own
        rows = resolver.in_force(self._origin(stint.place.module, shape.base))
        base = next((self.parameters(resolver.lineage(row)) for row in rows if row != stint), None)
        if base is None or not own.are_fields:
            return base
        if not base.are_fields:
            return own
        added = tuple(name for name in own.positional if name not in base.positional)
        inherited = {
            name: value for name, value in base.defaults.items() if name not in own.positional + own.keyword_only
        }
        keyword_only = base.keyword_only + own.keyword_only
        return Parameters(base.positional + added, keyword_only, {**inherited, **own.defaults}, are_fields=True)
