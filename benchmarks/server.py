"""Runs in an engine, without aliasing: the processor time of a streamed chat, in servers with and without it."""

import json
import os
import statistics
import tempfile
from pathlib import Path

import checkpoints
import httpx
import psutil
from serving import SMOL, server

BOOT = Path(__file__).parents[1] / "aliasing" / "boot"
BODY = {"model": "m", "messages": [{"role": "user", "content": "Hello"}], "max_tokens": 32, "ignore_eos": True}


def seconds(process):
    """Of the server's own process, and of it with its engine. The scheduler counts in nanoseconds."""
    family = [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
    tasks = (Path(f"/proc/{each.pid}/task").glob("*/schedstat") for each in family)
    times = [sum(int(task.read_text().split()[0]) for task in each) for each in tasks]
    return times[0], sum(times)


def cost(client, address, process):
    before = seconds(process)
    client.post(f"{address}/v1/chat/completions", json={**BODY, "stream": True}).raise_for_status()
    return [now - then for now, then in zip(seconds(process), before, strict=True)]


if __name__ == "__main__":
    model = checkpoints.write_config("llama", tempfile.mkdtemp(), vocab_size=49152, max_position_embeddings=512)
    flags, quiet = ("--load-format", "dummy", "--tokenizer", SMOL), {"TORCHDYNAMO_DISABLE": "1", "OMP_NUM_THREADS": "1"}
    active = {"PYTHONPATH": f"{BOOT}{os.pathsep}{os.environ['PYTHONPATH']}"}
    with (
        server(*flags, model=model, **quiet) as plain,
        server(*flags, model=model, **quiet, **active) as ours,
        httpx.Client(trust_env=False, timeout=60) as client,
    ):
        assert "vllm:gpu_cache_usage_perc" in client.get(f"{ours[0]}/metrics").text
        rounds = [{each: cost(client, *each) for each in (plain, ours)[:: 1 - index % 2 * 2]} for index in range(300)]
    found = [statistics.median(each[ours][part] / each[plain][part] for each in rounds[20:]) for part in (0, 1)]
    print("\nRESULT", json.dumps({"the server's process: with / without": found[0], "with its engine": found[1]}))
