"""Finds a distribution's day of release in the table, and the release that a library had reached on that day."""

from packaging.version import InvalidVersion, Version

from aliasing.catalog import days
from aliasing.catalog.store import Catalog
from aliasing.runtime.dating.ages import CURRENT
from aliasing.runtime.dating.evidence import Day


def day_of(name: str, version: str, catalog: Catalog) -> Day:
    rows = [(Version(each), day) for each, day in days.of(name)]
    try:
        own = Version(Version(version).public)
    except InvalidVersion:
        return Day()
    if not rows:
        return Day()
    earlier = [row for row in rows if row[0] <= own]
    nearest, day = earlier[-1] if earlier else rows[0]
    if own <= nearest:
        text = f"came out {'on' if own == nearest else 'before'} {day}"
    elif len(earlier) < len(rows):  # A pre-release or a checkout, between two releases.
        text = f"follows {nearest}, of {day}"
    else:
        # The table would have it if it had been out, but a checkout bears the next number for months.
        day = day if own.is_prerelease else days.last_day()
        return Day(f"{name} {version} is later than {day}", _release_on(day, catalog))
    return Day(f"{name} {version} {text}", _release_on(day, catalog), is_exact=True)


def _release_on(day: str, catalog: Catalog) -> str:
    newest = max((Version(each) for each, since in days.of(catalog.root) if since <= day), default=Version("0"))
    return next((each.version for each in catalog.releases if Version(each.version) >= newest), CURRENT)
