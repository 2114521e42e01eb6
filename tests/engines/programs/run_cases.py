"""Usage: run_cases.py ENGINE OUT NAME...   Runs cases with and without aliasing, and writes each one's error to OUT.

Importing vLLM takes most of the time, so it is done once for each of the two, and every case gets a fork of that.
"""

import os
import re
import signal
import sys
import traceback
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))

from cases import all_cases


def in_fork(function, *arguments):
    pid = os.fork()
    if pid == 0:
        try:
            function(*arguments)
        except BaseException:
            traceback.print_exc()
            raise
        finally:
            os._exit(0)
    return pid


def reason_of(error):
    """One line that is the same on any machine: the source of an assertion, or the text of another error."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    is_assertion = type(error) is AssertionError and not str(error).startswith("expected ")
    text = (frame.line or f"line {frame.lineno} of a string") if is_assertion else str(error)
    if is_assertion and frame.name == "raises":  # The error was of the right kind, and had another message.
        text = str(error)
    text = re.sub(r" \(/.*|/\S+|0x\w+", "", " ".join(text.split()))
    return f"{type(error).__name__}: {text[:100]}".strip()


def run_case(case, path):
    signal.alarm(300)
    try:
        case.function()
    except BaseException as error:  # noqa: BLE001  It is the case's result.
        path.write_text(f"{reason_of(error)}\n{traceback.format_exc()}")
        os._exit(1)
    path.write_text("")


def run_all(cases, out, mode):
    sys.modules["cases"].__spec__ = None
    if mode == "active":
        import aliasing  # noqa: F401
    import vllm.model_executor.models.llama  # noqa: F401
    from vllm import LLM  # noqa: F401

    # Read as one package, the cases would all be as old as the oldest. As code that is typed in, each starts undated.
    for module in (module for name, module in sys.modules.items() if name.partition(".")[0] == "cases"):
        module.__spec__, module.__file__ = None, "<cases>"
    exec("from vllm import SamplingParams; SamplingParams()", {"__name__": "cases"})
    for case in cases:
        if mode == "active" or case.without_aliasing:
            os.waitpid(in_fork(run_case, case, out / f"{case.name}.{mode}"), 0)


if __name__ == "__main__":
    engine, out, *names = sys.argv[1:]
    cases = [case for case in all_cases() if case.engine == engine and case.name in names]
    import torch  # noqa: F401

    for pid in [in_fork(run_all, cases, Path(out), mode) for mode in ("active", "plain")]:
        os.waitpid(pid, 0)
