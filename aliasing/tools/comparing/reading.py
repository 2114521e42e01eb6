"""Reads a recording. Only an index stays in memory; a request is read again when it is compared."""

from __future__ import annotations

import functools
import json
from typing import Any, BinaryIO, NamedTuple

from aliasing.tools.errors import CommandError
from aliasing.tools.recording.file import NAME, VERSION

Entry = dict[str, Any]

_LONGEST_LINE = 64 * 2**20
#: The parameters by which requests with one prompt are told apart. They have had these names in every release.
_TELLING = ("max_tokens", "temperature", "seed", "stop", "logprobs", "prompt_logprobs", "repetition_penalty", "top_p")
_SHAPES: dict[str, dict[str, type]] = {
    "engine": {"id": str, "versions": dict, "config": dict, "default_parameters": dict},
    "parameters": {"id": str, "values": dict},
    "request": {"engine": str, "parameters": str, "prompt": list, "prompt_text": str, "arrival": int},
}


class Indexed(NamedTuple):
    arrival: int
    offset: int
    #: From the most telling to the least: with its output, with its parameters, and of the prompt alone.
    keys: tuple[int, int, int]


class Recording:
    def __init__(self, path: str, file: BinaryIO) -> None:
        self.path, self._file = path, file
        self.engines: dict[str, Entry] = {}
        self.requests: list[Indexed] = []
        self._parameters: dict[str, tuple[int, int]] = {}
        self.parameters = functools.lru_cache(1024)(lambda name: self.at(self._parameters[name][0])["values"])
        header = self._header()
        self.is_greedy, self.is_partial = bool(header.get("greedy")), False
        self._index()
        self.is_partial |= len(self.requests) == header.get("limit")
        if not self.requests:
            raise CommandError(f"{path} is empty: no request of the program's came to an end")

    def at(self, offset: int) -> Entry:
        self._file.seek(offset)
        entry: Entry = json.loads(self._file.readline())
        return entry

    def _header(self) -> Entry:
        line = self._file.readline(1000)
        if not line:
            raise CommandError(f"{self.path} is empty")
        try:
            header = json.loads(line)
        except ValueError:
            header = None
        if not isinstance(header, dict) or header.get("format") != NAME or not isinstance(header.get("version"), int):
            raise CommandError(f"{self.path} is not a recording: its first line is not the one that `record` writes")
        if header["version"] != VERSION:
            raise CommandError(
                f"{self.path} is of format {header['version']}, and this aliasing reads {VERSION}; upgrade it"
            )
        return header

    def _index(self) -> None:
        offset, number = self._file.tell(), 1
        while line := self._file.readline(_LONGEST_LINE):
            number += 1
            try:
                if line.strip():
                    self._note(json.loads(line), offset)
            except (ValueError, LookupError, TypeError, RecursionError) as error:
                if line.endswith(b"\n") or len(line) == _LONGEST_LINE:
                    raise CommandError(f"{self.path} is damaged at line {number}") from error
                self.is_partial = True  # The program was killed as it wrote.
            offset += len(line)

    def _note(self, entry: Entry, offset: int) -> None:
        if not all(isinstance(entry[name], kind) for name, kind in _SHAPES[entry["kind"]].items()):
            raise TypeError
        if entry["kind"] == "engine":
            self.engines[entry["id"]] = entry
        elif entry["kind"] == "parameters":
            self._parameters[entry["id"]] = offset, hash(str([entry["values"].get(name) for name in _TELLING]))
        else:
            if entry["engine"] not in self.engines:
                raise LookupError
            prompt = hash(tuple(entry["prompt"]))
            asked = hash((prompt, self._parameters[entry["parameters"]][1], entry.get("lora")))
            answered = hash((asked, tuple(() if "pooled" in entry else entry["tokens"])))
            self.requests.append(Indexed(entry["arrival"], offset, (answered, asked, prompt)))
