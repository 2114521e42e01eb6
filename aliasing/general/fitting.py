"""Lets vLLM call an override or a patch that has the parameters of an earlier release."""

import inspect
from collections.abc import Collection, Mapping
from types import FunctionType
from typing import Any

from aliasing.general.context import Context, place_of
from aliasing.patching.wrappers import Function, wrapper_of
from aliasing.plan.calls import common_start
from aliasing.plan.derived import renamed_in_place
from aliasing.plan.signatures import Signature
from aliasing.runtime import callers, notices

_MARK = "_aliasing_fitted"
_ANY = ...  # In place of a default: any value may be left out. It is pickled as itself.


def fitted(member: Any, original: Any, owner: Any, base: Any, name: str, context: Context) -> Any:
    """A wrapper of a client's method, or None if it needs none. ``base`` is the class in whose history it is."""
    if (is_forward(name) and not owner.__module__.startswith("vllm.")) or context.is_adapted(base, name):
        return None
    past = context.deriver.history.signatures(place_of(base), "" if name == "__init__" else name)
    offered = {each.name for each in context.declared(base, name) if each.form == "offered"}
    return _fitted_to(member, original, f"{owner.__name__}.{name}", past, offered)


def is_forward(name: str) -> bool:
    """It runs for each token, under the compiler. So only a patch that could not run at all is wrapped, to say why."""
    return name.lstrip("_").startswith("forward")


def fitted_function(function: Any, original: Any, context: Context) -> Any:
    """As ``fitted``, for what takes the place of a module's function."""
    past = context.deriver.history.signatures(place_of(original))
    wrapper = _fitted_to(staticmethod(function), staticmethod(original), f"The patch of {original.__name__}", past, ())
    return wrapper and wrapper.__func__


def _fitted_to(
    member: Any, original: Any, label: str, past: list[tuple[str, Signature]], offered: Collection[str]
) -> Any:
    """``past`` is the history of the original, newest first. The member may do without the ``offered``."""
    kind = type(member) if isinstance(member, staticmethod | classmethod) else None
    function, theirs = member.__func__ if kind else member, getattr(original, "__func__", original)
    if not isinstance(function, FunctionType) or not isinstance(theirs, FunctionType) or not past:
        return None
    if vars(function).get(_MARK, False) is vars(function).get("__wrapped__"):  # A wrapper copies the mark.
        return None
    own, _ = _parameters(_as_written(function), kind is not staticmethod)
    now, defaults = _parameters(theirs, not isinstance(original, staticmethod))
    is_constructor = label.endswith(".__init__")
    # A subclass may have a constructor of its own. One that mirrored its base's is called as that is.
    if own.takes_args or now.takes_args or (is_constructor and all(own.names != each.names for _, each in past)):
        return None
    lost = {each: last for last, old in reversed(past) for each in old.names if each not in now.names}
    added = {each: last for last, old in reversed(past) for each in now.names if each not in old.names}
    spelled = {
        new: old
        for old, new in renamed_in_place(own, now).items()
        if not (old in lost or new in added)
        or old in new
        or new in old
        or (old in own.required and new in now.required)
    }
    lacked = {
        each: last for each, last in added.items() if each not in (*own.names, *spelled) and not own.takes_keywords
    }
    order = [spelled.get(each, each) for each in now.positional]
    stable = common_start(order, own.positional)
    is_reordered = any(old.positional[: len(own.positional)] == own.positional for _, old in past) and stable < len(
        order
    )
    unfilled = {each: lost[each] for each in own.required if each in lost and each not in spelled.values()}
    was_required = {each for _, old in past for each in old.required}
    implied = {each: defaults[each] for each in own.required if each in defaults and each in was_required}
    length = past[0][1].returns
    reshaped = next((last for last, old in past if length and old.returns not in (0, length)), "")
    is_earlier = lacked or unfilled or is_reordered or implied
    cannot_run = unfilled or not lacked.keys() <= defaults.keys()
    if not (cannot_run if is_forward(label.rpartition(".")[2]) else is_earlier or reshaped):
        return None
    is_like_vllms = is_constructor and not cannot_run  # They leave options out too.
    if is_earlier and not is_like_vllms:
        notices.legacy_use(f"{label}(earlier parameters)", message=f"{label} has the parameters of an earlier release")
    needs = {
        each: f"{label} needs {each}, which vLLM last passed in release {last}." for each, last in unfilled.items()
    }
    lacks = {each: f"{label} does not take {each}, which came after release {last}" for each, last in lacked.items()}
    kept = {each: defaults[each] for each in lacked if each in defaults} | dict.fromkeys(offered, _ANY)
    shape = int(kind is not staticmethod) + stable, now.positional[stable:], len(own.positional) > stable
    around = _around(shape, spelled, lacks, kept, needs)
    if implied:
        around = _filling(around, now.positional, kind is not staticmethod, implied)
    if reshaped and not inspect.iscoroutinefunction(function):
        wanted = f"a tuple of {length}" if length > 1 else "one value"
        around = _checking(around, length, f"{label} must give {wanted}. Its result changed after release {reshaped}.")
    wrapper = wrapper_of(function, around)
    setattr(wrapper, _MARK, function)
    return kind(wrapper) if kind else wrapper


def _as_written(function: FunctionType) -> Any:
    """A patch that uses ``functools.wraps`` claims the parameters of what it replaces. A decorator passes all on."""
    inner = inspect.unwrap(function, stop=lambda each: isinstance(each, FunctionType) and not _takes_args(each))
    if not isinstance(inner, FunctionType):
        return function
    bare = FunctionType(inner.__code__, {}, None, inner.__defaults__, inner.__closure__)
    bare.__kwdefaults__ = inner.__kwdefaults__
    return bare


def _takes_args(function: FunctionType) -> bool:
    return bool(function.__code__.co_flags & inspect.CO_VARARGS)


def _around(
    shape: tuple[int, tuple[str, ...], bool],
    spelled: Mapping[str, str],
    lacks: Mapping[str, str],
    defaults: Mapping[str, Any],
    needs: Mapping[str, str],
) -> Function:
    """``shape``: how many positions agree, what vLLM means by the rest, and whether the override has any more."""
    stable, rest, is_ambiguous = shape
    foreign = (*lacks, *spelled)

    def around(wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
        is_its_own = (len(args) <= stable and not needs) or (is_ambiguous and not _is_vllms_call())
        if (is_its_own and not any(name in kwargs for name in foreign)) or len(args) > stable + len(rest):
            return wrapped(*args, **kwargs)
        given = {**dict(zip(rest, args[stable:])), **kwargs}  # noqa: B905
        for name in lacks:
            if name in given and not (name in defaults and _is_same(given.pop(name), defaults[name])):
                raise TypeError(f"{lacks[name]}, and this call would mean something else without it.")
        for name in needs:
            if name not in given:
                raise TypeError(needs[name])
        return wrapped(*args[:stable], **{spelled.get(name, name): value for name, value in given.items()})

    return around


def _filling(around: Function, order: tuple[str, ...], bound: int, defaults: Mapping[str, Any]) -> Function:
    """For parameters that vLLM always passed, and now may leave out."""

    def fill(wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
        given = (*order[: len(args) - bound], *kwargs)
        missing = {name: defaults[name] for name in defaults if name not in given}
        return around(wrapped, *args, **kwargs, **(missing if missing and _is_vllms_call() else {}))

    return fill


def _checking(around: Function, length: int, message: str) -> Function:
    """vLLM would unpack a result of the old shape, or take its parts for others."""

    def check(wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
        result = around(wrapped, *args, **kwargs)
        fits = isinstance(result, tuple | list) and len(result) == length if length > 1 else type(result) is not tuple
        if not fits and result is not None and _is_vllms_call():
            raise TypeError(message)
        return result

    return check


@callers.untraced
def _is_vllms_call() -> bool:
    """vLLM makes tasks of some."""
    return not callers.choosing_arguments().is_client


def _is_same(value: Any, default: Any) -> bool:
    return (
        default is _ANY
        or value is default
        or (isinstance(value, int | float | str | tuple | list | dict) and value == default)
    )


def _parameters(function: Any, is_bound: bool) -> tuple[Signature, dict[str, Any]]:
    """With the values of the defaults."""
    every = list(inspect.signature(function).parameters.values())
    kinds = [each.kind for each in every]
    every = every[is_bound:]
    defaults = {each.name: each.default for each in every if each.default is not each.empty}
    positional = tuple(each.name for each in every if each.kind <= each.POSITIONAL_OR_KEYWORD)
    by_keyword = tuple(each.name for each in every if each.kind == each.KEYWORD_ONLY)
    stars = inspect.Parameter.VAR_POSITIONAL in kinds, inspect.Parameter.VAR_KEYWORD in kinds
    return Signature(positional, by_keyword, dict.fromkeys(defaults, ""), *stars), defaults
