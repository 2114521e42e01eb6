"""Follow the links in a catalog, as simply as can be, to where a name is in its newest release."""

from aliasing.catalog.stints import IMPORTED, SUBMODULE, Link, Place


class Lineages:
    def __init__(self, stints, versions):
        self.position = {version: index for index, version in enumerate(versions)}
        self.by_link, self.by_place = {}, {}
        for stint in stints:
            self.by_place.setdefault(stint.place, []).append(stint)
            if stint.kind != SUBMODULE:
                self.by_link[Link(stint.place, stint.first)] = stint

    def at(self, place, version):
        """The stint that held ``place`` in that release. A package's name comes before its child of that name."""
        held = [stint for stint in self.by_place.get(place, ()) if self._covers(stint, version)]
        return min(held, key=lambda stint: stint.kind == SUBMODULE, default=None)

    def end(self, stint, version=None):
        """Where its lineage is in that release, by default the newest, or None if it was removed by then."""
        while stint.kind == IMPORTED or (stint.last and not (version and self._covers(stint, version))):
            if not (stint.successor and stint.successor.first):
                return stint.successor and stint.successor.place
            stint = self.by_link[stint.successor]
        return stint.place

    def now(self, text, version=None):
        """What ``"module:name"`` gives in that release, be it there or served. KeyError: it never existed."""
        limit = self.position.get(version, len(self.position))
        stints = [stint for stint in self.by_place[Place.parse(text)] if self.position[stint.first] <= limit]
        home = self.end(max(stints, key=lambda stint: self.position.get(stint.last, len(self.position))), version)
        return home and str(home)

    def _covers(self, stint, version):
        now = self.position[version]
        return self.position[stint.first] <= now <= self.position.get(stint.last, now)
