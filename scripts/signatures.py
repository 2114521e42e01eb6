"""Diffs the signatures of what users call, over every vLLM release in the catalog.

    python -m scripts.signatures

It rewrites tests/data/signature_changes.tsv, and a test then fails for each change that has no verdict.
Sources are parsed, never run.
"""

from __future__ import annotations

import ast
import functools
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from aliasing.catalog.store import Catalog
from aliasing.survey.fetch import source_tree

CHANGES = Path(__file__).resolve().parent.parent / "tests" / "data" / "signature_changes.tsv"

#: Each class, and the modules to look for it in.
CLASSES = {
    "LLM": ("vllm.entrypoints.llm",),
    "EngineArgs": ("vllm.engine.arg_utils",),
    "AsyncEngineArgs": ("vllm.engine.arg_utils",),
    "AsyncLLM": ("vllm.v1.engine.async_llm",),
    "SamplingParams": ("vllm.sampling_params",),
    "PoolingParams": ("vllm.pooling_params",),
    "LoRARequest": ("vllm.lora.request",),
    "CompilationConfig": ("vllm.config",),
    "WorkerWrapperBase": ("vllm.worker.worker_base", "vllm.v1.worker.worker_base"),
}
#: A class that only adds fields to another is diffed for what it adds.
_EXTENDS = {"AsyncEngineArgs": "EngineArgs"}
_REQUIRED = "(required)"


class Member(NamedTuple):
    position: int | None = None
    default: str | None = None
    awaited: bool = False


class Change(NamedTuple):
    owner: str  # "LLM" or "LLM.generate", or "envs"
    kind: str  # keyword, attribute or variable
    name: str
    change: str  # removed, default, position, or awaited (no longer)
    last: str  # the last release before the change
    before: str
    after: str


Surface = dict[tuple[str, str, str], Member]


class Source:
    def __init__(self, root: Path) -> None:
        self._root = root
        self.module = functools.cache(self._parse)

    def _parse(self, module: str) -> ast.Module | None:
        stem = self._root.joinpath(*module.split("."))
        path = next((path for path in (stem / "__init__.py", stem.with_suffix(".py")) if path.exists()), None)
        return ast.parse(path.read_bytes()) if path else None

    def find(self, module: str, name: str) -> tuple[str, ast.stmt] | None:
        """The statement that defines a name, following imports."""
        tree = self.module(module)
        for node in tree.body if tree else ():
            if name in _bound(node):
                return module, node
            if isinstance(node, ast.ImportFrom):
                for alias in node.names:
                    if (alias.asname or alias.name) == name:
                        return self.find(self._absolute(module, node), alias.name)
        return None

    def _absolute(self, module: str, node: ast.ImportFrom) -> str:
        parts = module.split(".")
        if self._root.joinpath(*parts).is_dir():
            parts.append("__init__")
        return ".".join([*(parts[: -node.level] if node.level else ()), *filter(None, [node.module])])

    def ancestry(self, module: str, name: str) -> list[tuple[str, ast.ClassDef]]:
        """A class and those of its bases that vLLM defines, bases first."""
        found = self.find(module, name)
        if not found or not isinstance(cls := found[1], ast.ClassDef):
            return []
        bases = [self.ancestry(found[0], base.id) for base in reversed(cls.bases) if isinstance(base, ast.Name)]
        return [*itertools.chain(*bases), (found[0], cls)]

    def default(self, module: str, node: ast.expr | None) -> str:
        """A default as text, seen through ``field(...)``, constants and references to another class's field."""
        match node:
            case None:
                return _REQUIRED
            case ast.Call(func=ast.Name(id="get_field"), args=[ast.Name(id=cls), ast.Constant(value=str(name))]):
                return self._field_default(module, cls, name) or ast.unparse(node)
            case ast.Attribute(value=ast.Name(id=cls), attr=name) if cls.endswith("Config"):
                return self._field_default(module, cls, name) or ast.unparse(node)
            case ast.Call(func=ast.Name(id="field" | "Field") | ast.Attribute(attr="field"), keywords=keywords):
                given = {keyword.arg: keyword.value for keyword in keywords}
                if factory := given.get("default_factory"):
                    if isinstance(factory, ast.Lambda):
                        return self.default(module, factory.body)
                    return {"dict": "{}", "list": "[]"}.get(ast.unparse(factory), f"{ast.unparse(factory)}()")
                return self.default(module, given.get("default") or next(iter(node.args), None))
            case ast.Name(id=name) if (found := self.find(module, name)) and isinstance(found[1], ast.Assign):
                return self.default(found[0], found[1].value)
        return ast.unparse(node)

    def _field_default(self, module: str, cls: str, name: str) -> str | None:
        for home, definition in reversed(self.ancestry(module, cls)):
            for node in definition.body:
                if isinstance(node, ast.AnnAssign) and name in _bound(node):
                    return self.default(home, node.value)
        return None


def _bound(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
        return [node.name]
    targets = node.targets if isinstance(node, ast.Assign) else [node.target] if isinstance(node, ast.AnnAssign) else []
    return [target.id for target in targets if isinstance(target, ast.Name)]


def _parameters(source: Source, module: str, function: ast.FunctionDef | ast.AsyncFunctionDef) -> dict[str, Member]:
    arguments = function.args
    positional = [*arguments.posonlyargs, *arguments.args]
    defaults = [*[None] * (len(positional) - len(arguments.defaults)), *arguments.defaults]
    pairs = [pair for pair in zip(positional, defaults, strict=True) if pair[0].arg not in ("self", "cls")]
    found = {arg.arg: Member(index, source.default(module, value)) for index, (arg, value) in enumerate(pairs)}
    for arg, value in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True):
        found[arg.arg] = Member(None, source.default(module, value))
    return found


def _class_surface(source: Source, owner: str, ancestry: list[tuple[str, ast.ClassDef]]) -> Surface:
    attributes: set[str] = set()
    awaited: dict[str, bool] = {}
    fields: dict[str, str] = {}
    methods: dict[str, dict[str, Member]] = {}
    for module, cls in ancestry:
        for node in cls.body:
            attributes.update(_bound(node))
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                awaited[node.name] = isinstance(node, ast.AsyncFunctionDef)
                if not any(ast.unparse(mark).endswith(("property", ".setter")) for mark in node.decorator_list):
                    methods[node.name] = _parameters(source, module, node)
                for part in ast.walk(node):
                    match part:
                        case ast.Attribute(value=ast.Name(id="self"), attr=name, ctx=ast.Store()):
                            attributes.add(name)
            elif isinstance(node, ast.AnnAssign):
                text = ast.unparse(node)
                if not any(mark in text for mark in ("init=False", "ClassVar", "PrivateAttr")):
                    fields.update(dict.fromkeys(_bound(node), source.default(module, node.value)))
    built = {name: Member(index, default) for index, (name, default) in enumerate(fields.items())}
    surface = {(owner, "keyword", name): member for name, member in methods.pop("__init__", built).items()}
    surface |= {(owner, "attribute", name): Member(awaited=awaited.get(name, False)) for name in attributes}
    for method, parameters in methods.items():
        if not method.startswith("_"):
            surface |= {(f"{owner}.{method}", "keyword", name): member for name, member in parameters.items()}
    return {key: member for key, member in surface.items() if not key[2].startswith("_")}


def surface(root: Path) -> Surface:
    """Every public parameter, attribute and variable of one release."""
    source = Source(root)
    found: Surface = {}
    for owner, modules in CLASSES.items():
        ancestry = next(filter(None, (source.ancestry(module, owner) for module in modules)), [])
        found |= _class_surface(source, owner, ancestry)
    match source.find("vllm.envs", "environment_variables"):
        case (_, ast.AnnAssign(value=ast.Dict(keys=keys)) | ast.Assign(value=ast.Dict(keys=keys))):
            names = [str(key.value) for key in keys if isinstance(key, ast.Constant)]
            found |= {("envs", "variable", name): Member() for name in names if name.startswith("VLLM_")}
        case _:
            raise SystemExit(f"{root} has no table of variables in vllm.envs")
    return found


def changes(surfaces: dict[str, Surface]) -> Iterator[Change]:
    """What the newest release lacks, and each change of default or position in what it still has."""
    newest = surfaces[next(reversed(surfaces))]
    for key in sorted({key for found in surfaces.values() for key in found}):
        owner, kind, name = key
        cls, dot, method = owner.partition(".")
        if cls in _EXTENDS and any((_EXTENDS[cls] + dot + method, kind, name) in found for found in surfaces.values()):
            continue
        history = [(version, found[key]) for version, found in surfaces.items() if key in found]
        now = newest.get(key)
        if now is None:
            # The verdict on a method covers its parameters, and that on a field its attribute.
            if method and (cls, "attribute", method) not in newest:
                continue
            field = (owner, "keyword", name)
            if kind == "attribute" and field not in newest and any(field in found for found in surfaces.values()):
                continue
            yield Change(*key, "removed", history[-1][0], history[-1][1].default or "", "")
        for (version, before), (_, after) in itertools.pairwise(history if now else ()):
            if before.default != after.default and before.default != _REQUIRED:
                yield Change(*key, "default", version, str(before.default), str(after.default))
            if before.awaited and not after.awaited:
                yield Change(*key, "awaited", version, "", "")
        # A removed parameter has moved only if another now takes what is passed in its place.
        taken = {member.position for other, member in newest.items() if other[0] == owner}
        places = [(version, old.position) for version, old in history if old.position is not None]
        if moves := [(version, at) for version, at in places if (at != now.position if now else at in taken)]:
            place = "" if now is None else "keyword only" if now.position is None else str(now.position)
            yield Change(*key, "position", moves[-1][0], str(min(at for _, at in moves)), place)


def read_changes() -> list[Change]:
    return [Change(*line.split("\t")) for line in CHANGES.read_text().splitlines()[1:]]


def main() -> None:
    surfaces = {release.version: surface(source_tree(release.version)) for release in Catalog().releases}
    CHANGES.write_text("".join("\t".join(row) + "\n" for row in [Change._fields, *changes(surfaces)]))


if __name__ == "__main__":
    main()
