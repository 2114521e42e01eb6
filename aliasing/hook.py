"""The entry on ``sys.meta_path``. It is asked about every import, so it imports nothing and declines fast."""

import sys
from _frozen_importlib import _module_locks  # type: ignore[attr-defined]
from _frozen_importlib_external import SourceFileLoader
from _thread import get_ident

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any, Protocol, TypeVar

    _Function = TypeVar("_Function", bound=Callable[..., Any])

    class Delegate(Protocol):
        def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None) -> ModuleSpec | None: ...
        def loaded(self, module: ModuleType) -> None: ...
        def failed(self, module: ModuleType) -> None: ...

    class Clients(Protocol):
        def is_worth_meeting(self, spec: ModuleSpec) -> bool: ...
        def meet_module(self, spec: ModuleSpec) -> None: ...


#: transformers copies the code of every checkpoint into this one package, so each file of it is a client by itself.
CHECKPOINT_CODE = "transformers_modules."


def import_machinery(function: "_Function") -> "_Function":
    """Have ``warnings`` pass over this function's frames as it does importlib's, which it knows by file name.

    A module that warns its importer would otherwise be seen to warn us.
    """
    function.__code__ = function.__code__.replace(co_filename=f"<importlib._bootstrap: {function.__module__}>")
    return function


def is_transformers_5(directory: str) -> bool:
    """Or a later one. transformers 4 is left wholly alone."""
    import os

    return os.path.exists(os.path.join(directory, "tokenization_utils_tokenizers.py"))


class ImportHook:
    """Passes imports from watched packages on to ``delegate``, which is loaded when the first of them runs."""

    def __init__(self) -> None:
        self.delegate: Delegate | None = None
        #: Once a library is there: told of each top-level package that may use it, before that runs.
        self.clients: Clients | None = None
        #: Called with the name of a watched package, before that runs.
        self.wake: Callable[[str], None] = lambda package: None
        self._roots: set[str] = set()
        #: The modules whose loader we have wrapped.
        self.seen: set[str] = set()
        #: Whether another finder has loaded vLLM's modules ahead of us, so that the delegate must catch up.
        self.was_passed_over = False
        #: How many modules of watched packages are running.
        self.depth = 0
        self._front: object = self  # the first finder, when one of vLLM's modules last came to us
        self._asking: set[tuple[int, str]] = set()
        self.watch("vllm")

    def enter(self, wake: "Callable[[str], None]") -> None:
        self.wake = wake
        sys.meta_path.insert(0, self)

    def leave(self) -> None:
        # A new list: another thread may be iterating over the old one, and would skip a finder.
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]

    def watch(self, module: str) -> None:
        self._roots.add(module.partition(".")[0])
        # Every watched name sorts between these two, and comparing is quicker than any call.
        self._first, self._last = min(self._roots), f"{max(self._roots)}/"

    def watches(self, module: str) -> bool:
        return module.partition(".")[0] in self._roots

    def find_spec(
        self, name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name == "transformers" and not self.watches(name) and (get_ident(), name) not in self._asking:
            spec = self.find_elsewhere(name, path, target)
            if any(map(is_transformers_5, (spec and spec.submodule_search_locations) or ())):
                self.watch(name)
        if not self._first <= name < self._last or not self.watches(name) or (get_ident(), name) in self._asking:
            if "vllm" in sys.modules and sys.meta_path[0] is not self._front:
                self._overtake()
            is_announced = path is None or name.startswith(CHECKPOINT_CODE)
            if self.clients is None or not is_announced or (get_ident(), name) in self._asking:
                return None
            spec = self.find_elsewhere(name, path, target)
            return self._watching(spec, target) if spec and self.clients.is_worth_meeting(spec) else spec
        self._front = sys.meta_path[0]
        if self.delegate is not None:
            return self.delegate.find_spec(name, path, target)
        # We hold the global import lock, under which importing the delegate could deadlock. The loader wakes it.
        return self.find_watched(name, path, target)

    def _overtake(self) -> None:
        """Go first if a finder that came later, as typeguard's does, is running a module of vLLM's without us.

        It is still asked, by way of ``find_elsewhere``. Moving for any other reason would break those who add a finder
        for a moment, and then remove the first.
        """
        for name in list(_module_locks):
            spec = getattr(sys.modules.get(name), "__spec__", None) if name.partition(".")[0] == "vllm" else None
            if getattr(spec, "_initializing", False) and name not in self.seen:
                sys.meta_path = [self, *(finder for finder in sys.meta_path if finder is not self)]
                self._front, self.was_passed_over = self, True

    def find_elsewhere(
        self, name: str, path: "Sequence[str] | None", target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        """What the other finders answer. Some of them, like wrapt's, ask all finders in turn, and so us again."""
        question = (get_ident(), name)
        self._asking.add(question)
        try:
            for finder in sys.meta_path:
                if finder is not self and hasattr(finder, "find_spec"):
                    spec = finder.find_spec(name, path, target)
                    if spec is not None:
                        return spec
            return None
        finally:
            self._asking.discard(question)

    def find_watched(self, name: str, path: "Sequence[str] | None", target: "ModuleType | None") -> "ModuleSpec | None":
        """The spec of a module that really exists, set to tell the delegate when the module has run."""
        spec = self.find_elsewhere(name, path, target)
        return spec and self._watching(spec, target)

    def _watching(self, spec: "ModuleSpec", target: "ModuleType | None") -> "ModuleSpec":
        if hasattr(spec.loader, "exec_module") or (spec.loader is None and target is None):
            spec.loader = _WatchedLoader(self, spec)  # type: ignore[assignment]
        return spec


class _WatchedLoader:
    """Stands in for a module's loader until the module starts to run, then puts the real one back."""

    def __init__(self, hook: ImportHook, spec: "ModuleSpec") -> None:
        self._hook = hook
        self._spec: Any = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> "Any":
        return getattr(object.__getattribute__(self, "_loader"), name)

    @import_machinery
    def create_module(self, spec: "ModuleSpec") -> "ModuleType | None":
        self._hook.seen.add(spec.name)
        if self._hook.watches(spec.name) and ("." not in spec.name or self._hook.was_passed_over):
            self._hook.wake(spec.name.partition(".")[0])
        if self._hook.clients is not None and ("." not in spec.name or spec.name.startswith(CHECKPOINT_CODE)):
            self._hook.clients.meet_module(spec)
        if type(self._loader) is SourceFileLoader and self._spec.loader is self:  # It leaves this step to importlib.
            return None
        from importlib.util import module_from_spec

        outermost, spec.loader = spec.loader, self._loader
        try:
            module = module_from_spec(spec)
            self._loader = spec.loader  # A namespace package has only now been given one.
        finally:
            spec.loader = outermost
        return module

    @import_machinery
    def exec_module(self, module: "ModuleType") -> None:
        if self._spec.loader is self:
            self._spec.loader = self._loader
        if getattr(module, "__loader__", None) is self:
            module.__loader__ = self._loader
        is_watched = self._hook.watches(self._spec.name)
        try:
            self._hook.depth += is_watched
            try:
                self._loader.exec_module(module)
            finally:
                self._hook.depth -= is_watched
            if self._hook.delegate is not None:
                # A lazy package, as transformers' are, has put another module in its place.
                heir = sys.modules.get(self._spec.name)
                is_replaced = isinstance(heir, type(sys)) and heir.__name__ == self._spec.name
                self._hook.delegate.loaded(heir if heir and is_replaced else module)
        except BaseException:
            if self._hook.delegate is not None:
                self._hook.delegate.failed(module)
            raise


HOOK = ImportHook()
