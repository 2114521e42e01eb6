"""The libraries that aliasing adapts, and the order of their releases."""

import functools

VLLM, TRANSFORMERS = LIBRARIES = ("vllm", "transformers")

LAST_TRANSFORMERS_4 = "4.57.6"
#: No fix is for code of a later release.
LAST_TRANSFORMERS_FIXED = "5.23.0"
#: The last vLLM that could not run on transformers 5.
LAST_VLLM_ON_4 = "0.19.0"


@functools.cache
def release_key(version: str) -> tuple[int, ...]:
    return tuple(int(part.removeprefix("post")) for part in version.split("."))
