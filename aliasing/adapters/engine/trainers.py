"""The ways in which trainers start an engine, or a part of one."""

from __future__ import annotations

import os
from typing import Any

from aliasing.patching.edits import Edits, Found
from aliasing.patching.wrappers import Function, wrap_method, wraps
from aliasing.plan.change import Arguments, Refused
from aliasing.runtime import notices


def settle_arguments(found: Found, edits: Edits) -> None:
    def wrap(create: Function) -> Function:
        @wraps(create)
        def create_model_config(self: Any) -> Any:
            model = create(self)
            _keep_in_process()
            _chunk_if_needed(self, model)
            _refuse_replicas(self, model)
            return model

        return create_model_config

    wrap_method(found.value, "create_model_config", edits, wrap)


def _keep_in_process() -> None:
    """V0 ran in its caller's process, and programs chose it so as to reach ``llm_engine.model_executor``."""
    from vllm import envs

    if os.environ.get("VLLM_USE_V1") == "0" and "VLLM_USE_V1" not in envs.environment_variables:
        os.environ.setdefault("VLLM_ENABLE_V1_MULTIPROCESSING", "0")


def _chunk_if_needed(arguments: Any, model: Any) -> None:
    """Until 0.11.0, V1 chunked prefills whatever it was told. Only what vLLM would now reject is changed."""
    is_too_small = (arguments.max_num_batched_tokens or model.max_model_len) < model.max_model_len
    if arguments.enable_chunked_prefill is False and is_too_small and getattr(model, "is_chunked_prefill_supported", 0):
        message = "enable_chunked_prefill=False is ignored, as it was until vLLM 0.11: a prompt may not fit in a batch."
        notices.legacy_use("EngineArgs(enable_chunked_prefill=False)", message=message, always_warn=True)
        arguments.enable_chunked_prefill = True


def _refuse_replicas(arguments: Any, model: Any) -> None:
    from vllm import envs
    from vllm.config import ParallelConfig

    if not hasattr(ParallelConfig, "is_moe_model"):
        return
    is_offline = envs.VLLM_DP_SIZE > 1 and arguments.data_parallel_size == 1 and arguments.data_parallel_size_local != 0
    if is_offline and not model.is_moe:
        raise ValueError(
            f"VLLM_DP_SIZE is {envs.VLLM_DP_SIZE}, which vLLM now takes only for a model with experts. Give the "
            "devices to tensor parallelism instead (for trl vllm-serve: --data_parallel_size 1 --tensor_parallel_size "
            "N), or start separate engines without VLLM_DP_*, each with its own CUDA_VISIBLE_DEVICES."
        )


def default_config(found: Found, edits: Edits) -> None:
    """Outside a configuration's context, vLLM used the default one."""
    initialize = found.value

    @wraps(initialize)
    def initialize_model_parallel(*args: Any, **kwargs: Any) -> Any:
        from vllm import config

        if getattr(config, "get_current_vllm_config_or_none", object)() is not None:
            return initialize(*args, **kwargs)
        notices.legacy_use("initialize_model_parallel without a configuration", "a call in set_current_vllm_config")
        with config.set_current_vllm_config(config.VllmConfig()):
            return initialize(*args, **kwargs)

    edits.rebind(*found, initialize_model_parallel)


def own_core(target: Any, given: Arguments) -> Arguments:
    from vllm.v1.engine.core import EngineCoreProc

    if target is not EngineCoreProc.run_engine_core:
        raise Refused("it is another function")
    return {}
