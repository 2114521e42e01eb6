"""Every built-in adapter and stand-in. A topic's file is read only once its target has been imported."""

import importlib
from collections.abc import Callable
from types import ModuleType
from typing import NamedTuple

from aliasing import environment
from aliasing.catalog.stints import Place
from aliasing.imports.locate import locate
from aliasing.patching.edits import Edits, UnknownShape
from aliasing.patching.tracker import Patch


class Adapter(NamedTuple):
    name: str  # public: users give it to verify() and ALIASING_EXCLUDE. Rows that share one are parts of one patch.
    module: str  # a real path; where the installed vLLM has no such module, the adapter is not needed
    function: str  # "topic:function" in this package, called with the module and an Edits
    switched_off: Callable[[], str | None] | None = None  # for optional patches: why it is not wanted, if it is not


def _mask_off() -> str | None:
    return None if environment.mask_is_wanted() else "ALIASING_MASK_VOCAB is not set"


def _npu_off() -> str | None:
    return None if "npu" in environment.patch_sets() else "ALIASING_PATCHES does not name npu"


_LOGITS_PROCESSOR = "vllm.model_executor.layers.logits_processor"
_MODEL_LOADER = "vllm.model_executor.model_loader.utils"
_TENSORIZER = "vllm.model_executor.model_loader.tensorizer"
_MODEL_STATE = "vllm.v1.worker.gpu.model_states.interface"
# Each part of the server, where it is now and where it was before.
_SERVING = (
    *("openai.models.serving", "openai.serving_models"),
    *("openai.chat_completion.serving", "openai.serving_chat"),
    *("openai.completion.serving", "openai.serving_completion"),
    *("openai.chat_completion.protocol", "openai.completion.protocol", "openai.protocol"),
    *("launchers.api_server.app_state", "openai.api_server"),
)

ADAPTERS = (
    Adapter("logits_processor", _LOGITS_PROCESSOR, "logits_processor:adapt"),
    Adapter("compute_logits", _LOGITS_PROCESSOR, "logits:adapt_model_classes"),
    Adapter("compute_logits", _MODEL_LOADER, "logits:adapt_new_models"),
    Adapter("compute_logits", _TENSORIZER, "logits:adapt_new_models"),
    Adapter("compute_logits", _MODEL_STATE, "logits_bypass:watch_model_states"),
    Adapter("mask_vocab", "vllm", "registry:require_model_loader", _mask_off),
    Adapter("mask_vocab", _MODEL_LOADER, "masking:mask_new_models", _mask_off),
    Adapter("mask_vocab", _TENSORIZER, "masking:mask_new_models", _mask_off),
    Adapter("mask_vocab", _MODEL_STATE, "logits_bypass:watch_model_states", _mask_off),
    Adapter("npu_rotary", "vllm.model_executor.layers.rotary_embedding.common", "npu:avoid_flash_attn", _npu_off),
    Adapter("npu_moe", "vllm.model_executor.layers.fused_moe.layer", "npu:restore_expert_layout", _npu_off),
    Adapter("worker_report", "vllm.v1.worker.worker_base", "worker_report:add_report_method"),
    Adapter("llm", "vllm.entrypoints.llm", "llm:adapt_llm"),
    Adapter("llm", "vllm.v1.engine.async_llm", "llm:adapt_async_llm"),
    Adapter("engine_args", "vllm.engine.arg_utils", "engine_args:adapt"),
    Adapter("engine_args", "vllm.config.compilation", "classes:adapt_configs"),
    Adapter("engine_args", "vllm.config.pooler", "classes:adapt_configs"),
    Adapter("request_params", "vllm.sampling_params", "classes:adapt_params"),
    Adapter("request_params", "vllm.pooling_params", "classes:adapt_params"),
    Adapter("request_params", "vllm.lora.request", "classes:adapt_params"),
    Adapter("variables", "vllm.envs", "variables:serve_reads"),
    Adapter("variables", "vllm.engine.arg_utils", "variables:apply_leftovers"),
    Adapter("workers", "vllm.v1.worker.worker_base", "worker:adapt"),
    Adapter("workers", "vllm.v1.executor.abstract", "executor:adapt"),
    Adapter("engine_args", "vllm.transformers_utils.config", "rope_overrides:adapt_values"),
    Adapter("engine_args", "vllm.config.model", "rope_overrides:adapt_dicts"),
    Adapter("lora", "vllm.config.lora", "lora:adapt_config"),
    Adapter("lora", "vllm.lora.lora_model", "lora:adapt_model"),
    Adapter("lora", "vllm.lora.worker_manager", "lora:adapt_manager"),
    Adapter("model_files", "vllm.model_executor.models.registry", "model_files:adapt_registry"),
    Adapter("model_files", "vllm.model_executor.layers.rotary_embedding", "rope:adapt"),
    Adapter("model_files", "vllm.model_executor.models.utils", "weights:adapt_loader"),
    Adapter("model_files", "vllm.model_executor.layers.quantization.base_config", "weights:adapt_quantization"),
    Adapter("model_files", "vllm.model_executor.layers.fused_moe.layer", "weights:adapt_experts"),
    *(Adapter("serving", f"vllm.entrypoints.{module}", "serving:adapt") for module in _SERVING),
)

#: Objects of ours that are served where vLLM no longer has the definition on the left, under any of its old names.
STAND_INS = {
    Place.parse(old): Place.parse(f"aliasing.compat.{new}")
    for old, new in {
        "vllm.model_executor.sampling_metadata:SamplingMetadata": "sampling_metadata:SamplingMetadata",
        "vllm.sampling_params:GuidedDecodingParams": "guided:GuidedDecodingParams",
        "vllm.config.compilation:CompilationLevel": "compilation_level:CompilationLevel",
        "vllm.transformers_utils.config:is_interleaved": "layer_types:is_interleaved",
        "vllm.engine.async_llm_engine:_log_task_completion": "v0_engine:_log_task_completion",
    }.items()
}


def require_model_loader(vllm: ModuleType, edits: Edits) -> None:
    """The mask would wait for ever, and the model run unmasked, on a vLLM that builds its models elsewhere."""
    if environment.mask_is_wanted() and not locate(_MODEL_LOADER):
        raise UnknownShape(f"ALIASING_MASK_VOCAB cannot be honoured: this vLLM has no {_MODEL_LOADER}")


def builtin_patches() -> list[Patch]:
    return [_patch(adapter) for adapter in ADAPTERS]


def _patch(adapter: Adapter) -> Patch:
    def apply(module: ModuleType, edits: Edits) -> None:
        topic, _, function = adapter.function.partition(":")
        getattr(importlib.import_module(f"aliasing.compat.{topic}"), function)(module, edits)

    off = adapter.switched_off
    if off is None:
        return Patch(adapter.name, adapter.module, apply, builtin=True, requested=lambda: False)
    excludable = off is not _mask_off  # A mask that was asked for is never left out.
    return Patch(
        adapter.name,
        adapter.module,
        apply,
        builtin=True,
        switched_off=off,
        requested=lambda: not off(),
        excludable=excludable,
    )
