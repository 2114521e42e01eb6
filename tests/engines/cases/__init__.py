"""Short checks on vLLM's real classes. Each function runs in a fork of an engine's Python that has imported vLLM.

So these files import vLLM, torch and aliasing only inside their functions: pytest reads them too, for the names.
"""

import contextlib
import importlib
import pkgutil
from collections.abc import Callable
from typing import NamedTuple

#: The engines that came after the legacy code.
NEWER = ("mid", "new", "official")
ALL = ("old", *NEWER)


class Case(NamedTuple):
    function: Callable
    engine: str
    without_aliasing: str | None  # "fails", "passes", or None where that is not tried

    @property
    def name(self):
        return f"{self.function.__module__.rpartition('.')[2]}.{self.function.__name__}"


_CASES = []


def _declare(**outcomes):
    def register(function):
        _CASES.extend(Case(function, engine, outcome) for engine, outcome in outcomes.items())
        return function

    return register


def legacy(*engines, native=()):
    """Passes with aliasing. Without it, it fails on ``engines`` and passes on ``native``."""
    return _declare(**dict.fromkeys(engines, "fails"), **dict.fromkeys(native, "passes"))


def current(*engines):
    """Passes both with aliasing and without it."""
    return legacy(native=engines)


def ours(*engines):
    """Is about aliasing itself, and so is tried only with it."""
    return _declare(**dict.fromkeys(engines))


def all_cases():
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return list(_CASES)


@contextlib.contextmanager
def raises(kind, *parts):
    try:
        yield
    except kind as error:
        assert all(part in str(error) for part in parts), str(error)
    else:
        raise AssertionError(f"expected {kind.__name__}")
