"""In a worker of the first model runner: takes only the log-probabilities that a recording needs.

vLLM keeps those of the whole vocabulary, ranks each token among them, and searches them all for the best. A step in
which the program asked for none does without that.
"""

from __future__ import annotations

import copy
import sys
from typing import Any

from aliasing.patching.wrappers import Function

#: In the ``extra_args`` of a request whose log-probabilities only the recording reads. As bytes, so not from JSON.
UNASKED = "_aliasing_record_unasked"
_BLOCK = 128


def after_scheduling(wrapped: Function, runner: Any, scheduler_output: Any) -> Any:
    result = wrapped(runner, scheduler_output)
    if not hasattr(runner, "sampler"):  # Before 0.8.5 the model held it.
        return result
    batch = (getattr(runner.requests[name].sampling_params, "extra_args", None) for name in runner.input_batch.req_ids)
    mode = getattr(runner.model_config, "logprobs_mode", "raw_logprobs")
    is_raw = getattr(mode, "value", mode) == "raw_logprobs"
    runner.sampler._aliasing_is_unasked = is_raw and all(each and each.get(UNASKED) == b"" for each in batch)
    return result


def sample(wrapped: Function, sampler: Any, logits: Any, sampling_metadata: Any, *args: Any, **kwargs: Any) -> Any:
    count = sampling_metadata.max_num_logprobs  # Speculative decoding asks for all of them, with -1.
    if not vars(sampler).pop("_aliasing_is_unasked", False) or count is None or count < 0:
        return wrapped(sampler, logits, sampling_metadata, *args, **kwargs)
    raw = logits.clone() if logits.element_size() == 4 else logits  # Sampling changes float32 in place.
    without = copy.copy(sampling_metadata)
    without.max_num_logprobs = None
    output = wrapped(sampler, logits, without, *args, **kwargs)
    output.logprobs_tensors = _unranked(raw, count, output.sampled_token_ids.long())
    return output


def _unranked(logits: Any, count: int, sampled: Any) -> Any:
    torch = sys.modules["torch"]
    ids = torch.cat((sampled, _best(logits, count)), 1) if count else sampled
    # On a CPU, fresh memory for the whole batch costs more than the arithmetic.
    rows = torch.get_num_threads() if logits.device.type == "cpu" else len(logits)
    parts = zip(logits.split(rows), ids.split(rows), strict=True)
    values = torch.cat([part.log_softmax(-1, dtype=torch.float32).gather(-1, wanted) for part, wanted in parts])
    return sys.modules["vllm.v1.outputs"].LogprobsTensors(ids.int(), values, ids.new_zeros(len(ids)))


def _best(scores: Any, count: int) -> Any:
    """The ids of each row's highest scores. They lie in the blocks with the highest maxima, or after the last block."""
    torch, (rows, width) = sys.modules["torch"], scores.shape
    blocks = width // _BLOCK
    maxima = scores[:, : blocks * _BLOCK].reshape(rows, blocks, _BLOCK).amax(-1)
    starts = maxima.topk(min(count, blocks)).indices * _BLOCK
    within = starts.unsqueeze(-1) + torch.arange(_BLOCK, device=scores.device)
    rest = torch.arange(blocks * _BLOCK, width, device=scores.device).expand(rows, -1)
    candidates = torch.cat((within.flatten(1), rest), 1)
    return candidates.gather(-1, scores.gather(-1, candidates).topk(count).indices)
