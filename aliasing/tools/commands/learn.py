"""``aliasing learn``."""

from __future__ import annotations

from pathlib import Path

from aliasing.catalog import learned
from aliasing.catalog.periods import DEFINED_KINDS
from aliasing.catalog.placing import place_tree
from aliasing.catalog.store import Catalog
from aliasing.survey import learn as survey
from aliasing.tools.commands.target import installed_tree


def learn() -> int:
    tree, catalog = installed_tree(), Catalog()
    base = place_tree(tree, catalog.releases).release
    print(f"Matching vLLM {tree.version} in {tree.directory} against {base}", flush=True)
    periods, facts = survey.learn(Path(tree.directory), base)
    path = learned.save(tree, base, periods, facts)
    left = [period for period in periods if period.kind in DEFINED_KINDS and period.last == base]
    moved = sum(period.successor is not None for period in left)
    print(f"{moved} definitions have moved since, and {len(left) - moved} are gone. Saved in {path}")
    return 0
