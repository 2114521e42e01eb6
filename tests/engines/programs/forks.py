"""Runs each of a program's cases in a fork, so that vLLM is imported once, and prints what each gave."""

import json
import multiprocessing
import os
import signal
import sys
import tempfile
import traceback


def in_fork(function, seconds=300):
    """Its result, or {"error": text}."""
    with tempfile.TemporaryFile("w+") as file:
        sys.stdout.flush()
        if not (pid := os.fork()):
            signal.alarm(seconds)
            try:
                result = function()
            except BaseException as error:  # noqa: BLE001  It is the case's result.
                traceback.print_exc()
                result = {"error": f"{type(error).__name__}: {error}"}
            json.dump(result, file)
            file.flush()
            for child in multiprocessing.active_children():
                child.kill()
            os._exit(0)
        status = os.waitpid(pid, 0)[1]
        file.seek(0)
        return json.loads(file.read() or f'{{"error": "it ended with status {status}"}}')


def report(*functions):
    """Those that the command line names, or all."""
    chosen = [each for each in functions if each.__name__ in (sys.argv[1:] or [each.__name__])]
    print("RESULT", json.dumps({each.__name__: in_fork(each) for each in chosen}), flush=True)
