"""Runs in an engine: our share of ``from vllm import LLM``, and the catalog's memory.

With ``--plain`` it only lists the vLLM modules that the import loads without us.
"""

import importlib._bootstrap as bootstrap
import json
import sys
import time
from importlib.machinery import ExtensionFileLoader, SourceFileLoader

stack = [False]  # whether the time that is passing is ours
clock = {"last": time.perf_counter(), True: 0.0, False: 0.0}


def timed(function, is_ours):
    """The clock stands still while the wrapper keeps its books."""

    def wrapper(*args, **kwargs):
        now = time.perf_counter()
        clock[stack[-1]] += now - clock["last"]
        stack.append(is_ours(*args))
        clock["last"] = time.perf_counter()
        try:
            return function(*args, **kwargs)
        finally:
            now = time.perf_counter()
            clock[stack.pop()] += now - clock["last"]
            clock["last"] = time.perf_counter()

    return wrapper


def watch_our_frames():
    """Time in our entry points is ours, less the other finders and the foreign modules that would have run anyway."""
    load = timed(bootstrap._find_and_load, lambda name, *rest: name.partition(".")[0] == "aliasing")
    bootstrap._find_and_load = load
    from aliasing import hook
    from aliasing.imports.assignments import Assignments
    from aliasing.imports.attributes import LostNames

    def when_locating(self, name, path, *target):
        return not target and stack[-1]

    def when_loading_ours(loader, module):
        return loader.name.partition(".")[0] == "aliasing"

    for owner, names, is_ours in (
        (hook.ImportHook, ["find_spec"], lambda self, name, *rest: name.partition(".")[0] == "vllm"),
        (hook.ImportHook, ["find_elsewhere"], when_locating),
        (hook._WatchedLoader, ["create_module", "exec_module"], lambda *args: True),
        (SourceFileLoader, ["exec_module"], when_loading_ours),
        (ExtensionFileLoader, ["create_module", "exec_module"], when_loading_ours),
        (LostNames, ["__call__"], lambda *args: True),
        (Assignments, ["assign"], lambda *args: True),
    ):
        for name in names:
            setattr(owner, name, timed(getattr(owner, name), is_ours))
    attach = LostNames.attach

    def attach_and_time_the_modules_own_getattr(lost):
        before = lost._own
        attach(lost)
        if lost._own is not before:
            lost._own = timed(lost._own, lambda name: False)

    LostNames.attach = attach_and_time_the_modules_own_getattr


def catalog_memory(modules):
    """What a resolver keeps after it has looked at every loaded module, and served some names."""
    import tracemalloc

    from aliasing.catalog.rules import CatalogRules
    from aliasing.catalog.trees import InstalledTree
    from aliasing.libraries import resolvers

    tracemalloc.start()
    resolver = resolvers.for_install(InstalledTree.find())
    rules = CatalogRules(lambda: resolver)
    resolver.catalog.line("changed", "vllm")
    for name in modules:
        rules.loss(name, vars(sys.modules[name]))
    rules.module("vllm.worker.worker_base"), rules.module("vllm.lora.models"), rules.name("vllm.utils", "get_open_port")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main():
    if "--plain" not in sys.argv:
        watch_our_frames()
    start = time.perf_counter()
    from vllm import LLM  # noqa: F401

    total, ours = time.perf_counter() - start, clock[True]
    result = {"modules": sorted(name for name in sys.modules if name.startswith("vllm."))}
    if "--plain" not in sys.argv:
        result |= {
            "from vllm import LLM, s": total,
            "from vllm import LLM: our frames, ms": ours * 1e3,
            "from vllm import LLM: our share, %": 100 * ours / (total - ours),
            "catalog memory at its peak, MB": catalog_memory(result["modules"]) / 1e6,
        }
    print("RESULT", json.dumps(result))


main()
