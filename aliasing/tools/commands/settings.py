"""``[tool.aliasing]`` in pyproject.toml, for ``check`` and ``fix``. A flag outranks it."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from aliasing.tools.errors import CommandError


class Settings(NamedTuple):
    vllm: str | None
    written_for: str | None
    exclude: list[str]


def settle(paths: Sequence[str], given: Settings) -> Settings:
    """From the nearest file that has the table, at or above the first path."""
    start = Path(paths[0] if paths else ".").absolute()
    for file in (folder / "pyproject.toml" for folder in (start, *start.parents)):
        if file.is_file() and (own := _read(file)):
            return Settings(given.vllm or own.vllm, given.written_for or own.written_for, given.exclude + own.exclude)
    return given


def _read(file: Path) -> Settings | None:
    if b"aliasing" not in (content := file.read_bytes()):
        return None
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    try:
        table = tomllib.loads(content.decode("utf-8-sig")).get("tool", {}).get("aliasing")
    except ValueError as error:
        raise CommandError(f"{file} is no valid TOML in UTF-8: {error}") from error
    if not isinstance(table, dict):
        return None
    values = {name.replace("-", "_").replace("target", "vllm"): value for name, value in table.items()}
    if unknown := values.keys() - set(Settings._fields):
        raise CommandError(f"{file}: [tool.aliasing] has no {min(unknown)}; it has vllm, written-for and exclude")
    own = Settings(values.get("vllm"), values.get("written_for"), values.get("exclude", []))
    if not isinstance(own.exclude, list) or not all(isinstance(each, str | None) for each in (*own[:2], *own.exclude)):
        raise CommandError(f'{file}: in [tool.aliasing], write a release in quotes, as "0.10.2", and exclude as a list')
    return own
