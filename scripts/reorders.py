"""Makes aliasing/catalog/data/reorders.tsv from the sources of every release. Run it after the catalog has changed.

Definitions are cut out by pattern, since vLLM's code is uniformly formatted and parsing every release is too slow.
"""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Iterator
from importlib.util import resolve_name
from pathlib import Path
from typing import NamedTuple

from aliasing.catalog.reorders import PATH, Reorder, format_row
from aliasing.catalog.resolver import Resolver
from aliasing.catalog.stints import IMPORTED, Place, Stint, header
from aliasing.catalog.store import Catalog
from aliasing.compat import resolvers
from aliasing.compat.verdicts import lookup as verdicts
from aliasing.storage import write_atomically
from aliasing.survey.fetch import source_tree
from aliasing.tools.analysis import adapters
from aliasing.tools.analysis.scopes import Function, last_name
from aliasing.tools.analysis.signatures import Signature

_CODE = ("class", "function")
_LONG_STRINGS = re.compile(r'""".*?"""', re.DOTALL)
_DEFINITION = re.compile(
    r"^(?:@.*\n(?:[ )\]}#].*\n)*)*(?:class|def|async def) (\w+).*\n(?:[ )\]}#].*\n|\n)*", re.MULTILINE
)
_NO_FIELDS = frozenset({"ABC", "Generic", "Protocol", "object"})
_RECORD_BASES = frozenset({"NamedTuple", "Struct"})


class Parameters(NamedTuple):
    positional: tuple[str, ...] = ()
    keyword_only: tuple[str, ...] = ()
    are_fields: bool = False  # which a dataclass inherits, unlike the parameters of a written constructor


class Shape(NamedTuple):
    """What one definition says of the arguments that it takes."""

    own: Parameters
    base: str = ""  # the class whose fields come first, or whose constructor it inherits


def first_misplaced(old: Parameters, new: Parameters) -> int | None:
    """The first position that has come to mean something else. A parameter that was only renamed has not."""
    before, after = ([name.strip("_") for name in (*each.positional, *each.keyword_only)] for each in (old, new))
    for index in range(min(len(old.positional), len(new.positional))):
        if before[index] != after[index] and (before[index] in after or after[index] in before):
            return index
    return None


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
    return Shape(Parameters(signature.positional, signature.keyword_only))


def _class_shape(cls: ast.ClassDef) -> Shape | None:
    bases = [last_name(base.value if isinstance(base, ast.Subscript) else base) for base in cls.bases]
    parents = [base for base in bases if base not in _NO_FIELDS | _RECORD_BASES]
    is_record = bool({"dataclass", "config"} & set(map(last_name, cls.decorator_list)) or _RECORD_BASES & set(bases))
    if not is_record:
        return Shape(Parameters(), *parents[:1])
    if len(parents) > 1:
        return None
    by_keyword = "kw_only=True" in "".join(map(ast.unparse, [*cls.decorator_list, *cls.keywords]))
    positional: list[str] = []
    keyword_only: list[str] = []
    for field in (node for node in cls.body if isinstance(node, ast.AnnAssign)):
        text = ast.unparse(field)
        if "KW_ONLY" in text:
            by_keyword = True
        elif "ClassVar" not in text and "init=False" not in text:
            (keyword_only if by_keyword or "kw_only=True" in text else positional).append(last_name(field.target))
    return Shape(Parameters(tuple(positional), tuple(keyword_only), are_fields=True), *parents)


@functools.cache
def definitions_in(text: str) -> dict[str, str]:
    return {match[1]: match[0] for match in _DEFINITION.finditer(_LONG_STRINGS.sub('""', text) + "\n")}


class Release:
    def __init__(self, resolver: Resolver, folder: Path) -> None:
        self._resolver = resolver
        self._folder = folder
        self._definitions = functools.cache(lambda module: definitions_in(self._file(module).read_text("utf-8")))

    def _file(self, module: str) -> Path:
        stem = self._folder.joinpath(*module.split("."))
        return stem / "__init__.py" if (stem / "__init__.py").exists() else stem.with_suffix(".py")

    def _origin(self, module: str, name: str) -> Place:
        """Where the module has the name from. The catalog leaves out what models and kernels import."""
        file = self._file(module)
        statement = re.search(rf"^from (\S+) import (?:\([^)]*|.*)\b{name}\b", file.read_text("utf-8"), re.MULTILINE)
        package = module if file.name == "__init__.py" else module.rpartition(".")[0]
        return Place(resolve_name(statement[1], package) if statement else module, name)

    def _is_in_force(self, stint: Stint) -> bool:
        return self._resolver.has_begun(stint) and not self._resolver.has_ended(stint)

    def parameters(self, lineage: tuple[Stint, ...]) -> Parameters | None:
        """Those that the lineage's definition has in this release."""
        stint = next((each for each in lineage if each.kind in _CODE and self._is_in_force(each)), None)
        source = stint and self._definitions(stint.place.module).get(stint.place.name)
        shape = shape_of(source) if source else None
        if stint is None or shape is None or not shape.base:
            return shape.own if shape else None
        rows = filter(self._is_in_force, self._resolver.catalog.stints(self._origin(stint.place.module, shape.base)))
        base = next((self.parameters(self._resolver.lineage(row)) for row in rows if row != stint), None)
        if base is None or not shape.own.are_fields:
            return base
        if not base.are_fields:
            return shape.own
        added = tuple(name for name in shape.own.positional if name not in base.positional)
        return Parameters(base.positional + added, base.keyword_only + shape.own.keyword_only, are_fields=True)


def _is_adapted(place: Place) -> bool:
    forms = [form.name for form in adapters.FORMS if adapters.POSITIONS in form.parameters]
    return place.name in forms or verdicts.owner_of(str(place)) is not None


def rows(catalog: Catalog, releases: dict[str, Release]) -> Iterator[str]:
    versions = list(releases)
    resolver = resolvers.for_release(versions[-1], catalog)
    module = ""
    for stint in catalog:
        if stint.kind not in (*_CODE, IMPORTED) or not (stint.last and stint.successor) or _is_adapted(stint.place):
            continue
        lineage = resolver.lineage(stint)
        old = releases[stint.last].parameters(lineage)
        if not old or not old.positional:
            continue
        later = [row for row in catalog.stints(stint.place) if catalog.rank(row.first) > catalog.rank(stint.last)]
        changes: dict[str, Reorder | None] = {}
        current = None
        for version in versions[versions.index(stint.last) + 1 : versions.index(later[0].first) if later else None]:
            new = releases[version].parameters(lineage)
            index = first_misplaced(old, new) if new else None
            found = None
            if new and index is not None:
                found = Reorder(stint.place, stint.last, index, old.positional[index], new.positional[index])
            if found != current:
                changes[version] = current = found
        if changes:
            if stint.place.module != module:
                module = stint.place.module
                yield f"{module}\n"
            yield format_row(stint, changes)


def main() -> None:
    catalog = Catalog()
    versions = [release.version for release in catalog.releases]
    releases = {each: Release(resolvers.for_release(each, catalog), source_tree(each)) for each in versions}
    write_atomically(PATH, (header("reorders") + "".join(rows(catalog, releases))).encode())


if __name__ == "__main__":
    main()
