"""Starts ``vllm serve`` on loopback with a command line from 2025, and asks it for two completions."""

import json
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request

MODEL = "distilbert/distilgpt2"
OLD = "--disable-log-requests --swap-space 4 --task generate --max-seq-len-to-capture 64 --guided-decoding-backend auto"
SMALL = "--dtype float32 --enforce-eager --max-model-len 64 --max-num-batched-tokens 64 --max-num-seqs 4"

with socket.socket() as probe:
    probe.bind(("127.0.0.1", 0))
    port = probe.getsockname()[1]

command = f"-m vllm.entrypoints.cli.main serve {MODEL} --host 127.0.0.1 --port {port} {OLD} {SMALL}"
server = subprocess.Popen([sys.executable, *command.split()])
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def complete(**extra):
    body = {"model": MODEL, "prompt": "The capital of France is", "temperature": 0, "max_tokens": 6, **extra}
    request = urllib.request.Request(
        f"http://127.0.0.1:{port}/v1/completions", json.dumps(body).encode(), {"Content-Type": "application/json"}
    )
    with opener.open(request, timeout=120) as response:
        return json.load(response)["choices"][0]["text"]


def is_up():
    try:
        opener.open(f"http://127.0.0.1:{port}/health", timeout=60).close()
    except (urllib.error.URLError, ConnectionError):
        return False
    return True


try:
    while not is_up():
        if server.poll() is not None:
            sys.exit(f"the server ended with status {server.returncode}")
        time.sleep(0.5)
    print("RESULT", json.dumps({"free": complete(), "guided": complete(guided_choice=["Oslo", "Lima"])}))
finally:
    server.kill()
