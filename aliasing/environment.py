"""The ``ALIASING*`` variables, and the one variable that we set so that child processes are activated too.

Variables are read when they are needed, since a script may set them after sitecustomize has run.
"""

import os
import sys

#: Holds only a sitecustomize. Unlike site-packages, it is harmless on another interpreter's path.
BOOT = os.path.join(os.path.dirname(os.path.abspath(__file__)), "boot")

_OFF = ("off", "0", "false", "no")
_ON = ("on", "1", "true", "yes")
_PATCH_SETS = ("npu",)

_before_export: "list[str | None]" = []


def _value(variable: str) -> str:
    return os.environ.get(variable, "").strip().lower()


def _items(value: str) -> "list[str]":
    return value.replace(",", " ").split()


def is_off() -> bool:
    return _value("ALIASING") in _OFF


def warn_mode() -> str:
    """``"error"``, ``"warn"`` or ``""``."""
    value = _value("ALIASING_WARN")
    return "error" if value == "error" else "warn" if value in _ON else ""


def excludes(name: str) -> bool:
    """Whether ALIASING_EXCLUDE holds this module, name or patch, or a module that contains it."""
    value = os.environ.get("ALIASING_EXCLUDE")
    if not value:
        return False
    return any(f"{name.replace(':', '.')}.".startswith(f"{entry}.") for entry in _items(value.replace(":", ".")))


def patch_sets() -> "list[str]":
    return _items(_value("ALIASING_PATCHES"))


def written_for() -> "dict[str, str]":
    """The release that is set for each package, and under "" the one for all code. Bad entries are left out."""
    return {package: release for package, release, is_good in _written_for() if is_good}


def _written_for() -> "list[tuple[str, str, bool]]":
    entries: list[tuple[str, str, bool]] = []
    for entry in _items("=".join(part.strip() for part in _value("ALIASING_WRITTEN_FOR").split("="))):
        package, equals, release = entry.rpartition("=")
        is_named = package.replace("-", "_").replace(".", "_").isidentifier() or not equals
        is_first = all(package != each[0] for each in entries)
        is_release = release == "current" or ("." in release and release.removeprefix("v")[:1].isdecimal())
        entries.append((package, release, is_named and is_first and is_release))
    return entries


def mask_is_wanted() -> bool:
    return _value("ALIASING_MASK_VOCAB") not in ("", "off")


def mask_vocab() -> "int | str | None":
    """A number of ids, ``"auto"``, or None for no mask. Raises ValueError for anything else."""
    value = _value("ALIASING_MASK_VOCAB")
    if not mask_is_wanted():
        return None
    if value == "auto":
        return value
    if value.isdecimal() and len(value) < 20 and int(value) > 0:
        return int(value)
    raise ValueError(f"ALIASING_MASK_VOCAB={value!r} is not auto, off or a positive whole number")


def cache_root() -> str:
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.environ.get("ALIASING_CACHE") or os.path.join(caches, "aliasing")


def problems() -> "list[str]":
    """A sentence for each variable whose value makes no sense."""
    found = []
    if _value("ALIASING") not in ("", *_ON, *_OFF):
        found.append(f"ALIASING={_value('ALIASING')!r} is not on or off; staying on")
    if _value("ALIASING_WARN") not in ("", "error", *_ON, *_OFF):
        found.append(f"ALIASING_WARN={_value('ALIASING_WARN')!r} is not 0, 1 or error; ignoring it")
    for entry in _items(os.environ.get("ALIASING_EXCLUDE", "")):
        if not entry.replace(":", "_").replace(".", "_").replace("-", "_").isidentifier():
            found.append(f"ALIASING_EXCLUDE holds {entry!r}, which is not a module, name or patch; separate by commas")
    for name in patch_sets():
        if name not in _PATCH_SETS:
            found.append(f"ALIASING_PATCHES holds {name!r}, which is not one of: {', '.join(_PATCH_SETS)}; ignoring it")
    if not all(is_good for _, _, is_good in _written_for()):
        found.append(
            f"ALIASING_WRITTEN_FOR={_value('ALIASING_WRITTEN_FOR')!r} is not like 0.10.2 or trl=0.10.2,peft=current,"
            " with one release for each; ignoring the entries that are not"
        )
    try:
        mask_vocab()
    except ValueError as error:
        found.append(f"{error}; vLLM will refuse to load a model")
    return found


def say(message: str) -> None:
    """Tell the user something without ``warnings``, whose filters could turn it into an error at start-up."""
    if sys.stderr is not None:
        print(f"aliasing: {message}", file=sys.stderr)


def check() -> None:
    for problem in problems():
        say(problem)


def starting_up() -> bool:
    """Whether ``site`` is running, as it is while a ``.pth`` file or a sitecustomize imports us."""
    return getattr(getattr(sys.modules.get("site"), "__spec__", None), "_initializing", False)


def with_boot(pythonpath: "str | None") -> str:
    """``pythonpath`` with our sitecustomize first."""
    others = [entry for entry in pythonpath.split(os.pathsep) if entry != BOOT] if pythonpath else []
    return os.pathsep.join([BOOT, *others])


def export() -> None:
    """Activate the Python processes that this one starts: vLLM's workers, and its model inspector."""
    before = os.environ.get("PYTHONPATH")
    if before != with_boot(before):
        _before_export[:] = [before]
        os.environ["PYTHONPATH"] = with_boot(before)


def restore() -> None:
    """Undo ``export``, keeping what the program has put on the path since."""
    if not _before_export:
        return
    before = _before_export.pop()
    now = os.environ.pop("PYTHONPATH", "")
    rest = os.pathsep.join(entry for entry in now.split(os.pathsep) if entry != BOOT)
    value = before if now == with_boot(before) else rest or None
    if value is not None:
        os.environ["PYTHONPATH"] = value
