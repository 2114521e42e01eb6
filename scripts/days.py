"""Regenerate the table of the days on which packages came out: ``python -m scripts.days``."""

import sys
from collections.abc import Iterator, Mapping

from packaging.version import Version

from aliasing.catalog import days
from aliasing.catalog.periods import header
from aliasing.runtime.storage import write_atomically
from aliasing.tools.errors import CommandError

#: The two libraries, and the packages that use them most.
PROJECTS = (
    "accelerate",
    "axolotl",
    "evalscope",
    "langchain-community",
    "lighteval",
    "liger-kernel",
    "llama-index-llms-vllm",
    "llamafactory",
    "llmcompressor",
    "lm-eval",
    "lmcache",
    "ms-swift",
    "opencompass",
    "openpipe-art",
    "openrlhf",
    "outlines",
    "peft",
    "sentence-transformers",
    "transformers",
    "trl",
    "unsloth",
    "unsloth-zoo",
    "verl",
    "vllm",
)
#: When the oldest release in the catalog came out.
FIRST_DAY = "2024-10-14"


def lines_of(project: str, published: Mapping[str, str]) -> Iterator[str]:
    """``published`` has each version's day. Of those before the catalog, the last stands for them all."""
    versions = sorted((version for version in published if not Version(version).is_prerelease), key=Version)
    earlier = [version for version in versions if published[version] < FIRST_DAY]
    for version in versions:
        if version not in earlier[:-1]:
            yield f"{project.replace('-', '_')}\t{version}\t{published[version]}\n"


def main() -> int:
    from scripts.survey import fetch  # It needs the dev extra.

    try:
        lines = [line for project in sorted(PROJECTS) for line in lines_of(project, fetch.published_days(project))]
    except CommandError as error:
        print(f"scripts.days: {error}", file=sys.stderr)
        return 2
    write_atomically(days.PATH, (header("days") + "".join(lines)).encode())
    return 0


if __name__ == "__main__":
    sys.exit(main())
