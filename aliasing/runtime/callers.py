"""Who is asking. This is the only module that looks at the stack.

There is one rule: the innermost frame that asks for itself. Those of aliasing, the standard library and what vLLM
requires ask for their caller, and so does a ``__getattr__`` or a ``__setattr__``.
"""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from types import CodeType, FrameType

from aliasing.plan.releases import VLLM
from aliasing.runtime.packages import COMPILER, OWN, PACKAGES, UNSEEN, Package

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeVar

    _Function = TypeVar("_Function", bound=Callable[..., Any])

_ACCESSORS = frozenset({"__getattr__", "__getattribute__", "__setattr__", "__strict_setattr__"})
# These of the libraries' functions look up whichever names their caller gives them as text.
_BY_NAME = frozenset({"from_dict", "update_from_string", "update", "resolve_obj_by_qualname", "load_model_cls"})
# These of the standard library's read every attribute that ``dir`` lists.
_LISTERS = frozenset({"getmembers", "_getmembers", "create_autospec", "_mock_add_spec"})
_TAKES_ARGS = 0x04  # inspect.CO_VARARGS

#: Who has called into vLLM, from the entry point until it returns.
_ENTERED: ContextVar[Package | None] = ContextVar("aliasing_entered", default=None)


def untraced(function: _Function) -> _Function:
    """As ``torch.compiler.assume_constant_result``: the compiler calls it while it traces, and leaves it out."""
    vars(function)["_dynamo_marked_constant"] = True
    return function


def direct(library: str = VLLM) -> Package:
    """Who has made this call. What a library calls for itself is current."""
    return _asking(library, through_library=False, past_wrappers=library != VLLM)


def choosing_arguments(*, by_position: bool = False) -> Package:
    """As ``direct``, but past a function that hands its ``*args`` on, whose order is its own caller's choice.

    What a stand-in of ours passes ``by_position`` is in today's order, whoever has called it.
    """
    return _asking(VLLM, through_library=False, past_wrappers=True, by_position=by_position)


def behind(library: str = VLLM) -> Package:
    """For whom the library is working."""
    return _asking(library, through_library=True, past_wrappers=False)


def _asking(library: str, *, through_library: bool, past_wrappers: bool, by_position: bool = False) -> Package:
    frame: Any = sys._getframe(2)
    wrapper = None  # the innermost client that has only passed the call on
    while frame is not None:
        package = PACKAGES.of(frame.f_globals)
        if package is COMPILER and (traced := _TracedFrame.innermost()):
            frame = traced
            continue
        if by_position and package is None and _is_stand_ins(frame) and not _passes_on(frame):
            return OWN[VLLM]
        if package is None or package is COMPILER or frame.f_code.co_name in _ACCESSORS:
            pass
        elif package.is_client:
            if not (past_wrappers and _passes_on(frame)):
                return package
            wrapper = wrapper or package
        elif package is UNSEEN and not through_library:
            return wrapper or UNSEEN
        elif library != VLLM and past_wrappers and _passes_on(frame):
            pass  # transformers has decorators, and vLLM passes a tokenizer's calls on to a copy.
        elif package is UNSEEN or package is OWN[library]:
            through_library = through_library or frame.f_code.co_name in _BY_NAME
            if not through_library:
                return package
            if library == VLLM and (entered := _ENTERED.get()):
                return entered
        else:
            return package
        frame = frame.f_back
    return wrapper or (PACKAGES.program() if through_library else UNSEEN)


@contextlib.contextmanager
def working_for(package: Package) -> Iterator[None]:
    """Until it ends, ``behind`` gives this package inside vLLM, with no further look at the stack."""
    token = _ENTERED.set(package)
    try:
        yield
    finally:
        _ENTERED.reset(token)


def meet_all_on_the_stack() -> None:
    for frame in frames():
        PACKAGES.of(frame.f_globals)


def users_frame() -> FrameType:
    """Of the line that led here, for a warning or the report."""
    return next((frame for frame in frames() if _is_clients(frame)), None) or list(frames())[-1]


def frames_of_libraries(*, past_clients: bool = False) -> Iterator[FrameType]:
    """Those between here and the user's line, or all that are no client's, innermost first."""
    for frame in frames():
        if not _is_clients(frame):
            yield frame
        elif not past_clients:
            return


def is_listing() -> bool:
    """Whether an attribute is read only because ``dir`` listed it, as mocks and ``inspect`` do."""
    return any(frame.f_code.co_name in _LISTERS for frame in frames_of_libraries())


def is_probing(name: str, successors: Iterable[str]) -> bool:
    """Whether a client's function asks for an attribute by its name as text, and mentions none of its successors."""
    code = _first_outside().f_code
    is_named = name in code.co_consts and _is_clients(_first_outside())
    return is_named and not any(each in code.co_names or each in code.co_consts for each in successors)


def name_in_use(names: Sequence[str]) -> str | None:
    """Of several names for one object, the first that the calling function uses, or else that its module has."""
    frame = _first_outside()
    return next((name for known in (frame.f_code.co_names, frame.f_globals) for name in names if name in known), None)


def is_own_assignment() -> bool:
    """In a ``__setattr__``: whether aliasing itself is assigning."""
    return str(sys._getframe(2).f_globals.get("__name__")).startswith("aliasing.")


def is_raised_by_client(error: BaseException) -> bool:
    """Whether the error has passed through a client's code on its way here."""
    traceback = error.__traceback__
    while traceback is not None and not _is_clients(traceback.tb_frame):
        traceback = traceback.tb_next
    return traceback is not None


def is_inside(code: CodeType) -> bool:
    return any(frame.f_code is code for frame in frames())


def is_importing_module() -> bool:
    """In a finder: whether a module is being imported, as opposed to looked for with ``find_spec``."""
    asking = next((frame.f_back for frame in frames() if frame.f_code.co_name == "_find_spec"), None)
    return asking is not None and asking.f_code.co_name == "_find_and_load_unlocked"


def is_importing_submodule() -> bool:
    """In a module's ``__getattr__``: whether importlib is asking, on its way to a submodule."""
    return _first_outside().f_code.co_name == "_find_and_load_unlocked"


def is_importing_name(ahead: int = 0) -> bool:
    """Whether ``from module import name`` is fetching the name: now, or so many instructions ahead in the user's line.

    No exception is both an ImportError and an AttributeError, so which can carry an explanation depends on this.
    """
    frame = users_frame() if ahead else _first_outside()
    return _operation(frame.f_code, frame.f_lasti + 2 * ahead) == "IMPORT_FROM"


def frames() -> Iterator[FrameType]:
    """The stack, innermost first."""
    frame: FrameType | None = sys._getframe(2)
    while frame is not None:
        yield frame
        frame = frame.f_back


def _first_outside() -> FrameType:
    return next(frame for frame in frames() if not str(frame.f_globals.get("__name__")).startswith("aliasing."))


def _is_clients(frame: FrameType) -> bool:
    package = PACKAGES.of(frame.f_globals)
    return package is not None and package.is_client


def _is_stand_ins(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith("aliasing.libraries.vllm.stand_ins.")


def _operation(code: CodeType, offset: int) -> str:
    from opcode import opname

    return opname[code.co_code[offset]] if 0 <= offset < len(code.co_code) else ""


def _passes_on(frame: FrameType) -> bool:
    return bool(frame.f_code.co_flags & _TAKES_ARGS) and _spreads_own_args(frame.f_code, frame.f_lasti)


@functools.lru_cache(512)
def _spreads_own_args(code: CodeType, offset: int) -> bool:
    """Whether the call at this offset is like ``original(*args)``, with the function's own ``*args``."""
    import dis

    if _operation(code, offset) != "CALL_FUNCTION_EX":
        return False
    name = code.co_varnames[code.co_argcount + code.co_kwonlyargcount]
    lines = {at: line or 0 for start, end, line in code.co_lines() for at in range(start, end, 2)}
    return any(
        each.opname.startswith("LOAD_") and name in (each.argval if isinstance(each.argval, tuple) else [each.argval])
        for each in dis.get_instructions(code)
        if each.offset < offset and lines[each.offset] >= lines[offset]
    )


class _TracedFrame:
    """A frame of the code that torch.compile is tracing, which is on the compiler's stack and not on Python's."""

    f_lasti = -1

    def __init__(self, translator: Any) -> None:
        self._translator, self.f_globals, self.f_code = translator, translator.f_globals, translator.f_code

    @classmethod
    def innermost(cls) -> _TracedFrame | None:
        """None unless it is tracing in this thread. Its modules also run as they are imported."""
        state = getattr(sys.modules.get("torch._dynamo.symbolic_convert"), "tls", None)
        translator = getattr(state, "current_tx", None)
        return cls(translator.output.current_tx) if translator else None

    @property
    def f_back(self) -> _TracedFrame | None:
        parent = getattr(self._translator, "parent", None)
        return _TracedFrame(parent) if parent else None
