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
    baseline: str | None = None


def settle(paths: Sequence[str], given: Settings) -> Settings:
    """From the nearest file that has the table, at or above the first path."""
    start = Path(paths[0] if paths else ".").absolute()
    for file in (folder / "pyproject.toml" for folder in (start, *start.parents)):
        if file.is_file() and (own := _read(file)):
            baseline = given.baseline or (own.baseline and str(file.parent / own.baseline))
            written_for = given.written_for or own.written_for
            return Settings(given.vllm or own.vllm, written_for, given.exclude + own.exclude, baseline)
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
        known = "vllm, written-for, exclude and baseline"
        raise CommandError(f"{file}: [tool.aliasing] has no {min(unknown)}; it has {known}")
    own = Settings(values.get("vllm"), values.get("written_for"), values.get("exclude", []), values.get("baseline"))
    texts = [own.vllm, own.written_for, own.baseline]
    if not isinstance(own.exclude, list) or not all(isinstance(each, str | None) for each in (*texts, *own.exclude)):
        raise CommandError(
            f'{file}: in [tool.aliasing], write each value in quotes, as "0.10.2", and exclude as a list'
        )
    return own
