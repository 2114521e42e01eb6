"""Answers "where is this name now?" for one vLLM. The import hook and every command ask here."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from aliasing.catalog.periods import DEFINED_KINDS, IMPORTED, INSTALLED, SUBMODULE, Period, Place
from aliasing.catalog.placing import Position, is_fork
from aliasing.catalog.store import Catalog
from aliasing.catalog.trees import Tree

Status = Literal["present", "served", "adapted", "removed", "unknown"]


class Resolution(NamedTuple):
    """What a place resolves to.

    ``present``: this vLLM has it. ``served``: it is at ``home``; a served module with no home was split.
    ``adapted``: ``home`` is a stand-in of ours. ``removed``: it has no successor here.
    ``unknown``: no release up to this one had it, or it is missing although the nearest known release has it.
    """

    status: Status
    place: Place
    home: Place | None = None
    lineage: tuple[Period, ...] = ()  # starts with the place's own period

    @property
    def is_served(self) -> bool:
        return self.status in ("served", "adapted")


class Resolver:
    """``stand_ins`` maps a definition's place to an object that takes its role where vLLM no longer has it there."""

    def __init__(self, catalog: Catalog, tree: Tree, position: Position, stand_ins: Mapping[Place, Place]) -> None:
        self.catalog = catalog
        self.tree = tree
        self.position = position
        self.lineage = catalog.lineage
        self._stand_ins = stand_ins
        self._now = catalog.rank(position.release)
        self._answers: dict[Place, Resolution] = {}
        #: The catalog's release that it is, or is most like.
        self.nearest = catalog.releases[int(self._now)].version
        #: Whether it may differ from that release: a later one, a nightly or a fork, learned or not.
        self.is_unseen = not position.known or position.release == INSTALLED or is_fork(tree.version)
        #: For each definition that has been found at a home which the catalog lacks, where the catalog has it.
        self.origins: dict[Place, Place] = {}

    def resolve(self, place: Place) -> Resolution:
        answer = self._answers.get(place)
        if answer is None:
            answer = self._resolve_name(place) if place.name else self._resolve_module(place)
            if answer.lineage:
                self._answers[place] = answer
        return answer

    def resolve_missed(self, place: Place) -> Resolution:
        """For a name that its module has turned out to lack, whatever its file mentions."""
        return self.resolve(place)

    def successors(self, module: str) -> list[str]:
        """The modules that hold definitions which have left ``module``."""
        homes = {
            answer.home.module for answer in self._definitions(module) if answer.status == "served" and answer.home
        }
        return sorted(homes - {module})

    def has_begun(self, period: Period) -> bool:
        return self.catalog.rank(period.first) <= self._now

    def has_ended(self, period: Period) -> bool:
        return self.is_after(period.last)

    def is_after(self, release: str | None) -> bool:
        return self.catalog.rank(release) < self._now

    def is_before(self, release: str) -> bool:
        """False for what is no release."""
        return self.catalog.knows(release) and self._now < self.catalog.rank(release)

    def is_in_force(self, period: Period) -> bool:
        return self.has_begun(period) and not self.has_ended(period)

    def in_force(self, place: Place) -> list[Period]:
        return list(filter(self.is_in_force, self.catalog.periods(place)))

    def definition(self, place: Place) -> Period | None:
        """Where this vLLM should define what the place has held. It goes by the catalog alone."""
        for period in filter(self.has_begun, reversed(self.catalog.periods(place))):
            for step in self.catalog.follow(period):
                if step.kind in DEFINED_KINDS and self.is_in_force(step):
                    return step
        return None

    def latest(self, place: Place) -> Period | None:
        """The last thing that ``place`` held, up to this vLLM."""
        return next(filter(self.has_begun, reversed(self.catalog.periods(place))), None)

    def _holds(self, period: Period) -> bool:
        """Whether this vLLM has the period's place, with that thing in it and not a later or earlier namesake."""
        latest = self.latest(period.place)
        if latest is not None and latest != period and not self.has_ended(latest) and not self.is_one(latest, period):
            return False
        if self.tree.has(period.place):
            return True
        return self.is_in_force(period) and bool(period.place.name) and self.tree.is_open(period.place.module)

    def is_one(self, one: Period, other: Period) -> bool:
        return self.lineage(one)[-1] == self.lineage(other)[-1]

    def _home(self, lineage: tuple[Period, ...]) -> Period | None:
        """The first later home that this vLLM has, trying those last that it should already have left."""
        homes = [period for period in lineage[1:] if period.place != lineage[0].place]
        if self.position.known:
            # Of the homes that it has left, a known release keeps at most a mention, under TYPE_CHECKING.
            homes = [period for period in homes if not self.has_ended(period)]
        return next(filter(self._holds, sorted(homes, key=self.has_ended)), None)

    def _found(self, lineage: tuple[Period, ...]) -> Place | None:
        """A home that the catalog does not have."""
        return None

    def _resolve_name(self, place: Place) -> Resolution:
        period = self.latest(place)
        if period is None:
            return Resolution("present" if self.tree.has(place) else "unknown", place)
        lineage = self.lineage(period)
        if not self.has_ended(period) and self._holds(period):
            return Resolution("present", place, place, lineage)
        for step in lineage:
            if step.place in self._stand_ins and (self.has_ended(step) or not self.tree.has(step.place)):
                return Resolution("adapted", place, self._stand_ins[step.place], lineage)
        if home := self._home(lineage):
            return Resolution("served", place, home.place, lineage)
        link = lineage[-1].successor
        if link and not link.first:  # It came from, or went to, another library.
            return Resolution("served", place, link.place, lineage)
        if lineage[-1] != period and not lineage[-1].place.name:  # An imported module, which may have been split.
            module = self.resolve(lineage[1].place)
            if module.is_served:
                return Resolution("served", place, module.place, lineage)
        elif found := self._found(lineage):
            return Resolution("served", place, found, lineage)
        return self._missing(place, lineage)

    def _resolve_module(self, place: Place) -> Resolution:
        period = self.latest(place)
        lineage = self.lineage(period) if period else ()
        if self.tree.has(place):
            return Resolution("present", place, place, lineage)
        if period is None:
            return Resolution("unknown", place)
        if not period.closed and self._is_reachable(place.module):
            home = known.place if (known := self._home(lineage)) else self._found(lineage)
            if home and self._can_stand_for(home.module, place.module):
                return Resolution("served", place, home, lineage)
            if self._lives_on(period):
                return Resolution("served", place, None, lineage)
        return self._missing(place, lineage)

    def _missing(self, place: Place, lineage: tuple[Period, ...]) -> Resolution:
        so_far = tuple(filter(self.has_begun, lineage))
        return Resolution("removed" if self.has_ended(so_far[-1]) else "unknown", place, None, so_far)

    def _is_reachable(self, module: str) -> bool:
        """Whether Python can get as far as asking for the module: each parent is a package, or can be served as one."""
        parent = module.rpartition(".")[0]
        latest = self.latest(Place(parent))
        if latest is None:
            return True
        if self.tree.has(latest.place):
            return latest.kind == "package" or not self.position.known
        return not latest.closed and self._is_reachable(parent)

    def _can_stand_for(self, new: str, old: str) -> bool:
        """Whether each name that both modules have had is one thing in both, so that they can be one object."""
        for name in set(self.catalog.names(old)).intersection(self.catalog.names(new)):
            before, now = self.latest(Place(old, name)), self.latest(Place(new, name))
            if before is None or now is None or self.has_ended(now) or self.is_one(before, now):
                continue
            # Two values of one name, such as each file's logger, are no reason to tear a module apart.
            if {self.lineage(before)[-1].kind, self.lineage(now)[-1].kind} & {"class", "function"}:
                return False
        return True

    def _lives_on(self, module: Period) -> bool:
        """Whether a vanished module has a public definition or a submodule to offer, or a package a re-export."""
        name = module.place.module
        if any(answer.is_served for answer in self._definitions(name, public=True)):
            return True
        block = self.catalog.block(name)
        children = (Place(f"{name}.{period.place.name}") for period in block if period.kind == SUBMODULE)
        if any(self.resolve(child).is_served for child in children):
            return True
        # A module that only ever imported is a package's front, or a shim that vLLM left for a while.
        only_imports = not any(period.kind in ("class", "function") for period in block)
        return only_imports and any(self.resolve(period.place).is_served for period in block if period.kind == IMPORTED)

    def _definitions(self, module: str, public: bool = False) -> Iterator[Resolution]:
        for name in self.catalog.names(module):
            place = Place(module, name)
            if not (public and name.startswith("_")) and self.was_defined(place):
                yield self.resolve(place)

    def was_defined(self, place: Place) -> bool:
        """Whether the module once defined what it last had under this name, as opposed to only importing it."""
        latest = self.latest(place)
        return latest is not None and any(
            period.kind in DEFINED_KINDS and self.is_one(period, latest)
            for period in self.catalog.periods(place)
            if self.has_begun(period)
        )
