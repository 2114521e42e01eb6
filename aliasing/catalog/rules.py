"""The resolver's answers, in the terms of the import machinery."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import cast

from aliasing import environment
from aliasing.catalog.messages import why_missing
from aliasing.catalog.periods import DEFINED_KINDS, INSTALLED, SUBMODULE, Place
from aliasing.catalog.predecessors import has_predecessors, period_in, predecessor
from aliasing.catalog.resolver import Resolution, Resolver
from aliasing.imports.rules import Gone, Home, Loss, Moved, Split
from aliasing.runtime import callers
from aliasing.runtime.packages import OWN, PACKAGES

# vLLM reads this module's attributes at every step, and replaces its __getattr__. Its variables have an adapter.
_UNTOUCHED = "vllm.envs"


class CatalogRules:
    """``resolver`` gives the one for the installed ``root`` package, if there is one.

    ``on_served`` is told each name by which a lost one is served.
    """

    def __init__(
        self, resolver: Callable[[], Resolver | None], root: str = "vllm", on_served: Callable[[str], object] = str
    ) -> None:
        self._root = root
        self._resolver = resolver
        self._on_served = on_served

    def _resolver_for(self, name: str) -> Resolver | None:
        return self._resolver() if name.partition(".")[0] == self._root and not environment.excludes(name) else None

    def module(self, module: str) -> Moved | Split | Gone | None:
        resolver = self._resolver_for(module)
        if resolver is None:
            return None
        answer = resolver.resolve(Place(module))
        if not answer.is_served:
            return self._later_module(resolver, module) or _gone(answer, resolver)
        if answer.home is not None:
            return Moved(answer.home.module)
        return Split(any(period.kind == "package" for period in resolver.catalog.periods(answer.place)))

    def name(self, module: str, name: str) -> Home | Gone | None:
        if name == "__all__":  # A star import asks for it.
            return None
        resolver = self._resolver_for(f"{module}.{name}")
        if resolver is None or callers.direct(self._root) in OWN.values():
            return None
        if not resolver.catalog.has_had(Place(module, name)):
            return None
        answer = resolver.resolve_missed(Place(module, name))
        if answer.is_served and answer.home is not None:
            return Home(*answer.home, defined=resolver.was_defined(answer.place))
        child = resolver.resolve(Place(f"{module}.{name}"))
        if child.is_served:
            return Home(child.place.module, "", defined=False)
        if self._later_module(resolver, child.place.module) and child.status != "present":
            return Home(child.place.module, "", defined=False, is_later=True)
        later = answer.status != "present" and self._later_name(resolver, answer.place)
        return later or _gone(answer, resolver) or _gone(child, resolver)

    def _later_release(self, resolver: Resolver, place: Place) -> str:
        """The caller's, if that is a later one and the place has anything to come."""
        if all(map(resolver.has_begun, resolver.catalog.periods(place))):
            return ""
        return release if resolver.is_before(release := callers.direct(self._root).release(self._root)) else ""

    def _later_module(self, resolver: Resolver, module: str) -> Split | None:
        release = self._later_release(resolver, Place(module))
        own = period_in(resolver, Place(module), release) if release else None
        return Split(own.kind == "package", True) if own and has_predecessors(resolver, module, release) else None

    def _later_name(self, resolver: Resolver, place: Place) -> Home | None:
        release = self._later_release(resolver, place)
        own = period_in(resolver, place, release) if release else None
        home = own and predecessor(resolver, place, release)
        return Home(*home, defined=own.kind in DEFINED_KINDS, is_later=True) if own and home else None

    def names(self, module: str) -> list[str]:
        resolver = self._resolver_for(module)
        block = resolver.catalog.block(module) if resolver else []
        return [period.place.name for period in block if period.kind != SUBMODULE]

    def successors(self, module: str) -> list[str]:
        resolver = self._resolver_for(module)
        return resolver.successors(module) if resolver else []

    def loss(self, module: str, namespace: Mapping[str, object]) -> Loss:
        resolver = self._resolver() if module.partition(".")[0] == self._root and module != _UNTOUCHED else None
        if resolver is None:
            return "nothing"
        # The index describes files. A module that its package makes up, by hand or by a finder, has none.
        is_from_file = namespace.get("__name__") == module and namespace.get("__file__")
        if not resolver.is_unseen and is_from_file:
            loss = cast(Loss, resolver.catalog.indexed("losses", module, resolver.nearest) or "nothing")
        else:
            loss = self._compare(module, namespace, resolver)
        if loss == "nothing" or environment.excludes(module):
            return "nothing"
        return "definitions" if PACKAGES.has_old_code else "names"  # Only old code assigns to a lost name.

    def withheld(self, module: str, name: str = "") -> Gone | None:
        """A package sees the API of its own release, so that its probes answer as its authors saw them answer."""
        place, last = self._last_had(module, name)
        asker, library = callers.direct(self._root), self._root
        if not last or asker.may_use(last, library):
            return None
        age = asker.ages[library]
        if not age.is_firm and not asker.is_current(library) and str(place) not in asker.probes:
            return None  # Its code was read too late, or as a whole cannot have run on any one release.
        title = "vLLM" if library == "vllm" else library
        return Gone(
            f"{place} was last in {title} {last}. {asker.how_dated(library) if asker.is_client else ''}".strip()
        )

    def used(self, module: str, name: str = "", *, by_import: bool) -> None:
        place, last = self._last_had(module, name)
        asker = callers.direct(self._root)
        is_probe = any(f"{each}:".startswith((f"{place}:", f"{place}.")) for each in asker.probes)
        if last and by_import and not is_probe:
            PACKAGES.note_old_form(asker, self._root, last, str(place))
        else:
            PACKAGES.expect_old_code()
        if name and isinstance(home := self.name(module, name), Home):
            self._on_served(home.name)

    def _last_had(self, module: str, name: str) -> tuple[Place, str]:
        """The last release that had it there, or as a submodule. Empty for a name of a later release."""
        resolver = self._resolver_for(module)
        for place in (Place(module, name), Place(f"{module}.{name}")) if resolver else ():
            assert resolver
            if period := resolver.latest(place):
                last = period.last if resolver.has_ended(period) else resolver.nearest * resolver.is_unseen
                return place, last if last and last != INSTALLED else ""
        return Place(module, name), ""

    @staticmethod
    def _compare(module: str, namespace: Mapping[str, object], resolver: Resolver) -> Loss:
        loss: Loss = "nothing"
        for period in resolver.catalog.missing_from(module, namespace):
            # A release may lack a name that it should have: a lazy or a conditional one, or a submodule not yet loaded.
            may_have_left = resolver.is_unseen and period.kind != SUBMODULE and resolver.has_begun(period)
            if may_have_left or resolver.has_ended(period):
                if period.kind in DEFINED_KINDS and (period.successor or not resolver.has_ended(period)):
                    return "definitions"
                loss = "names"
            elif not resolver.has_begun(period):
                loss = "names"
        return loss


def _gone(answer: Resolution, resolver: Resolver) -> Gone | None:
    if answer.status == "present":
        return None
    if answer.lineage:
        return Gone(why_missing(answer, resolver))
    later, title = resolver.catalog.periods(answer.place), resolver.catalog.title
    now = f"(this is {title} {resolver.tree.version})"
    return Gone(f"{answer.place} came in {title} {later[0].first} {now}.") if later else None
