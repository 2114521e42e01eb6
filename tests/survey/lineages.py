"""Follow the links in a catalog, as simply as can be, to where a name is in its newest release."""

from aliasing.catalog.periods import IMPORTED, SUBMODULE, Link, Place


class Lineages:
    def __init__(self, periods, versions):
        self.position = {version: index for index, version in enumerate(versions)}
        self.by_link, self.by_place = {}, {}
        for period in periods:
            self.by_place.setdefault(period.place, []).append(period)
            if period.kind != SUBMODULE:
                self.by_link[Link(period.place, period.first)] = period

    def at(self, place, version):
        """The period that held ``place`` in that release. A package's name comes before its child of that name."""
        held = [period for period in self.by_place.get(place, ()) if self._covers(period, version)]
        return min(held, key=lambda period: period.kind == SUBMODULE, default=None)

    def end(self, period, version=None):
        """Where its lineage is in that release, by default the newest, or None if it was removed by then."""
        while period.kind == IMPORTED or (period.last and not (version and self._covers(period, version))):
            if not (period.successor and period.successor.first):
                return period.successor and period.successor.place
            period = self.by_link[period.successor]
        return period.place

    def now(self, text, version=None):
        """What ``"module:name"`` gives in that release, be it there or served. KeyError: it never existed."""
        limit = self.position.get(version, len(self.position))
        periods = [period for period in self.by_place[Place.parse(text)] if self.position[period.first] <= limit]
        home = self.end(max(periods, key=lambda period: self.position.get(period.last, len(self.position))), version)
        return home and str(home)

    def _covers(self, period, version):
        now = self.position[version]
        return self.position[period.first] <= now <= self.position.get(period.last, now)
