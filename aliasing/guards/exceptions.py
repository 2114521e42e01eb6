"""Lets ``except ValueError`` catch what it did, though vLLM's errors have ceased to be ValueErrors.

Giving the class its old base would send the errors to other handlers of vLLM's, and have pydantic swallow them. So each
error is given the base as it is built, and only if no such handler stands between it and a client.
"""

import builtins
import functools
import sys
from types import FrameType
from typing import Any

from aliasing.guards.context import Context
from aliasing.runtime.written_for import ORIGINS


def restore_base(cls: type[BaseException], name: str, context: Context) -> None:
    base = getattr(builtins, name)
    if issubclass(cls, base) or any("__new__" in vars(each) for each in cls.__mro__ if each.__module__ != "builtins"):
        return

    def __new__(kind: Any, *args: Any, **kwargs: Any) -> BaseException:
        if not issubclass(kind, base) and _is_for_client(sys._getframe(1), kind, name, context):
            kind = _with_base(kind, base)
        error: BaseException = Exception.__new__(kind, *args, **kwargs)
        return error

    context.edits.set(cls, "__new__", staticmethod(__new__))


@functools.cache
def _with_base(kind: type[BaseException], base: type) -> type[BaseException]:
    def __reduce__(self: BaseException) -> Any:
        return (kind, *super(both, self).__reduce__()[1:])

    namespace = {"__module__": kind.__module__, "__qualname__": kind.__qualname__, "__reduce__": __reduce__}
    both: type[BaseException] = type(kind.__name__, (kind, base), namespace)
    return both


def _is_for_client(frame: FrameType | None, kind: type, base: str, context: Context) -> bool:
    own = {each.__name__ for each in kind.__mro__}
    is_validating, caller = False, ""
    while frame:
        origin, names = ORIGINS.of(frame.f_globals), frame.f_code.co_names
        is_validating |= str(frame.f_globals.get("__name__")).startswith("pydantic")
        if not origin.is_vllms:
            # pydantic makes a ValidationError of it, as it did. That is not of today's class, so be sure of the caller.
            caller = caller or origin.package
            if is_validating and (caller != origin.package or not own.difference(dir(builtins)).isdisjoint(names)):
                return False
            if base in names:
                return True
        elif base in names:
            from aliasing.source.handlers import is_diverted

            if is_diverted(frame.f_code.co_filename, frame.f_lineno, own, base):
                return False
        frame = frame.f_back
    # It may be on its way to another thread or task, or to a handler that was registered with a web framework.
    return not is_validating and any(base in client.words for client in context.clients.values())
