"""What is known of one package for one library, before the rules weigh it. Releases are those of its catalog."""

from typing import NamedTuple

#: A release and what shows it, or two empty strings.
Shown = tuple[str, str]
NOTHING: Shown = "", ""


class Requirement(NamedTuple):
    text: str = ""
    admitted: tuple[str, ...] = ()  # oldest first; empty if there is no requirement
    is_capped: bool = False


class Day(NamedTuple):
    """Of the package's own release."""

    text: str = ""  # empty if the package is not in the table
    release: str = ""  # the library's newest on that day; CURRENT if the catalog does not have that yet
    is_exact: bool = False  # If not, the package came out on that day or later.


class Code(NamedTuple):
    is_used: bool = False
    #: Each release after which some of its code fails, oldest first. Dead code does not count.
    limits: tuple[Shown, ...] = ()
    imports_until: Shown = NOTHING  # the oldest of those that importing the package itself runs into
    knows: Shown = NOTHING  # the latest release that it tests for, or uses something of
    needs: str = ""  # It cannot be imported before this release, and uses nothing that had gone by then.
    probes: frozenset[str] = frozenset()
    may_be_old: bool = False


class Evidence(NamedTuple):
    name: str  # of the distribution, or else of the package
    requirement: Requirement = Requirement()
    day: Day = Day()
    code: Code = Code()
