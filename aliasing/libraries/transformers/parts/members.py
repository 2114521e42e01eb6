"""Declares the members and the keywords that a class has lost, with the code that serves them."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from aliasing.libraries import fix
from aliasing.patching import members
from aliasing.patching.edits import Edits, Found
from aliasing.patching.fixes import CALLERS
from aliasing.patching.members import Field, Member
from aliasing.plan.change import Target
from aliasing.plan.releases import LAST_TRANSFORMERS_4 as LAST_4
from aliasing.plan.releases import TRANSFORMERS
from aliasing.runtime import notices


def lost_members(target: Target, example: str, advice: Mapping[str, str], last: str = LAST_4) -> Callable[[type], type]:
    """For a class that holds them as methods and properties. ``advice`` says what to use in place of some."""

    def register(holder: type) -> type:
        own = {name: member for name, member in vars(holder).items() if not name.startswith("__")}
        for name in own:
            why = "" if name in advice else "aliasing serves it"
            target.of("attribute").translate(name, last, advice.get(name, ""), why=why, by_hook=True)

        def serve(found: Found, edits: Edits) -> None:
            for name, member in own.items():
                read = functools.partial(_read, f"{target.name}.{name}", member)
                if getattr(member, "fset", None):
                    members.add(found.value, Field(name, last, read, member.fset, TRANSFORMERS), edits)
                else:
                    members.add(found.value, Member(name, last, read, TRANSFORMERS), edits)

        serve.__doc__ = holder.__doc__
        name = f"lost members of {target.name}"
        fix(name, target.path, last=last, audience=CALLERS, patch=target.patch, example=example, setup=True)(serve)
        return holder

    return register


def _read(label: str, member: Any, instance: Any, owner: type) -> Any:
    note(label)
    return member.__get__(instance, owner)


def note(label: str, new: str = "") -> None:
    notices.legacy_use(label, new, message="" if new else f"{label} was last in transformers 4")


def renamed(new: str) -> property:
    return property(lambda self: getattr(self, new), lambda self, value: setattr(self, new, value))


def constant(value: object) -> property:
    return property(lambda self: value)
