"""What one source tree holds, with every import followed to its definition."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from aliasing.catalog.periods import IMPORTED, Place
from aliasing.source.references import HERE
from aliasing.survey.fingerprint import Fingerprint
from aliasing.survey.interfaces import Interfaces
from aliasing.survey.platforms import is_for_one_platform, platform_variants
from aliasing.survey.scan import Binding, Scan, scan
from aliasing.tools.errors import CommandError

ROOT = "vllm"

_EMPTY = Scan({}, (), None)


class Definition(NamedTuple):
    kind: str
    fingerprint: Fingerprint
    per_file: bool = False
    stands_for: Place | None = None  # what it is a deprecated name for
    choices: tuple[Place, ...] = ()  # for a name imported from a different place on each platform


@dataclass
class Snapshot:
    modules: dict[str, str] = field(default_factory=dict)  # to "module" or "package"
    definitions: dict[Place, Definition] = field(default_factory=dict)
    imports: dict[Place, Place] = field(default_factory=dict)  # to a definition, a module, or a place outside vLLM
    facts: dict[Place, frozenset[str]] = field(default_factory=dict)  # of each function and class
    offered: set[Place] = field(default_factory=set)  # imports that are there for others to use
    unreadable: dict[str, str] = field(default_factory=dict)  # modules, with what is wrong with them
    root: str = ROOT

    def denoted(self, place: Place) -> Place | None:
        """What importing ``place`` gives."""
        return place if place in self.definitions else self.imports.get(place)


def is_within(module: str, package: str) -> bool:
    return module == package or module.startswith(f"{package}.")


def take_snapshot(
    package_dir: Path, ignored: Iterable[str] = (), scanner: Callable[[bytes], Scan] = scan, root: str = ROOT
) -> Snapshot:
    """Survey the folder ``package_dir`` as the package ``root``, but for the modules and packages ``ignored``."""
    if not (package_dir / "__init__.py").is_file():
        raise CommandError(f"{package_dir} is not a package")
    files = source_files(package_dir, ignored, root)
    return snapshot_of(files, lambda module: scanner(Path(files[module]).read_bytes()), files, root)


def snapshot_of(
    files: Mapping[str, str], scan_module: Callable[[str], Scan], wanted: Container[str], root: str = ROOT
) -> Snapshot:
    """It has all the modules of ``files``, and the names of those that are ``wanted``."""
    snapshot, scans = Snapshot(root=root), {}
    for module, path in files.items():
        snapshot.modules[module] = "package" if path.endswith(f"{os.sep}__init__.py") else "module"
        try:
            if module in wanted:
                scans[module] = scan_module(module)
        except (SyntaxError, ValueError, OSError) as error:  # before Python 3.12 a null byte is a ValueError
            snapshot.unreadable[module] = f"{path}: {error}"
        while module := module.rpartition(".")[0]:
            snapshot.modules[module] = "package"
    _Linker(snapshot, scans).link()
    return snapshot


def source_files(package_dir: Path, ignored: Iterable[str], root: str = ROOT) -> dict[str, str]:
    """Each module's path, by its name."""
    files, skipped = dict[str, str](), tuple(f"{module}." for module in ignored)
    for folder, inner, names in os.walk(package_dir):
        inner[:] = (each for each in inner if each.isidentifier() and each != "__pycache__")
        package = root + folder.removeprefix(str(package_dir)).replace(os.sep, ".")
        for stem in (name[:-3] for name in names if name.endswith(".py") and name[:-3].isidentifier()):
            # A package is walked after a module of the same name, and so hides it.
            files[f"{package}.{stem}".removesuffix(".__init__")] = os.path.join(folder, f"{stem}.py")
    return {module: files[module] for module in sorted(files) if not f"{module}.".startswith(skipped)}


class _Linker:
    def __init__(self, snapshot: Snapshot, scans: dict[str, Scan]) -> None:
        self._snapshot = snapshot
        self._scans = scans
        self._bindings: dict[str, dict[str, Binding]] = {}
        self._denoted: dict[Place, Place | None] = {}

    def link(self) -> None:
        for module in self._scans:
            for name in self._names(module):
                self._denote(Place(module, name))
        shapes = {place: self._names(place.module)[place.name].shape for place in self._snapshot.definitions}
        interfaces = Interfaces(shapes, self._follow)
        facts = {place: frozenset(map(sys.intern, interfaces.facts(place))) for place in shapes}
        self._snapshot.facts = {place: found for place, found in facts.items() if found}

    def _names(self, module: str) -> dict[str, Binding]:
        """The module's bindings, star imports included."""
        if module not in self._bindings:
            own = self._scans.get(module, _EMPTY)
            self._bindings[module] = own.bindings  # for star imports that go round in a circle
            starred = {}
            for star in own.stars:
                source = self._absolute(module, star).removesuffix(".*")
                exported, names = self._scans.get(source, _EMPTY).exported, self._names(source)
                public = (name for name, binding in names.items() if not name.startswith("_") and not binding.lazy)
                for name in public if exported is None else exported:
                    starred[name] = Binding(IMPORTED, paths=(f"{source}.{name}",))
            self._bindings[module] = {**starred, **own.bindings}
        return self._bindings[module]

    def _denote(self, place: Place) -> Place | None:
        if place not in self._denoted:
            self._denoted[place] = None  # for imports that go round in a circle
            self._denoted[place] = self._enter(place, self._names(place.module)[place.name])
        return self._denoted[place]

    def _enter(self, place: Place, binding: Binding) -> Place | None:
        """Record the name as a definition or as an import, and return what it denotes."""
        definitions = self._snapshot.definitions
        branches = dict.fromkeys(self._follow(place.module, path) for path in binding.paths)
        targets = [target for target in branches if target]
        if binding.lazy:
            targets = self._lazy_targets(place, targets)
        choices = tuple(target for target in targets if target in definitions)

        if binding.kind != IMPORTED:
            if targets and self._is_second_name(place, binding, targets[0]):
                return self._enter_import(place, binding, targets[0])
            stands_for = choices[0] if choices and binding.kind != "value" else None
            definitions[place] = Definition(binding.kind, binding.fingerprint, binding.per_file, stands_for)
        elif len(choices) > 1:
            chosen = definitions[choices[-1]]
            definitions[place] = Definition(chosen.kind, chosen.fingerprint, choices=choices)
        elif targets and (binding.lazy or len(branches) == 1 or not is_within(targets[0].module, self._snapshot.root)):
            return self._enter_import(place, binding, (choices or targets)[0])
        elif targets or binding.lazy or binding.has_fallback:
            # Its branches differ, or its origin is computed: no one place can stand for it.
            definitions[place] = Definition("value", binding.fingerprint, per_file=True)
        else:
            return None  # from a compiled module, or from one that is not surveyed
        return place

    def _enter_import(self, place: Place, binding: Binding, target: Place) -> Place:
        if target != Place(f"{place.module}.{place.name}"):  # else it is a package's own child
            self._snapshot.imports[place] = target
            if binding.lazy or binding.kind != IMPORTED or place.name in (self._scans[place.module].exported or ()):
                self._snapshot.offered.add(place)
        return target

    def _lazy_targets(self, place: Place, targets: list[Place]) -> list[Place]:
        """A ``__getattr__`` computes more than can be read from it."""
        # It returns a private variable only after filling it in: ``current_platform`` is not ``_current_platform``.
        targets = [target for target in targets if not (target.module == place.module and target.name[:1] == "_")]
        # It picks the hardware's copy by a computed path, and shows type checkers just one.
        if len(targets) == 1 and not is_for_one_platform(place):
            variants = (self._follow(place.module, ".".join(other)) for other in platform_variants(targets[0]))
            targets = list(dict.fromkeys([*filter(None, variants), *targets]))
        return targets

    def _is_second_name(self, place: Place, binding: Binding, target: Place) -> bool:
        """``Old = New`` names a class, function or type again. ``DEFAULT = LIMIT`` is a constant of its own."""
        definition = self._snapshot.definitions.get(target)
        if binding.kind != "value" or definition is None:
            return False
        return definition.kind != "value" or place.name == target.name or _is_camel_case(place.name)

    def _absolute(self, module: str, path: str) -> str:
        rest = path.lstrip(".")
        if rest == path:
            return path
        levels = len(path) - len(rest) - (self._snapshot.modules[module] == "package")
        return f"{module.rsplit('.', levels)[0]}.{rest}"

    def _follow(self, module: str, path: str) -> Place | None:
        root, *parts = self._absolute(module, path).split(".")
        place: Place | None = Place(root)
        if root == HERE:
            name = parts.pop(0)
            place = self._denote(Place(module, name)) if name in self._names(module) else None
        for index, part in enumerate(parts):
            if place and not is_within(place.module, self._snapshot.root):
                *outside, name = filter(None, [*place, *parts[index:]])
                return Place(".".join(outside), name)
            if place is None or place.name:
                return None
            place = self._attribute(place.module, part, last=index == len(parts) - 1)
        return place

    def _attribute(self, module: str, name: str, last: bool) -> Place | None:
        child = Place(f"{module}.{name}") if f"{module}.{name}" in self._snapshot.modules else None
        if name in self._names(module) and (last or not child):
            return self._denote(Place(module, name)) or child
        return child


def _is_camel_case(name: str) -> bool:
    return name.lstrip("_")[:1].isupper() and not name.isupper()
