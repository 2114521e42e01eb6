"""How trainers start an engine and update its weights."""

import os
from typing import Any

from aliasing.libraries import ON_DEMAND, declare, fix
from aliasing.patching.fixes import HTTP_CLIENTS, REQUESTS, WORK, always
from aliasing.patching.wrappers import Function
from aliasing.plan.change import Arguments, Refused
from aliasing.runtime import notices


def _own_core(target: Any, given: Arguments) -> Arguments:
    from vllm.v1.engine.core import EngineCoreProc

    if target is not EngineCoreProc.run_engine_core:
        raise Refused("it is another function")
    return {}


declare("vllm.v1.engine.utils:CoreEngineProcManager", ON_DEMAND).refuse(
    "target_fn",
    "0.17.1",
    "it always runs EngineCoreProc.run_engine_core, so only that is accepted",
    use="a patch of EngineCoreProc.run_engine_core",
    adapter=_own_core,
    example="print",
)


_CONVERT = "vllm.model_executor.model_loader.utils:process_weights_after_loading"

EXPERT_NAMES = declare(_CONVERT, "weight_updates").behaviour(
    "experts-by-name",
    "0.23.0",
    "a model's named_parameters and state_dict had experts.w13_weight, with no routed_experts, laid out as loaded",
    'dict(model.named_parameters())["model.layers.0.mlp.experts.w13_weight"].data.copy_(tensor)',
)


@fix(
    "weights-into-a-running-engine",
    _CONVERT,
    last="0.34.0",
    audience=REQUESTS,
    patch="weight_updates",
    example="model.load_weights(named_tensors)",
    early=True,
    needs=always,
)
def watch_conversion(wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
    """``load_weights`` updated a running model. vLLM now lays some weights out for its kernels after loading."""
    from aliasing.libraries.vllm.parts import weight_updates

    return weight_updates.convert(wrapped, *args, **kwargs)


#: How a transfer over NCCL packs its tensors.
PACKING = ("packed", "packed_buffer_size_bytes", "packed_num_buffers")


@fix(
    "packing-of-one-update",
    "vllm.distributed.weight_transfer.nccl_engine:NCCLWeightTransferEngine.update_weights",
    last="0.27.1",
    audience=HTTP_CLIENTS,
    patch="weight_updates",
    example='{"update_info": {"names": names, "dtype_names": dtypes, "shapes": shapes, "packed": true}}',
    early=True,
)
def pack_as_told(wrapped: Function, engine: Any, update_info: Any) -> None:
    """Each update over NCCL said how it was packed. That is now agreed once, and an update that says it is rejected."""
    told = {name: update_info[name] for name in PACKING if name in update_info}
    if not told or not hasattr(engine, "packed_num_buffers") or hasattr(engine.update_info_cls, "packed"):
        wrapped(engine, update_info)
        return
    agreed = {name: getattr(engine, name) for name in told}
    vars(engine).update(told)
    try:
        wrapped(engine, {name: value for name, value in update_info.items() if name not in told})
    finally:
        vars(engine).update(agreed)


@fix(
    "base-layer-names",
    "vllm.lora.layers:BaseLayerWithLoRA.load_weights",
    last="0.27.1",
    audience=WORK,
    patch="lora",
    example='model.load_weights([("model.layers.0.self_attn.q_proj.base_layer.weight", tensor)])',
    early=True,
)
def take_base_layer_names(wrapped: Function, layer: Any, weights: Any) -> Any:
    """A wrapped layer's weights were named as its parameters are. The wrapper now passes names on as they come."""
    return wrapped(layer, ((_bare(name), weight) for name, weight in weights))


def _bare(name: str) -> str:
    if name.startswith("base_layer."):
        notices.legacy_use("load_weights(names with .base_layer)", "the checkpoint's names")
    return name.removeprefix("base_layer.")


@fix(
    "lora-stub-paths",
    "vllm.v1.engine.llm_engine:LLMEngine._register_lora",
    last="0.34.0",
    audience=WORK,
    patch="lora",
    example='LoRARequest("adapter", 1, "/stub/path")',
    early=True,
)
def take_stub_paths(wrapped: Function, engine: Any, lora_request: Any) -> None:
    """An adapter that was added from tensors was asked for by its name and id, with any path that leads nowhere."""
    name, path = engine._lora_adapters.get(lora_request.lora_int_id, (None, ""))
    is_stub = any(os.path.isabs(each) and not os.path.exists(each) for each in (path, lora_request.lora_path))
    if name != lora_request.lora_name or not is_stub:
        wrapped(engine, lora_request)
