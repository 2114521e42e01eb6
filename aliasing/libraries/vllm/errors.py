"""The errors that have ceased to be ValueErrors."""

import functools
from typing import Any

from aliasing.libraries import fix
from aliasing.patching.edits import Edits, Found
from aliasing.patching.fixes import WORK
from aliasing.runtime import callers


@fix(
    "value-errors",
    "vllm.exceptions:VLLMValidationError",
    "vllm.exceptions:VLLMUnprocessableEntityError",
    last="0.26.0",
    audience=WORK,
    patch="general_rules",
    example="try:\n    SamplingParams(n=0)\nexcept ValueError:\n    ...",
    early=True,
    needs=lambda found: not issubclass(found.value, ValueError),
    setup=True,
)
def bad_requests_are_value_errors(found: Found, edits: Edits) -> None:
    """``except ValueError`` caught a bad request."""
    _give_base(found.value, bad_requests_are_value_errors.change.last, edits)


@fix(
    "template-errors",
    "vllm.exceptions:ChatTemplateResolutionError",
    last="0.32.0",
    audience=WORK,
    patch="general_rules",
    example="try:\n    llm.chat(messages)\nexcept ValueError:\n    ...",
    early=True,
    needs=lambda found: not issubclass(found.value, ValueError),
    setup=True,
)
def missing_templates_are_value_errors(found: Found, edits: Edits) -> None:
    """``except ValueError`` caught a missing chat template."""
    _give_base(found.value, missing_templates_are_value_errors.change.last, edits)


def _give_base(cls: type[BaseException], last: str, edits: Edits) -> None:
    """To each error as it is built. On the class, it would send the errors to other handlers of vLLM's."""

    def __new__(kind: Any, /, *args: Any, **kwargs: Any) -> BaseException:
        if not issubclass(kind, ValueError) and _reaches_old_code(kind, last):
            kind = _with_base(kind)
        error: BaseException = Exception.__new__(kind, *args, **kwargs)
        return error

    edits.set(cls, "__new__", staticmethod(__new__))


@functools.cache
def _with_base(kind: type[BaseException]) -> type[BaseException]:
    def __reduce__(error: BaseException) -> Any:
        return (kind, *super(both, error).__reduce__()[1:])

    namespace = {"__module__": kind.__module__, "__qualname__": kind.__qualname__, "__reduce__": __reduce__}
    both: type[BaseException] = type(kind.__name__, (kind, ValueError), namespace)
    return both


def _reaches_old_code(kind: type, last: str) -> bool:
    """Whether it is raised for code that may expect a ValueError, and no handler of those lies in between."""
    caller, own = callers.behind(), {each.__name__ for each in kind.__mro__}
    if not caller.may_use(last):
        return False
    # Undated code may be current, and count on the error's way through vLLM's handlers above it.
    for frame in callers.frames_of_libraries(past_clients=not caller.predates(last)):
        # pydantic makes a ValidationError of it, as it did. That is not of today's class, so the caller must be old.
        if str(frame.f_globals.get("__name__")).startswith("pydantic"):
            return caller.is_client and caller.predates(last)
        if "ValueError" in frame.f_code.co_names and frame.f_globals is not globals():
            from aliasing.source.handlers import is_diverted

            if is_diverted(frame.f_code.co_filename, frame.f_lineno, own, "ValueError"):
                return False
    return True
