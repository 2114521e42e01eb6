"""What is to become of a keyword, attribute or variable that a library no longer has."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

Action = Literal["translate", "drop", "refuse", "note"]
Kind = Literal["keyword", "attribute", "variable", "default", "position", "awaited"]

#: From the old value and the other arguments, to the new arguments. ``"a.b"`` is the key or field ``b`` of ``a``.
Convert = Callable[[Any, Mapping[str, Any]], Mapping[str, Any]]


class Refused(TypeError):
    """Raised by a conversion for a value that has no successor."""


class Derived(NamedTuple):
    """From a conversion: a value that it built from the argument which it replaces, and so is in no conflict with."""

    value: Any


class Verdict(NamedTuple):
    owner: str  # a class, as "LLM", or a callable, as "LLM.generate"
    kind: Kind
    name: str  # empty for a position
    action: Action
    last: str  # the last release that had the old form
    new: str = ""  # the successor; of a refusal, what to use by hand
    reason: str = ""
    #: Values that did nothing, and are dropped without a word whatever the action. The first was the default.
    inert: tuple[Any, ...] = ()
    convert: Convert | None = None
    #: Gives the old attribute of an object, where that is more than reading ``new``.
    read: Callable[[Any], Any] | None = None
    #: For a position: how many leading positional arguments mean today what they always did.
    stable: int = 0
    #: For a position that is translated: the keywords that the arguments after those stood for.
    order: tuple[str, ...] = ()

    @property
    def is_rename(self) -> bool:
        """Whether writing ``new`` in place of ``name`` is the whole translation."""
        return self.action == "translate" and self.new.isidentifier() and not (self.convert or self.read)

    @property
    def label(self) -> str:
        if self.kind == "position":
            return f"{self.owner}(positional arguments)"
        if " " in self.owner:  # a command
            return f"{self.owner} --{self.name.replace('_', '-')}"
        if self.kind == "awaited":
            return f"await {self.owner}.{self.name}()"
        if self.kind == "variable":
            return self.name
        return f"{self.owner}.{self.name}" if self.kind == "attribute" else f"{self.owner}({self.name}=)"

    @property
    def message(self) -> str:
        """One or two sentences for a warning, an error or a finding."""
        if self.kind in ("default", "position"):
            what = f"The default of {self.label}" if self.kind == "default" else self.label
            return f"{what} changed after release {self.last}: {self.reason}."
        if self.action == "translate":
            outcome = f"it is now {self.new}" + (f" ({self.reason})" if self.reason else "")
        elif self.action == "drop":
            outcome = f"it is ignored, since {self.reason}"
        else:
            outcome = self.reason + (f". Use {self.new}" if self.new else "")
        return f"{self.label} was last in release {self.last}; {outcome}."

    def is_inert(self, value: Any) -> bool:
        # Only plain values are compared: an array has no truth.
        plain = value is None or isinstance(value, bool | int | float | str | list | dict)
        return plain and value in self.inert


class Rows:
    """Declares the verdicts of one owner."""

    def __init__(self, owner: str, kind: Kind = "keyword") -> None:
        self._owner = owner
        self._kind: Kind = kind

    def translate(
        self,
        name: str,
        last: str,
        new: str,
        *inert: Any,
        reason: str = "",
        convert: Convert | None = None,
        read: Callable[[Any], Any] | None = None,
    ) -> Verdict:
        return Verdict(self._owner, self._kind, name, "translate", last, new, reason, inert, convert, read)

    def drop(self, name: str, last: str, reason: str, *inert: Any) -> Verdict:
        return Verdict(self._owner, self._kind, name, "drop", last, "", reason, inert)

    def refuse(
        self, name: str, last: str, reason: str, *inert: Any, use: str = "", convert: Convert | None = None
    ) -> Verdict:
        return Verdict(self._owner, self._kind, name, "refuse", last, use, reason, inert, convert)
