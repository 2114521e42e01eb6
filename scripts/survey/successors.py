"""Evidence on what became of a member, from the sources of the releases on either side."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Callable, Iterable
from difflib import SequenceMatcher
from pathlib import Path

from aliasing.catalog.periods import Place
from aliasing.source.scopes import Function

#: A release, the classes that may define the method, and its name.
Method = tuple[str, list[Place], str]

_PROBE = re.compile(rb"""(?:has|get)attr\(\s*[^,()]+(?:\(\))?,\s*["'](\w+)["']""")
_PLAIN_DECORATOR = re.compile(r"property|method$|cache|override|deprecated|contextmanager|inference_mode|no_grad")
_SIMILAR_NAMES, _SIMILAR_BODIES = 0.7, 0.9
_TELLING = 5  # words

_DENIALS = Path(__file__).with_name("not_renamed.tsv").read_text(encoding="utf-8").splitlines()
#: Pairs that look like a rename, and are none.
NOT_RENAMED = {tuple(line.split("\t")[:2]) for line in _DENIALS if not line.startswith("#")}


def similar(name: str, others: Iterable[str]) -> str | None:
    """The other name that is most like it, if one is like it at all."""
    ratios = {other: SequenceMatcher(None, name, other).ratio() for other in sorted(others)}
    best = max(ratios, key=ratios.__getitem__, default=None)
    return best if best and ratios[best] >= _SIMILAR_NAMES else None


def on_the_same_subject(name: str, others: Iterable[str]) -> str | None:
    """The other name that has most of its words, if that is at least two and half of them."""
    own = set(name.split("_")) - {"get", "set", "is", "has", "maybe", "for", "to", "from", "num"}
    counts = {other: len(own.intersection(other.split("_"))) for other in sorted(others) if not other.startswith("_")}
    best = max(counts, key=counts.__getitem__, default=None)
    return best if best and counts[best] >= max(2, len(own) / 2) else None


class Sources:
    def __init__(self, tree_of: Callable[[str], Path]) -> None:
        self._tree_of = functools.cache(tree_of)
        self._probed = functools.cache(self._read_probes)
        self._classes = functools.lru_cache(256)(self._read_classes)
        self._shown: set[tuple[str, str, str]] = set()

    def probes(self, release: str, name: str) -> bool:
        """Whether the release looks for an attribute of that name with ``hasattr`` or ``getattr``."""
        return name.encode() in self._probed(release)

    def is_renamed(self, old: Method, new: Method) -> bool:
        """Whether the two have the same annotations and decorators, and all but the same body.

        A body that says nothing, as an abstract method's, is no evidence. Then the names must be alike, or another
        class must show the same rename in the same release.
        """
        before, after = self._find(old), self._find(new)
        if before is None or after is None or _header(before) != _header(after):
            return False
        rename, bodies = (before.name, after.name, new[0]), (_body(before), _body(after))
        if min(map(len, bodies)) < _TELLING:
            return rename in self._shown or (bodies[0] == bodies[1] and bool(similar(before.name, [after.name])))
        if SequenceMatcher(None, *bodies, autojunk=False).ratio() >= _SIMILAR_BODIES:
            self._shown.add(rename)
        return rename in self._shown

    def is_registered(self, method: Method) -> bool:
        """Whether a decorator may hand it to a library that calls it, as that of a validator does."""
        function = self._find(method)
        decorators = map(ast.unparse, function.decorator_list if function else ())
        return not all(map(_PLAIN_DECORATOR.search, decorators))

    def passes_on_to(self, method: Method) -> str:
        """The member of its own object that it is only another name for, if it is one. It may warn first."""
        function = self._find(method)
        if function is None or not all(map(_only_tells, function.body[:-1])):
            return ""
        value = getattr(function.body[-1], "value", None)
        own = [each.arg for each in (*function.args.args[1:], *function.args.kwonlyargs)]
        if isinstance(value, ast.Call):
            if [ast.unparse(each) for each in (*value.args, *(keyword.value for keyword in value.keywords))] != own:
                return ""
            value = value.func
        is_own = isinstance(value, ast.Attribute) and ast.unparse(value.value) in ("self", "cls")
        return value.attr if isinstance(value, ast.Attribute) and is_own else ""

    def handed_over(self, old: Method, new: Method) -> str:
        """The method that has taken over its work: one that it now passes on to, and that is new or used to call it."""
        heir = self.passes_on_to(new)
        own, before, after = self._find(new), self._find((*old[:2], heir)), self._find((*new[:2], heir))
        if own is None or after is None or _header(own) != _header(after) or self.passes_on_to(old):
            return ""
        return heir if before is None or own.name in _body(before) else ""

    def _find(self, method: Method) -> Function | None:
        release, places, name = method
        classes = (self._classes(release, place.module).get(place.name) for place in places)
        members = (member for cls in classes if cls for member in cls.body)
        return next((each for each in members if isinstance(each, Function) and each.name == name), None)

    def _read_classes(self, release: str, module: str) -> dict[str, ast.ClassDef]:
        stem = self._tree_of(release).joinpath(*module.split("."))
        paths = [path for path in (stem / "__init__.py", stem.with_suffix(".py")) if path.is_file()]
        nodes = ast.walk(ast.parse(paths[0].read_bytes())) if paths else ()
        return {node.name: node for node in nodes if isinstance(node, ast.ClassDef)}

    def _read_probes(self, release: str) -> set[bytes]:
        return {name for path in self._tree_of(release).rglob("*.py") for name in _PROBE.findall(path.read_bytes())}


def _only_tells(statement: ast.stmt) -> bool:
    """Whether it is a docstring or a warning."""
    value = statement.value if isinstance(statement, ast.Expr) else None
    return isinstance(value, ast.Constant) or (isinstance(value, ast.Call) and "warn" in ast.unparse(value.func))


def _header(function: Function) -> list[str]:
    """Without how the types are spelled: ``Optional[List[int]]`` is ``list[int] | None``."""
    decorators = [each for each in function.decorator_list if "deprecated" not in ast.unparse(each)]
    parts = [function.args, *decorators, *filter(None, [function.returns])]
    words = re.findall(r"\w+", " ".join(map(ast.unparse, parts)).lower())
    return [word for word in words if word not in ("optional", "union", "none")]


def _body(function: Function) -> list[str]:
    statements = function.body[bool(ast.get_docstring(function)) :]
    if any(isinstance(statement, ast.Raise) for statement in statements):
        return []
    return re.findall(r"\w+", re.sub(rf"\b{function.name}\b", "itself", "\n".join(map(ast.unparse, statements))))
