"""Dates a package by the setting, its metadata, its day of release and its code. docs/written-for.md has the rules."""

import os
from collections.abc import Callable

from aliasing.catalog.resolver import Resolver
from aliasing.catalog.store import Catalog
from aliasing.runtime.dating.ages import CURRENT, VARIABLE, Age, Dated
from aliasing.runtime.dating.cache import cached, stamp
from aliasing.runtime.dating.installed import Distribution, Installed
from aliasing.runtime.dating.setting import Setting


class Dater:
    def __init__(self, resolver_of: Callable[[str], Resolver | None]) -> None:
        """``resolver_of`` takes "vllm" or "transformers", and gives None where there is nothing to adapt."""
        self._resolver_of = resolver_of
        self._installed = Installed()
        self.setting = Setting(self._catalog)

    def prepare(self) -> None:
        """Load the index of installed metadata."""
        self._installed.refresh()

    def is_dependency(self, package: str, path: str) -> bool:
        """Whether vLLM's own distribution installed it, or one that vLLM requires."""
        self.prepare()
        owners = self._installed.owners(package, path)
        return bool(owners) and all(map(self._installed.is_dependency, owners))

    def may_be_client(self, package: str, path: str) -> bool:
        """Whether it is worth dating. This imports nothing and reads no file."""
        owners = self._installed.owners(package, path)
        return not owners or any(self._is_client(each, package) for each in owners)

    def date(self, package: str, path: str) -> Dated:
        """``path`` is the package's folder, a module's or a script's file, or empty for code with no file."""
        self.prepare()
        owners = self._installed.owners(package, path)
        release = self.setting.release(package, *(each.name for each in owners))
        resolver = self._resolver_of("vllm")
        for each in owners if resolver and not release else ():

            def read(info: str = each.info) -> tuple[str, tuple[str, ...], bool]:
                from aliasing.runtime.dating.requirement import admitted

                return admitted(info, self._catalog())

            assert resolver
            text, releases, _ = cached(each.info, stamp(each.info), read)
            rank, now = resolver.catalog.rank, int(resolver.catalog.rank(resolver.position.release))
            nearest = min(releases, key=lambda one: abs(rank(one) - now), default="")
            if nearest and rank(nearest) != now:
                return self._dated(package, nearest, f"{each.name} requires {text}")
        return self._dated(package, release or self.setting.release(""), f"{VARIABLE} says so")

    def date_source(self, package: str, text: str) -> Dated:
        """For code that has no file, as that of ``python -c``."""
        return self.date(package, "")

    def for_all(self) -> Dated:
        """The setting's entry for all code."""
        return self.date("", "")

    def installed_clients(self) -> list[tuple[str, str]]:
        """Each package that a client's distribution installed, with its path."""
        self.prepare()
        found: dict[str, str] = {}
        for each in self._installed.all():
            for package in (package.partition("/")[0] for package in each.packages):
                if self._is_client(each, package):
                    found.setdefault(package, os.path.join(os.path.dirname(each.info), package))
        return sorted(found.items())

    def _is_client(self, distribution: Distribution, package: str) -> bool:
        if self._installed.is_dependency(distribution):
            return False
        return distribution.is_client or self.setting.mentions((package, distribution.name))

    def _catalog(self) -> Catalog:
        resolver = self._resolver_of("vllm")
        return resolver.catalog if resolver else Catalog()

    def _dated(self, package: str, release: str, source: str) -> Dated:
        if not release:
            return Dated(package)
        resolver, rank = self._resolver_of("vllm"), self._catalog().rank
        is_of_4 = release != CURRENT and rank(release) <= rank("0.19.0") and self._resolver_of("transformers")
        other = "4.57.6" if is_of_4 else CURRENT
        if resolver and resolver.position[:2] == (release, True):
            release = CURRENT
        return Dated(package, Age(release, source, release, True), Age(other, source, other, True))
