"""A declaration: one old form of one function or class, and what is to become of it.

docs/adding-a-change.md shows how to write one.
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, Literal, NamedTuple

Action = Literal["translate", "drop", "refuse", "note"]
Form = Literal[
    "keyword",
    "later",  # a keyword that only a later release has
    "value",
    "position",
    "added",
    "default",
    "result",
    "attribute",
    "override",
    "awaited",
    "variable",
    "flag",
    "name",
    "offered",  # a parameter that vLLM has come to pass, and that an override may do without
    "metric",
    "shape",  # of a class, a dict or a value, which no signature shows
    "behaviour",  # of the same call, with the same arguments
]

Arguments = Mapping[str, Any]
#: From the old value and all the arguments, to the new arguments. ``"a.b"`` is the key or field ``b`` of the
#: argument ``a``, and ``"self.b"`` an attribute of the object that is being built.
Convert = Callable[[Any, Arguments], Arguments]

_LABELS = {
    "position": "{owner}(positional arguments)",
    "attribute": "{owner}.{name}",
    "override": "{name}",
    "result": "{owner}(…) -> result",
    "value": "{owner}({name}={example})",
    "awaited": "await {owner}()",
    "variable": "{name}",
    "flag": "vllm serve {flag}",
    "name": "{owner}",
    "metric": "{name}",
    "shape": "{name}",
    "behaviour": "{name}",
}


class Refused(TypeError):
    """Raised by a conversion for a value that has no successor."""


class Derived(NamedTuple):
    """From a conversion: a value that it built from the argument which it replaces, and so is in no conflict with."""

    value: Any


class _Fields(NamedTuple):
    target: "Target"
    method: str  # of a class; empty for its constructor
    form: Form
    name: str
    action: Action
    last: str  # the last release that had the old form
    new: str = ""  # the successor; of a refusal, what to use by hand
    why: str = ""
    #: Values that did nothing, and are dropped without a word whatever the action. The first was the default.
    harmless: tuple[Any, ...] = ()
    #: The checker calls this too, so it may look at nothing but its arguments.
    convert: Convert | None = None
    #: A conversion that needs the library itself. It follows ``convert``, and has the last word.
    adapter: Convert | None = None
    #: Of a lost name: what is served for it, as "module:name".
    stand_in: str = ""
    #: Whether a fix does all the work, and this only tells the checker and the manual about it.
    by_hook: bool = False
    #: Gives the old attribute of an object, where that is more than reading ``new``.
    read: Callable[[Any], Any] | None = None
    #: For ``fix``, where the run time needs more: the new arguments, for those values that need no code. Else None.
    written: Callable[[Any, Arguments], Arguments | None] | None = None
    order: tuple[str, ...] = ()  # of a position that is translated: the old parameters
    when: Callable[[tuple[Any, ...], Arguments], bool] | None = None  # whether a call is in that order
    stable: int = 0  # of a position that is only noted: how many arguments mean today what they always did
    #: Source code: a value to try, or statements where a plain call would not do. There, ``it`` is an instance.
    example: str = ""
    is_exact: bool = False  # Derived for a caller whose release is ``last``. Then ``why`` ends a sentence.


class Change(_Fields):
    @property
    def library(self) -> str:
        return self.target.library

    @property
    def owner(self) -> str:
        return ".".join(filter(None, [self.target.name, self.method]))

    @property
    def successor(self) -> str:
        """The keyword that ``new`` names, if it names one."""
        name = self.new.partition(".")[0] if self.action == "translate" and not self.by_hook else ""
        return name if name.isidentifier() and name.islower() else ""

    @property
    def is_rename(self) -> bool:
        """Whether writing ``new`` in place of ``name`` is the whole translation."""
        needs_code = self.convert or self.adapter or self.read or self.by_hook
        return self.action == "translate" and self.new.isidentifier() and not needs_code

    @property
    def is_for_known_callers(self) -> bool:
        """Whether it is carried out only for a caller whose release is known."""
        return (
            self.form in ("result", "behaviour")
            or (self.form == "default" and bool(self.harmless))
            or (self.form == "flag" and self.by_hook)
        )

    @cached_property
    def label(self) -> str:
        """Its name, in findings, warnings and the manual."""
        pattern = _LABELS.get(self.form, "{owner}({name}=)")
        return pattern.format(owner=self.owner, name=self.name, flag=flag_of(self.name), example=self.example)

    @cached_property
    def message(self) -> str:
        """One or two sentences for a warning, an error or a finding."""
        subjects = {"default": f"The default of {self.label}", "result": f"The result of {self.owner}"}
        what = subjects.get(self.form, self.owner if self.is_exact else self.label)
        if self.is_exact:
            return f"{what} {self.why}."
        if self.form == "later":
            outcome = f"this vLLM has it as {self.new}" if self.new else self.why
            return f"{what} is from a later release, {self.last}; {outcome}."
        if self.form in ("shape", "behaviour"):
            return f"{what}, of release {self.last} and earlier: {self.why}."
        if self.form in ("default", "position", "added", "offered", "result"):
            verb = "came" if self.form in ("added", "offered") else "changed"
            return f"{what} {verb} after release {self.last}: {self.why}."
        if self.action == "translate" and self.new:
            outcome = f"it is now {self.new}" + (f" ({self.why})" if self.why else "")
        elif self.action == "drop":
            outcome = f"it is ignored, since {self.why}"
        else:
            outcome = self.why + (f". Use {self.new}" if self.new else "")
        return f"{self.label} was last in release {self.last}; {outcome}."

    def is_harmless(self, value: Any) -> bool:
        # Only plain values are compared: an array has no truth.
        return (value is None or isinstance(value, (int, float, str, list, dict))) and value in self.harmless


def flag_of(keyword: str) -> str:
    return ("-" if len(keyword) == 1 else "--") + keyword.replace("_", "-")


class Forms:
    """Declares the changes to one form of one callable. ``details`` are further fields of ``Change``."""

    def __init__(self, target: "Target", method: str = "", form: Form = "keyword") -> None:
        self._where = target, method, form

    def method(self, name: str) -> "Forms":
        return Forms(self._where[0], name)

    def of(self, form: Form) -> "Forms":
        return Forms(*self._where[:2], form)

    def translate(self, name: str, last: str, new: str, *harmless: Any, why: str = "", **details: Any) -> None:
        """``new`` is a keyword, ``"keyword.field"``, or words for people if a conversion does the work."""
        self._add(name, "translate", last, new, why, harmless, **details)

    def switch(self, name: str, last: str, **settings: Any) -> None:
        """A switch that stood for a value of another keyword."""
        ((key, value),) = settings.items()
        details: dict[str, Any] = {
            "convert": lambda on, given: settings,
            "read": lambda owner: getattr(owner, key) == value,
        }
        self.translate(name, last, f"{key}={value!r}", False, None, **details)

    def negate(self, name: str, last: str, new: str) -> None:
        details = {"convert": lambda value, given: {new: not value}, "read": lambda owner: not getattr(owner, new)}
        self.translate(name, last, new, why="its negation", **details)

    def unused(self, name: str, last: str, why: str, **details: Any) -> None:
        """What callers had to pass, and nothing needs now. Unlike a drop, it never warns."""
        self.translate(name, last, "", why=why, **{"convert": lambda value, given: {}, **details})

    def drop(self, name: str, last: str, why: str, *harmless: Any, example: str = "") -> None:
        self._add(name, "drop", last, "", why, harmless, example=example)

    def refuse(self, name: str, last: str, why: str, *harmless: Any, use: str = "", **details: Any) -> None:
        """With a conversion, only the values for which that raises ``Refused``."""
        self._add(name, "refuse", last, use, why, harmless, **details)

    def reorder(self, last: str, order: str, **details: Any) -> None:
        """``order`` names the old positional parameters. Only a call that can be told to be old is translated."""
        why = f"they were {', '.join(order.split())}"
        self.of("position")._add("", "translate", last, "", why, order=tuple(order.split()), **details)

    def add(self, name: str, last: str, why: str, **details: Any) -> None:
        """A parameter that came after ``last``, and that aliasing supplies."""
        self.of("added")._add(name, "translate", last, "", why, **details)

    def offer(self, name: str, last: str) -> None:
        """A parameter that came after ``last``, and only informs. An override that lacks it is called without it."""
        self.of("offered")._add(
            name, "translate", last, "", "an override that lacks it is called without it", by_hook=True
        )

    def value(self, name: str, last: str, why: str, is_old: Callable[[Any], bool], **details: Any) -> None:
        """A keyword that is still there, and no longer takes some values. It needs ``convert`` and ``example``."""
        self.of("value")._add(name, "translate", last, "", why, when=lambda args, given: is_old(*args), **details)

    def result(self, last: str, why: str, read: Callable[[Any], Any]) -> None:
        """``read`` makes the old result of the new, for a caller whose release is known."""
        self.of("result")._add("", "translate", last, "", why, read=read)

    def behaviour(self, name: str, last: str, why: str, example: str, *, for_all: bool = False) -> Change:
        """A fix restores it: for all code that shows it, or for code that was written for ``last`` or earlier."""
        self.of("shape" if for_all else "behaviour")._add(
            name, "translate", last, "", why, by_hook=True, example=example
        )
        return self._where[0].changes[-1]

    def note_default(self, name: str, last: str, why: str, *restored: Any) -> None:
        """``restored`` is the value to put in for a caller whose release is known. With none, it is left."""
        self.of("default")._add(name, "note", last, "", why, restored)

    def note_positions(self, last: str, stable: int, why: str = "") -> None:
        why = why or f"arguments after the first {stable} have moved; pass them by keyword"
        self.of("position")._add("", "note", last, "", why, stable=stable)

    def _add(self, *fields: Any, **details: Any) -> None:
        self._where[0].changes.append(Change(*self._where, *fields, **details))


class Target(Forms):
    """A function, class or module, by a path that old code used. The catalog finds it in any later release.

    ``patch`` is the public name that ``verify`` and ALIASING_EXCLUDE know it by. ``passes_to`` takes its ``**kwargs``.
    ``entries`` makes a class a public one, which is watched before any old code has appeared. It names the methods
    that are adapted from the start, with "" for the constructor.
    """

    def __init__(self, path: str, patch: str, passes_to: str = "", entries: tuple[str, ...] | None = None) -> None:
        super().__init__(self)
        self.path = path
        self.library = path.partition(":")[0].partition(".")[0]
        self.name = path.partition(":")[2] or path
        self.patch = patch
        self.passes_to = passes_to
        self.entries = entries
        self.changes: list[Change] = []

    def stand_in(self, last: str, why: str, ours: str, new: str = "") -> None:
        """Serve an object of ours under each of the target's old names. ``fix`` may write ``new`` for it.

        ``ours`` is "module:name" among the library's stand-ins, or only the module if the name is the target's.
        """
        path = f"aliasing.libraries.{self.library}.stand_ins.{ours if ':' in ours else f'{ours}:{self.name}'}"
        self.of("name")._add(self.name, "translate", last, new, why, stand_in=path)
