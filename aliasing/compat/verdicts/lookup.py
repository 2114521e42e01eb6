"""Finds the verdict on what a piece of code names, for a static checker::

    owner = owner_of("vllm.LLM")                  # "LLM"; None for a path that has no verdicts
    keyword(owner, "swap_space")                  # LLM(swap_space=…)
    keyword(f"{owner}.generate", "prompt_token_ids")
    attribute("SamplingParams", "guided_decoding")  # read or assigned
    variable("VLLM_USE_V1")                       # set in the environment, or read from vllm.envs
    position("LoRARequest")                       # applies to a call with more than .stable positional arguments
    defaults("LLM")                               # each applies to a call that leaves out .name

A verdict applies to a vLLM that is newer than its ``last``. A value for which ``is_inert`` holds is always accepted.
"""

from __future__ import annotations

import functools
import importlib

from aliasing.patching.verdict import Kind, Verdict

#: Every import path under which each owner has been known. A method's owner is "Class.method".
PATHS = {
    "LLM": ("vllm.LLM", "vllm.entrypoints.llm.LLM"),
    "EngineArgs": ("vllm.EngineArgs", "vllm.engine.arg_utils.EngineArgs"),
    "AsyncEngineArgs": ("vllm.AsyncEngineArgs", "vllm.engine.arg_utils.AsyncEngineArgs"),
    "AsyncLLM": (
        "vllm.v1.engine.async_llm.AsyncLLM",
        "vllm.AsyncLLMEngine",
        "vllm.engine.async_llm_engine.AsyncLLMEngine",
    ),
    "SamplingParams": ("vllm.SamplingParams", "vllm.sampling_params.SamplingParams"),
    "GuidedDecodingParams": ("vllm.sampling_params.GuidedDecodingParams",),
    "PoolingParams": ("vllm.PoolingParams", "vllm.pooling_params.PoolingParams"),
    "PoolerConfig": ("vllm.config.PoolerConfig", "vllm.config.pooler.PoolerConfig"),
    "LoRARequest": ("vllm.lora.request.LoRARequest",),
    "CompilationConfig": ("vllm.config.CompilationConfig", "vllm.config.compilation.CompilationConfig"),
    "WorkerWrapperBase": ("vllm.worker.worker_base.WorkerWrapperBase", "vllm.v1.worker.worker_base.WorkerWrapperBase"),
    "LoRAConfig": ("vllm.config.LoRAConfig", "vllm.config.lora.LoRAConfig"),
    "LoRAModel": ("vllm.lora.models.LoRAModel", "vllm.lora.lora_model.LoRAModel"),
    "WorkerLoRAManager": (
        "vllm.lora.worker_manager.WorkerLoRAManager",
        "vllm.lora.worker_manager.LRUCacheWorkerLoRAManager",
    ),
    "envs": ("vllm.envs",),
    "vllm serve": (),
}

#: Owners whose keywords are also their objects' attributes.
RECORDS = frozenset(PATHS) - {"LLM", "AsyncLLM", "WorkerWrapperBase", "LoRAModel", "WorkerLoRAManager", "envs"}

_TABLES = ("engine_args", "engines", "params", "configs", "loading", "variables", "notes")


@functools.cache
def all_verdicts() -> tuple[Verdict, ...]:
    return tuple(row for table in _TABLES for row in importlib.import_module(f"{__package__}.{table}").ROWS)


def owner_of(path: str) -> str | None:
    """The owner for a dotted path to a class or to a method of one, with or without a colon after the module."""
    path = path.replace(":", ".")
    for owner, known in PATHS.items():
        for prefix in known:
            if path == prefix or path.rpartition(".")[0] == prefix:
                return owner + path.removeprefix(prefix)
    return None


def keyword(owner: str, name: str) -> Verdict | None:
    return next(iter(_select(owner, "keyword", name)), None)


def attribute(owner: str, name: str) -> Verdict | None:
    if owner == "envs":
        return variable(name)
    return next(iter(_select(owner, "attribute", name)), keyword(owner, name) if owner in RECORDS else None)


def variable(name: str) -> Verdict | None:
    """Setting one whose action is ``refuse`` only warns. Reading one works if it has ``inert`` values or ``read``."""
    return next(iter(_select("envs", "variable", name)), None)


def awaited(owner: str, name: str) -> Verdict | None:
    """For a method that is no longer a coroutine."""
    return next(iter(_select(owner, "awaited", name)), None)


def position(owner: str) -> Verdict | None:
    return next(iter(_select(owner, "position")), None)


def defaults(owner: str) -> list[Verdict]:
    return _select(owner, "default")


def _select(owner: str, kind: Kind, name: str | None = None) -> list[Verdict]:
    owners = [owner]
    if owner.startswith("AsyncEngineArgs"):
        owners.append(owner.removeprefix("Async"))
    elif owner == "LLM" and kind in ("keyword", "default"):  # It passes them on.
        owners.append("EngineArgs")
    rows = [row for each in owners for row in _index().get((each, kind), ())]
    return rows if name is None else [row for row in rows if row.name == name]


@functools.cache
def _index() -> dict[tuple[str, Kind], list[Verdict]]:
    index: dict[tuple[str, Kind], list[Verdict]] = {}
    for row in all_verdicts():
        index.setdefault((row.owner, row.kind), []).append(row)
    return index
