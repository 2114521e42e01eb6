"""What is kept in memory of a recording. A request is read again when it is compared."""

from __future__ import annotations

import functools
import signal
from collections import Counter
from typing import BinaryIO, NamedTuple

from aliasing.tools.recording import likeness
from aliasing.tools.recording.file import Entry
from aliasing.tools.recording.reading import Reader

#: An update that changed this many of the weights that a worker watches cannot have slipped past another's watch.
_SURELY_SEEN = 32
#: How a server is stopped: by a signal, or by a shell's or Python's status for that signal.
_STOPPED = {status for each in (signal.SIGINT, signal.SIGTERM) for status in (-each, 128 + each)}


class Indexed(NamedTuple):
    arrival: int
    offset: int
    #: How many weight updates there had been when it ended.
    updates: int
    #: For pairing, from the most telling to the least. The first is shared by a request and its replays.
    keys: tuple[int, ...]
    #: The size of the adapter that a worker applied to it, if it asked for one and the workers note that.
    adapter: float | None


class Recording:
    def __init__(self, path: str, file: BinaryIO) -> None:
        self.path, self._reader = path, Reader(path, file)
        self.at, header = self._reader.at, self._reader.header
        self.is_greedy, self.is_replay = bool(header.get("greedy")), bool(header.get("replay"))
        self.engines: dict[str, Entry] = {}
        self.requests: list[Indexed] = []
        #: How many requests of a replay the old run did not have.
        self.free = 0
        #: For a replayed greedy request, by its engine and arrival: where the engine most wanted another token.
        self.choices: dict[tuple[str, int], Entry] = {}
        #: For each worker that watched its weights: the updates that it saw, and those that were beyond doubt.
        self.updates: Counter[str] = Counter()
        self.sure_updates: Counter[str] = Counter()
        #: Whether its workers noted their rotary tables and adapters. Those of formats 1 and 2 and of V0 do not.
        self.notes_its_model = False
        self.rotary: set[tuple[float, ...]] = set()
        self._adapters: dict[str, float] = {}
        self._truncate: set[bool] = set()
        self._parameters: dict[str, tuple[int, int]] = {}
        self.parameters = functools.lru_cache(1024)(lambda name: self.at(self._parameters[name][0])["values"])
        for offset, entry in self._reader.entries():
            self._note(entry, offset)
        self.versions: dict[str, str] = next((each["versions"] for each in self.engines.values()), {})

    def _note(self, entry: Entry, offset: int) -> None:
        if entry["kind"] == "engine":
            self.engines[entry["id"]] = entry
        elif entry["kind"] == "parameters":
            self._parameters[entry["id"]] = offset, likeness.of_parameters(entry["values"])
        elif entry["kind"] == "weights":  # Before the first request, a trainer only replaces dummy weights.
            self.updates[entry["worker"]] += bool(self.requests) and entry["changed"] > 0
            self.sure_updates[entry["worker"]] += bool(self.requests) and entry["changed"] >= _SURELY_SEEN
        elif entry["kind"] == "kernels":
            self._truncate.add(entry["truncate"])
        elif entry["kind"] == "model":
            self.notes_its_model = True
            self.rotary.update(map(tuple, entry["rotary"]))
        elif entry["kind"] == "adapters":
            self._adapters.update(entry["sizes"])
        elif entry["kind"] == "choice":
            request = entry["engine"], entry["arrival"]
            self.choices[request] = max(self.choices.get(request, entry), entry, key=lambda each: each["lead"])
        else:
            keys = likeness.keys(entry, self._parameters[entry["parameters"]][1], self.engines[entry["engine"]])
            origin = hash((*entry.get("replays", (entry["engine"], entry["arrival"])), keys[-1]))
            self.free += self.is_replay and "replays" not in entry
            adapter = self._adapters.get(entry["adapter"], 0) if self.notes_its_model and "adapter" in entry else None
            self.requests.append(Indexed(entry["arrival"], offset, most(self.updates), (origin, *keys), adapter))

    @property
    def may_truncate(self) -> bool:
        """Whether its kernels cut bfloat16 off instead of rounding it. Format 1 does not say."""
        return self._truncate != {False}

    @property
    def is_at_its_limit(self) -> bool:
        header = self._reader.header
        return header["stopped"] == "limit" if "stopped" in header else len(self.requests) == header.get("limit")

    @property
    def was_interrupted(self) -> bool:
        return self._reader.header.get("status") in _STOPPED

    @property
    def flaw(self) -> str:
        """Why the file does not hold the whole of a run that went well, apart from its limit."""
        header = self._reader.header
        status = header.get("status", 0)  # Format 1 has none.
        if self._reader.is_torn or len(self.requests) < header.get("requests", 0):
            return f"{self.path} is cut short"
        if header.get("stopped") == "disk":
            return f"{self.path} is cut short, since its disk was full or failed"
        if status is None:
            return f"the program of {self.path} is still running, or was killed along with `aliasing record`"
        if status and not self.was_interrupted:
            return f"the program of {self.path} died " + (
                f"with status {status}" if status > 0 else f"of signal {-status}"
            )
        return ""

    @property
    def is_partial(self) -> bool:
        return bool(self.flaw) or self.is_at_its_limit or self.was_interrupted


def most(updates: Counter[str]) -> int:
    """The workers of one model each see every update."""
    return max(updates.values(), default=0)
