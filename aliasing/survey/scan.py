"""What the survey keeps of one source file: each name that it binds at run time, with its fingerprint and shape."""

from __future__ import annotations

import ast
import warnings
from typing import NamedTuple

from aliasing.catalog.periods import IMPORTED
from aliasing.source import scopes
from aliasing.source.references import imported, paths_of
from aliasing.source.scopes import Function, Import, Scope, last_name
from aliasing.source.shapes import class_shape, default_text, signature_of
from aliasing.survey import fingerprint
from aliasing.survey.fingerprint import Fingerprint
from aliasing.survey.forwarding import forwarded_to, parameters
from aliasing.survey.interfaces import Shape

_VERSION_DUNDERS = frozenset({"__version__", "__version_tuple__", "__commit__", "__commit_id__"})
_PER_FILE_FACTORIES = frozenset(
    {"init_logger", "getLogger", "get_logger", "LazyLoader", "PlaceholderModule"}
    | {"TypeVar", "ParamSpec", "TypeVarTuple"}
)
_NO_BODY = fingerprint.of_value(b"", "")


class Binding(NamedTuple):
    kind: str  # class, function, value or import
    fingerprint: Fingerprint = _NO_BODY
    # For an import, where from: one path for each branch that imports it. For a value, what it is a bare
    # alias of. For a class or function, what it is a deprecated name for.
    paths: tuple[str, ...] = ()
    per_file: bool = False  # a logger, a TypeVar or the like: each file has its own, so it never moves alone
    lazy: bool = False  # served by the module's __getattr__
    lines: tuple[int, int] = (0, 0)
    shape: Shape = None
    has_fallback: bool = False  # of an import: another branch defines the name


class Scan(NamedTuple):
    bindings: dict[str, Binding]
    stars: tuple[str, ...]  # paths that end in "*"
    exported: tuple[str, ...] | None  # __all__


def scan(source: bytes | str) -> Scan:
    """Raises SyntaxError."""
    source = source.encode() if isinstance(source, str) else source
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # bad escapes in someone else's strings
        tree = ast.parse(source)
    scope, lines, unconditional = Scope(tree, "", "vllm"), source.splitlines(), set(tree.body)
    bindings = {}
    for name in filter(_is_cataloged, scope.bindings):
        options: list[Binding] = []  # several where branches bind the name
        for bound in scope.running(name):
            if binding := _describe(name, bound, lines):
                # ``f = wrap(f)`` is still the function f.
                wraps = binding.kind == "value" and any(other.kind in ("class", "function") for other in options)
                options = [binding] if bound.statement in unconditional and not wraps else [*options, binding]
        if options:
            bindings[name] = _choose(options)
        elif scope.bindings[name][0].annotation and _is_assigned_later(name, tree):
            bindings[name] = Binding("value", per_file=True)
    for name in scope.typing_imports.keys() & bindings.keys():
        if bindings[name].kind == "value":  # ``else: Name = Any`` stands in for the import
            bindings[name] = bindings[name]._replace(paths=(), per_file=True)
    for name in filter(_is_cataloged, scope.lazy):
        paths = tuple(dict.fromkeys(scope.lazy[name]))
        bindings.setdefault(name, Binding(IMPORTED if paths else "value", paths=paths, per_file=True, lazy=True))
    stars = tuple(path for star in scope.stars for _, path in imported(star))
    return Scan(bindings, stars, None if scope.exports is None else tuple(scope.exports))


def _is_assigned_later(name: str, tree: ast.Module) -> bool:
    return any(isinstance(node, ast.Global) and name in node.names for node in scopes.statements(tree.body, deep=True))


def _describe(name: str, bound: scopes.Binding, lines: list[bytes]) -> Binding | None:
    node = bound.statement
    if isinstance(node, Import):
        return Binding(IMPORTED, paths=([path for each, path in imported(node) if each == name][-1],))
    if isinstance(node, ast.ClassDef | Function):
        span = min(part.lineno for part in [node, *node.decorator_list]), node.end_lineno or node.lineno
        source = b"\n".join(lines[span[0] - 1 : span[1]])
        if isinstance(node, ast.ClassDef):
            kind, interface = "class", _members(node)
        else:
            kind, interface = "function", parameters(node)
        shape = signature_of(node) if isinstance(node, Function) else class_shape(bound.scope.child(node))
        hashes, paths = fingerprint.of_code(source, name, interface), tuple(forwarded_to(node, source))
        return Binding(kind, hashes, paths, lines=span, shape=shape)
    if isinstance(node, ast.Assign | ast.AnnAssign) and (value := node.value):
        span = node.lineno, value.end_lineno or value.lineno
        hashes = fingerprint.of_value(b"\n".join(lines[value.lineno - 1 : span[1]])[value.col_offset :], name)
        if bound.node is None:  # It is one of several that are unpacked.
            return Binding("value", hashes, lines=span)
        per_file = isinstance(value, ast.Call) and last_name(value) in _PER_FILE_FACTORIES
        constant = default_text(value) if span[0] == span[1] else None
        return Binding("value", hashes, tuple(paths_of(value, {})), per_file, lines=span, shape=constant)
    return None


def _choose(options: list[Binding]) -> Binding:
    """Of the bindings in different branches, the real one rather than its fallbacks."""
    paths = tuple(dict.fromkeys(path for option in options if option.kind == IMPORTED for path in option.paths))
    own = tuple(path for path in paths if path.startswith((".", "vllm.")))
    defined = [option for option in options if option.kind != IMPORTED]
    if own or not defined:
        return Binding(IMPORTED, paths=own or paths, has_fallback=bool(defined))
    best = max(defined, key=lambda option: (option.kind != "value", option.fingerprint.size))
    if len(options) == 1:
        return best
    return best._replace(paths=(), per_file=best.per_file or (bool(paths) and best.kind == "value"))


def _members(node: ast.ClassDef) -> list[str]:
    names = [ast.unparse(base).partition("[")[0].rpartition(".")[2] for base in node.bases]
    for member in node.body:
        match member:
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
                names.append(name)
            case ast.AnnAssign(target=ast.Name(id=name)) | ast.Assign(targets=[ast.Name(id=name)]):
                names.append(name)
    return names


def _is_cataloged(name: str) -> bool:
    dunder = name.startswith("__") and name.endswith("__")
    return name.isidentifier() and (not dunder or name in _VERSION_DUNDERS)
