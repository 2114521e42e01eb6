"""Which files the paths on a command line stand for."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Sequence
from fnmatch import fnmatch

from aliasing.imports.locate import locate
from aliasing.tools.analysis.findings import Unread
from aliasing.tools.analysis.launch.kinds import kind_of
from aliasing.tools.errors import CommandError

_NEVER_CODE = frozenset({".git", ".hg", "__pycache__", ".ipynb_checkpoints", "node_modules", "site-packages"})
_ENVIRONMENT_MARKS = frozenset({"pyvenv.cfg", "conda-meta"})


def package_paths(name: str) -> list[str]:
    """The files of an installed package, which is not imported."""
    module = name.replace("-", "_")
    spec = locate(module) if all(part.isidentifier() for part in module.split(".")) else None
    if spec is None:
        raise CommandError(f"no package {name!r} is installed here; give the name by which it is imported")
    if spec.submodule_search_locations is None and not str(spec.origin).endswith(".py"):
        raise CommandError(f"{name!r} has no Python source")
    return list(spec.submodule_search_locations or [str(spec.origin)])


class Selection:
    """Each file once. A path that is named is always taken; what lies under a folder may be passed over."""

    def __init__(self, paths: Sequence[str], exclude: Sequence[str] = ()) -> None:
        self.files: list[str] = []
        self.launch: list[str] = []
        self.unread: list[Unread] = []
        self.passed_over: list[str] = []  # environments, and what git ignores or the user excludes
        self._exclude = [pattern.rstrip("/") for pattern in exclude]
        self._seen: set[str] = set()
        self._links: list[str] = []
        for path in paths:
            if not os.path.exists(path):
                raise CommandError(f"{path!r} does not exist")
        for path in paths:
            before = self._count()
            is_new = os.path.realpath(path) not in self._seen
            self._take(path)
            if is_new and self._count() == before and not self._holds_any(path):
                raise CommandError(f"there is no Python file in {path!r}, other than ignored or excluded ones")
        for link in self._links:  # Last, so that a file goes by its own name where it has one. The list grows.
            self._take(link)
        if not self.files and not self.launch and not self.unread:
            raise CommandError("there is no Python file in the given paths")

    def _count(self) -> int:
        return len(self.files) + len(self.launch) + len(self.unread) + len(self._links)

    def _add(self, path: str) -> None:
        if self._is_new(path):
            (self.files if kind_of(path) in ("python", None) else self.launch).append(path)

    def _holds_any(self, folder: str) -> bool:
        prefix = os.path.join(os.path.realpath(folder), "")
        return any(os.path.realpath(file).startswith(prefix) for file in (*self.files, *self.launch))

    def _take(self, path: str) -> None:
        if os.path.isdir(path):
            self._walk(path, _ignored_by_git(path))
        else:
            self._add(path)

    def _is_new(self, path: str) -> bool:
        real = os.path.realpath(path)
        is_new = real not in self._seen
        self._seen.add(real)
        return is_new

    def _walk(self, folder: str, ignored: set[str]) -> None:
        if not self._is_new(folder):
            return
        try:
            names = sorted(os.listdir(folder))
        except OSError as error:
            self.unread.append(Unread(folder, f"cannot be listed: {error.strerror}"))
            return
        for name in names:
            path = name if folder == os.curdir else os.path.join(folder, name)
            is_folder = os.path.isdir(path)
            if name in _NEVER_CODE or not (is_folder or kind_of(path)):
                continue
            if os.path.normpath(path) in ignored or self._is_excluded(path) or (is_folder and _is_environment(path)):
                self.passed_over.append(path)
            elif os.path.islink(path):
                # A link to a folder above would bring in everything beside the paths that were asked for.
                if not os.path.join(os.path.realpath(folder), "").startswith(os.path.join(os.path.realpath(path), "")):
                    self._links.append(path)
            elif is_folder:
                self._walk(path, ignored)
            else:
                self._add(path)

    def _is_excluded(self, path: str) -> bool:
        return any(fnmatch(f"/{os.path.normpath(path)}", f"*/{pattern.lstrip('/')}") for pattern in self._exclude)


def _is_environment(folder: str) -> bool:
    return any(os.path.exists(os.path.join(folder, mark)) for mark in _ENVIRONMENT_MARKS)


def _ignored_by_git(folder: str) -> set[str]:
    """Git is asked, since only it knows that a file which matches a pattern is tracked all the same."""
    if not shutil.which("git"):
        return set()
    command = ["git", "-c", "core.fsmonitor=false", "-C", folder]
    if subprocess.run([*command, "check-ignore", "-q", "."], capture_output=True).returncode != 1:
        return set()  # It is in no repository, or is itself ignored and was asked for nonetheless.
    listing = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]
    names = subprocess.run([*command, *listing], capture_output=True).stdout.split(b"\0")
    return {os.path.normpath(os.path.join(folder, os.fsdecode(name))) for name in names if name}
