"""Dates a package by the setting, its metadata, its day of release and its code. docs/written-for.md has the rules."""

import functools
import os
from collections.abc import Callable

from aliasing.catalog.resolver import Resolver
from aliasing.catalog.store import Catalog
from aliasing.plan.releases import LAST_VLLM_ON_4
from aliasing.runtime.dating import weighing
from aliasing.runtime.dating.ages import CURRENT, VARIABLE, Age, Dated
from aliasing.runtime.dating.cache import cached, own_stamp, stamp
from aliasing.runtime.dating.code import NOT_THE_PRODUCT, Sources
from aliasing.runtime.dating.evidence import Day, Evidence, Requirement
from aliasing.runtime.dating.installed import Distribution, Installed
from aliasing.runtime.dating.setting import Setting

_SET = f"{VARIABLE} says so"
_ALL_SET = f"{VARIABLE} says so for all code"


class Subject:
    """A package to be dated. Its evidence is gathered once for each library, and only if that is asked for."""

    def __init__(self, package: str, owners: list[Distribution], sources: Callable[[], Sources]) -> None:
        self.package, self.names = package, [package, *(each.name for each in owners)]
        self._clients = [each for each in owners if each.is_client]
        self._sources = functools.cache(sources)
        self.evidence = functools.cache(self._gather)

    def concerns(self, library: str) -> bool:
        return bool(self._clients) or library in self._sources().mentioned

    def _gather(self, resolver: Resolver) -> Evidence:
        code = self._sources().code(resolver)
        found = [Evidence(each.name, *_metadata(each, resolver.catalog), code) for each in self._clients]
        # The distributions of a namespace package differ. One that says something of the library speaks for it.
        nameless = Evidence("the script" if self.package == "__main__" else self.package, code=code)
        return next((each for each in found if each.requirement.text or each.day.text), nameless)


class Dater:
    def __init__(self, resolver_of: Callable[[str], Resolver | None]) -> None:
        """``resolver_of`` takes "vllm" or "transformers", and gives None where there is nothing to adapt."""
        self._resolver_of = functools.cache(resolver_of)
        self._installed = Installed()
        self._subject_at = functools.cache(self._find)
        self._catalog = functools.cache(self._vllms_catalog)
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
        return self._date(self._subject_at(package, path))

    def date_source(self, package: str, text: str) -> Dated:
        """For code that has no file, as that of ``python -c``."""
        return self._date(Subject(package, [], lambda: Sources.of_text(text.encode(errors="replace"))))

    def for_all(self) -> Dated:
        """The setting's entry for all code."""
        return self.date("", "")

    def installed_clients(self) -> list[tuple[str, str]]:
        """Each package that a client's distribution installed, with its path."""
        self.prepare()
        found: dict[str, str] = {}
        for each in self._installed.all():
            for package, path in each.paths():
                if package not in NOT_THE_PRODUCT and self._is_client(each, package, if_editable=False):
                    found.setdefault(package, path)
        return sorted(found.items())

    def _is_client(self, distribution: Distribution, package: str, if_editable: bool = True) -> bool:
        """A project that is being worked on often leaves vLLM out of its requirements."""
        if self._installed.is_dependency(distribution):
            return False
        is_worked_on = if_editable and bool(distribution.project)
        return distribution.is_client or is_worked_on or self.setting.mentions((package, distribution.name))

    def _vllms_catalog(self) -> Catalog:
        resolver = self._resolver_of("vllm")
        return resolver.catalog if resolver else Catalog()

    def _find(self, package: str, path: str) -> Subject:
        owners = []
        if path and package != "__main__":
            path = os.path.abspath(path)
            self.prepare()
            self._installed.add(os.path.dirname(path))
            owners = self._installed.owners(package, path)
        return Subject(package, owners, lambda: Sources.at(path))

    def _date(self, subject: Subject) -> Dated:
        named = self._set_for(*subject.names) if subject.package else ""
        if named == CURRENT:
            return Dated(subject.package, weighing.firm(CURRENT, _SET), weighing.firm(CURRENT, _SET))
        vllm, of_vllm = self._own("vllm", subject)
        transformers, of_transformers = self._own("transformers", subject)

        # The entry for all code is for what metadata and the table do not date.
        is_published = vllm.is_firm or bool(of_vllm.day.text or of_transformers.day.text)
        for_all = "" if named or is_published else self._set_for("")
        if named:
            vllm = weighing.firm(named, _SET)
        elif for_all and not self._is_older(vllm.release, for_all):
            vllm = weighing.firm(for_all, _ALL_SET)

        is_free = bool(named) or not (transformers.is_firm or of_transformers.day.text)
        if is_free and self._ran_on_4(vllm.release) and (resolver := self._resolver_of("transformers")):
            transformers = weighing.transformers_age(transformers, vllm, of_transformers, resolver)
        elif for_all == CURRENT and not transformers.release:
            transformers = weighing.firm(CURRENT, _ALL_SET)

        pairs = (vllm, of_vllm.code), (transformers, of_transformers.code)
        may_be_old = any(code.may_be_old and age.release != CURRENT for age, code in pairs)
        return Dated(subject.package, vllm, transformers, of_vllm.code.probes | of_transformers.code.probes, may_be_old)

    def _own(self, library: str, subject: Subject) -> tuple[Age, Evidence]:
        resolver = self._resolver_of(library) if subject.concerns(library) else None
        if resolver is None:
            return Age(), Evidence(subject.package)
        evidence = subject.evidence(resolver)
        return weighing.own_age(evidence, resolver), evidence

    def _set_for(self, *names: str) -> str:
        release = self.setting.release(*names)
        resolver = self._resolver_of("vllm") if release not in ("", CURRENT) else None
        return CURRENT if resolver and resolver.position[:2] == (release, True) else release

    def _is_older(self, release: str, other: str) -> bool:
        if release in ("", CURRENT):
            return False
        return other == CURRENT or self._catalog().rank(release) < self._catalog().rank(other)

    def _ran_on_4(self, release: str) -> bool:
        if release in ("", CURRENT) or not self._catalog().knows(LAST_VLLM_ON_4):
            return False
        return not self._is_older(LAST_VLLM_ON_4, release)


def _metadata(distribution: Distribution, catalog: Catalog) -> tuple[Requirement, Day]:
    def read() -> tuple[tuple[object, ...], tuple[object, ...]]:
        from aliasing.runtime.dating.published import day_of
        from aliasing.runtime.dating.requirement import admitted

        return admitted(distribution.info, catalog), tuple(day_of(distribution.name, distribution.version, catalog))

    files = [stamp(os.path.join(distribution.info, name)) for name in ("", "METADATA", "PKG-INFO", "requires.txt")]
    requirement, day = cached(f"{distribution.info} {catalog.directory}", (files, own_stamp()), read)
    return Requirement._make(requirement), Day._make(day)
