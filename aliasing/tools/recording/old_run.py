"""The requests of the run that is replayed. They wait in a database on disk, from which every process takes them."""

from __future__ import annotations

import array
import contextlib
import os
import sqlite3
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

from aliasing.tools.errors import CommandError
from aliasing.tools.recording import likeness
from aliasing.tools.recording.file import Entry
from aliasing.tools.recording.reading import Reader

_PATIENCE_SECONDS = 600


class OldRequest(NamedTuple):
    engine: str
    arrival: int
    tokens: array.array[int]


def write_index(reader: Reader, path: str) -> None:
    try:
        with contextlib.closing(_connect(path)) as database:
            database.execute("BEGIN")
            database.execute("CREATE TABLE parameters (id PRIMARY KEY, key)")
            database.execute("CREATE TABLE requests (key0, key1, key2, replica, engine, arrival, tokens)")
            added = database.executemany("INSERT INTO requests VALUES (?, ?, ?, ?, ?, ?, ?)", _rows(reader, database))
            if added.rowcount < 1:
                raise CommandError(f"{reader.path} holds no request, so there is nothing to replay")
            database.execute("COMMIT")
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise CommandError(f"{reader.path} is damaged: an entry is not as `record` writes it ({error!r})") from error
    except sqlite3.Error as error:
        raise CommandError(f"cannot write an index of {reader.path} in {os.path.dirname(path)}: {error}") from error


def _rows(reader: Reader, database: sqlite3.Connection) -> Iterator[tuple[Any, ...]]:
    engines = {}
    for _, entry in reader.entries():
        if entry["kind"] == "engine":
            engines[entry["id"]] = {"replica": entry.get("replica", 0)}
        elif entry["kind"] == "parameters":
            row = entry["id"], likeness.of_parameters(entry["values"])
            database.execute("INSERT OR IGNORE INTO parameters VALUES (?, ?)", row)
        elif entry["kind"] == "request":
            (asked,) = database.execute("SELECT key FROM parameters WHERE id = ?", [entry["parameters"]]).fetchone()
            engine, tokens = engines[entry["engine"]], array.array("I", entry.get("tokens", ())).tobytes()
            yield *likeness.keys(entry, asked, engine), engine["replica"], entry["engine"], entry["arrival"], tokens


def _connect(path: str) -> sqlite3.Connection:
    """The index lasts for one run, so it need not survive a crash."""
    database = sqlite3.connect(path, _PATIENCE_SECONDS, isolation_level=None, check_same_thread=False)
    database.execute("PRAGMA synchronous = OFF")
    database.execute("PRAGMA journal_mode = MEMORY")
    return database


class OldRun:
    """One engine's view of the index. Engines share their requests, so that each is replayed once.

    Under torchrun, each rank of a parallel model has an engine of its own, and all must be given the same tokens. Such
    an engine passes its ``rank``, and takes from a list of its own that holds the requests of its replica.
    """

    def __init__(self, path: str, engine: Entry, rank: int | None = None) -> None:
        self._database, self._engine, self._lock = _connect(path), engine, threading.Lock()
        self._table = table = "waiting" if rank is None else f"waiting_{rank}"
        own = "" if rank is None else f"WHERE replica = {engine['replica']:d}"
        columns = "rowid AS request, key0, key1, key2, arrival"
        with self._transaction() as run:
            run(f"CREATE TABLE IF NOT EXISTS {table} AS SELECT {columns} FROM requests {own}")
            for level in range(likeness.LEVELS):
                run(f"CREATE INDEX IF NOT EXISTS {table}_by_{level} ON {table} (key{level}, arrival)")

    def take(self, request: Entry, parameters: int) -> OldRequest | None:
        """Of the old requests that are most like this one and have not been replayed, the one that came first."""
        with self._transaction() as run:
            for level, key in enumerate(likeness.keys(request, parameters, self._engine)):
                query = f"SELECT rowid, request FROM {self._table} WHERE key{level} = ? ORDER BY arrival LIMIT 1"
                if found := run(query, [key]).fetchone():
                    run(f"DELETE FROM {self._table} WHERE rowid = ?", found[:1])
                    row = run("SELECT engine, arrival, tokens FROM requests WHERE rowid = ?", found[1:]).fetchone()
                    return OldRequest(row[0], row[1], array.array("I", row[2]))
        return None

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[Any]:
        with self._lock, self._database:
            self._database.execute("BEGIN IMMEDIATE")
            yield self._database.execute
