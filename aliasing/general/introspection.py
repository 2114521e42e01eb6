"""Shows old code the keywords of its own release. Some libraries pass on only those that they can look up."""

import dataclasses
import functools
import inspect
from types import FrameType
from typing import Any

from aliasing.catalog.periods import Place
from aliasing.general.context import Context
from aliasing.patching.tables import Table, fields_like
from aliasing.patching.wrappers import LateSignature, member_of
from aliasing.plan.derived import literal
from aliasing.runtime import callers


def show_old_names(place: Place, owner: Any, name: str, context: Context) -> None:
    """``owner`` and ``name`` are a module and its function, or a class and its method, which is adapted already."""
    home, _, member = member_of(owner, name)
    is_class, wrapper, edits = not name, getattr(member, "__func__", member), context.edits

    @functools.cache
    def old_in(release: str) -> dict[str, Any]:
        method = name if isinstance(owner, type) else ""
        then = context.deriver.signature_in(release, place, method)
        now = context.deriver.history.signature(place, method)
        lost = [each for each in then.names if each not in now.names] if then and now else []
        return {each: next(iter(literal(then and then.defaults.get(each))), None) for each in lost}

    def old() -> dict[str, Any]:
        """The keywords that the asker's release had and this one lacks, with their defaults."""
        release = callers.direct().release()
        return old_in(release) if release else {}

    def listed(instance: Any) -> dict[str, Any]:
        """``asdict`` and ``replace`` go by an object's fields."""
        return old() if instance is None and all(map(_only_lists, callers.frames_of_libraries())) else {}

    def shown(read: Any) -> LateSignature:
        return LateSignature(lambda: _with(read(), old()))

    if is_class and hasattr(owner, "__struct_fields__"):
        plain = vars(inspect.getmro(type(owner))[1])["__signature__"]
        edits.set(home, "__signature__", property(lambda cls: _with(plain.__get__(cls), old())))
    elif is_class and "__signature__" in vars(owner):
        own = vars(owner)["__signature__"]
        edits.set(owner, "__signature__", shown(lambda: own.__get__(None, owner) if hasattr(own, "__get__") else own))
    else:
        edits.set(wrapper, "__signature__", shown(functools.cache(lambda: inspect.signature(wrapper.__wrapped__))))
    if is_class and "__dataclass_fields__" in vars(owner):
        edits.set(
            owner, "__dataclass_fields__", Table.of(owner, "__dataclass_fields__", lambda own: fields_like(listed(own)))
        )
    if is_class and "__annotations__" in vars(owner) and not hasattr(owner, "model_validate"):
        edits.set(
            owner, "__annotations__", Table.of(owner, "__annotations__", lambda own: dict.fromkeys(listed(own), Any))
        )


def _only_lists(frame: FrameType) -> bool:
    """False for what builds on the fields: a subclass's ``@dataclass``, or a decoder of msgspec's or pydantic's."""
    return frame.f_code is dataclasses.fields.__code__ or frame.f_globals["__name__"].startswith("aliasing.")


def _with(signature: inspect.Signature, old: dict[str, Any]) -> inspect.Signature:
    kind = inspect.Parameter.KEYWORD_ONLY
    more = [inspect.Parameter(name, kind, default=old[name]) for name in old if name not in signature.parameters]
    every = sorted([*signature.parameters.values(), *more], key=lambda each: each.kind)
    return signature.replace(parameters=every) if more else signature
