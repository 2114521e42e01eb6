"""Runs in an engine: what dating costs a process, with an empty cache and a full one. Takes a package's folder."""

import json
import os
import statistics
import subprocess
import sys
import tempfile

#: The catalog is loaded before the clock starts, since the run time needs it whether or not anything is dated.
PROGRAM = """
import json, os, sys, sysconfig, time
from aliasing.catalog import placing, resolver, store, trees

def installed(library):
    catalog, tree = store.Catalog(root=library), trees.InstalledTree.find(library)
    return resolver.Resolver(catalog, tree, placing.place_tree(tree, catalog.releases), {})

resolvers = {library: installed(library) for library in ("vllm", "transformers")}
site = sysconfig.get_path("purelib")
imported = [(name, os.path.join(site, name)) for name in sorted(os.listdir(site)) if name.isidentifier()][:200]
times = [time.process_time()]
from aliasing.runtime.dating.dater import Dater
dater = Dater(resolvers.get)
dater.prepare()
for package, path in imported:
    dater.may_be_client(package, path)
times.append(time.process_time())
dater.date_source("__main__", "from vllm import LLM")
times.append(time.process_time())
dater.date(os.path.basename(sys.argv[1]), sys.argv[1])
times.append(time.process_time())
print(json.dumps([1000 * (end - start) for start, end in zip(times, times[1:])]))
"""
STEPS = ("the index, and a question for each import", "a one-line script", "the package")


def run(cache):
    command, variables = [sys.executable, "-c", PROGRAM, sys.argv[1]], {**os.environ, "ALIASING_CACHE": cache}
    return json.loads(subprocess.check_output(command, env=variables))


runs = {"first time": [], "cached": []}
for _ in range(5):
    with tempfile.TemporaryDirectory() as folder:
        for each in runs.values():
            each.append(run(folder))
result = {
    f"{step}, {state} (CPU ms)": round(statistics.median(times[index] for times in each), 1)
    for state, each in runs.items()
    for index, step in enumerate(STEPS)
}
print("RESULT", json.dumps(result))
