"""Runs in an engine: the processor time of generating under ``aliasing audit``, beside that without.

Three forks take turns, one of them audited. The model is tiny and the batch large, so nearly all the time is Python's.
With --real it is SmolLM2, as in record.py.
"""

import json
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
import types

os.environ.update(VLLM_ENABLE_V1_MULTIPROCESSING="0", TORCHDYNAMO_DISABLE="1", OMP_NUM_THREADS="1")
os.environ["VLLM_CPU_OMP_THREADS_BIND"] = "nobind"

import generations
from vllm import LLM, SamplingParams
from vllm.v1.core.sched import scheduler

IS_REAL = "--real" in sys.argv
ROUNDS, REQUESTS, TOKENS = (24, 16, 8) if IS_REAL else (240, 64, 16)


def serve(connection, is_audited):
    began = time.process_time()
    if is_audited:
        from aliasing.tools.auditing import watch

        os.environ["ALIASING_AUDIT"] = folder
        watch.current()
    check = scheduler.check_stop
    scheduler.check_stop = lambda *args, **kwargs: check(*args, **kwargs)
    scheduler.Scheduler.reset_prefix_cache = lambda self: None  # It never runs.
    sizes = {"max_num_seqs": REQUESTS, "max_num_batched_tokens": 1024, "enable_prefix_caching": False}
    if IS_REAL:
        llm = LLM(generations.SMOL, **{**generations.SMALL, **sizes, "dtype": "bfloat16"})
    else:
        llm = generations.tiny("llama", **sizes)
    model = generations.model_of(llm)
    logits = model.compute_logits
    model.compute_logits = types.MethodType(lambda self, hidden: logits(hidden), model)
    params = SamplingParams(temperature=0, max_tokens=TOKENS, ignore_eos=True)
    while True:
        connection.send(time.process_time() - began)
        connection.recv()
        began = time.process_time()
        llm.generate([{"prompt_token_ids": [5, 91, 300]}] * REQUESTS, params, use_tqdm=False)


with tempfile.TemporaryDirectory() as folder:
    engines, starts = [], []
    for is_audited in (True, False, False):
        ours, theirs = multiprocessing.Pipe()
        multiprocessing.get_context("fork").Process(target=serve, args=(theirs, is_audited), daemon=True).start()
        engines.append(ours)
        starts.append(ours.recv())
    times = [[], [], []]
    for turn in range(ROUNDS * 3):
        index = (turn + turn // 3) % 3
        engines[index].send(None)
        times[index].append(engines[index].recv())
    for child in multiprocessing.active_children():
        child.kill()
audited, plain, again = map(sum, times)
found = {
    "generating: audited / plain": audited / statistics.mean([plain, again]),
    "generating: plain / plain": again / plain,
    "starting an engine: audited / plain": starts[0] / statistics.mean(starts[1:]),
}
print("\nRESULT", json.dumps(found))
