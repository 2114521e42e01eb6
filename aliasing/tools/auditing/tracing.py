"""Traces clients' code for its assignments, so that a patch is found on the line that makes it, before it can run.

Tracing slows all Python in a thread. So it goes off soon after a client calls into a library, and on again as that
call's frame is freed. It also stays off once it has used up its allowance, and where a debugger or coverage traces.
"""

from __future__ import annotations

import collections
import dis
import functools
import itertools
import sys
from collections.abc import Callable
from types import CodeType, FrameType

from aliasing.runtime import callers
from aliasing.tools.auditing.callables import Site, mentions_vllm

# These count events, each of which costs a microsecond or two.
_ALLOWANCE, _LOOK_AT_ONE_NAME, _LOOK_AT_ALL = 500_000, 200, 3000
#: How far a library is followed: as a rule, from a line that runs for the first time, and if its code assigns.
_NEAR, _FURTHER, _FAR = 200, 1000, 20_000
#: How often tracing resumes after the calls of one line, which may be in a patch that runs for each token.
_ALARMS = 20

_SETTERS = frozenset({"setattr", "delattr", "__setattr__", "__dict__", "vars"})
#: The functions that assign for their caller, each with the end of its file's path.
_HELPERS = {
    **dict.fromkeys(("__enter__", "__exit__"), "/mock.py"),
    **dict.fromkeys(("setattr", "delattr", "undo"), "/_pytest/monkeypatch.py"),
    "apply_patch": "/wrapt/patches.py",
}
_COMPILER = "/torch/_dynamo/"


class Tracer:
    def __init__(self, look: Callable[[str, Site | None, bool], bool], libraries: tuple[str, ...]) -> None:
        """``look`` is ``Watch.look``.

        ``libraries`` are the folders whose files are no client's, though they mention vLLM.
        """
        self._look, self._libraries = look, libraries
        self._allowance, self._depth_left = _ALLOWANCE, 0
        self.has_stopped = self._has_slept = False
        self._alarms = collections.Counter[tuple[str, int]]()
        self._lines_met: set[tuple[str, int]] = set()
        #: The innermost client's frame as tracing went off, and where it was.
        self._waiting: tuple[FrameType, int] | None = None
        self.follows = functools.cache(self._is_worth_tracing)
        self._function = self._on_call  # One object, to be told from another tracer.
        # Python 3.12 gives no frame its opcodes unless one had asked for them before tracing began.
        frame = next(callers.frames())
        frame.f_trace_opcodes, frame.f_trace_opcodes = True, frame.f_trace_opcodes

    def wake(self, allowance: int = 0) -> None:
        """Trace this thread. The allowance grows by so many events."""
        if self.has_stopped:
            return
        self._allowance = min(self._allowance + allowance, _ALLOWANCE)
        self._waiting, self._depth_left = None, max(self._depth_left, _NEAR)
        if self._allowance <= 0 or sys.gettrace() is not None:
            return
        frames = list(callers.frames())
        if not any(_COMPILER in frame.f_code.co_filename for frame in frames):  # It would compile our functions.
            for frame in frames:
                if frame.f_trace is None and self._is_followed(frame):
                    frame.f_trace = _Frame(self, frame.f_code)
            sys.settrace(self._function)

    def start_afresh(self) -> None:
        """Before code that may well patch, and whose time is not the engine's: an import, or a test."""
        self.wake(_ALLOWANCE)
        self._depth_left = max(self._depth_left, _FURTHER)

    def follow_import_back(self) -> None:
        """As an import ends. An error that it has stored keeps its frames from being freed, so none would wake us."""
        self.start_afresh()
        self._depth_left = _FAR

    def may_patch(self, code: CodeType) -> bool:
        """Whether it is a client's, and assigns to anything."""
        return self.follows(code.co_filename) and bool(_stores(code)[0])

    def stop(self) -> None:
        """For good, before the interpreter takes our modules apart."""
        self.has_stopped, self._allowance = True, 0
        self._sleep()

    def has_missed_a_return(self) -> bool:
        """Whether the client has gone on untraced, as it does if an error has kept the frame of its call alive."""
        waiting = self._waiting
        if waiting is None or waiting[0].f_lasti == waiting[1]:
            return False
        self._waiting = None
        return True

    def arrive(self, frame: FrameType, assigns: bool) -> None:
        """At an event in a client's frame. A patch that runs for each token must not keep tracing on."""
        line = frame.f_code.co_filename, frame.f_lineno
        if line not in self._lines_met:
            self._lines_met.add(line)
            self._depth_left = _FAR if assigns else max(self._depth_left, _FURTHER)
        self._waiting = None
        self._spend(1)

    def _spend(self, events: int) -> None:
        self._allowance -= events
        if self._allowance <= 0:
            self._sleep()

    def look(self, name: str, *, is_after: bool) -> None:
        """Before an assignment, so that it is not blamed for earlier changes, and after it."""
        is_sure, self._has_slept = bool(name) or not self._has_slept, False
        if not self._look(name, self._site() if is_after else None, is_sure):
            self._spend(_LOOK_AT_ONE_NAME if name else _LOOK_AT_ALL)

    def _site(self) -> Site | None:
        for frame in callers.frames():
            if isinstance(frame.f_trace, _Frame) and frame.f_trace.line and not is_helper(frame.f_code):
                return Site.of(frame.f_globals, frame.f_code.co_filename, frame.f_trace.line)
        return None

    def _on_call(self, frame: FrameType, event: str, argument: object) -> _Frame | None:
        self._allowance -= 1
        self._depth_left -= 1
        if self._is_followed(frame) and (self._depth_left > 0 or _stores(frame.f_code)[0]):
            return frame.f_trace if isinstance(frame.f_trace, _Frame) else _Frame(self, frame.f_code)
        if self._depth_left <= 0 or _COMPILER in frame.f_code.co_filename:
            self._sleep()
        return None

    def _sleep(self) -> None:
        if sys.gettrace() is not self._function:
            return
        sys.settrace(None)
        self._has_slept, self._depth_left = True, 0
        frames = list(callers.frames()) if self._allowance > 0 else []
        for caller, callee in itertools.pairwise(reversed(frames)):
            line = caller.f_code.co_filename, caller.f_lineno
            is_leaving = isinstance(caller.f_trace, _Frame) and not isinstance(callee.f_trace, _Frame)
            if is_leaving and (callee.f_trace or self._alarms[line] < _ALARMS):
                self._alarms[line] += callee.f_trace is None
                callee.f_trace = callee.f_trace or _Alarm(self.wake)
                self._waiting = caller, caller.f_lasti

    def _is_followed(self, frame: FrameType) -> bool:
        path = frame.f_code.co_filename
        if path.startswith("<"):  # It is typed in, or is generated as a dataclass's methods are.
            return frame.f_globals.get("__name__") == "__main__"
        return self.follows(path) or is_helper(frame.f_code)

    def _is_worth_tracing(self, path: str) -> bool:
        return not path.startswith(("<", *self._libraries)) and mentions_vllm(path)


class _Alarm:
    """Held by a frame alone, and so freed as that returns."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake

    def __call__(self, frame: FrameType, event: str, argument: object) -> None:
        pass

    def __del__(self) -> None:
        self._wake()


class _Frame:
    """Follows one frame of a client's, by opcodes on the lines that assign."""

    def __init__(self, tracer: Tracer, code: CodeType) -> None:
        self._tracer = tracer
        self._stores, self._lines = _stores(code)
        self._pending: str | None = None
        #: Of the event before this one.
        self.line = 0

    def __call__(self, frame: FrameType, event: str, argument: object) -> _Frame:
        if self._pending is not None:
            name, self._pending = self._pending, None
            self._tracer.look(name, is_after=True)
        self.line = frame.f_lineno
        if event == "line":
            frame.f_trace_opcodes = self.line in self._lines
        elif event == "opcode" and frame.f_lasti in self._stores:
            self._pending = self._stores[frame.f_lasti]
            self._tracer.look(self._pending, is_after=False)
        self._tracer.arrive(frame, assigns=bool(self._stores))
        return self


def is_helper(code: CodeType) -> bool:
    return code.co_filename.endswith(_HELPERS.get(code.co_name, ()))


@functools.lru_cache(4096)
def _stores(code: CodeType) -> tuple[dict[int, str], frozenset[int]]:
    """By offset, the name that each instruction may assign to, which is empty if it may be any. Also their lines."""
    lines = {at: line or 0 for start, end, line in code.co_lines() for at in range(start, end, 2)}
    instructions = list(dis.get_instructions(code))
    setting = {lines[each.offset] for each in instructions if each.opcode in dis.hasname and each.argval in _SETTERS}
    stores = {}
    for before, each in itertools.pairwise(instructions):
        if each.opname in ("STORE_ATTR", "DELETE_ATTR") and before.argval != "self":
            stores[each.offset] = each.argval
        elif each.opname.startswith(("CALL", "STORE_SUBSCR")) and lines[each.offset] in setting:
            stores[each.offset] = ""
        if before.opname == "EXTENDED_ARG" and each.offset in stores:  # Until Python 3.12 the two have one event.
            stores[before.offset] = stores[each.offset]
    return stores, frozenset(lines[offset] for offset in stores)
