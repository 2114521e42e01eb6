"""The half of ``aliasing doctor`` that runs in a fresh interpreter."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path

import aliasing
from aliasing import environment


def probe(answer: str, active: bool) -> None:
    environment.restore()
    facts = {
        "active": active,
        "inherited": environment.BOOT in os.environ.get("PYTHONPATH", "").split(os.pathsep),
        "sitecustomize": getattr(sys.modules.get("sitecustomize"), "__file__", None),
        "path": list(sys.path),
    }
    try:
        if not environment.is_off():
            from aliasing.runtime.packages import PACKAGES
            from aliasing.runtime.reporting import import_targets
            from aliasing.runtime.session import SESSION

            SESSION.start()
            SESSION.start("transformers")
            PACKAGES.expect_old_code()
            import_targets(SESSION, SESSION.tracker.patches)
    finally:
        # Whatever a user's patch or vLLM itself raised is the finding. It goes on to end this process.
        error = sys.exc_info()[1]
        errors = [f"importing the patches' targets raised {type(error).__name__}: {error}"] if error else []
        patches = [] if environment.is_off() else aliasing.report().patches
        Path(answer).write_text(json.dumps({**facts, "patches": patches, "errors": errors}))
