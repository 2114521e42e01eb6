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
    for name in ("releases.tsv", "homes.tsv", "changed.tsv", "days.tsv", "transformers"):
        os.symlink(os.path.join(DATA, name), os.path.join(folder, name))
    return folder


def first_legacy_import(directory):
    """With its target loaded, and none of aliasing. The medians of 31.

    The first time is of all that aliasing needs in order to serve a name: its own modules and the catalog. The second
    is of the import itself, with the modules that only a legacy import loads. The last is of the declarations, with
    patching all that is loaded, which a process does once, when it turns out to have old code.
    """
    import vllm.lora.lora_model  # noqa: F401

    samples = []
    for _ in range(31):
        sys.modules["aliasing"].uninstall()
        for name in [name for name in sys.modules if name.partition(".")[0] == "aliasing"]:
            del sys.modules[name]
        gc.collect()
        with mock.patch.dict(os.environ, ALIASING="off"):
            import aliasing
        start = time.perf_counter()
        from aliasing.catalog import store

        store.DATA = directory
        from aliasing.libraries import resolvers
        from aliasing.runtime.session import SESSION  # noqa: F401

        resolvers.installed()
        loading = time.perf_counter() - start
        start = time.perf_counter()
        aliasing.install()  # This file is old code.
        patching = time.perf_counter() - start
        start = time.perf_counter()
        from vllm.lora.models import LoRAModel  # noqa: F401

        importing = time.perf_counter() - start
        peer = float(subprocess.check_output([sys.executable, "-I", "-S", "-c", IMPORT_LOGGING]))
        samples.append((loading * 1e3, importing * 1e3, (loading + importing) / peer, patching * 1e3))
    return [statistics.median(column) for column in zip(*samples, strict=True)]


result = {}
with tempfile.TemporaryDirectory() as folder:
    for suffix, directory in (("", DATA), (", tenfold catalog", tenfold_catalog(folder))):
        labels = ("loading aliasing{}, ms", "first legacy import{}, ms", "both{} / import logging", "patching{}, ms")
        result |= zip((label.format(suffix) for label in labels), first_legacy_import(directory), strict=True)
print("RESULT", json.dumps(result))
