"""Starts ``vllm serve`` on loopback, as a user would."""

import contextlib
import http.client
import os
import signal
import socket
import subprocess
import sys
import time

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMALL = "--dtype float32 --enforce-eager --max-model-len 512 --max-num-batched-tokens 512 --max-num-seqs 8"


@contextlib.contextmanager
def server(*flags, model=SMOL, **variables):
    """Gives its address, and its process."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "vllm.entrypoints.cli.main", "serve", model, *SMALL.split(), *flags]
    command += ["--host", "127.0.0.1", "--port", str(port), "--served-model-name", "m"]
    process = subprocess.Popen(command, env={**os.environ, **variables})
    try:
        while not _is_up(port):
            assert process.poll() is None, "the server did not start"
            time.sleep(0.3)
        yield f"http://127.0.0.1:{port}", process
    finally:
        process.send_signal(signal.SIGTERM)
        process.wait(60)


def _is_up(port):
    with contextlib.suppress(OSError), contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False
