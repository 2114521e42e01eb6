"""Writes files so that none is ever seen half done."""

from __future__ import annotations

import contextlib
import os
import tempfile


def write_atomically(
    path: str | os.PathLike[str], content: bytes, *, mode: int | None = None, owner: tuple[int, int] | None = None
) -> None:
    """The folder is made if need be. ``owner``, a user and a group, is set where that is allowed."""
    folder = os.path.dirname(os.path.abspath(path))
    os.makedirs(folder, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".aliasing-") as scratch:
        draft = os.path.join(scratch, "draft")
        with open(draft, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if owner is not None:
            with contextlib.suppress(PermissionError):
                os.chown(draft, *owner)
        if mode is not None:
            os.chmod(draft, mode)
        os.replace(draft, path)
