"""Makes data/members.tsv from the sources of every release in the catalog. Run it after the catalog has changed.

    python -m aliasing.tools.analysis.member_survey

Classes are read by pattern, since vLLM's code is uniformly formatted and parsing every release takes half an hour.
"""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from aliasing.catalog.resolver import Resolver
from aliasing.catalog.stints import Place, header
from aliasing.catalog.store import Catalog
from aliasing.compat import resolvers
from aliasing.storage import write_atomically
from aliasing.tools.analysis.member_history import ADDED, BASE, GONE, PATH

_LONG_STRINGS_AND_COMMENTS = re.compile(r'""".*?"""|(?:^| )#[^\n]*', re.DOTALL | re.MULTILINE)
_CLASS = re.compile(r"^class (\w+)(?:\((.*?)\))?:(.*?)(?=^[^\s)]|\Z)", re.DOTALL | re.MULTILINE)
_METHOD = re.compile(r"^    (?:async )?def (\w+)\((.*?)\)\s*(?:->[^:]*)?:(?: \.\.\.)? *$", re.DOTALL | re.MULTILINE)
_FIELD = re.compile(r"^    (?!else|try|finally)(\w+)(?::| =)", re.MULTILINE)

#: For each member, its parameters; none for a field. A base is a member too, with BASE before its name.
Members = dict[str, frozenset[str]]
_NONE: frozenset[str] = frozenset()


@functools.cache
def _parameters(text: str) -> frozenset[str]:
    try:
        function = ast.parse(f"def f({text}): ...").body[0]
    except SyntaxError:
        return _NONE
    assert isinstance(function, ast.FunctionDef)
    given = function.args
    return frozenset(part.arg for part in [*given.posonlyargs, *given.args, *given.kwonlyargs]) - {"self", "cls"}


@functools.lru_cache(maxsize=8000)  # Most files are the same as in the release before.
def classes_in(text: str) -> list[tuple[str, Members]]:
    found = []
    for name, bases, body in _CLASS.findall(_LONG_STRINGS_AND_COMMENTS.sub("", text)):
        members = dict.fromkeys(_FIELD.findall(body), _NONE)
        members |= {method: _parameters(parameters) for method, parameters in _METHOD.findall(body)}
        members |= {
            BASE + base: _NONE for base in re.findall(r"(?:^|,)\s*(\w+)(?![\w.=])", re.sub(r"\[.*?\]", "", bases))
        }
        found.append((name, members))
    return found


def _release(package: Path, resolver: Resolver) -> dict[Place, Members]:
    """Each class under the last place of its lineage, as are its bases."""

    @functools.cache
    def identity(place: Place) -> Place | None:
        row = next(filter(resolver.has_begun, reversed(resolver.catalog.stints(place))), None)
        lineage = resolver.lineage(row) if row else ()
        return lineage[-1].place if lineage and lineage[-1].kind in ("class", "function") else None

    found: dict[Place, Members] = {}
    for path in sorted(package.rglob("*.py")):
        module = ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__")
        for name, members in classes_in(path.read_text(encoding="utf-8")):
            if key := identity(Place(module, name)):
                bases = (identity(Place(module, member[1:])) for member in members if member.startswith(BASE))
                own = {member: shape for member, shape in members.items() if not member.startswith(BASE)}
                # A deprecated name for a class shares its lineage, and must not displace its members.
                found[key] = (
                    found.get(key, {}) | own | {f"{BASE}{base}": _NONE for base in bases if base and base != key}
                )
    return found


def history(releases: Iterable[tuple[str, dict[Place, Members]]]) -> Iterator[str]:
    """The file's lines. A class that is gone keeps its row only if it was ever a base."""
    events: dict[Place, dict[tuple[str, str], str]] = {}
    before: dict[Place, Members] = {}
    bases: set[str] = set()
    previous = ""
    for version, classes in releases:
        for place, members in before.items():
            now = classes.get(place, {})
            bases.update(member[1:] for member in members if member.startswith(BASE))
            for member, parameters in members.items():
                changes = [(member, GONE)]
                if member in now:
                    changes = [
                        (f"{member}.{name}", GONE if name in parameters else ADDED) for name in parameters ^ now[member]
                    ]
                if changes:
                    events.setdefault(place, {}).update(dict.fromkeys(changes, previous))
        before, previous = classes, version
    module = ""
    for place in sorted(place for place in events if place in before or str(place) in bases):
        if place.module != module:
            module = place.module
            yield f"{module}\n"
        yield (
            "\t".join(["", place.name, *(f"{m}{mark}{last}" for (m, mark), last in sorted(events[place].items()))])
            + "\n"
        )


def main() -> None:
    from aliasing.survey.fetch import source_tree

    catalog = Catalog()
    versions = [release.version for release in catalog.releases]
    releases = ((v, _release(source_tree(v) / "vllm", resolvers.for_release(v, catalog))) for v in versions)
    write_atomically(PATH, (header(f"members up to {versions[-1]}") + "".join(history(releases))).encode())


if __name__ == "__main__":
    main()
