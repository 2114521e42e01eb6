"""Runs in an engine: tries each of a list of uses on the vLLM that is first on the path, and gives the errors.

A call is made with mocks for its values, and is stopped as soon as vLLM's function has taken them.
"""

import importlib
import inspect
import json
import sys
import warnings
from pathlib import Path
from unittest import mock


class Entered(BaseException):
    pass


def call(function, count, keywords):
    if inspect.isabstract(function):  # A subclass calls its constructor.
        function, count = function.__init__, count + 1
    own = function.__init__ if isinstance(function, type) else function
    code = getattr(inspect.unwrap(getattr(own, "__func__", own)), "__code__", None)

    def trace(frame, event, argument):
        if frame.f_code is code:
            raise Entered

    sys.settrace(trace)
    try:
        result = function(*(mock.MagicMock() for _ in range(count)), **{name: mock.MagicMock() for name in keywords})
        if inspect.iscoroutine(result):
            result.close()
    except Entered:
        pass
    finally:
        sys.settrace(None)


def attempt(probe):
    scope = {"__name__": "client"}
    exec(
        f"from {probe['module']} import {probe['name']} as it" if probe["name"] else f"import {probe['module']}", scope
    )
    owner = found = scope.get("it")
    if member := probe["member"]:
        # An attribute of an object is there if the class has it, declares it, or has code that assigns it.
        classes = [each for each in getattr(owner, "__mro__", ()) if each.__module__.startswith("vllm")]
        texts = (f"self.{member} =", f"self.{member}:", f"\n    {member}:")
        if not hasattr(owner, member) and any(text in inspect.getsource(each) for each in classes for text in texts):
            return
        found = getattr(owner, member)
    if "definition" in probe:  # The client's function must take what vLLM's own takes.
        exec(probe["definition"], scope)
        parameters = [each for each in inspect.signature(found).parameters.values() if "VAR" not in each.kind.name]
        by_position = [each for each in parameters if each.default is each.empty and each.kind != each.KEYWORD_ONLY]
        count = len(by_position) + inspect.ismethod(found)
        scope["own"](*[None] * count, **{each.name: None for each in parameters if each not in by_position})
    elif "count" in probe:
        takes_self = member and not probe["gives_self"] and inspect.isfunction(inspect.getattr_static(owner, member))
        call(found, probe["count"] + bool(takes_self), probe["keywords"])


def outcome(probe):
    try:
        attempt(probe)
    except Exception as error:  # noqa: BLE001  It is the result.
        return f"{type(error).__name__}: {error}"[:200]
    return ""


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    errors = [outcome(probe) for probe in json.loads(Path(sys.argv[1]).read_text())]
    print("\nRESULT", json.dumps({"vllm": importlib.import_module("vllm").__file__, "errors": errors}))
