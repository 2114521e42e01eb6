"""The packages of this process, each as current, undated or old. docs/written-for.md has the rules."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from types import FunctionType

from aliasing.hook import CHECKPOINT_CODE
from aliasing.plan.releases import (
    LAST_TRANSFORMERS_4,
    LAST_TRANSFORMERS_FIXED,
    LAST_VLLM_ON_4,
    LIBRARIES,
    TRANSFORMERS,
    VLLM,
    release_key,
)
from aliasing.runtime.dating.ages import CURRENT, VARIABLE, Age, Dated
from aliasing.runtime.setting_up import SETTING_UP

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Protocol

    class Dater(Protocol):
        def is_dependency(self, package: str, path: str) -> bool: ...
        def may_be_client(self, package: str, path: str) -> bool: ...
        def date(self, package: str, path: str) -> Dated: ...
        def date_source(self, package: str, text: str) -> Dated: ...
        def for_all(self) -> Dated: ...


SCRIPT = "__main__"
#: Tells the processes that this one starts that it has old code, and whose engine they belong to.
INHERITED = "ALIASING_INHERITED"

# They run calls for other code, which is no longer on the stack.
_SCHEDULERS = frozenset({"asyncio", "concurrent", "multiprocessing", "ray", "threading"})
# So does this module of ours, as it unpickles a request's logits processors in a worker.
_UNPICKLER = "aliasing.libraries.vllm.parts.signatures"


class Package:
    """A top-level package or a script, with the release of each library that it was written for."""

    def __init__(self, dated: Dated, path: str = "", is_client: bool = True) -> None:
        self.name, self.path, self.is_client = dated.package, path, is_client
        self.ages = {VLLM: dated.vllm, TRANSFORMERS: dated.transformers}
        self.probes, self.may_be_old = dated.probes, dated.may_be_old
        #: False for one that has only been imported.
        self.has_asked = False
        #: The labels of the old behaviours that it has been given.
        self.restored: dict[str, None] = {}

    def release(self, library: str = VLLM) -> str:
        """The one that it was written for. Empty for current code and for undated code."""
        release = self.ages[library].release
        return "" if release == CURRENT else release

    def is_current(self, library: str = VLLM) -> bool:
        return self.ages[library].release == CURRENT

    def may_use(self, last: str, library: str = VLLM) -> bool:
        """Whether it gets a form that no release after ``last`` has. Undated code does."""
        age = self.ages[library]
        return age.release != CURRENT and not (age.earliest and release_key(age.earliest) > release_key(last))

    def predates(self, last: str, library: str = VLLM) -> bool:
        """Whether it was written for ``last`` or earlier, and so gets that release's behaviour."""
        release = self.release(library)
        return bool(release) and release_key(release) <= release_key(last)

    @property
    def needs_fixes(self) -> bool:
        if self.release(VLLM) or self.predates(LAST_TRANSFORMERS_FIXED, TRANSFORMERS):
            return True
        return self.may_be_old and not all(self.ages[each].is_firm for each in LIBRARIES)

    def how_dated(self, library: str = VLLM) -> str:
        """For the error about a form that had gone by its release."""
        age = self.ages[library]
        written = f"{library} {age.release if age.is_firm else f'{age.earliest} or later'}"
        kind = "current" if age.release == CURRENT else f"written for {written}"
        return (
            f"aliasing does not serve it to {self.name}, which counts as {kind}, since {age.source}. "
            f"If that is wrong, set {VARIABLE}={self.name}=<the vLLM release that it was written for>."
        )


_CURRENT = Age(CURRENT)
#: What a library does for itself.
OWN = {library: Package(Dated(library, _CURRENT, _CURRENT), is_client=False) for library in LIBRARIES}
#: The author of a call that a scheduler makes. It is undated, and stays so.
UNSEEN = Package(Dated(""), is_client=False)
#: Stands for the frames of torch.compile, which keeps the stack of the code that it traces apart.
COMPILER = Package(Dated("torch"), is_client=False)
_UNKNOWN = Package(Dated(""), is_client=False)


class Packages:
    def __init__(self) -> None:
        self._dater: Dater | None = None
        #: Told of each client as it is first met, and again whenever it turns out to be older.
        self.on_change: Callable[[Package], None] = lambda package: None
        self._by_module: dict[tuple[object, object], Package | None] = {}
        self._clients: dict[tuple[str, str], Package] = {}
        self._setting: str | None = None
        self._for_all = UNSEEN
        #: Whether the bulk of the fixes is on.
        self.has_old_code = False

    def use(self, dater: Dater | None) -> None:
        self._dater, self._by_module, self._clients, self._setting = dater, {}, {}, None
        self._for_all, self.has_old_code = UNSEEN, False

    def oldest_release(self) -> str:
        """Of vLLM, among all the code that is known here."""
        releases = (each.release() for each in (self._for_all, *self._clients.values()))
        return min(filter(None, releases), key=release_key, default="")

    def clients(self) -> list[Package]:
        return list(self._clients.values())

    def of(self, namespace: Mapping[str, object]) -> Package | None:
        """For a module's globals. None for the standard library, aliasing and what vLLM requires."""
        key = namespace.get("__name__"), namespace.get("__file__")
        found = self._by_module.get(key, _UNKNOWN)
        if found is _UNKNOWN or (found is not None and found.is_client and self.read_setting()):
            found = self._by_module[key] = self._classify(namespace)
            if found is not None:
                found.has_asked = True
        return found

    def of_own(self, cls: type) -> Package | None:
        """Of the code that defines this very class."""
        if cls.__module__ in ("abc", "types"):  # It was made by a call, and is named after what made it.
            for function in (each for each in vars(cls).values() if isinstance(each, FunctionType)):
                return self.of(getattr(function, "__wrapped__", function).__globals__)
        return self.of(getattr(sys.modules.get(cls.__module__), "__dict__", {"__name__": cls.__module__}))

    def of_class(self, cls: type) -> Package:
        """Of the first of its classes that is no library's."""
        clients = (each for each in map(self.of_own, cls.__mro__) if each is not None and each.is_client)
        return next(clients, OWN[VLLM])

    def for_all(self) -> Package:
        self.read_setting()
        return self._for_all

    def program(self) -> Package:
        """For work that no code of this process has asked for: a worker's, or that of ``vllm serve``."""
        name, _, release = os.environ.get(INHERITED, "").partition("=")
        if not release:
            return self.for_all()
        return Package(Dated(name, Age(release, "it started this engine", is_firm=True)), is_client=False)

    def hand_down(self, builder: Package) -> None:
        """Before an engine starts its processes. There, ``program`` will give this package's release."""
        if self.has_old_code:
            os.environ[INHERITED] = f"{builder.name}={builder.release()}"

    def read_setting(self) -> bool:
        """Date everything afresh if the program has changed the variable. True if it has."""
        setting = os.environ.get(VARIABLE, "")
        if setting == self._setting or self._dater is None:
            return False
        with SETTING_UP:
            known, self._setting, self._clients, self._by_module = list(self._clients), setting, {}, {}
            self._for_all = Package(self._dater.for_all(), is_client=False)
            self.on_change(self._for_all)
            for name, path in known:
                self.meet(name, path)
        return True

    def is_worth_meeting(self, spec: ModuleSpec) -> bool:
        """Asked for each top-level import, under the global import lock."""
        name = spec.name
        if self._dater is None or name in (*LIBRARIES, "aliasing") or name in _SCHEDULERS:
            return False
        if f"{name}.".startswith(CHECKPOINT_CODE):
            return spec.submodule_search_locations is None
        if _is_standard(name) or isinstance(spec.loader, ExtensionFileLoader):
            return False
        return self._dater.may_be_client(name, path_of(spec))

    def is_library(self, spec: ModuleSpec) -> bool:
        """Whether a top-level package can be no client. Unlike ``of``, this dates nothing."""
        name = spec.name
        is_known = name in (*LIBRARIES, "aliasing", *_SCHEDULERS) or _is_standard(name)
        return is_known or (self._dater is not None and self._dater.is_dependency(name, path_of(spec)))

    def meet_module(self, spec: ModuleSpec) -> None:
        if self.is_worth_meeting(spec):
            self.meet(spec.name, path_of(spec))

    def meet(self, name: str, path: str) -> Package:
        """Date a client, unless that has been done."""
        self.read_setting()
        with SETTING_UP:
            if (name, path) not in self._clients:
                self._clients[name, path] = Package(self._date(name, path), path)
                self.on_change(self._clients[name, path])
            return self._clients[name, path]

    def note_old_form(self, package: Package, library: str, last: str, what: str) -> None:
        """It has used a form that no release after ``last`` has, which dates it unless its date is firm."""
        if package.is_client and not package.ages[library].is_firm and not package.predates(last, library):
            package.ages[library] = package.ages[library]._replace(release=last, source=f"it uses {what}")
            if library == VLLM and package.predates(LAST_VLLM_ON_4) and not package.ages[TRANSFORMERS].release:
                self._date_transformers(package)
            self.on_change(package)
        elif not package.needs_fixes:
            self.expect_old_code()

    def expect_old_code(self) -> None:
        """Something old has turned up that dates nobody."""
        self.on_change(Package(Dated("", may_be_old=True), is_client=False))

    @staticmethod
    def _date_transformers(package: Package) -> None:
        if package.may_use(LAST_TRANSFORMERS_4, TRANSFORMERS):
            package.ages[TRANSFORMERS] = Age(LAST_TRANSFORMERS_4, f"vLLM {package.release()} ran on transformers 4")

    def _date(self, name: str, path: str) -> Dated:
        if self._dater is None:
            return Dated(name)
        if name == SCRIPT and not path and (command := _command()):
            return self._dater.date_source(name, command)
        dated = self._dater.date(name, path)
        # Nothing is known of code that is typed in. That of a checkpoint is as old as the checkpoint.
        return dated._replace(may_be_old=True) if not path or name.startswith(CHECKPOINT_CODE) else dated

    def _classify(self, namespace: Mapping[str, object]) -> Package | None:
        module = str(namespace.get("__name__") or SCRIPT)
        file = str(namespace.get("__file__") or "")
        # `python -m` runs a package's module as __main__, and a spawned worker runs the script again.
        name = str(namespace.get("__package__") or module).partition(".")[0].replace("__mp_main__", SCRIPT)
        if module.startswith("torch._dynamo.variables."):
            return COMPILER
        if name in _SCHEDULERS or module == _UNPICKLER:
            return UNSEEN
        if name == "aliasing" or _is_standard(name):
            return None
        path = path_of(getattr(sys.modules.get(name), "__spec__", None)) if name != SCRIPT else ""
        if name in LIBRARIES and (not file or file.startswith(path)):
            return OWN[name]
        if name in LIBRARIES or module.startswith(CHECKPOINT_CODE):  # A model file may take vLLM's name.
            return self.meet(module, file)
        if not path or not (file or path).startswith(path):
            path = file
        if path.startswith(self._folder_of(VLLM)):  # vLLM ships some libraries.
            return OWN[VLLM]
        if self._dater is not None and name != SCRIPT and self._dater.is_dependency(name, path):
            return None
        return self.meet(name, path if os.path.exists(path) else "")

    @staticmethod
    def _folder_of(library: str) -> str:
        return (path_of(getattr(sys.modules.get(library), "__spec__", None)) or "?") + os.sep


def _command() -> str:
    """What ``python -c`` was given. ``sys.argv`` cannot tell: programs change it, and a spawned one inherits it."""
    arguments = iter(sys.orig_argv[1:])
    for argument in arguments:
        if argument in ("-W", "-X"):
            next(arguments, "")
        elif not argument.startswith("-") or argument.startswith("-m") or argument == "-":
            break
        elif argument[1:2] not in "WX-" and "c" in argument:
            return argument.partition("c")[2] or next(arguments, "")
    return ""


def _is_standard(name: str) -> bool:
    return name != SCRIPT and (name in sys.stdlib_module_names or name.startswith("_sysconfigdata"))


def path_of(spec: ModuleSpec | None) -> str:
    """A package's folder, or a module's file."""
    if spec is None:
        return ""
    return str(next(iter(spec.submodule_search_locations or ()), spec.origin if spec.has_location else ""))


PACKAGES = Packages()
