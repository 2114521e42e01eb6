"""A file of the findings that a project has accepted, so that only new ones fail. docs/commands.md has its format."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from aliasing.runtime.storage import write_atomically
from aliasing.tools.analysis.findings import Finding
from aliasing.tools.errors import CommandError

FORMAT = 1


class _Key(NamedTuple):
    """It has no line, so that a finding stays known when the code around it changes."""

    path: str
    name: str
    fails: bool


class Baseline:
    """``packages`` are the folders or files of the installed packages that are checked."""

    def __init__(self, path: str, packages: Sequence[str] = ()) -> None:
        self._path = path
        self._folder = Path(path).resolve().parent
        self._packages = [Path(each).resolve() for each in packages]
        self._names: dict[str, str] = {}

    def read(self) -> Counter[_Key]:
        try:
            document = json.loads(Path(self._path).read_bytes())
            if document["version"] != FORMAT:
                raise CommandError(
                    f"{self._path} is in format {document['version']!r}, and this aliasing reads {FORMAT}"
                )
            counts: Counter[_Key] = Counter()
            for each in document["findings"]:
                counts[_Key(str(each["path"]), str(each["name"]), bool(each["fails"]))] += int(each["count"])
        except FileNotFoundError:
            raise CommandError(f"there is no baseline {self._path}; add --update-baseline to write it") from None
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            raise CommandError(f"{self._path} is no baseline that aliasing wrote: {error!r}") from error
        return counts

    def write(self, findings: Iterable[Finding], checked: Iterable[str]) -> None:
        """It keeps the entries of the files that still exist and were not checked."""
        names = set(map(self._name, checked))
        old = self.read() if os.path.exists(self._path) else Counter()
        kept = {
            key: count for key, count in old.items() if key.path not in names and (self._folder / key.path).exists()
        }
        counts = kept | self._count(findings)
        rows = ",\n".join(json.dumps({**key._asdict(), "count": counts[key]}) for key in sorted(counts))
        write_atomically(os.path.realpath(self._path), f'{{"version": {FORMAT}, "findings": [\n{rows}\n]}}\n'.encode())

    def apply(self, findings: Sequence[Finding], checked: Iterable[str]) -> tuple[list[Finding], int]:
        """The findings, with the known ones marked, and how many of the baseline's have gone.

        Where a file has more uses of one name than it had, nothing tells which is new, so none is known.
        """
        allowed, counts, names = self.read(), self._count(findings), set(map(self._name, checked))
        keys = map(self._key, findings)
        marked = [
            each._replace(is_known=not each.guarded and counts[key] <= allowed[key])
            for each, key in zip(findings, keys, strict=True)
        ]
        return marked, sum(count for key, count in (allowed - counts).items() if key.path in names)

    def _count(self, findings: Iterable[Finding]) -> Counter[_Key]:
        return Counter(self._key(each) for each in findings if not each.guarded)

    def _key(self, finding: Finding) -> _Key:
        return _Key(self._name(finding.path), finding.outcome.name, finding.outcome.fails)

    def _name(self, path: str) -> str:
        """From the baseline's folder, or for an installed package from the folder that holds it."""
        if path not in self._names:
            real = Path(path).resolve()
            start = next((each.parent for each in self._packages if real.is_relative_to(each)), self._folder)
            self._names[path] = Path(os.path.relpath(real, start)).as_posix()
        return self._names[path]
