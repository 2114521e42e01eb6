"""``aliasing learn``."""

from __future__ import annotations

from pathlib import Path

from aliasing.catalog import learned
from aliasing.catalog.placing import place_tree
from aliasing.catalog.stints import DEFINED_KINDS
from aliasing.catalog.store import Catalog
from aliasing.survey import learn as survey
from aliasing.survey.errors import SurveyError
from aliasing.tools import CommandError
from aliasing.tools.target import installed_tree


def learn() -> int:
    tree, catalog = installed_tree(), Catalog()
    base = place_tree(tree, catalog.releases).release
    print(f"Matching vLLM {tree.version} in {tree.directory} against {base}", flush=True)
    try:
        stints = survey.learn(Path(tree.directory), base)
    except SurveyError as error:
        raise CommandError(str(error)) from error
    path = learned.save(tree, base, stints)
    left = [stint for stint in stints if stint.kind in DEFINED_KINDS and stint.last == base]
    moved = sum(stint.successor is not None for stint in left)
    print(f"{moved} definitions have moved since, and {len(left) - moved} are gone. Saved in {path}")
    return 0
