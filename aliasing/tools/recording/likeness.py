"""The keys by which a request is found again in another run, for replaying it and for comparing it."""

from __future__ import annotations

import hashlib
import json
from typing import Any

from aliasing.tools.recording.file import Entry

#: The parameters that tell requests with one prompt apart. They have had these names and defaults in every release.
_TELLING = (
    *("max_tokens", "min_tokens", "temperature", "top_p", "min_p", "seed", "stop", "ignore_eos", "logprobs"),
    *("prompt_logprobs", "repetition_penalty", "presence_penalty", "frequency_penalty", "logit_bias", "bad_words"),
    *("allowed_token_ids", "extra_args", "skip_special_tokens", "include_stop_str_in_output", "dimensions"),
)
_CONSTRAINTS = ("json", "regex", "choice", "grammar", "json_object")
LEVELS = 3


def of_parameters(values: Entry) -> int:
    constraint = values.get("structured_outputs") or values.get("guided_decoding") or {}
    found = [*map(values.get, _TELLING), max(values.get("top_k") or 0, 0), *map(constraint.get, _CONSTRAINTS)]
    return _key([float(each) if isinstance(each, int | float) else each or None for each in found])


def keys(request: Entry, parameters: int, engine: Entry) -> tuple[int, int, int]:
    """From the most telling to the least. The last is of the prompt's tokens alone.

    The first also has what may differ in a sound upgrade: trainers name adapters by the time, and spread their load.
    """
    prompt = _key(request["prompt"])
    asked = _key([prompt, parameters, request.get("lora") is None, request.get("media") or None])
    return _key([asked, request.get("lora"), engine.get("replica", 0)]), asked, prompt


def _key(value: Any) -> int:
    return int.from_bytes(hashlib.blake2b(json.dumps(value).encode(), digest_size=7).digest(), "big")
