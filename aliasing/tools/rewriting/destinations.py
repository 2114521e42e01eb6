"""Where rewritten code should get a served name from."""

from __future__ import annotations

from collections.abc import Mapping

from aliasing.catalog.periods import Place
from aliasing.tools.analysis.library import Step, is_vllm
from aliasing.tools.analysis.traversal import Context
from aliasing.tools.analysis.values import Module


class Destinations:
    """``patched`` holds the names that any of the files assigns, each with where that name now is."""

    def __init__(self, context: Context, patched: Mapping[Place, Place | None]) -> None:
        self._library = context.library
        self._evaluator = context.evaluator
        self._patched = patched
        self.patched_names = {place.name for place in patched}
        self._patched_homes = set(patched.values())

    def of(self, written: Place, step: Step) -> Place | None:
        """For a name that is read. None if it is not simply served."""
        if step.outcome is None or step.outcome.status != "served" or step.home is None:
            return None
        if written in self._patched:  # It must go on seeing the patch, which only moves with its whole module.
            return self.same_name(written, step)
        return step.home if step.home in self._patched_homes else self._public(step.home)

    def same_name(self, written: Place, step: Step) -> Place | None:
        """The name in the module to which its own moved whole, if that is all that aliasing does for it."""
        owner = self._library.module(written.module).home
        if owner is None or step.outcome is None:
            return None
        place = Place(owner.module, written.name)
        return place if step.home == place or (step.outcome.fails and step.target is None) else None

    def is_intact(self, module: str) -> bool:
        """Whether the module's new home has, under the same name, every definition that the old one serves."""
        resolver, home = self._library.resolver, self._library.module(module).home
        places = filter(resolver.was_defined, (Place(module, name) for name in resolver.catalog.names(module)))
        return home is not None and all(
            self._library.binds(Place(home.module, place.name)) for place in places if resolver.resolve(place).is_served
        )

    def is_reachable(self, module: str) -> bool:
        """Whether the module's dotted name leads to it: ``from .run import run`` hides the submodule ``run``."""
        parent, _, child = module.rpartition(".")
        if not parent:
            return is_vllm(module)
        place = Place(parent, child)
        is_hidden = self._library.binds(place) and not all(
            isinstance(each, Module) for each in self._evaluator.at(place)
        )
        return not is_hidden and self.is_reachable(parent)

    def _public(self, home: Place) -> Place:
        """The outermost package that offers the very same object on purpose."""
        if not is_vllm(home.module) or not home.name or home.name.startswith("_"):
            return home
        parts = home.module.split(".")
        for length in range(1, len(parts)):
            place = Place(".".join(parts[:length]), home.name)
            if self._library.binds(place) and self._is_offered(place):
                values = self._evaluator.at(place)
                # Two objects of one class look alike to the evaluator; the catalog tells them apart.
                is_one = self._library.resolver.definition(place) == self._library.resolver.definition(home) is not None
                if is_one and all(values) and values == self._evaluator.at(home):
                    return place
        return home

    def _is_offered(self, place: Place) -> bool:
        """A package that has code of its own may import a name only to use it."""
        exports, resolver = self._library.exports(place.module), self._library.resolver
        if any(
            binding.node not in getattr(binding.scope.node, "body", ()) for binding in self._library.bindings(place)
        ):
            return False  # It is only there on some hardware, or with some library.
        if exports is not None:
            return place.name in exports
        rows = resolver.catalog.block(place.module)
        return not any(row.kind in ("class", "function") and resolver.is_in_force(row) for row in rows)
