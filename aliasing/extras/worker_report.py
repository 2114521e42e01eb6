"""Lets ``collective_rpc("aliasing_report")`` fetch each worker's report, with no pickling and no worker extension."""

from __future__ import annotations

from typing import Any

import aliasing
from aliasing.patching.edits import Edits, Found


def add_report_method(found: Found, edits: Edits) -> None:
    def aliasing_report(self: Any) -> dict[str, Any]:
        return aliasing.report().as_dict()

    edits.set(found.value, "aliasing_report", aliasing_report)
