"""``aliasing audit``."""

from __future__ import annotations

import json
import shutil
import sys

from aliasing import environment
from aliasing.tools.auditing import findings, notes
from aliasing.tools.commands.run import wait_for
from aliasing.tools.errors import CommandError


def audit(command: list[str], idle: list[str], as_json: bool) -> int:
    command = command[command[:1] == ["--"] :]
    if environment.is_off():
        raise CommandError("ALIASING is off, and so no patch would be seen")
    if not command or not shutil.which(command[0]):
        raise CommandError("audit needs a command that exists, as in: aliasing audit python train.py")
    with notes.collecting() as folder:
        environment.export()
        status = wait_for(command, stdout=sys.stderr.fileno() if as_json else None)
        result = findings.audit_of(folder, idle)
    status = status if status >= 0 else 128 - status
    print(json.dumps(result.as_json(status)) if as_json else "\n".join(result.lines()))
    return status or int(result.fails)
