"""Runs in an engine: our share of ``from vllm import LLM``, and the first legacy import.

With ``--plain`` it only lists the vLLM modules that the import loads without us.
"""

import importlib._bootstrap as bootstrap
import json
import os
import sys
import time

stack = [False]  # whether the time that is passing is ours
clock = {"last": time.thread_time(), True: 0.0, False: 0.0}


def timed(function, is_ours):
    def switch():
        now = time.thread_time()
        clock[stack[-1]] += now - clock["last"]
        clock["last"] = now

    def wrapper(*args, **kwargs):
        ours = is_ours(*args)
        if ours == stack[-1]:
            return function(*args, **kwargs)
        switch()
        stack.append(ours)
        try:
            return function(*args, **kwargs)
        finally:
            switch()
            stack.pop()

    return wrapper


def watch_our_frames():
    """Time in our entry points is ours, less the other finders and the foreign modules that would have run anyway."""
    load = timed(bootstrap._find_and_load, lambda name, *rest: name.partition(".")[0] == "aliasing")
    bootstrap._find_and_load = load
    from aliasing import doorman
    from aliasing.imports.finder import Finder

    def always(*args):
        return True

    def when_locating(self, name, path, *target):
        return not target and stack[-1]

    doorman.Doorman.find_watched = timed(doorman.Doorman.find_watched, always)
    doorman.Doorman.find_elsewhere = timed(doorman.Doorman.find_elsewhere, when_locating)
    doorman.DOORMAN.wake = timed(doorman.DOORMAN.wake, always)
    for name in ("find_spec", "loaded"):
        setattr(Finder, name, timed(getattr(Finder, name), always))


def tenfold_catalog(folder):
    from aliasing.catalog.store import Catalog

    shipped = Catalog().directory
    with open(os.path.join(shipped, "lineages.tsv")) as file:
        title, *blocks = file.read().rstrip().split("\nvllm")
    # Copies sort among the real blocks, under names that nothing asks for.
    copies = [block.replace("\n", f"_copy{n}\n", 1) for block in blocks for n in range(9)]
    with open(os.path.join(folder, "lineages.tsv"), "w") as file:
        file.write("\nvllm".join([title, *sorted(blocks + copies)]) + "\n")
    with open(os.path.join(shipped, "losses.tsv")) as file:
        title, *rows = file
    with open(os.path.join(folder, "losses.tsv"), "w") as file:
        file.writelines([title, *rows, *(row.replace("\t", f"_copy{n}\t") for row in rows for n in range(9))])
    os.symlink(os.path.join(shipped, "releases.tsv"), os.path.join(folder, "releases.tsv"))
    return folder


def first_legacy_import(directory):
    """From a catalog that has not been opened yet, with the target loaded. The median of seven."""
    import vllm.lora.lora_model  # noqa: F401

    import aliasing
    from aliasing.catalog.store import Catalog
    from aliasing.catalog.trees import InstalledTree
    from aliasing.compat import resolvers
    from aliasing.session import SESSION

    samples = []
    for _ in range(7):
        aliasing.uninstall()
        aliasing.install()
        start = time.thread_time()
        SESSION._resolver = resolvers.for_install(InstalledTree.find(), Catalog(directory))
        from vllm.lora.models import LoRAModel  # noqa: F401

        samples.append(time.thread_time() - start)
    return sorted(samples)[3]


def catalog_memory(modules):
    """What a resolver keeps after it has looked at every loaded module, and served some names."""
    import tracemalloc

    from aliasing.catalog.rules import CatalogRules
    from aliasing.catalog.trees import InstalledTree
    from aliasing.compat import resolvers

    tracemalloc.start()
    resolver = resolvers.for_install(InstalledTree.find())
    rules = CatalogRules(lambda: resolver)
    for name in modules:
        rules.loss(name, vars(sys.modules[name]))
    rules.module("vllm.worker.worker_base"), rules.module("vllm.lora.models"), rules.name("vllm.utils", "get_open_port")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main():
    if "--plain" not in sys.argv:
        watch_our_frames()
    start = time.thread_time()
    from vllm import LLM  # noqa: F401

    total, ours = time.thread_time() - start, clock[True]
    result = {"modules": sorted(name for name in sys.modules if name.startswith("vllm."))}
    if "--plain" not in sys.argv:
        import tempfile

        from aliasing.catalog.store import DATA

        with tempfile.TemporaryDirectory() as folder:
            result |= {
                "from vllm import LLM, s": total,
                "from vllm import LLM: our frames, ms": ours * 1e3,
                "from vllm import LLM: our share, %": 100 * ours / (total - ours),
                "catalog memory at its peak, MB": catalog_memory(result["modules"]) / 1e6,
                "first legacy import, ms": first_legacy_import(DATA) * 1e3,
                "first legacy import, tenfold catalog, ms": first_legacy_import(tenfold_catalog(folder)) * 1e3,
            }
    print("RESULT", json.dumps(result))


main()
