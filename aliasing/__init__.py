"""Run code written for an old vLLM, unchanged, on a new one. Importing this package activates it.

This module runs in every Python process of an environment, so it loads next to nothing:
the rest of the package is read when vLLM is first imported.

PYTEST_DONT_REWRITE
"""

import sys

from aliasing import environment as _environment
from aliasing import hook as _hook

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType
    from typing import TypeVar

    from aliasing.runtime.reporting import Report
    from aliasing.runtime.session import Session

    _Hook = TypeVar("_Hook", bound=Callable[[ModuleType], object])

__version__ = "0.1.0"

__all__ = ["LegacyWarning", "alias", "install", "patch", "report", "uninstall", "verify"]

pytest_plugins = ["aliasing.tools.pytest_plugin"]  # Read only by `pytest -p aliasing`.


class LegacyWarning(UserWarning):
    """Code used a name, argument or variable that the installed vLLM no longer has."""


def _session() -> "Session":
    from aliasing.runtime.session import SESSION

    return SESSION


def _wake(package: str = "vllm") -> None:
    if _hook.HOOK in sys.meta_path:
        _session().start(package)


def install() -> None:
    """Activate in this process and the Python processes that it starts. ``import aliasing`` has done so already."""
    if _hook.HOOK in sys.meta_path or _environment.is_off():
        return
    _environment.check()
    if not _environment.starting_up():  # Otherwise whatever activates this process activates its children.
        _environment.export()
    _hook.HOOK.enter(_wake)
    if "vllm" in sys.modules or "aliasing.runtime.session" in sys.modules:
        _wake()
    elif any(map(_hook.is_transformers_5, getattr(sys.modules.get("transformers"), "__path__", ()))):
        _wake("transformers")


def uninstall() -> None:
    """Stop serving legacy names, undo the built-in patches and restore the environment.

    Objects that were already imported or built stay as they are, and so does the effect of users' own patches.
    """
    _hook.HOOK.leave()
    if "aliasing.runtime.session" in sys.modules:
        _session().stop()
    _environment.restore()


def alias(old: str, new: str) -> None:
    """Serve ``old`` from ``new`` where ``old`` does not exist. Each is ``"pkg.mod"`` or ``"pkg.mod:Name"``."""
    _wake()
    _session().alias(old, new)


def patch(
    module: str, name: "str | None" = None, when: "str | Callable[[], object] | None" = None
) -> "Callable[[_Hook], _Hook]":
    """Call the decorated function with ``module`` once that has been imported, and track whether its changes hold.

    ``name`` defaults to the function's. ``when`` is a callable, or a specifier for vLLM's version such as ``">=0.13"``.
    """
    if not isinstance(module, str):
        raise TypeError('aliasing.patch takes the name of a module, as in @aliasing.patch("vllm.lora.models")')

    def register(hook: "_Hook") -> "_Hook":
        _wake()
        _session().patch(module, hook, name or hook.__name__, when)
        return hook

    return register


def report() -> "Report":
    """The legacy names that this process has used, and the state of each patch."""
    from aliasing.runtime.reporting import make_report

    _wake()
    return make_report(_session())


def verify(*names: str) -> None:
    """Import the targets of the named patches, or of all, and raise RuntimeError unless each is there and holds."""
    from aliasing.runtime.reporting import verify_patches

    _wake()
    verify_patches(_session(), names)


install()
