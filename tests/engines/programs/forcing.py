"""A logits processor of 0.10.2, where a spawned worker can import it."""

from vllm.v1.sample.logits_processor import LogitsProcessor
from vllm.v1.sample.logits_processor.builtin import process_dict_updates


class Forcing(LogitsProcessor):
    def __init__(self, vllm_config, device, is_pin_memory):
        self.rows = {}

    def is_argmax_invariant(self):
        return False

    def update_state(self, batch_update):
        process_dict_updates(self.rows, batch_update, lambda params, *_: params.extra_args["target_token"])

    def apply(self, logits):
        for row, token in self.rows.items():
            logits[row, token] += 1000
        return logits
