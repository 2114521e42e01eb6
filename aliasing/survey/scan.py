"""The names that one source file binds at run time. The file is parsed, never run."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from aliasing.catalog.stints import IMPORTED
from aliasing.survey import fingerprint
from aliasing.survey.fingerprint import Fingerprint
from aliasing.survey.forwarding import Function, forwarded_to, parameters
from aliasing.survey.lazy import lazy_names
from aliasing.survey.references import imported, imports_within, paths_of, strings_in

_VERSION_DUNDERS = frozenset({"__version__", "__version_tuple__", "__commit__", "__commit_id__"})
_PER_FILE_FACTORIES = frozenset(
    {
        "init_logger",
        "getLogger",
        "get_logger",
        "LazyLoader",
        "PlaceholderModule",
        "TypeVar",
        "ParamSpec",
        "TypeVarTuple",
    }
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


class Scan(NamedTuple):
    bindings: dict[str, Binding]
    stars: tuple[str, ...]  # paths that end in "*"
    exported: tuple[str, ...] | None  # __all__


def top_level_names(source: bytes | str) -> dict[str, str]:
    """Each run-time name of a module, with its kind: class, function, value or import. Raises SyntaxError.

    Star imports are not expanded, as that takes other files; ``scan(source).stars`` lists them.
    """
    return {name: binding.kind for name, binding in scan(source).bindings.items()}


def scan(source: bytes | str) -> Scan:
    source = source.encode() if isinstance(source, str) else source
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # bad escapes in someone else's strings
        tree = ast.parse(source)
    reader = _Reader(source.splitlines())
    reader.read(tree.body, conditional=False)
    return reader.result()


class _Reader:
    def __init__(self, lines: list[bytes]) -> None:
        self._lines = lines
        self._bound: dict[str, list[Binding]] = {}  # several where branches bind the name
        self._assigned: dict[str, ast.expr] = {}
        self._typing_only: dict[str, list[str]] = {}
        self._stars: list[str] = []
        self._exported: list[str] | None = None
        self._hook: ast.FunctionDef | None = None

    def result(self) -> Scan:
        bindings = {name: _choose(options) for name, options in self._bound.items()}
        for name in self._typing_only.keys() & bindings.keys():
            if bindings[name].kind == "value":  # ``else: Name = Any`` stands in for the import
                bindings[name] = bindings[name]._replace(paths=(), per_file=True)
        if self._hook:
            for name, paths in lazy_names(self._hook, self._assigned, self._exported or (), self._typing_only).items():
                kind = IMPORTED if paths else "value"
                bindings.setdefault(name, Binding(kind, paths=tuple(dict.fromkeys(paths)), per_file=True, lazy=True))
        return Scan(
            {name: binding for name, binding in bindings.items() if _is_cataloged(name)},
            tuple(self._stars),
            None if self._exported is None else tuple(self._exported),
        )

    def read(self, body: list[ast.stmt], conditional: bool) -> None:
        for node in body:
            for name, binding in self._bindings(node):
                earlier = self._bound.get(name, [])
                # ``f = wrap(f)`` is still the function f.
                wraps = binding.kind == "value" and any(other.kind in ("class", "function") for other in earlier)
                self._bound[name] = [*earlier, binding] if conditional or wraps else [binding]
            for block in self._blocks(node):
                self.read(block, conditional=True)

    def _blocks(self, node: ast.stmt) -> list[list[ast.stmt]]:
        match node:
            case ast.If():
                test = ast.unparse(node.test).replace("typing.", "")
                if test == "TYPE_CHECKING":
                    self._typing_only.update(imports_within(ast.Module(node.body, [])))
                    return [node.orelse]
                if test == "__name__ == '__main__'":
                    return [node.orelse]
                return [node.body] if test == "not TYPE_CHECKING" else [node.body, node.orelse]
            case ast.Try():
                return [node.body, *(handler.body for handler in node.handlers), node.orelse, node.finalbody]
            case ast.With():
                return [node.body]
        return []

    def _bindings(self, node: ast.stmt) -> Iterator[tuple[str, Binding]]:
        match node:
            case ast.Import() | ast.ImportFrom():
                for name, path in imported(node):
                    if name == "*":
                        self._stars.append(path)
                    else:
                        yield name, Binding(IMPORTED, paths=(path,))
            case ast.FunctionDef(name="__getattr__"):
                self._hook = node
            case ast.ClassDef() | ast.FunctionDef() | ast.AsyncFunctionDef():
                yield node.name, self._code(node)
            case ast.AugAssign(target=ast.Name(id="__all__")):
                self._exported = [*(self._exported or ()), *strings_in(node.value)]
            case ast.Assign():
                for target in node.targets:
                    yield from self._values(target, node.value)
            case ast.AnnAssign(value=ast.expr() as value):
                yield from self._values(node.target, value)
            case ast.Delete():
                for name in (target.id for target in node.targets if isinstance(target, ast.Name)):
                    self._bound.pop(name, None)

    def _code(self, node: ast.ClassDef | Function) -> Binding:
        lines = min(part.lineno for part in [node, *node.decorator_list]), node.end_lineno or node.lineno
        source = b"\n".join(self._lines[lines[0] - 1 : lines[1]])
        kind, interface = (
            ("class", _members(node)) if isinstance(node, ast.ClassDef) else ("function", parameters(node))
        )
        hashes = fingerprint.of_code(source, node.name, interface)
        return Binding(kind, hashes, tuple(forwarded_to(node, source)), lines=lines)

    def _values(self, target: ast.expr, value: ast.expr) -> Iterator[tuple[str, Binding]]:
        lines = target.lineno, value.end_lineno or value.lineno
        source = b"\n".join(self._lines[value.lineno - 1 : lines[1]])[value.col_offset :]
        if isinstance(target, ast.Name):
            if target.id == "__all__":
                self._exported = strings_in(value)
            self._assigned[target.id] = value
            called = ast.unparse(value.func).rpartition(".")[2] if isinstance(value, ast.Call) else ""
            hashes = fingerprint.of_value(source, target.id)
            paths = tuple(paths_of(value, {}))
            yield target.id, Binding("value", hashes, paths, per_file=called in _PER_FILE_FACTORIES, lines=lines)
        elif isinstance(target, ast.Tuple | ast.List):
            for name in (part.id for part in target.elts if isinstance(part, ast.Name)):
                yield name, Binding("value", fingerprint.of_value(source, name), lines=lines)


def _choose(options: list[Binding]) -> Binding:
    """Of the bindings in different branches, the real one rather than its fallbacks."""
    paths = tuple(dict.fromkeys(path for option in options if option.kind == IMPORTED for path in option.paths))
    own = tuple(path for path in paths if path.startswith((".", "vllm.")))
    defined = [option for option in options if option.kind != IMPORTED]
    if own or not defined:
        return Binding(IMPORTED, paths=own or paths)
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
