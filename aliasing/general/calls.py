"""Puts the general rules on the calls of one function, method or constructor."""

import sys
from typing import Any

from aliasing.catalog.changed import Changed
from aliasing.catalog.periods import Place
from aliasing.general import decoding, introspection
from aliasing.general.context import Context
from aliasing.general.past import CallHistory
from aliasing.libraries.deriving import turned_round
from aliasing.patching import fields
from aliasing.patching.callees import planner_for
from aliasing.patching.calls import CALL_FORMS, Subject, adapt_calls, adapter_of
from aliasing.patching.members import is_record
from aliasing.patching.wrappers import member_of
from aliasing.runtime.packages import PACKAGES


def adapt(place: Place, target: Any, entry: Changed, context: Context) -> None:
    """``target`` is the function, or the class of the constructor or the method."""
    resolver, method = context.resolver, entry.name if entry.cls else ""
    if method and (context.is_adapted(target, method) or not hasattr(target, method)):
        return
    owner, name = (target, method) if isinstance(target, type) else (sys.modules[place.module], place.name)
    past, declared = CallHistory(resolver, place, target, entry), context.declared(target, method)
    adapter = adapter_of(owner, name)
    subject = adapter.subjects.get(owner) if adapter else None
    if subject is None:
        made = [each for each in declared if each.form in CALL_FORMS and resolver.is_after(each.last)]
        subject = Subject(getattr(target, method) if method else target, made, past)
        if _is_another_librarys(owner, name) or not adapt_calls(owner, name, subject, context.edits):
            context.warnings.append(past.warn_of_calls_left)
            for package in PACKAGES.clients():
                past.warn_of_calls_left(package)
            return
    if not method and isinstance(target, type) and is_record(target):
        decoding.adapt_decoders(target, subject, context)
        later = [
            each.release() for each in (PACKAGES.for_all(), *PACKAGES.clients()) if resolver.is_before(each.release())
        ]
        if later:
            fields.add_fields(
                target, planner_for(target, turned_round(declared, later[0], resolver)), (), context.edits
            )
    introspection.show_old_names(place, owner, name, context)


def _is_another_librarys(owner: Any, name: str) -> bool:
    """Whether the class only inherits it from outside vLLM. A pydantic model's constructor takes the model's fields."""
    if not isinstance(owner, type) or hasattr(owner, "model_validate") or hasattr(owner, "__struct_fields__"):
        return False
    home, key, _ = member_of(owner, name)
    return key not in vars(home)
