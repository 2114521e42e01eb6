"""Experts whose model sums their outputs over the ranks itself, on a vLLM that may do so whatever it is told."""

from __future__ import annotations

from typing import Any


class Sums:
    """The members that ``FusedMoE`` had for this."""

    moe_config: Any

    def must_reduce_shared_expert_outputs(self) -> bool:
        is_undone = vars(self).get("_sums_to_undo", 1) > 1
        return bool(self.moe_config.moe_parallel_config.use_all2all_kernels) and not is_undone

    def maybe_all_reduce_tensor_model_parallel(self, final_hidden_states: Any) -> Any:
        from vllm import distributed

        if self.must_reduce_shared_expert_outputs():
            return final_hidden_states
        return distributed.tensor_model_parallel_all_reduce(final_hidden_states)


def sums_to_undo(config: Any, *, has_switch: bool) -> int:
    """What to divide by, so that the model's own sum finds equal parts, for a layer that was told not to sum.

    It still sums with all-to-all kernels, or if it has no switch for that.
    """
    from vllm import distributed

    parallel = config.moe_parallel_config
    is_summed = parallel.use_all2all_kernels if has_switch else config.tp_size > 1 or config.ep_size > 1
    is_whole = is_summed and not getattr(parallel, "is_sequence_parallel", False)
    return int(distributed.get_tensor_model_parallel_world_size()) if is_whole else 1
