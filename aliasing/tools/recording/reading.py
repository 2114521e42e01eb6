"""Reads a recording of any format, one entry at a time, as the present format has it."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import BinaryIO

from aliasing.tools.errors import CommandError
from aliasing.tools.recording import privacy
from aliasing.tools.recording.file import NAME, VERSION, Entry

_LONGEST_LINE = 64 * 2**20
_SHAPES: dict[str, dict[str, type]] = {
    "engine": {"id": str, "versions": dict, "config": dict, "default_parameters": dict},
    "parameters": {"id": str, "values": dict},
    "request": {"engine": str, "parameters": str, "prompt": list, "prompt_text": str, "arrival": int},
    "kernels": {"truncate": bool},
    "model": {"rotary": list},
    "adapters": {"sizes": dict},
    "weights": {"worker": str, "changed": int},
    "choice": {"engine": str, "arrival": int, "place": int, "token": int, "lead": float},
}


class Reader:
    def __init__(self, path: str, file: BinaryIO) -> None:
        self.path, self._file = path, file
        self.header = self._header()
        #: Whether the last line is incomplete. It is known once ``entries`` has run to its end.
        self.is_torn = False

    def entries(self) -> Iterator[tuple[int, Entry]]:
        """Each entry with its offset. Whatever a request refers to comes before it."""
        offset, number = self._file.tell(), 1
        while line := self._file.readline(_LONGEST_LINE):
            number += 1
            try:
                entry = self._parse(line) if line.strip() else None
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
                if line.endswith(b"\n") or len(line) == _LONGEST_LINE:
                    raise CommandError(f"{self.path} is damaged at line {number}") from error
                entry, self.is_torn = None, True
            if entry:
                yield offset, entry
            offset += len(line)

    def at(self, offset: int) -> Entry:
        self._file.seek(offset)
        return self._parse(self._file.readline())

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
        if not 1 <= header["version"] <= VERSION:
            raise CommandError(
                f"{self.path} is of format {header['version']}, and this aliasing reads 1 to {VERSION}; upgrade it"
            )
        return header

    def _parse(self, line: bytes) -> Entry:
        entry: Entry = json.loads(line)
        if not all(isinstance(entry[name], kind) for name, kind in _SHAPES[entry["kind"]].items()):
            raise TypeError("a field is of another type")
        return _from_format_1(entry) if self.header["version"] == 1 else entry


def _from_format_1(entry: Entry) -> Entry:
    """It held free-form values as they were, and each token's log-probability only among its rivals."""
    if entry["kind"] == "engine":
        template = entry.get("chat_template")
        return {**entry, **privacy.of_engine(entry), "chat_template": template and f"#{template}"}
    if entry["kind"] == "parameters":
        return {**entry, "values": privacy.of_fields(entry["values"])}
    if "pooled" not in entry:
        entry["logprobs"] = [values[0] for _, values in entry["top"]]
    return {**entry, "lora": entry.get("lora") and privacy.digest(entry["lora"])}
