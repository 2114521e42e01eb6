"""Carries out a target's declarations on the function or the class that it has been found to be."""

from __future__ import annotations

from aliasing import environment, libraries
from aliasing.catalog import changed
from aliasing.catalog.periods import Place
from aliasing.catalog.resolver import Resolver
from aliasing.general.past import CallHistory
from aliasing.libraries import ON_DEMAND, resolvers
from aliasing.patching import members, structs
from aliasing.patching.calls import CALL_FORMS, Subject, adapt_calls
from aliasing.patching.edits import Edits, Found, UnknownShape
from aliasing.patching.wrappers import Function, wrap
from aliasing.plan.change import Change, Target
from aliasing.plan.releases import release_key
from aliasing.runtime import callers
from aliasing.runtime.packages import PACKAGES


def is_made(change: Change, resolver: Resolver | None) -> bool:
    """A signature shows whether a keyword is lost. For the other forms the release must tell."""
    if change.form == "keyword" or resolver is None:
        return True
    return resolver.is_after(change.last) or resolver.position[:2] == (change.last, False)  # A nightly may be.


def carried_out(target: Target, resolver: Resolver | None = None) -> list[Change]:
    """Its declarations that need no fix."""
    own = (each for each in target.changes if each.form in (*CALL_FORMS, "attribute") and not each.by_hook)
    return [each for each in own if each.action != "note" and is_made(each, resolver)]


def replace_struct(found: Found, edits: Edits) -> None:
    if hasattr(found.value, "__struct_fields__") and (
        (PACKAGES.has_old_code and edits.is_first) or _lost_members(found)
    ):
        structs.make_adaptable(found, edits.is_first)


def _lost_members(found: Found) -> dict[str, str]:
    """By the history, each with its last release."""
    resolver = resolvers.installed(found.module.__name__.partition(".")[0])
    if resolver is None or resolver.catalog.root != "vllm":
        return {}
    entries = changed.entries(resolver, found.module.__name__, f",{found.name},")
    return {each.name: each.last for each in entries if each.cls == found.name and each.kind != changed.CALL}


def watch(target: Target, resolver: Resolver | None, found: Found, edits: Edits) -> None:
    is_record = members.is_record(found.value)
    declared = (each for each in target.changes if not each.method and is_made(each, resolver))
    lost = {
        each.name: each.last for each in declared if each.form == "attribute" or (is_record and each.form == "keyword")
    }
    lost = {name: last for name, last in (_lost_members(found) | lost).items() if not hasattr(found.value, name)}
    has_fields = is_record and "" in (target.entries or ())
    if hasattr(found.value, "__struct_fields__") and not structs.is_adaptable(found.value):
        add_members(target, resolver, found, edits)  # Only a subclass of a Struct can pass an assignment on.
    elif lost:
        members.watch_for(found.value, lost, target.library, edits, has_fields=has_fields)


def _declared_on(target: Target, found: Found, resolver: Resolver | None) -> list[Change]:
    """A dataclass has a constructor of its own, which has lost what its base's has."""
    changes = carried_out(target, resolver)
    bases = {base.__name__ for base in found.value.__mro__[1:]} if hasattr(found.value, "__dataclass_fields__") else ()
    for other in libraries.targets(target.library, early=True) if bases else ():
        if other.name in bases and other.patch == target.patch:
            changes += [each for each in carried_out(other, resolver) if each.form == "keyword" and not each.method]
    return changes


def add_members(target: Target, resolver: Resolver | None, found: Found, edits: Edits) -> None:
    from aliasing.patching import fields
    from aliasing.patching.callees import planner_for

    if not isinstance(found.value, type):
        return
    changes = [each for each in _declared_on(target, found, resolver) if not each.method]
    attributes = [each for each in changes if each.form == "attribute"]
    if members.is_record(found.value):
        kept_until = _lost_members(found)  # A property may have outlasted the keyword.
        keywords = (each for each in changes if each.form == "keyword")
        lasting = (
            each._replace(last=max(each.last, kept_until.get(each.name, "0"), key=release_key)) for each in keywords
        )
        planner = planner_for(found.value, lasting)
        fields.add_fields(found.value, planner, [each for each in attributes if each.is_rename], edits)
    fields.add_attributes(found.value, attributes, edits)


def adapt_methods(target: Target, resolver: Resolver | None, found: Found, edits: Edits, *, early: bool) -> None:
    """Its entries if ``early``, and otherwise the rest. A function counts as a method with no name."""
    calls: dict[str, list[Change]] = {name: [] for name in target.entries or ()}
    for change in _declared_on(target, found, resolver):
        if change.form in CALL_FORMS:
            calls.setdefault(change.method, []).append(change)
    stranded = []
    for method in (method for method in calls if (method in (target.entries or ())) == early):
        stranded += _adapt(found, method, calls[method], resolver, edits, is_entry=early)
    made = [each for each in stranded if resolver and resolver.is_after(each.last)]
    if made:
        raise UnknownShape("; ".join(f"this release has neither {each.label} nor {each.successor}" for each in made))


def _adapt(
    found: Found, method: str, changes: list[Change], resolver: Resolver | None, edits: Edits, *, is_entry: bool
) -> list[Change]:
    """Gives the lost keywords whose successor is missing too."""
    callee = getattr(found.value, method, None) if method else found.value
    if callee is None:
        return []
    has_history = resolver and resolver.position.is_placed and resolver.catalog.root == "vllm"
    past = None
    if resolver and has_history and not environment.excludes(ON_DEMAND):
        past = CallHistory.of(resolver, Place(found.module.__name__, found.name), found.value, method)
    owner, name = (found.value, method) if isinstance(found.value, type) else found
    subject = Subject(callee, changes, past, is_entry=is_entry and not method)
    if subject.is_needed:
        adapt_calls(owner, name, subject, edits)
    if is_entry and has_history and not members.is_record(found.value):
        wrap(owner, name, _enter, edits)
    return subject.planner.stranded


def _enter(wrapped: Function, /, *args: object, **kwargs: object) -> object:
    """Who is asking is worked out here, once, for all that the call leads to."""
    with callers.working_for(callers.behind()):
        return wrapped(*args, **kwargs)
