"""The catalog's rows, and their text form.

A *period* is an unbroken run of releases in which one place held one thing. A block is a module's name, then a row for
each period, indented by a tab: name, kind, first release, last release, successor and, sometimes, a hint.

vllm.model_executor.layers.fused_moe.layer
    FusedMoE    class    0.6.3    0.23.0    vllm.model_executor.layers.fused_moe.layer:FusedMoE@0.24.0
    FusedMoE    function    0.24.0    0.26.0    vllm.model_executor.layers.fused_moe.layer:FusedMoEFactory@0.27.0
    FusedMoEFactory    function    0.27.0    -    -

A last release of ``-`` means that the newest has it. A successor is ``module:name@first``, which names another period,
or ``-`` for none. Without ``@first`` it is outside vLLM. ``!`` marks a module that stays missing although some of its
names moved.

- ``class``, ``function``, ``value``: a name that the module defines at run time, private ones too. Its successor is its
  next period, which a change of kind also begins.
- ``import``: a name that the module takes from elsewhere. Its successor is the definition or module that it denotes.
- ``module``, ``package``: the module itself, under the name ``.``. It has a successor only if it moved whole.
- ``submodule``: a package's child. It has none.

``import`` rows cover re-exports, star imports, ``Old = New``, lazy tables, ``__getattr__`` shims, and whatever a module
imports from vLLM. Incidental imports in kernels, benchmarks and ``third_party`` are left out, and so are those from
other libraries. A name that a module picks by hardware, or computes in ``__getattr__``, counts as its own definition:
``vllm.platforms.current_platform``, and each variable of ``vllm.envs``.
"""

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
