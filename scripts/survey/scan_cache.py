"""Scans kept by the hash of the file, since most files do not change from one release to the next."""

from __future__ import annotations

import hashlib
import pickle
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from aliasing.environment import cache_root
from aliasing.survey.scan import Scan, scan

_OWN_FILES = ("fingerprint", "forwarding", "scan")
#: A change to any of these makes every stored scan stale.
_SCANNER_FILES = (
    "source/*.py",
    "plan/signatures.py",
    "survey/fingerprint.py",
    "survey/forwarding.py",
    "survey/scan.py",
)


def our_code(*patterns: str) -> bytes:
    package = Path(__file__).parents[2] / "aliasing"
    return b"".join(path.read_bytes() for pattern in patterns for path in sorted(package.glob(pattern)))


@contextmanager
def cached_scanner() -> Iterator[Callable[[bytes], Scan]]:
    """A ``scan`` that remembers. Each result is stored at once, so an interrupted run loses nothing."""
    path = Path(cache_root(), "scans", f"{hashlib.sha256(our_code(*_SCANNER_FILES)).hexdigest()[:16]}.sqlite")
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("PRAGMA synchronous = NORMAL")
        database.execute("CREATE TABLE IF NOT EXISTS scans (digest BLOB PRIMARY KEY, scan BLOB)")

        def scan_once(source: bytes) -> Scan:
            digest = hashlib.sha256(source).digest()
            row = database.execute("SELECT scan FROM scans WHERE digest = ?", (digest,)).fetchone()
            result: Scan = pickle.loads(row[0]) if row else scan(source)
            if not row:
                database.execute("INSERT OR IGNORE INTO scans VALUES (?, ?)", (digest, pickle.dumps(result)))
            return result

        yield scan_once
