"""Runs in an engine: the first legacy import, beside ``import logging`` in a fresh interpreter."""

import gc
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from unittest import mock

from aliasing.catalog.store import DATA

IMPORT_LOGGING = "import os, time; start = time.perf_counter(); import logging; print(time.perf_counter() - start)"


def tenfold_catalog(folder):
    for name in ("lineages.tsv", "api.tsv"):
        with open(os.path.join(DATA, name)) as file:
            title, *blocks = file.read().rstrip().split("\nvllm")
        # Copies sort among the real blocks, under names that nothing asks for.
        copies = [block.replace("\n", f"_copy{n}\n", 1) for block in blocks for n in range(9)]
        with open(os.path.join(folder, name), "w") as file:
            file.write("\nvllm".join([title, *sorted(blocks + copies)]) + "\n")
    with open(os.path.join(DATA, "losses.tsv")) as file:
        title, *rows = file
    with open(os.path.join(folder, "losses.tsv"), "w") as file:
        file.writelines([title, *rows, *(row.replace("\t", f"_copy{n}\t") for row in rows for n in range(9))])
    for name in ("releases.tsv", "homes.tsv", "changed.tsv"):
        os.symlink(os.path.join(DATA, name), os.path.join(folder, name))
    return folder


def first_legacy_import(directory):
    """With its target loaded, and none of aliasing. The medians of 21, and of both over ``import logging``.

    The first time is of all that aliasing needs in order to serve a name: its own modules, the declarations and the
    catalog. The second is of the import itself, with the modules that only a legacy import loads.
    """
    import vllm.lora.lora_model  # noqa: F401

    samples = []
    for _ in range(21):
        sys.modules["aliasing"].uninstall()
        for name in [name for name in sys.modules if name.partition(".")[0] == "aliasing"]:
            del sys.modules[name]
        gc.collect()
        with mock.patch.dict(os.environ, ALIASING="off"):
            import aliasing
        start = time.perf_counter()
        from aliasing import adapting
        from aliasing.catalog.store import Catalog
        from aliasing.catalog.trees import InstalledTree
        from aliasing.libraries import resolvers
        from aliasing.runtime.session import SESSION

        adapting.builtin_patches(resolver := resolvers.for_install(InstalledTree.find(), Catalog(directory)))
        loading = time.perf_counter() - start
        aliasing.install()  # It patches all that is loaded, which is counted under `from vllm import LLM`.
        SESSION._resolver = resolver
        start = time.perf_counter()
        from vllm.lora.models import LoRAModel  # noqa: F401

        importing = time.perf_counter() - start
        peer = float(subprocess.check_output([sys.executable, "-I", "-S", "-c", IMPORT_LOGGING]))
        samples.append((loading * 1e3, importing * 1e3, (loading + importing) / peer))
    return [statistics.median(column) for column in zip(*samples, strict=True)]


result = {}
with tempfile.TemporaryDirectory() as folder:
    for suffix, directory in (("", DATA), (", tenfold catalog", tenfold_catalog(folder))):
        labels = ("loading aliasing{}, ms", "first legacy import{}, ms", "both{} / import logging")
        result |= zip((label.format(suffix) for label in labels), first_legacy_import(directory), strict=True)
print("RESULT", json.dumps(result))
