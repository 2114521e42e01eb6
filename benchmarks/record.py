"""Runs in an engine: the processor time of requests that are recorded or replayed, beside that of plain ones."""

import itertools
import json
import os
import statistics
import tempfile
import time

os.environ.update(VLLM_ENABLE_V1_MULTIPROCESSING="0", TORCHDYNAMO_DISABLE="1", OMP_NUM_THREADS="1")
FOLDER, ROUNDS = tempfile.mkdtemp(), 24
os.environ["ALIASING_RECORD"] = f"{FOLDER}/recording"

from aliasing.tools.recording import file, notes, old_run, reading  # noqa: E402

file.create(os.environ["ALIASING_RECORD"], 10**6, replay="empty")  # So that the hooks for replaying go on too.

from generations import SMOL  # noqa: E402
from vllm import LLM, SamplingParams  # noqa: E402
from vllm.v1.sample import sampler  # noqa: E402, F401
from vllm.v1.worker import gpu_model_runner  # noqa: E402, F401

file.current().replay = None
llm = LLM(SMOL, dtype="bfloat16", enforce_eager=True, max_model_len=64, max_num_batched_tokens=512, max_num_seqs=16)
engine = getattr(llm.llm_engine.output_processor, notes.ATTRIBUTE)
PROMPTS = [f"The {each} capital of France is" for each in range(16)]
indexes = (f"{FOLDER}/index{number}" for number in itertools.count())


def seconds(params, way):
    """With "plain" the hooks stay in place, and pass each call on."""
    file.current().is_open, engine.old_run = not way.startswith("plain"), None
    if way == "replayed":
        with open(os.environ["ALIASING_RECORD"], "rb") as source:
            old_run.write_index(reading.Reader("recording", source), index := next(indexes))
        engine.old_run = old_run.OldRun(index, {})
    start = time.process_time()
    llm.generate(PROMPTS, params, use_tqdm=False)
    return time.process_time() - start


found = {}
for kind, temperature in (("sampled", 1.0), ("greedy", 0.0)):
    params = SamplingParams(temperature=temperature, max_tokens=8, ignore_eos=True)
    seconds(params, "recorded")
    orders = list(itertools.permutations(("plain", "recorded", "replayed", "plain again")))
    rounds = [{way: seconds(params, way) for way in order} for order in orders[:: len(orders) // ROUNDS]]
    for way in orders[0][1:]:
        found[f"{kind}: {way} / plain"] = statistics.median(each[way] / each["plain"] for each in rounds)
print("\nRESULT", json.dumps(found))
