"""The fields that the classes of ``vllm.config`` have lost, where something else does their job."""

import weakref
from typing import Any

from aliasing.libraries import ON_DEMAND, declare, fix, since
from aliasing.patching import members
from aliasing.patching.edits import Edits, Found
from aliasing.patching.fixes import CALLERS, OLD_WORK, WORK, always
from aliasing.patching.members import Member
from aliasing.patching.wrappers import Function, wrap
from aliasing.runtime.packages import PACKAGES


def tasks_of(model: Any) -> list[str]:
    if model.runner_type != "pooling":
        return [model.runner_type]
    if model.convert_type == "classify" or any("SequenceClassification" in each for each in model.architectures):
        return ["classify"]
    return ["token_classify" if any("Reward" in each for each in model.architectures) else "embed"]


def _task(model: Any) -> str | None:
    """None, unless it was chosen."""
    return None if model.runner == model.convert == "auto" else tasks_of(model)[0].replace("token_classify", "reward")


model = declare("vllm.config:ModelConfig", "engine_args", entries=("",))
_why = "None is no longer taken, and the V1 engine always made it 0"
model.value("seed", "0.11.2", _why, lambda seed: seed is None, convert=lambda *_: {"seed": 0}, example="None")
model.value(
    "generation_config",
    "0.7.3",
    'None is now spelled "vllm"',
    lambda value: value is None,
    convert=lambda *_: {"generation_config": "vllm"},
    example="None",
)

_V0 = "it tuned only the V0 engine"
member = model.of("attribute")
member.translate("max_seq_len_to_capture", "0.10.2", "max_model_len", read=lambda own: min(own.max_model_len, 8192))
member.translate("task", "0.12.0", "runner_type and convert_type", read=_task)
member.translate("supported_tasks", "0.10.2", "the engine's get_supported_tasks()", read=tasks_of)
member.drop("use_async_output_proc", "0.10.2", _V0, False)

member = declare("vllm.config:SchedulerConfig", "engine_args").of("attribute")
member.translate("chunked_prefill_enabled", "0.11.2", "enable_chunked_prefill")
member.drop("is_multi_step", "0.10.0", _V0, False)
member.drop("num_scheduler_steps", "0.10.0", _V0, 1)
member.drop("num_lookahead_slots", "0.11.2", _V0, 0)

whole = declare("vllm.config:VllmConfig", ON_DEMAND)
_example = "vllm.config.StructuredOutputsConfig()"
whole.translate("decoding_config", "0.10.2", "structured_outputs_config", None, example=_example)

structured = declare("vllm.config:DecodingConfig", ON_DEMAND)
structured.translate("reasoning_backend", "0.10.2", "reasoning_parser", "", example="'qwen3'")

cache = declare("vllm.config:CacheConfig", ON_DEMAND)
cache.drop("swap_space", "0.17.1", "the V1 engine recomputes and never swaps", 4)
_why = "it follows from enable_prefix_caching"
cache.unused("mamba_cache_mode", "0.34.0", _why, read=lambda own: "align" if own.enable_prefix_caching else "none")
cache.refuse("cpu_offload_gb", "0.17.1", "OffloadConfig has it", 0, use="EngineArgs(cpu_offload_gb=…)")

passes = declare("vllm.config:PassConfig", ON_DEMAND)
passes.translate(
    "enable_fusion",
    "0.12.0",
    "fuse_norm_quant and fuse_act_quant",
    None,
    convert=lambda on, given: {"fuse_norm_quant": on, "fuse_act_quant": on},
    read=lambda config: config.fuse_norm_quant,
)
passes.translate("enable_attn_fusion", "0.12.0", "fuse_attn_quant", None)
passes.translate("enable_fi_allreduce_fusion", "0.12.0", "fuse_allreduce_rms", None)
passes.translate("enable_noop", "0.12.0", "eliminate_noops", None)
for old, new in (("enable_sequence_parallelism", "enable_sp"), ("enable_async_tp", "fuse_gemm_comms")):
    passes.translate(old, "0.12.0", new, None, example="False")
    passes.refuse(new, "0.31.0", "the passes for sequence parallelism are gone", None, False)


def _ignoring(name: str) -> Function:
    def get_diff_sampling_param(wrapped: Function, config: Any) -> dict[str, Any]:
        """It was not among the sampling defaults that are read from generation_config.json."""
        is_unwanted = name not in config.override_generation_config
        return {key: value for key, value in wrapped(config).items() if not (key == name and is_unwanted)}

    return get_diff_sampling_param


for name, last in since("presence_penalty@0.30.0 frequency_penalty@0.30.0 skip_special_tokens@0.32.0"):
    fix(
        f"{name} of generation_config.json",
        f"{model.path}.get_diff_sampling_param",
        last=last,
        audience=OLD_WORK,
        patch="engine_args",
        example="llm.generate(prompts)",
        needs=always,
    )(_ignoring(name))


@fix(
    "old-values-of-a-model-config",
    f"{model.path}.__init__",
    last="0.34.0",
    audience=WORK,
    patch="engine_args",
    example='LLM(model, hf_overrides={"rope_theta": 5e5})',
    early=True,
    needs=always,
)
def notice_old_values(wrapped: Function, /, *args: Any, **kwargs: Any) -> None:
    """A rotary override or the slow tokenizer mode turns on the fixes that carry it out, wherever it came from."""
    if kwargs.get("tokenizer_mode") == "slow" or _has_rotary_override(kwargs.get("hf_overrides")):
        PACKAGES.expect_old_code()
    wrapped(*args, **kwargs)


def _has_rotary_override(overrides: Any) -> bool:
    if not isinstance(overrides, dict):
        return False
    return (
        "rope_scaling" in overrides or "rope_theta" in overrides or any(map(_has_rotary_override, overrides.values()))
    )


@fix(
    "lost-quantization-methods",
    f"{model.path}._verify_quantization",
    last="0.33.0",
    audience=WORK,
    patch="engine_args",
    example='LLM(model, quantization="nvfp4")',
    early=True,
    needs=always,
)
def take_old_methods(wrapped: Function, config: Any) -> None:
    """A method that was renamed is taken under its old name. The error for one that is gone says when it went."""
    if config.quantization is None and not getattr(config.hf_config, "quantization_config", None):
        wrapped(config)
        return
    from aliasing.libraries.vllm import quantization

    quantization.verify(wrapped, config)


@fix(
    "SchedulerConfig.max_model_len",
    whole.path,
    last="0.11.2",
    audience=CALLERS,
    patch="engine_args",
    example="vllm_config.scheduler_config.max_model_len",
    needs=lambda found: members.definer(found.module.SchedulerConfig, "max_model_len") is None,
    setup=True,
)
def remember_owner(found: Found, edits: Edits) -> None:
    """The scheduler's configuration kept the model's length."""
    # By the id of a SchedulerConfig. It cannot hold this itself, as vLLM rebuilds it from its ``__dict__``.
    owners: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()

    def finish(wrapped: Function, config: Any) -> None:
        wrapped(config)
        owners[id(config.scheduler_config)] = config

    def read(scheduler: Any, cls: type) -> Any:
        current = getattr(found.module, "get_current_vllm_config_or_none", found.module.get_current_vllm_config)
        owner = owners.get(id(scheduler)) or current()
        if scheduler is None or getattr(owner, "scheduler_config", None) is not scheduler:
            raise AttributeError("SchedulerConfig.max_model_len is gone. Use ModelConfig.max_model_len.")
        return owner.model_config.max_model_len

    wrap(found.value, "__post_init__", finish, edits)
    members.add(found.module.SchedulerConfig, Member("max_model_len", remember_owner.change.last, read), edits)
