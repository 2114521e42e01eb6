"""The changes that one patch makes, kept so that they can be checked and undone."""

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

from aliasing.imports.locate import is_running

ABSENT: Any = object()


class NotNeeded(Exception):
    """Raised by an adapter that has nothing to do on what is installed. Its message is the reason."""


class UnknownShape(Exception):
    """Raised by an adapter that cannot tell what its target has become. Its message is the reason.

    The edits made until then stay, so an adapter can leave a refusal where a legacy use would otherwise run silently.
    """


class Untested(UnknownShape):
    """Its target is not of the shape that it was tested on, so it refuses the code that it is for."""


class Found(NamedTuple):
    """Where a target is in this vLLM. With no name, it is the module."""

    module: ModuleType
    name: str

    @property
    def value(self) -> Any:
        return vars(self.module).get(self.name, ABSENT) if self.name else self.module


class _Edit(NamedTuple):
    owner: Any
    name: str
    before: Any
    after: Any

    def current(self) -> Any:
        return vars(self.owner).get(self.name, ABSENT)

    def revert(self) -> None:
        if self.current() is self.after:
            _put(self.owner, self.name, self.before)


class _Items:
    """A dict's items as attributes."""

    def __init__(self, table: dict[str, Any]) -> None:
        self.__dict__ = table


class Edits:
    def __init__(self) -> None:
        #: What a reader of the patch's state should know, such as what could not be adapted.
        self.notes: list[str] = []
        #: For a patch that decides at each call: why it is doing nothing at present, if it is.
        self.idle: Callable[[], str | None] = lambda: None
        #: Whether its module has only just run, so that nobody has taken anything from it yet.
        self.is_first = False
        self._edits: list[_Edit] = []
        self._undo: list[Callable[[], object]] = []

    @property
    def made(self) -> bool:
        return bool(self._edits)

    def set(self, owner: Any, name: str, value: Any) -> None:
        """Set an attribute of a class, a module or an object."""
        before = vars(owner).get(name, ABSENT)
        _put(owner, name, value)
        self.record(owner, name, before, value)

    def put(self, table: dict[str, Any], key: str, value: Any) -> None:
        """Replace an item of a table that others hold too."""
        self.set(_Items(table), key, value)

    def record(self, owner: Any, name: str, before: Any, after: Any) -> None:
        """Track a change that has been made already."""
        self._edits.append(_Edit(owner, name, before, after))

    def watch(self, module: Any, name: str) -> None:
        """Count it as overwritten if the module comes to hold something else, as after a reload that we do not see."""
        if name in vars(module):
            self.record(module, name, vars(module)[name], vars(module)[name])

    def rebind(self, module: ModuleType, name: str, value: Any) -> None:
        """Replace a module's function or class, also in the modules that have imported it by name."""
        before = vars(module)[name]
        self.set(module, name, value)
        # Only what was imported while it ran can hold a name of a module that is just finishing.
        rebind_in_package("", name, before, value, since=module.__name__ if is_running(module) else None)
        self.on_undo(lambda: rebind_in_package("", name, value, before))

    def on_import(self, listener: Callable[[ModuleType], None]) -> None:
        """Call this, in place of any earlier one, with each watched module that is imported from now on."""
        LISTENERS[self] = listener

    def on_undo(self, action: Callable[[], object]) -> None:
        self._undo.append(action)

    def undo(self) -> None:
        """Take back each change that is still in place. One that someone has since replaced is theirs."""
        self.renew()
        while self._undo:
            self._undo.pop()()

    def renew(self, reloaded: str = "") -> None:
        """Prepare to patch a reloaded module. What others imported from it before stays adapted, as it stays old."""
        for edit in self._edits:
            if isinstance(edit.owner, type) and edit.owner.__module__ == reloaded:
                self.on_undo(edit.revert)
        while self._edits:
            edit = self._edits.pop()
            if not isinstance(edit.owner, type) or edit.owner.__module__ != reloaded:
                edit.revert()
        self.notes.clear()
        LISTENERS.pop(self, None)

    def overwritten(self) -> list[str]:
        """The attributes that no longer hold what was put there, nor a wrapper around it."""
        latest = {(id(edit.owner), edit.name): edit for edit in self._edits}
        return [
            f"{getattr(edit.owner, '__name__', type(edit.owner).__name__)}.{edit.name}"
            for edit in latest.values()
            if not _leads_to(edit.current(), edit.after)
        ]


#: What ``Edits.on_import`` has been given.
LISTENERS: dict[Edits, Callable[[ModuleType], None]] = {}


def _put(owner: Any, name: str, value: Any) -> None:
    if value is ABSENT:
        delattr(owner, name)
    else:
        setattr(owner, name, value)


def rebind_in_package(package: str, name: str, before: Any, after: Any, since: str | None = None) -> None:
    """With no ``package``, in every module."""
    for key in reversed(list(sys.modules)):
        if key == since:
            break
        module = sys.modules.get(key)
        if issubclass(type(module), ModuleType) and (not package or key.partition(".")[0] == package):
            namespace = object.__getattribute__(module, "__dict__")  # A lazy module would load if it were asked.
            if namespace.get(name) is before:
                namespace[name] = after


def _leads_to(current: Any, wanted: Any) -> bool:
    """Whether ``current`` is ``wanted``, or says through ``__wrapped__`` that it calls it."""
    wanted = getattr(wanted, "__func__", wanted)
    for _ in range(100):
        current = getattr(current, "__func__", current)
        if current is wanted:
            return True
        if not callable(current) or (current := getattr(current, "__wrapped__", None)) is None:
            break
    return False
