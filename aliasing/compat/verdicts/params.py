"""The fields that the parameters of a request have lost."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from aliasing.patching.verdict import Refused, Rows, Verdict


def _best_of(best_of: int, given: Mapping[str, Any]) -> Mapping[str, Any]:
    if best_of > (n := given.get("n") or 1):
        raise Refused(f"best_of={best_of} is above n={n}")
    return {}


def _sampling(rows: Rows) -> tuple[Verdict, ...]:
    return (
        rows.translate("guided_decoding", "0.11.2", "structured_outputs", None),
        rows.refuse(
            "best_of",
            "0.11.2",
            "vLLM no longer picks the best of more sequences than it returns, so only best_of up to n is accepted",
            None,
            use="n=best_of with logprobs=0, and choose by cumulative_logprob",
            convert=_best_of,
        ),
        rows.refuse(
            "logits_processors",
            "0.16.0",
            "a request can no longer bring its own logits processors",
            None,
            [],
            use="LLM(logits_processors=[…]) with SamplingParams.extra_args",
        ),
        _truncation(rows),
    )


def _truncation(rows: Rows) -> Verdict:
    return rows.refuse(
        "truncate_prompt_tokens",
        "0.16.0",
        "truncation is now an option of the call",
        None,
        use='tokenization_kwargs={"truncate_prompt_tokens": …}',
    )


_ENGINE_CHOOSES = "the engine chooses the backend"

_guided = Rows("GuidedDecodingParams")
_pooling = Rows("PoolingParams")
_lora = Rows("LoRARequest")

ROWS = (
    *_sampling(Rows("SamplingParams")),
    *_sampling(Rows("SamplingParams.from_optional")),
    Rows("SamplingParams.update_from_generation_config").translate("model_eos_token_id", "0.16.0", "eos_token_id"),
    _guided.drop("backend", "0.10.2", _ENGINE_CHOOSES, None, "auto"),
    _guided.drop("backend_was_auto", "0.10.2", _ENGINE_CHOOSES, False),
    _guided.drop("disable_fallback", "0.11.2", _ENGINE_CHOOSES, False),
    _pooling.translate("normalize", "0.15.1", "use_activation", None),
    _pooling.translate("activation", "0.15.1", "use_activation", None),
    _pooling.translate("softmax", "0.15.1", "use_activation", None),
    _truncation(_pooling),
    _pooling.drop("additional_data", "0.9.2", "vLLM never read it", None),
    _pooling.refuse("use_cross_encoder", "0.9.2", "the task decides", False, use="LLM.score"),
    Rows("PoolingParams.verify").refuse("task", "0.15.1", "the parameters hold the task", use="PoolingParams.task"),
    _lora.translate("lora_local_path", "0.13.0", "lora_path", None),
    Rows("LoRARequest", "attribute").translate("local_path", "0.13.0", "lora_path"),
    _lora.drop("long_lora_max_len", "0.13.0", "it applied only with long_lora_scaling_factors", None),
    _lora.refuse("tensorizer_config_dict", "0.31.0", "adapters are no longer read with tensorizer", None),
)
