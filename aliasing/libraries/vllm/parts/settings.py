"""The settings of aliasing that bear on what a worker computes."""

import os

import aliasing

_VARIABLES = ("ALIASING_EXCLUDE", "ALIASING_MASK_VOCAB", "ALIASING_PATCHES", "ALIASING_WRITTEN_FOR")


def in_force() -> dict[str, str]:
    """Those that are set, whatever the order of their entries, and our own version."""
    entries = {name: os.environ.get(name, "").replace(",", " ").split() for name in _VARIABLES}
    settings = {name: ",".join(sorted(each)) for name, each in entries.items() if each not in ([], ["off"])}
    return {"the version of aliasing": aliasing.__version__, **settings}
