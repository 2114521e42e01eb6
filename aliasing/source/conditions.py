"""Recognises the conditions under which code that serves several releases of a library picks its way."""

import ast
import functools
import re
from collections.abc import Callable, Collection, Iterator, Mapping

from aliasing.source.scopes import last_name

#: A probe is of an object that may or may not be the library's.
NO_TEST, PROBE, RELEASE_TEST = range(3)

_PROBES = frozenset({"hasattr", "getattr", "signature", "getfullargspec", "fields", "dir", "vars"})
_PROBED = frozenset({"TYPE_CHECKING", "__dataclass_fields__", "__struct_fields__", "__annotations__", "co_varnames"})
_VERSION_WORD = re.compile(r"(?<![a-z])ver(sion)?(?![a-z])|(vllm|transformers)_(is_)?([gl][te]_)?v?\d", re.IGNORECASE)
_VERSION = re.compile(r"(?:[\w-]*[<>=!~]=?\s*)?v?(\d+\.\d+(?:\.\d+)?)[\w.+]*")
_OF_LOOKUPS = frozenset({"ImportError", "ModuleNotFoundError", "AttributeError", "Exception", "BaseException"})
_EXITS = frozenset({"exit", "_exit", "quit", "abort"})


def weigh(test: ast.expr, flags: Mapping[str, int], is_of_library: Callable[[ast.expr], bool]) -> int:
    """How surely the expression depends on a release. ``flags`` has that for the variables that hold earlier tests.

    Asking whether a library is installed at all says nothing of its release.
    """
    weight = NO_TEST
    for node in ast.walk(test):
        if isinstance(node, ast.Name | ast.Attribute):
            name = last_name(node)
            weight = max(weight, RELEASE_TEST if _names_release(name) else flags.get(name, NO_TEST))
        elif isinstance(node, ast.Compare):
            weight = max(weight, flags.get(f"{last_name(node.left)} is None", NO_TEST))
        elif isinstance(node, ast.Call) and node.args:
            name, texts = last_name(node), [each for each in node.args if isinstance(each, ast.Constant)]
            is_submodule = "find_spec" in name and any("." in str(each.value) for each in texts)
            if is_submodule or any(map(_version_in, texts)) or (name in _PROBES and is_of_library(node.args[0])):
                return RELEASE_TEST
            if name in _PROBES and name != "getattr":  # That mostly reads an option.
                weight = max(weight, PROBE)
    return weight


@functools.lru_cache(4096)
def _names_release(name: str) -> bool:
    return name in _PROBED or _VERSION_WORD.search(name) is not None


def libraries_named(node: ast.AST, libraries: Collection[str], holders: Mapping[str, str]) -> set[str]:
    """Those that the expression names, itself or by a variable in ``holders``, which holds a library's version."""
    found = set()
    for child in ast.walk(node):
        if isinstance(child, ast.Name | ast.Attribute):
            name = last_name(child)
            words = holders.get(name, name).lower().split("_")
            found |= {library for library in libraries if library in words and words[-1] != "ascend"}
        elif isinstance(child, ast.Constant) and isinstance(child.value, str):
            found |= {library for library in libraries if re.fullmatch(rf"{library}([<>=!~].*)?", child.value)}
    return found


def versions_in(node: ast.AST) -> Iterator[str]:
    """Each that is written out, as "0.10.2" or as (0, 10, 2). A ".dev" version names a release that is yet to come."""
    final = (each for each in ast.walk(node) if not (isinstance(each, ast.Constant) and "dev" in str(each.value)))
    return filter(None, map(_version_in, final))


def _version_in(node: ast.AST) -> str:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        found = _VERSION.fullmatch(node.value)
        return found[1] if found else ""
    if isinstance(node, ast.Tuple) and len(node.elts) in (2, 3):
        parts = [each.value for each in node.elts if isinstance(each, ast.Constant) and type(each.value) is int]
        return ".".join(map(str, parts)) if len(parts) == len(node.elts) else ""
    return ""


def survives(errors: ast.AST | None, handler: list[ast.stmt]) -> tuple[bool, bool]:
    """Whether the program goes on after a missing name, and after a call that does not fit.

    ``except Exception`` around a call is there to log its failure, not to try another way.
    """
    if gives_up(handler):
        return False, False
    names = {last_name(node) for node in ast.walk(errors)} if errors else {"BaseException"}
    return not names.isdisjoint(_OF_LOOKUPS), "TypeError" in names


def gives_up(block: list[ast.stmt]) -> bool:
    last = block[-1] if block else None
    return isinstance(last, ast.Raise) or (isinstance(last, ast.Expr) and last_name(last.value) in _EXITS)


def leaves(block: list[ast.stmt]) -> bool:
    """Whether what follows the block is skipped, other than by an error."""
    return bool(block) and isinstance(block[-1], ast.Return | ast.Continue)
