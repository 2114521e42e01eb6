"""From vLLM 0.22 to 0.33 a GPU takes the second model runner, while the first and its sampler still import.

A patch or a subclass of those would do nothing, so code that has one gets the first runner.
"""

from __future__ import annotations

import contextlib
import functools
import os
import pkgutil
import re
import sys
from collections.abc import Iterator
from importlib.metadata import entry_points
from types import FunctionType, MethodType
from typing import Any

from aliasing.general.texts import texts_of
from aliasing.runtime import callers, notices
from aliasing.runtime.packages import PACKAGES, Package

_SWITCH = "VLLM_USE_V2_MODEL_RUNNER"

_FIRST = re.compile(
    r"vllm\.v1\.(sample\.(sampler|rejection_sampler|ops\.(penalties|bad_words|topk_topp_sampler))"
    r"|spec_decode\.(eagle|llm_base_proposer|ngram_proposer|medusa|draft_model)"
    r"|worker\.([cg]pu_model_runner|gpu_input_batch))\b"
)
_SECOND = re.compile(r"vllm\.v1\.worker\.gpu\.")
_PROCESSORS = "vllm.v1.sample.logits_processor"


@contextlib.contextmanager
def chosen_for(arguments: Any) -> Iterator[None]:
    """Around the configuring of an engine."""
    reason = next(_reasons(arguments), "") if _SWITCH not in os.environ and _has_both() else ""
    message = f"{reason}. That needs the first model runner, the default until vLLM 0.21, so {_SWITCH} is set to 0."
    if reason:
        notices.legacy_use("the first model runner", message=message)
        os.environ[_SWITCH] = "0"  # Each of the engine's processes decides for itself, and Ray copies this.
    try:
        yield
    except ValueError as error:
        if reason and "model runner" in str(error).lower():  # The engine has a feature of the second alone.
            raise ValueError(f"{error}\n{message}") from error
        raise


def refuse_the_second() -> None:
    """In a worker, which may have imported code that the front end has not, or have been told to take the second."""
    for package, what in _changes().items() if _has_both() else ():
        if package.release():
            raise RuntimeError(
                f"{package.name} {what}, as vLLM {package.release()} allowed. That is of the first model runner, and "
                f"would have no effect on the second, which this engine has. Set {_SWITCH}=0."
            )


def _has_both() -> bool:
    """Until 0.22 the second ran only on request, and the variable's default was False."""
    from vllm import envs

    return getattr(envs, _SWITCH, False) is not False


def _reasons(arguments: Any) -> Iterator[str]:
    yield from (f"{package.name} {what}" for package, what in _changes().items())
    for cls in _processor_classes(arguments):
        homes = [base.__module__ for base in cls.__mro__]
        is_first = any(home.startswith(_PROCESSORS) for home in homes) and not any(map(_SECOND.match, homes))
        author = PACKAGES.of_class(cls)
        if is_first and not (author if author.is_client else callers.behind()).is_current():
            yield f"{cls.__name__} extends {_PROCESSORS}.LogitsProcessor"
    # It may patch later, or in a worker. For old code the first runner is never the wrong one.
    for package in (each for each in PACKAGES.clients() if each.release()):
        text = "\n".join(texts_of(package))
        if (found := _FIRST.search(text)) and not _SECOND.search(text):
            yield f"{package.name} uses {found[0]}"


def _processor_classes(arguments: Any) -> Iterator[type]:
    plugins = [each.value for each in entry_points(group="vllm.logits_processors")]
    for given in (*(arguments.logits_processors or ()), *plugins):
        try:
            cls = pkgutil.resolve_name(given) if isinstance(given, str) else given
        except (ImportError, AttributeError, ValueError):  # vLLM is about to report it.
            continue
        if isinstance(cls, type):
            yield cls


def _changes() -> dict[Package, str]:
    """For each package that has changed the first runner, and not the second too, one such change."""
    changes = _changes_in(_FIRST)
    aware = _changes_in(_SECOND) if changes else {}
    return {package: what for package, what in changes.items() if package not in aware}


def _changes_in(modules: re.Pattern[str]) -> dict[Package, str]:
    found: list[tuple[str, str]] = []
    for home, module in sys.modules.copy().items():
        for name, value in vars(module).copy().items() if modules.match(home) else ():
            found += [(origin, f"replaces {home}.{name}") for origin in _origins(value)]
            if issubclass(type(value), type) and value.__module__ == home:
                found += [(each.__module__, f"extends {home}.{name}") for each in type.__subclasses__(value)]
                for key, member in vars(value).copy().items():
                    found += [(origin, f"replaces {home}.{name}.{key}") for origin in _origins(member)]
    # Only those that have been met. Asking about any other would take generated code for code that was typed in.
    clients = {each.name for each in PACKAGES.clients()} | {"__main__", "__mp_main__"}
    known = ((origin, what) for origin, what in found if origin in sys.modules and origin.partition(".")[0] in clients)
    authors = ((PACKAGES.of(vars(sys.modules[origin])), what) for origin, what in known)
    return {author: what for author, what in authors if author and author.is_client and not author.is_current()}


def _origins(value: Any) -> Iterator[str]:
    """The module that defines a class or a function, and those of what it wraps."""
    kind = type(value)  # Not isinstance, which asks a lazy proxy for its __class__.
    if issubclass(kind, type):
        yield value.__module__
    elif kind is FunctionType:
        yield value.__globals__.get("__name__", "")
        yield from _origins(vars(value).get("__wrapped__"))
    elif kind in (staticmethod, classmethod, MethodType):
        yield from _origins(value.__func__)
    elif kind in (functools.partial, functools.partialmethod):
        yield from _origins(value.func)
    elif kind is property:
        yield from _origins(value.fget)
