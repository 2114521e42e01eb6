"""Where recording and replaying attach to vLLM."""

from __future__ import annotations

import functools
from types import ModuleType

from aliasing.patching.edits import Edits, NotNeeded
from aliasing.patching.tracker import Patch
from aliasing.patching.wrappers import Function, wrap
from aliasing.tools.recording import evidence, file, forcing, media, notes, scoring, v0_engine, v1_engine

_Hooks = dict[str, dict[str, Function]]


def _refuse_rust(wrapped: Function, /, *args: object, **kwargs: object) -> None:
    raise RuntimeError("aliasing cannot record through vLLM's Rust front end. Unset VLLM_USE_RUST_FRONTEND.")


_RECORDING: _Hooks = {
    "vllm.v1.utils:RustFrontendProcessManager": {"__init__": _refuse_rust},
    "vllm.v1.engine.llm_engine:LLMEngine": {"__init__": notes.start_engine},
    "vllm.v1.engine.async_llm:AsyncLLM": {"__init__": notes.start_engine},
    "vllm.v1.engine.output_processor:OutputProcessor": {"add_request": v1_engine.admit},
    "vllm.v1.engine.output_processor:RequestState": {"make_request_output": v1_engine.end},
    "vllm.v1.worker.gpu_model_runner:GPUModelRunner": {
        "execute_model": evidence.around_step,
        "_update_states": scoring.after_scheduling,
    },
    "vllm.v1.sample.sampler:Sampler": {"forward": scoring.sample},
    "vllm.v1.worker.gpu.model_runner:GPUModelRunner": {"execute_model": evidence.around_step},
    "vllm.v1.worker.cpu.standalone_model_runner:StandaloneCPUModelRunner": {"execute_model": evidence.around_step},
    "vllm.multimodal.hasher:MultiModalHasher": {"hash_kwargs": media.note_hash},
    "vllm.engine.llm_engine:LLMEngine": {
        "__init__": notes.start_engine,
        "_add_processed_request": v0_engine.check,
        "_create_sequence_group_with_sampling": v0_engine.admit,
        "_create_sequence_group_with_pooling": v0_engine.admit,
    },
    "vllm.model_executor.layers.sampler:Sampler": {"forward": v0_engine.sample},
    "vllm.outputs:RequestOutputFactory": {"create": v0_engine.end},
}
_BY_SLOT: dict[str, Function] = {"add_request": forcing.fill_slot, "sample": forcing.sample_by_slot}
_REPLAYING: _Hooks = {
    "vllm.v1.worker.gpu_model_runner:GPUModelRunner": {"_update_states": forcing.after_scheduling},
    "vllm.v1.sample.sampler:Sampler": {"sample": forcing.sample_in_batch_order},
    "vllm.v1.worker.gpu.sample.sampler:Sampler": _BY_SLOT,
    "vllm.v1.worker.cpu.sampler:CPUSampler": _BY_SLOT,
}


def patches() -> list[Patch]:
    return [
        Patch(name, path.partition(":")[0], functools.partial(_apply, path, hooks), builtin=True, excludable=False)
        for name, table in (("record", _RECORDING), ("replay", _REPLAYING))
        for path, hooks in table.items()
    ]


def _apply(path: str, hooks: dict[str, Function], module: ModuleType, edits: Edits) -> None:
    home, _, name = path.partition(":")
    cls = vars(module).get(name)
    if cls is None or cls.__module__ != home:
        raise NotNeeded("it is of another engine or model runner")
    if hooks in _REPLAYING.values() and not file.current().replay:
        raise NotNeeded("this run replays no other")
    for method, around in hooks.items():
        wrap(cls, method, around, edits)
