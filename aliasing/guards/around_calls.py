"""What else a client is owed of a callable that it mentions, beside the guard on its calls."""

import functools
from typing import Any

from aliasing.catalog.changed import Changed
from aliasing.catalog.periods import Place
from aliasing.guards import decoding, introspection
from aliasing.guards.callee import Guarded
from aliasing.guards.clients import Client
from aliasing.guards.context import Context
from aliasing.libraries.deriving import turned_round
from aliasing.patching import members
from aliasing.patching.callees import planner_for
from aliasing.patching.wrappers import Function
from aliasing.runtime import notices
from aliasing.runtime.written_for import ORIGINS


def complete(
    place: Place, owner: Any, entry: Changed, wrapper: Function | None, client: Client, context: Context
) -> None:
    origin, resolver = client.origin, context.resolver
    is_class, is_later = isinstance(owner, type) and not entry.cls, resolver.is_before(origin.release)
    if is_class and decoding.is_decoded(owner, client):
        decoding.guard_decoders(owner, functools.cache(lambda: Guarded(owner, entry, context)), client, context)
    if not origin.is_known:
        return
    if wrapper is None:
        if origin.package and entry.name in client.called and (entry.cls or entry.name) in client.words:
            _warn(place, entry, client, context)
        return
    if is_class and is_later and hasattr(owner, "__match_args__"):  # Its keywords are its attributes too.
        renames = turned_round(context.declared(owner), origin.release, resolver)
        members.add_fields(owner, planner_for(owner, renames), (), context.edits)
    if ORIGINS.for_all().is_known and (entry.names or is_later):
        introspection.show_old_names(owner, entry, wrapper, context)


def _warn(place: Place, entry: Changed, client: Client, context: Context) -> None:
    restorer = context.deriver.restorer(place, entry.name if entry.cls else "", (), client.release)
    for change in restorer.changes if restorer else ():
        advice = f"aliasing cannot guard its calls, so check those in {client.origin.package} by hand."
        notices.legacy_use(change.label, message=f"{change.message} {advice}", always_warn=True)
