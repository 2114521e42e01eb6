"""Puts the general rules on the parts of vLLM that the clients mention.

A rule does nothing for current code, so a word too many is harmless. The point is to leave alone what vLLM runs for
each token, where no client has any use for it.
"""

import re
import sys
import weakref
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from aliasing import environment
from aliasing.catalog import changed
from aliasing.catalog.changed import ALIASED, BASE, CALL, FIELD, IDLE, MEMBER, PROBED, RENAMED, Changed
from aliasing.catalog.periods import Place
from aliasing.catalog.resolver import Resolver
from aliasing.general import calls, fitting, members, overrides
from aliasing.general.context import context_of
from aliasing.general.patched import Patched
from aliasing.general.replaced import Replaced
from aliasing.general.texts import assigned_in, read_from_classes_in, texts_of
from aliasing.imports import assignments
from aliasing.libraries.vllm.stand_ins import writes
from aliasing.patching.edits import Edits
from aliasing.patching.members import is_record
from aliasing.patching.wrappers import on_subclass, subclasses
from aliasing.runtime.packages import PACKAGES, Package

_WORD = re.compile(r"[A-Za-z_]\w*")


class Demand:
    def __init__(self, resolver: Resolver) -> None:
        self._resolver, self._context = resolver, context_of(resolver)
        self._modules: dict[str, ModuleType] = {}
        self._words: set[str] = set()
        #: Those of the words that a client may assign to.
        self._assigned: set[str] = set()
        self._read_from_classes: set[str] = set()
        #: For each class, those of the assigned that are members which have changed.
        self._patchable: dict[type, set[str]] = {}
        self._patched, self._replaced = Patched(self._context), Replaced(self._context, self._check_before_work)
        #: Whether a client cannot be read, as in a notebook, and so may use anything.
        self._is_open = False
        self._releases: set[str] = set()
        self._read: set[str] = set()
        self._reviewed: weakref.WeakSet[type] = weakref.WeakSet()
        self._done: dict[tuple[int, Changed | str], object] = {}

    def start(self, edits: Edits) -> None:
        edits.on_import(self._loaded)
        edits.on_undo(self._context.edits.undo)
        edits.on_undo(assignments.follow(self._replaced.pass_on))
        writes.ON_SUBCLASS.append(self._review)
        edits.on_undo(writes.ON_SUBCLASS.clear)
        for package in (PACKAGES.for_all(), *PACKAGES.clients()):
            self.meet(package)
        named = ((name, module) for name, module in sys.modules.copy().items() if name.partition(".")[0] == "vllm")
        modules = [module for name, module in named if isinstance(module, ModuleType) and module.__name__ == name]
        self.mention(set().union(*(_bases_named(module, self._words) for module in modules)))
        for module in modules:
            self._loaded(module)

    def meet(self, package: Package) -> None:
        """A client has appeared, or has turned out to be older."""
        if package.is_current():
            return
        before = self._knowledge()
        self._releases |= {package.release()} - {""}
        self._is_open |= package.is_client and not package.path and package.may_be_old
        words: set[str] = set()
        if package.is_client and package.path not in self._read:
            self._read.add(package.path)
            for text in texts_of(package):
                words.update(_WORD.findall(text))
                self._assigned |= assigned_in(text)
                self._read_from_classes |= read_from_classes_in(text)
        for warn in self._context.warnings:
            warn(package)
        self.mention(words, is_all_new=before != self._knowledge())

    def _knowledge(self) -> tuple[int, ...]:
        return self._is_open, len(self._releases), len(self._assigned), len(self._read_from_classes)

    def mention(self, words: set[str], is_all_new: bool = False) -> None:
        """With ``is_all_new``, the words that it has had call for another look too."""
        if words <= self._words and not is_all_new:
            return
        modules = list(self._modules.values())
        news = words.union(*(_bases_named(module, words) for module in modules)) - self._words
        self._words |= news
        for module in modules:
            self._look(module, None if is_all_new else news)

    def _loaded(self, module: ModuleType) -> None:
        name = module.__name__
        if name.partition(".")[0] != "vllm" or environment.excludes(name):
            return
        self._modules[name] = module
        for entry in changed.entries(self._resolver, name, f",{FIELD},"):
            if isinstance(cls := _owner(module, entry), type) and is_record(cls) and self._claim(cls, entry):
                members.add_member(cls, entry, self._context, members.Use())
        self.mention(_bases_named(module, self._words))
        self._look(module, None)
        self._replaced.loaded(module)

    def _look(self, module: ModuleType, news: set[str] | None) -> None:
        """At what the new words bear on, or with None at everything."""
        for entry in self._mentioned(module.__name__, news):
            if (owner := _owner(module, entry)) is not None:
                self._apply(Place(module.__name__, entry.cls or entry.name), owner, entry)
        may_be_assigned = news is None and (self._is_open or not self._assigned.isdisjoint(vars(module)))
        if may_be_assigned and module.__name__ != "vllm.envs":  # vLLM reads that at every step.
            assignments.watch(module)
        self._patched.add_moments(self._modules)

    def _check_before_work(self, check: Callable[[], None]) -> None:
        self._patched.checks.append(check)
        self._patched.add_moments(self._modules)

    def _mentioned(self, module: str, news: set[str] | None) -> Iterator[Changed]:
        words = self._words if news is None else news
        line = changed.line_of(self._resolver, module)
        is_touched = news is None or not news.isdisjoint(line.replace(",", " ").split())
        for text in line.split() if is_touched else ():
            name, cls, _ = text.split(",", 2)
            if name in words or cls in words or (self._is_open and news is None):
                entry = Changed.decode(text)
                if entry.is_in_force(self._resolver):
                    yield entry
        yield from self._context.renames.get(module, ())

    def _apply(self, place: Place, owner: Any, entry: Changed) -> None:
        is_named = self._is_open or entry.name in self._words
        is_of_class = self._is_open or not entry.cls or entry.cls in self._words
        if entry.kind == CALL:
            if is_named and self._is_wanted(entry, is_of_class) and self._claim(owner, entry):
                calls.adapt(place, owner, entry, self._context)
        elif entry.kind not in (BASE, IDLE, ALIASED) and isinstance(owner, type):
            is_meant = (is_named and is_of_class) or not members.is_layer(owner)
            if entry.name.startswith("_") and entry.kind != RENAMED:  # There are many, and ``dir`` would list each.
                is_meant = is_meant and entry.name in self._words
            use = members.Use(entry.name in self._assigned, entry.name in self._read_from_classes)
            if is_meant and self._claim(owner, f"{entry} {use}" if any(use) else entry):
                members.add_member(owner, entry, self._context, use)
        if not is_named or entry.kind in (BASE, PROBED) or not isinstance(owner, type):
            return
        is_method, name = entry.kind not in (FIELD, MEMBER), entry.name if entry.cls else "__init__"
        if is_method and self._claim(owner, "subclasses"):
            on_subclass(owner, self._review, self._context.edits)
        is_assigned = name in self._assigned and (is_method or is_of_class)
        state = f"{name} {is_assigned} {owner.__name__ in self._words}"
        if (is_assigned or (self._is_open and is_method)) and self._claim(owner, state):
            self._patchable.setdefault(owner, set()).add(name)
            for cls in (owner, *subclasses(owner)):
                self._watch(cls)
            if is_assigned and is_method and entry.cls:
                self._patched.watch_objects(owner)

    def _watch(self, cls: type) -> None:
        """For assignments, if it is one of vLLM's own."""
        names = {name for base in cls.__mro__ for name in self._patchable.get(base, ())}
        if names and cls.__module__.startswith("vllm."):
            self._patched.watch(cls, names, is_named=cls.__name__ in self._words)

    def _is_wanted(self, entry: Changed, is_of_class: bool) -> bool:
        """Whether a client may call it in a way that it no longer takes, or takes for something else."""
        if entry.cls and fitting.is_forward(entry.name):
            return False
        if any(entry.has_turned(self._resolver, each) or self._resolver.is_before(each) for each in self._releases):
            return True
        return bool(entry.names) and (is_of_class or not self._words.isdisjoint(entry.names))

    def _review(self, cls: type) -> None:
        self._watch(cls)
        if cls.__module__ not in self._modules and cls not in self._reviewed:
            self._reviewed.add(cls)
            overrides.review(cls, self._context)

    def _claim(self, owner: object, what: Changed | str) -> bool:
        """True once, whichever thread asks."""
        return self._done.setdefault((id(owner), what), mark := [owner]) is mark


def _bases_named(module: ModuleType, words: set[str]) -> set[str]:
    """A word may be another name for a class, whose bases have constructors and members too."""
    named = (value for name, value in vars(module).copy().items() if name in words and issubclass(type(value), type))
    return {base.__name__ for cls in named for base in cls.__mro__}


def _owner(module: ModuleType, entry: Changed) -> Any:
    """None where the entry is from a release in which the module defined it, or it was a class, and this is not."""
    value = vars(module).get(name := entry.cls or entry.name)
    if entry.cls and not isinstance(value, type):
        return None
    is_own = getattr(value, "__module__", None) == module.__name__ and getattr(value, "__name__", None) == name
    return value if is_own and not environment.excludes(f"{module.__name__}.{name}") else None
