"""``aliasing compare`` on two files of 100,000 requests, each of 100 tokens in and 32 out."""

from __future__ import annotations

import json
import random
import sys
import tempfile
import time
from pathlib import Path

from aliasing.tools.recording import file
from benchmarks.check import peak_memory

_REQUESTS = 100_000


def write(path: str, order: range) -> None:
    file.create(path, _REQUESTS + 1)
    recording = file.Recording(path)
    recording.add({"kind": "engine", "id": "e", "versions": {}, "config": {"model": {}}, "default_parameters": {}})
    recording.add({"kind": "parameters", "id": "p", "values": {}})
    for arrival, seed in enumerate(order):
        ids = random.Random(seed).choices(range(50_000), k=132)
        prompt = {"prompt": ids[:100], "prompt_text": "word " * 100, "prompt_logprobs": []}
        output = {"tokens": ids[100:], "text": "word " * 32, "finish": "length", "logprobs": [-0.123456] * 32}
        top = [[[each, each, 1], [-0.123456, -0.123456, -3.123456]] for each in ids[100:]]
        recording.add(
            {"kind": "request", "engine": "e", "parameters": "p", "arrival": arrival, "top": top} | prompt | output
        )
    recording.end(0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write(old := f"{folder}/old", range(_REQUESTS))
        write(new := f"{folder}/new", range(_REQUESTS)[::-1])
        start = time.perf_counter()
        memory = peak_memory([sys.executable, "-m", "aliasing", "compare", old, new])
        seconds, start = time.perf_counter() - start, time.perf_counter()
        with Path(old).open() as first, Path(new).open() as second:
            all(map(json.loads, first)), all(map(json.loads, second))
        reading = time.perf_counter() - start
    print("RESULT", json.dumps({"s": seconds, "/ json.loads of each line": seconds / reading, "MB": memory}))
