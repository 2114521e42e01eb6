"""Small programs that give an old keyword to vLLM in awkward ways. Each leaves what it built in ``result``."""

import random

HEAD = """import dataclasses, functools, types
from vllm import EngineArgs, SamplingParams
from vllm.config import CompilationConfig
from vllm.engine.arg_utils import AsyncEngineArgs
from vllm.lora.request import LoRARequest
from vllm.sampling_params import GuidedDecodingParams
"""

#: For each class: the arguments that it is always given, and for each keyword the values to draw from.
CLASSES = {
    "EngineArgs": (
        ["model='m'"],
        {
            "swap_space": ["4", "0", "None"],
            "task": ["'generate'", "'embed'", "'auto'", "None"],
            "runner": ["'auto'", "'generate'"],
            "worker_use_ray": ["True", "False", "None"],
            "speculative_model": ["'[ngram]'", "'draft'", "None"],
            "num_speculative_tokens": ["3", "None"],
            "speculative_config": ["None", "{'method': 'ngram'}"],
            "eplb_window_size": ["7", "1000", "None"],
            "cuda_graph_sizes": ["[8]", "[16, 8]", "[]", "None"],
            "rope_theta": ["5.0", "None"],
        },
    ),
    "AsyncEngineArgs": (["model='m'"], {"disable_log_requests": ["True", "False"], "swap_space": ["1"]}),
    "SamplingParams": (
        [],
        {
            "guided_decoding": ["None", "GuidedDecodingParams(regex='a')", "GuidedDecodingParams(regex=None)"],
            "best_of": ["1", "2", "None"],
            "logits_processors": ["None"],
        },
    ),
    "GuidedDecodingParams": ([], {"regex": ["'a'", "None"], "backend": ["'xgrammar'", "None"], "json": ["None"]}),
    "CompilationConfig": (
        [],
        {"level": ["0", "3", "None"], "use_inductor": ["True", "False", "None"], "max_capture_size": ["8", "None"]},
    ),
    "LoRARequest": (["'a'", "1"], {"lora_local_path": ["'p'", "None"], "lora_path": ["'p'"]}),
}

#: ``{call}`` builds ``{cls}`` with all the keywords but ``{name}``, which is to have ``{value}``.
SHAPES = [
    "result = {call}{name}={value})",
    "result = {call}\n    {name} = ({value})  # why\n    ,\n)",
    "value = {value}\nresult = {call}{name}=value)",
    "def build(value={value}):\n    return {call}{name}=value)\nresult = build()",
    "options = {{'{name}': {value}}}\nresult = {call}**options), options['{name}']",
    "def build(**more):\n    return {call}**more)\nresult = build({name}={value})",
    "values = [{value}]\nresult = {call}{name}=values.pop()), values",
    "result = functools.partial({cls}, {name}={value})({arguments})",
    "it = {call}{name}={value})\nresult = it.{name}",
    "it = {call})\nit.{name} = {value}\nresult = it",
    "def read(it: {cls}):\n    return it.{name}\nresult = read(types.SimpleNamespace({name}={value}))",
    "make = {cls}\nresult = make({arguments}{name}={value})",
    "make = dict if len('a') else {cls}\nresult = make({name}={value})",
    "@dataclasses.dataclass\nclass Own(EngineArgs):\n    {name}: object = 'own'\nresult = Own({name}={value}).{name}",
    "result = EngineArgs(model='m', compilation_config={{'level': 0}}), {call}{name}={value})",
    "own = {{'level': 3}}\nresult = EngineArgs(model='m', compilation_config=own), own['level'], {call})",
]


def small_programs(count, seed):
    draw = random.Random(seed)
    for _ in range(count):
        cls = draw.choice([*CLASSES, "EngineArgs"])
        fixed, keywords = CLASSES[cls]
        name, *others = draw.sample(list(keywords), min(draw.choice([1, 1, 2, 3]), len(keywords)))
        arguments = "".join(f"{each}, " for each in [*fixed, *(f"{k}={draw.choice(keywords[k])}" for k in others)])
        parts = {"cls": cls, "arguments": arguments, "call": f"{cls}({arguments}", "name": name}
        body = draw.choice(SHAPES).format(**parts, value=draw.choice(keywords[name]))
        head = (line for line in HEAD.splitlines(keepends=True) if "Guided" not in line or "Guided" in body)
        yield f"{''.join(head)}{body}\n"
