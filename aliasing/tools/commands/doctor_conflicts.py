"""For ``aliasing doctor``: the requirements that the environment violates, and which of them matter."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from aliasing.tools.commands.doctor_requirements import Installed, key

Verdict = Literal["made up for", "conflict", "not judged"]

#: The first release of each that runs on transformers 5. Earlier ones fail on it, whatever their metadata admits.
_FIRST_ON_5 = {"vllm": Version("0.19.1"), "peft": Version("0.18")}


class Violation(NamedTuple):
    package: str
    requirement: str
    installed: str
    verdict: Verdict
    advice: str = ""

    def __str__(self) -> str:
        return f"{self.package} requires {self.requirement}, and {self.installed} is installed{self.advice}"


def violations(installed: Installed) -> list[Violation]:
    found = (each for name in installed.names() for each in _of(name, installed))
    return list({(each.package, each.requirement): each for each in found}.values())


def _of(name: str, installed: Installed) -> Iterator[Violation]:
    is_engine = name in installed.engines
    package, own = f"{name} {installed.version(name)}", _version(installed, name)
    required = list(installed.required_by(name))
    if not is_engine and (specifiers := installed.on("vllm", name)):  # Trainers name it under an extra.
        now = _version(installed, "vllm")
        required = [each for each in required if key(each.name) != "vllm"]
        if now and not any(_admits(each, now) for each in specifiers):
            required.append(Requirement(f"vllm{specifiers[0]}"))
    first = _FIRST_ON_5.get("vllm" if is_engine else name)
    is_too_old = bool(first and own and Version("0.1") < own < first)  # A build without tags is 0.1.dev.
    if is_too_old:
        required = [*(each for each in required if key(each.name) != "transformers"), *_below_5(required)]
    for each in required:
        project = key(each.name)
        if (now := _version(installed, project)) is None or _admits(each.specifier, now):
            continue
        verdict: Verdict = "not judged"
        advice = ""
        if project in ("vllm", "transformers"):
            is_ahead = _is_ahead(each.specifier, now)
            verdict = "made up for" if is_ahead and not is_engine and not is_too_old else "conflict"
            if is_too_old and now.major >= 5:
                advice = f"; install {'vllm' if is_engine else name}>={first}, or transformers<5"
        yield Violation(package, f"{project}{each.specifier}", f"{project} {now}", verdict, advice)


def _below_5(required: list[Requirement]) -> list[Requirement]:
    own = [str(each.specifier) for each in required if key(each.name) == "transformers" and each.specifier]
    return [Requirement(f"transformers{','.join([*own, '<5'])}")]


def _version(installed: Installed, name: str) -> Version | None:
    names = sorted(installed.engines) if name == "vllm" else [name]
    try:
        return Version(installed.version(names[0])) if names else None
    except InvalidVersion:  # It is missing, or cannot be compared.
        return None


def _admits(specifier: SpecifierSet, version: Version) -> bool:
    """A build for other hardware counts as the release that it is of."""
    public = SpecifierSet(",".join(str(each).partition("+")[0] for each in specifier))
    return public.contains(version.public, prereleases=True)


def _is_ahead(specifier: SpecifierSet, version: Version) -> bool:
    """Whether it is too new, and neither too old nor ruled out by name."""
    missed = [each for each in specifier if not _admits(SpecifierSet(str(each)), version)]
    bounds = ((each.operator, Version(each.version.removesuffix(".*"))) for each in missed if each.operator != "===")
    return all(operator != "!=" and bound <= version and operator != ">" for operator, bound in bounds)
