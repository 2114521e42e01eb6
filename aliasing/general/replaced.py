"""What a client assigns to a name of one of vLLM's modules: it goes to the code that read the name on its release."""

import functools
import sys
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from aliasing import environment
from aliasing.catalog.periods import DEFINED_KINDS, Place
from aliasing.catalog.predecessors import period_in
from aliasing.general import fitting, overrides
from aliasing.general.context import Context, place_of
from aliasing.libraries import ON_DEMAND
from aliasing.libraries.vllm.stand_ins import writes
from aliasing.patching.members import Member, hasattr_static
from aliasing.runtime import callers, notices
from aliasing.runtime.packages import PACKAGES, Package


class _Assignment(NamedTuple):
    release: str
    original: Any
    value: Any

    def names(self, place: Place) -> set[str]:
        """Those under which a module may hold it."""
        return {place.name, getattr(self.original, "__name__", place.name)}


def _loaded_modules() -> dict[str, ModuleType]:
    own = ((key, each) for key, each in sys.modules.copy().items() if key.partition(".")[0] == "vllm")
    return {key: each for key, each in own if isinstance(each, ModuleType)}


class Replaced:
    def __init__(self, context: Context, before_work: Callable[[Callable[[], None]], None]) -> None:
        """``before_work`` takes a check, to be made before the next engine or request."""
        self._context, self._resolver, self._before_work = context, context.resolver, before_work
        self._made: dict[Place, _Assignment] = {}
        self._heirs = functools.cache(self._find_heirs)

    def pass_on(self, module: str, name: str, current: Any, value: Any) -> Any:
        """Gives what the module is to hold in place of ``current``."""
        place = Place(module, name)
        if environment.excludes(f"{module}.{name}") or module.partition(".")[0] != "vllm":
            return value
        home = self._resolver.definition(place)
        if home and home.place == place and home.kind == "value":  # The module's own state.
            return value
        author, made = overrides.author_of(value) or callers.direct(), self._made.get(place)
        is_old = author.is_client and not author.is_current()
        original = made.original if made else current
        if is_old and value is not original:
            value = self._fitted(place, original, value, author)
        # Whoever takes an assignment back, as pytest does, takes it back everywhere.
        release = made.release if made else author.release() if is_old else ""
        if self._resolver.catalog.knows(release) and self._resolver.is_after(release):
            self._made[place] = _Assignment(release, original, value)
            for other in _loaded_modules().values():
                self._rebind(place, other, current)
            if is_old and overrides.author_of(value) and self._resolver.resolve(place).status != "present":
                self._before_work(functools.partial(self._refuse_if_unread, place, author))
        return value

    def _refuse_if_unread(self, place: Place, author: Package) -> None:
        """Not at the assignment: a client may put one patch in every module that it can think of."""
        made, resolver = self._made[place], self._resolver
        names, modules = made.names(place), _loaded_modules()
        others = (vars(each) for each in modules.values() if each is not modules.get(place.module))
        own = (vars(modules[place.module]).get(name) for name in names - {place.name} if place.module in modules)
        held = (*own, *(namespace.get(name) for namespace in others for name in names))
        to_come = (
            Place(each, name) for each in self._heirs(place.module, made.release) - set(modules) for name in names
        )
        is_read = any(overrides.author_of(each) is author for each in held) or any(map(resolver.tree.has, to_come))
        if not is_read and overrides.author_of(made.value) and (period := resolver.latest(place)):
            raise TypeError(
                f"{place} was last in release {period.last}, and the code that read it there no longer does. So vLLM "
                f"never uses what {author.name} has assigned to it. To run without it, set "
                f"ALIASING_EXCLUDE={ON_DEMAND}."
            )

    def loaded(self, module: ModuleType) -> None:
        """It has imported the original from where that is defined."""
        for place, made in list(self._made.items()):
            self._rebind(place, module, made.original)

    def _rebind(self, place: Place, module: ModuleType, current: Any) -> None:
        made, namespace = self._made[place], vars(module)
        for name in made.names(place):
            is_held = name in namespace and namespace[name] is current and (module.__name__, name) != place
            if is_held and self._is_reader(module.__name__, place, made):
                notices.legacy_use(f"{place} = …", f"{module.__name__}:{name}")
                namespace[name] = made.value

    def _is_reader(self, module: str, place: Place, made: _Assignment) -> bool:
        """Whether it has code that was in the old module, or may have.

        A module that imported the name then did not see the assignment either.
        """
        resolver = self._resolver
        then = period_in(resolver, place, made.release)
        is_heir = module in self._heirs(place.module, made.release)
        home = resolver.definition(place)
        is_home = module in (getattr(made.original, "__module__", None), home and home.place.module)
        if not (then and then.kind in DEFINED_KINDS) and resolver.resolve(place).status != "adapted":
            return bool(then) and is_heir and not is_home
        return is_heir or is_home or period_in(resolver, Place(module), made.release) is None

    def _find_heirs(self, module: str, release: str) -> set[str]:
        """The modules that have what it defined in that release."""
        resolver = self._resolver
        then = (period_in(resolver, Place(module, name), release) for name in resolver.catalog.names(module))
        steps = (step for each in then if each and each.kind in DEFINED_KINDS for step in resolver.lineage(each))
        return {step.place.module for step in steps if step.kind in DEFINED_KINDS and resolver.is_in_force(step)}

    def _fitted(self, place: Place, original: Any, value: Any, author: Package) -> Any:
        answer = self._resolver.resolve(place)
        is_vllms = str(getattr(original, "__module__", "")).startswith("vllm.")
        if answer.status == "adapted" and answer.home and not is_vllms:
            writes.refuse_replacement(answer.home.name, author)
        elif isinstance(original, FunctionType) and is_vllms:
            return fitting.fitted_function(value, original, self._context) or value
        elif is_vllms and isinstance(original, type) and isinstance(value, type) and not issubclass(value, original):
            self._explain_gaps(value, original, author)
        return value

    def _explain_gaps(self, cls: type, original: type, author: Package) -> None:
        """Of a class that takes the place of one of vLLM's, and does not extend it."""
        own = [base for base in cls.__mro__ if PACKAGES.of_own(base) is author]
        if cls not in own:
            return
        overrides.fit_methods(cls, own, overrides.entries_of(original, self._context), self._context)
        for name, last in self._context.deriver.added_members(place_of(original)).items():
            if author.may_use(last) and not hasattr_static(cls, name):
                start = f"{cls.__name__} takes the place of {original.__name__}"
                setattr(cls, name, _Gap(name, f"{start}, and lacks {name}, which came after release {last}."))


class _Gap(Member):
    """An object's own attribute, or a ``__getattr__``, still wins."""

    def __init__(self, name: str, message: str) -> None:
        self.name, self._message = name, message

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        raise AttributeError(self._message)
