"""What trainers call beside the engine."""

import os
from unittest import mock

from . import current, legacy, ours, raises
from .settings import engine_config, on_cpu


@legacy("new", native=["old", "mid"])
def model_parallelism_without_a_configuration():
    import tempfile

    from vllm.distributed import parallel_state

    parallel_state.init_distributed_environment(1, 0, f"file://{tempfile.mkdtemp()}/store", 0, "gloo")
    parallel_state.initialize_model_parallel(tensor_model_parallel_size=1)
    assert parallel_state.get_tp_group().world_size == 1


@ours("new")
def replicas_of_a_dense_model_are_refused_with_advice():
    os.environ.update(VLLM_DP_SIZE="2", VLLM_DP_RANK="1")
    with raises(ValueError, "--tensor_parallel_size"):
        engine_config()


@current("new")
def chunking_stays_off_where_a_prompt_fits():
    assert engine_config(enable_chunked_prefill=False).scheduler_config.enable_chunked_prefill is False
    assert "VLLM_ENABLE_V1_MULTIPROCESSING" not in os.environ


def register(*paths):
    from vllm.lora.request import LoRARequest
    from vllm.v1.engine.llm_engine import LLMEngine

    on_cpu()
    engine = mock.Mock(_lora_adapters={})
    for path in paths:
        LLMEngine._register_lora(engine, LoRARequest("a", 1, path))


@legacy("official")
def an_adapter_with_two_stub_paths():
    register("stub", "/no/such/stub")


@current("official")
def two_real_adapters_may_not_share_an_id():
    with raises(Exception, "already used"):
        register("/usr", "/etc")
