"""The catalog's rows, and their text form. docs/catalog.md describes the format."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

FORMAT = 1

#: The release label of rows that ``aliasing learn`` adds for an install that the catalog does not know.
INSTALLED = "installed"

#: Kinds of a module's own rows.
MODULE_KINDS = frozenset({"module", "package"})
#: Kinds of a name that its module defines. A value is a constant, a type alias or any other assignment.
DEFINED_KINDS = frozenset({"class", "function", "value"})
#: A name that its module takes from elsewhere: an import, a re-export, or a deprecation shim.
IMPORTED = "import"
#: A package's row for one of its children.
SUBMODULE = "submodule"

_NONE = "-"
_CLOSED = "!"


class Place(NamedTuple):
    """A name in a module, or the module itself where ``name`` is empty."""

    module: str
    name: str = ""

    @classmethod
    def parse(cls, text: str) -> "Place":
        module, _, name = text.partition(":")
        return cls(module, name)

    def __str__(self) -> str:
        return f"{self.module}:{self.name}" if self.name else self.module


class Link(NamedTuple):
    """Points at the period of ``place`` that began in ``first``, which is empty for a place outside vLLM."""

    place: Place
    first: str = ""

    def __str__(self) -> str:
        return f"{self.place}@{self.first}" if self.first else str(self.place)


class Period(NamedTuple):
    """An unbroken run of releases in which one place held one thing.

    Following ``successor`` from period to period gives a definition's lineage. For an imported
    name it leads to the definition, and for a module to where that module moved whole.
    """

    place: Place
    kind: str
    first: str
    last: str | None = None  # None while the newest release has it
    successor: Link | None = None
    hint: str = ""  # what to use in its stead, for messages
    closed: bool = False  # a module that must stay missing, though some of its names live on


class Release(NamedTuple):
    """A release, with modules that it was the first to have: they place an install whatever version it reports."""

    version: str
    markers: tuple[str, ...] = ()


def header(title: str, number: int = FORMAT) -> str:
    return f"# aliasing {title}, format {number}\n"


def parse_periods(lines: Iterable[str]) -> Iterator[Period]:
    """Read blocks: a module's name on a line of its own, then its rows, each indented by a tab."""
    module = ""
    for line in lines:
        if not line.startswith("\t"):
            module = line
        elif not module.endswith(":"):  # Such a block holds facts of the API history.
            yield parse_row(module, line)


def parse_row(module: str, line: str) -> Period:
    _, name, kind, first, last, target, *hint = line.split("\t")
    successor = None
    if target not in (_NONE, _CLOSED):
        place, _, since = target.partition("@")
        successor = Link(Place.parse(place), since)
    return Period(
        Place(module, "" if kind in MODULE_KINDS else name),
        kind,
        first,
        None if last == _NONE else last,
        successor,
        "".join(hint),
        target == _CLOSED,
    )


def format_periods(periods: Iterable[Period]) -> Iterator[str]:
    """The lines for ``periods``, sorted by place. One place's periods keep their order, which must be oldest first."""
    module = None
    for period in sorted(periods, key=lambda period: period.place):
        if period.place.module != module:
            module = period.place.module
            yield f"{module}\n"
        target = _CLOSED if period.closed else str(period.successor or _NONE)
        fields = [period.place.name or ".", period.kind, period.first, period.last or _NONE, target]
        yield "\t".join(["", *fields, *([period.hint] if period.hint else [])]) + "\n"


def parse_releases(lines: Iterable[str]) -> list[Release]:
    rows = (line.split("\t") for line in lines if not line.startswith("#"))
    return [Release(version, tuple(markers)) for version, *markers in rows]


def format_releases(releases: Iterable[Release]) -> Iterator[str]:
    return ("\t".join([release.version, *release.markers]) + "\n" for release in releases)
