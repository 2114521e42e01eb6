"""Worker extensions that use a name which the worker has gained since. vLLM refuses an extension that shares one."""

from __future__ import annotations

import inspect
import pkgutil
import re
from pathlib import Path
from typing import Any

from aliasing.catalog.history import History
from aliasing.catalog.periods import Place
from aliasing.libraries import resolvers
from aliasing.libraries.deriving import Deriver
from aliasing.patching.edits import Edits
from aliasing.patching.members import definer
from aliasing.runtime import notices
from aliasing.runtime.packages import PACKAGES

#: Where and how the engine uses a worker's member for its own purposes. ``LLM`` only passes a user's calls on.
_USES = (
    ("v1/executor/*.py", r'"{0}"|worker\.{0}\b'),
    ("v1/engine/core.py", r'"{0}"'),
    ("v1/worker/*worker*.py", r"\b(self|worker)\.{0}\b"),
)


def extend(parallel_config: Any, edits: Edits) -> None:
    """Add the extension as vLLM would, if its only clashes are such names. vLLM then finds that it is there already."""
    import vllm
    from vllm.plugins import load_general_plugins

    paths = parallel_config.worker_cls, getattr(parallel_config, "worker_extension_cls", "")
    resolver = resolvers.installed()
    if resolver is None or not all(isinstance(each, str) and each for each in paths):
        return
    load_general_plugins()  # As vLLM does before it imports these.
    worker, extension = (pkgutil.resolve_name(":".join(each.rsplit(".", 1))) for each in paths)
    clashes = [name for name in dir(extension) if not name.startswith("__") and definer(worker, name)]
    if not clashes or extension in worker.__bases__:
        return
    author, theirs = PACKAGES.of_class(extension), [each for each in worker.__mro__ if each.__module__[:5] == "vllm."]
    added = Deriver(History(resolver)).added_members(Place(theirs[0].__module__, theirs[0].__name__)) if theirs else {}
    if not all(name in added and author.may_use(added[name]) and definer(worker, name) in theirs for name in clashes):
        return
    for name in clashes:
        label, came = f"{extension.__name__}.{name}", f"a member that the worker gained after release {added[name]}"
        if is_used_by_engine(name, vllm.__path__[0]):
            raise TypeError(f"{label} has the name of {came}, and that the engine itself uses. Rename it.")
        notices.legacy_use(label, message=f"{label} hides {came}")
    worker.__bases__ += (extension,)
    for name in clashes:
        edits.set(worker, name, inspect.getattr_static(extension, name))


def is_used_by_engine(name: str, folder: str) -> bool:
    """``folder`` is vLLM's."""
    return any(
        re.search(use.format(name), path.read_text(encoding="utf-8"))
        for pattern, use in _USES
        for path in Path(folder).glob(pattern)
    )
