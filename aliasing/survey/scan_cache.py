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

#: A change to any of these makes every stored scan stale.
_SCANNER_FILES = ("fingerprint.py", "forwarding.py", "lazy.py", "references.py", "scan.py")


@contextmanager
def cached_scanner() -> Iterator[Callable[[bytes], Scan]]:
    """A ``scan`` that remembers. Each result is stored at once, so an interrupted run loses nothing."""
    scanner = hashlib.sha256(b"".join(Path(__file__).with_name(name).read_bytes() for name in _SCANNER_FILES))
    path = Path(cache_root(), "scans", f"{scanner.hexdigest()[:16]}.sqlite")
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
