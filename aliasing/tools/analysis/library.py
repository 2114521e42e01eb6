"""What the target vLLM really has, and what the import hook would answer for the rest."""

from __future__ import annotations

import ast
import functools
import os
import re
from typing import NamedTuple

from aliasing import libraries
from aliasing.catalog.history import BASES, History
from aliasing.catalog.messages import why_missing
from aliasing.catalog.periods import DEFINED_KINDS, Place
from aliasing.catalog.predecessors import has_predecessors, predecessor
from aliasing.catalog.resolver import Resolution, Resolver
from aliasing.catalog.trees import InstalledTree
from aliasing.libraries.deriving import Deriver
from aliasing.runtime.dating.ages import CURRENT, Age
from aliasing.source.files import Unreadable, read_source
from aliasing.source.scopes import Binding, Scope
from aliasing.tools.analysis.findings import NEVER, Outcome, Status
from aliasing.tools.analysis.naming import Naming
from aliasing.tools.errors import CommandError

_COMPILED = re.compile(r"vllm\.(_\w*C\w*|cumem_allocator|spinloop|vllm_flash_attn|third_party)(\.|$)")
_EVERY_MODULE_HAS = frozenset({*dir(ast.Module), "__name__", "__file__", "__path__", "__spec__", "__package__"})


class Step(NamedTuple):
    """The outcome of importing a module, or of asking one for a name."""

    target: Place | None  # what is given. A module goes by the name that was used, which decides what it serves.
    outcome: Outcome | None = None  # None if vLLM has it just so
    home: Place | None = None  # where to get the same without aliasing, if there is such a place
    is_unknown: bool = False  # The module may import it from elsewhere, which the catalog does not record.


class _RememberingHistory(History):
    """Every call and every method in a file asks the same questions again."""

    def __init__(self, resolver: Resolver) -> None:
        super().__init__(resolver)
        for question in ("signature", "signatures", "lost_members", "changed_parameters", "_own"):
            setattr(self, question, functools.cache(getattr(self, question)))


class Library:
    def __init__(self, resolver: Resolver) -> None:
        #: The release of the code that is being read, where that is known and is not the target.
        self.written_for = ""
        self._age = Age()
        self.resolver = resolver
        self.history = _RememberingHistory(resolver)
        self._later = ""  # the same, if it comes after the target
        self.deriver = Deriver(self.history)
        self.version = resolver.tree.version
        self.installed = resolver.tree if isinstance(resolver.tree, InstalledTree) else None
        self._scopes: dict[str, Scope | None] = {}
        self._modules: dict[tuple[str, str], Step] = {}
        self._attributes: dict[tuple[Place, str], Step] = {}
        self.identity = functools.cache(self._identity)
        self.own_members = functools.cache(self._own_members)
        self.naming = Naming(self.history)
        is_release = resolver.catalog.knows(self.version.partition("+")[0].partition(".post")[0])
        #: Whether the API history is of this very vLLM, and not merely of the nearest release.
        self.is_described = resolver.position.known and (is_release or resolver.catalog.has_learned_facts)

    def read_as(self, age: Age) -> None:
        """The questions that follow are about code of this age."""
        self._age, self.written_for = age, "" if age.release == CURRENT else age.release
        self._later = self.written_for if self.resolver.is_before(self.written_for) else ""

    def was_dead(self, outcome: Outcome) -> bool:
        """Whether the use did not work on the code's own release either."""
        earliest = self.resolver.position.release if self._age.earliest == CURRENT else self._age.earliest
        if outcome.last is None or not earliest:
            return False
        if outcome.last == NEVER:
            return self._age.is_firm and not self._later
        catalog = self.resolver.catalog  # A release that it does not know is one of transformers.
        return catalog.knows(outcome.last) and catalog.rank(outcome.last) < catalog.rank(earliest)

    # What is really there.

    def has_module(self, module: str) -> bool:
        return self.resolver.tree.has(Place(module)) or self._is_compiled(module)

    def _is_compiled(self, module: str) -> bool:
        """Such a module is there on the hardware that it is for, and no source or catalog shows it."""
        return bool(_COMPILED.match(module)) and not self.resolver.catalog.periods(Place(module))

    def is_package(self, module: str) -> bool:
        if self.installed:
            path = self.installed.source(module)
            return (
                path.endswith("__init__.py")
                if path
                else os.path.isdir(os.path.join(self.installed.directory, *module.split(".")[1:]))
            )
        return any(period.kind == "package" for period in self.resolver.in_force(Place(module)))

    def scope(self, module: str) -> Scope | None:
        """None for a module with no source: a folder, an extension, or any where vLLM is not installed."""
        if module not in self._scopes:
            path = self.installed and self.installed.source(module)
            try:
                self._scopes[module] = Scope.of_file(read_source(path), module) if path else None
            except Unreadable as error:
                raise CommandError(f"vLLM's own {path} {error}") from error
        return self._scopes[module]

    def binds(self, place: Place) -> bool:
        """Whether the module has the name at run time, in which case the hook is never asked."""
        if place.name in _EVERY_MODULE_HAS or self._is_compiled(place.module):
            return True
        if not self.installed:
            return self.resolver.tree.has(place)
        scope = self.scope(place.module)
        if scope is None:  # The names of an extension cannot be read.
            return self.has_module(place.module) and not self.is_package(place.module)
        return bool(self.bindings(place) or self.star_source(place) or place.name in self.lazy(place.module))

    def bindings(self, place: Place) -> list[Binding]:
        scope = self.scope(place.module)
        return scope.running(place.name) if scope else []

    def star_source(self, place: Place, seen: tuple[str, ...] = ()) -> Place | None:
        """The place from which a star import brings the name."""
        scope = self.scope(place.module)
        for star in reversed(scope.stars) if scope and place.module not in seen else ():
            source = Place(self.absolute(place.module, star.level, star.module or ""), place.name)
            is_there = is_vllm(source.module) and (
                self.bindings(source) or self.star_source(source, (*seen, place.module))
            )
            if is_there and self.is_exported(source):
                return source
        return None

    def exports(self, module: str) -> list[str] | None:
        return scope.exports if (scope := self.scope(module)) else None

    def is_exported(self, place: Place) -> bool:
        exports = self.exports(place.module)
        return not place.name.startswith("_") if exports is None else place.name in exports

    def lazy(self, module: str) -> dict[str, list[str]]:
        return scope.lazy if (scope := self.scope(module)) else {}

    def absolute(self, module: str, level: int, dotted: str) -> str:
        """What an import in ``module`` asks for."""
        parts = module.split(".")
        package = parts[: len(parts) - level + self.is_package(module)] if level else []
        return ".".join(filter(None, [*package, dotted]))

    # What the catalog knows.

    def kinds(self, place: Place) -> list[str]:
        """What the name has stood for, oldest first: a class, a function or a value."""
        resolver = self.resolver
        lineages = [resolver.lineage(row) for row in resolver.catalog.periods(place) if resolver.has_begun(row)]
        rows = (row for lineage in lineages if lineage[-1] == lineages[-1][-1] for row in lineage)
        return [row.kind for row in rows if row.kind in DEFINED_KINDS and resolver.has_begun(row)]

    def _own_members(self, cls: Place) -> set[str]:
        """Those that the class has now, other than by inheritance."""
        return {name for name in self.history.members(cls) if self.history.defines(cls, name, self.history.now)}

    def is_abstract(self, cls: Place) -> bool:
        """Whether an object that is said to be of the class is likely to be of a subclass."""
        now, facts = self.history.now, self.history.facts(cls)
        bases = next((each.text for each in facts if each.member == BASES and each.last >= now), "")
        return bool(re.search(r":(ABC|Protocol)\b", bases)) or not self.own_members(cls)

    def last_as_class(self, function: Place) -> str:
        """The last release in which a function was a class."""
        rows = (row for row in self.resolver.catalog.block(function.module) if row.kind == "class")
        own = (row for row in rows if self.resolver.lineage(row)[-1].place == self.identity(function))
        return max(
            (row.last or NEVER for row in own if self.resolver.has_ended(row)),
            key=self.resolver.catalog.rank,
            default=NEVER,
        )

    def _identity(self, place: Place) -> Place:
        """One place for all the names that a definition has had."""
        rows = self.resolver.catalog.periods(place)
        row = next(filter(self.resolver.has_begun, reversed(rows)), rows[0] if rows else None)
        return self.resolver.lineage(row)[-1].place if row else place

    # What the hook would do.

    def module(self, module: str) -> Step:
        if (key := (module, self._later)) not in self._modules:
            self._modules[key] = self._module(module)
        return self._modules[key]

    def attribute(self, module: str, name: str) -> Step:
        if (key := (Place(module, name), self._later)) not in self._attributes:
            self._attributes[key] = self._attribute(key[0])
        return self._attributes[key]

    def _module(self, module: str) -> Step:
        place = Place(module)
        if self.has_module(module):
            return Step(place, None, place)
        answer = self.resolver.resolve(place)
        parent, _, child = module.rpartition(".")
        above = self.module(parent) if parent else Step(None)
        home = answer.home
        if home is None and above.outcome and above.home and self.has_module(f"{above.home.module}.{child}"):
            home = Place(f"{above.home.module}.{child}")
        if above.target is None and above.outcome and (answer.is_served or not answer.lineage):
            return Step(None, above.outcome._replace(name=module))
        if home is None and not answer.is_served:
            if self._later and has_predecessors(self.resolver, module, self.written_for):
                message = f"{module} is of a later release; its names are served by their predecessors."
                return Step(place, Outcome(module, "adapted", message, error=ModuleNotFoundError))
            return self._missing(answer, ModuleNotFoundError)
        where = f"is now {home}" if home else "was split up"
        message = f"{module} {where}{_since(answer)}."
        outcome = Outcome(module, "served", message, home and str(home), error=ModuleNotFoundError, last=_last(answer))
        return Step(place, outcome, home)

    def _attribute(self, place: Place) -> Step:
        module, name = place
        outer = self.module(module)
        if outer.target is None:
            assert outer.outcome is not None
            answer = self.resolver.resolve(place)
            if answer.lineage and not answer.is_served:
                return self._missing(answer, ModuleNotFoundError)
            return Step(None, outer.outcome._replace(name=str(place), new=answer.home and str(answer.home)))
        error = ModuleNotFoundError if outer.outcome else ImportError
        real = outer.home and outer.home.module
        if real and self.binds(Place(real, name)):
            home = Place(real, name)
            return self._served(self.resolver.resolve(place), home, error) if outer.outcome else Step(home, None, home)
        if name in _EVERY_MODULE_HAS:
            return Step(None)
        child = f"{module}.{name}"
        if real and self.has_module(f"{real}.{name}"):
            return self.module(child)
        answers = [self.resolver.resolve(Place(known_as, name)) for known_as in dict.fromkeys([real or module, module])]
        for answer in answers:
            if answer.is_served and answer.home and self._can_fetch(answer.home):
                return self._served(answer._replace(place=place), answer.home, error)
        if self._later and (earlier := predecessor(self.resolver, place, self.written_for)):
            message = f"{place} is of a later release; vLLM {self.version} has it as {earlier}."
            return Step(earlier, Outcome(str(place), "adapted", message, str(earlier), error=error))
        step = self.module(child)
        if real and not self.installed and self._may_only_be_imported(place, real):
            return Step(None, is_unknown=True)
        if step.target is None and not (self.resolver.catalog.periods(Place(child)) and not answers[-1].lineage):
            return self._missing(next((a for a in reversed(answers) if a.lineage), answers[-1]), ImportError, place)
        return step._replace(
            outcome=step.outcome and step.outcome._replace(error=error if step.target else ImportError)
        )

    def _may_only_be_imported(self, place: Place, home: str) -> bool:
        """Whether a name that the catalog lacks may still be in the module. A constant is mostly a module's own."""
        if self.is_package(home) or (place.name.isupper() and "_" in place.name and ".models." not in home):
            return False
        return not any(self.resolver.catalog.has_had(each) for each in (place, Place(home, place.name)))

    def _can_fetch(self, home: Place) -> bool:
        if not is_vllm(home.module):
            return True
        if not home.name:
            return self.module(home.module).target is not None
        return self.binds(home) or self.has_module(f"{home.module}.{home.name}")

    def _served(self, answer: Resolution, home: Place, error: type[Exception]) -> Step:
        name = str(answer.place)
        if answer.status == "adapted" and home == answer.home:
            message = f"{name} is gone{_since(answer)}, and aliasing serves a stand-in."
            new = _successors().get(str(home), "")
            return Step(home, Outcome(name, "adapted", message, new or None, error=error, last=_last(answer)))
        message = f"{name} is now {home}{_since(answer)}."
        outcome = Outcome(name, "served", message, str(home), error=error, last=_last(answer))
        return Step(home, outcome, home if home.name or not is_vllm(home.module) else self.module(home.module).home)

    def _missing(self, answer: Resolution, error: type[Exception], place: Place | None = None) -> Step:
        name = str(place or answer.place)
        later = self.resolver.catalog.periods(answer.place)
        if answer.status in ("removed", "unknown") and answer.lineage:
            message = why_missing(answer, self.resolver)
        elif answer.lineage:
            message = f"{name} should be {answer.home}, which vLLM {self.version} does not define at run time."
        elif later:
            message = f"{name} is not in vLLM {self.version}; it came in {later[0].first}."
        else:
            message = f"{name} is not in vLLM {self.version}, or in any release in the catalog."
        status: Status = "removed" if answer.status == "removed" else "unknown"
        may_have_been_imported = answer.place.name and not self.is_package(answer.place.module)
        last = _last(answer) if answer.lineage else None if later or may_have_been_imported else NEVER
        return Step(None, Outcome(name, status, message, fails=True, error=error, last=last))


@functools.cache
def _successors() -> dict[str, str]:
    """By the place of a stand-in."""
    return {each.stand_in: each.new for each in libraries.all_changes() if each.form == "name"}


def is_vllm(module: str) -> bool:
    return module.partition(".")[0] == "vllm"


def _last(answer: Resolution) -> str | None:
    return answer.lineage[0].last if answer.lineage else None


def _since(answer: Resolution) -> str:
    return f" (last there in {answer.lineage[0].last})" if answer.lineage and answer.lineage[0].last else ""
