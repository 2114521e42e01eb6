"""The processor time of the first search for a moved name, with the newest release withheld from the catalog."""

from __future__ import annotations

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from aliasing.survey.files import read_periods, read_releases
from aliasing.survey.overrides import read_overrides
from scripts.survey.build import build
from scripts.survey.fetch import source_tree

#: In a fresh interpreter, which has yet to load the matcher.
_MISS = """
import sys, time
from aliasing.catalog.periods import Place
from aliasing.catalog.store import Catalog
from aliasing.catalog.trees import InstalledTree
from aliasing.libraries import resolvers
resolver = resolvers.for_install(InstalledTree(sys.argv[2]), Catalog(sys.argv[1]))
began = time.process_time()
resolver.resolve_missed(Place.parse(sys.argv[3]))
print(time.process_time() - began)
"""

if __name__ == "__main__":
    base, withheld = (each.version for each in read_releases()[-2:])
    moved = (each for each in read_periods() if each.last == base and each.kind == "class" and each.successor)
    places = {each.place.module: str(each.place) for each in moved}.values()
    with tempfile.TemporaryDirectory() as data:
        build([base], source_tree, read_overrides(), Path(data))
        command = [sys.executable, "-c", _MISS, data, str(source_tree(withheld) / "vllm")]
        times = [float(subprocess.check_output([*command, place])) for place in places]
    found = {"modules": len(times), "median, s": statistics.median(times), "most, s": max(times)}
    print("RESULT", json.dumps(found))
