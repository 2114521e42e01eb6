"""ALIASING_MASK_VOCAB, on real model classes."""

import collections
import inspect
import os
from unittest import mock

from . import ALL, NEWER, legacy, models, raises


def _is_masked(result, logits, limit):
    return result[:, :limit].equal(logits[:, :limit]) and (result[:, limit:] == float("-inf")).all()


@legacy(*ALL)
def it_is_off_by_default_and_masks_whatever_is_assigned_later():
    config = models.configure()
    model, hidden, logits = models.build(config)
    signature = inspect.signature(model.compute_logits)
    rest = [None] * (len(signature.parameters) - 1)
    assert model.compute_logits(hidden, *rest).equal(logits)

    os.environ["ALIASING_MASK_VOCAB"] = "100"
    model, hidden, logits = models.build(config)
    assert _is_masked(model.compute_logits(hidden, *rest), logits, 100)
    assert inspect.signature(model.compute_logits) == signature
    for target in (model, *(models.wrap(cls, model) for cls in models.wrapper_classes())):
        target.compute_logits = lambda hidden_states, sampling_metadata: logits.clone()
        assert _is_masked(target.compute_logits(hidden, *rest), logits, 100)


@legacy(*NEWER)
def it_works_in_place_on_any_signature_and_passes_none_through():
    class Any(models.llama()):
        def compute_logits(self, hidden_states, spec_step_idx=0):
            return hidden_states

    os.environ["ALIASING_MASK_VOCAB"] = "100"
    config = models.configure()
    model, _, logits = models.build(config, Any)
    given = [logits.clone(), logits.clone()]
    assert model.compute_logits(given[0], spec_step_idx=1) is given[0] and _is_masked(given[0], logits, 100)
    assert model.compute_logits(given, 1) is given and _is_masked(given[1], logits, 100)
    heads = collections.namedtuple("Heads", "first")(logits.clone())
    assert model.compute_logits(heads) is heads and _is_masked(heads.first, logits, 100)
    assert model.compute_logits(None) is None
    assert model.compute_logits(logits.to("meta")).is_meta  # It holds no data, so reading any back would raise.

    model, hidden, logits = models.build(config, models.legacy_llama())
    assert _is_masked(model.compute_logits(hidden), logits + 1, 100)


@legacy(*ALL)
def senseless_settings_are_refused():
    config = models.configure()
    for value, why in [("auto", "needs a tokenizer"), ("0", "positive"), ("-3", "positive"), ("129", "only 128 ids")]:
        os.environ["ALIASING_MASK_VOCAB"] = value
        with raises(ValueError, "ALIASING_MASK_VOCAB", why):
            models.build(config)


@legacy(*ALL)
def auto_counts_to_the_highest_id_of_a_tokenizer_with_gaps():
    from tokenizers import Tokenizer
    from tokenizers.models import WordLevel
    from transformers import PreTrainedTokenizerFast

    config = models.configure()
    folder = config.model_config.tokenizer
    words = Tokenizer(WordLevel({"a": 0, "b": 1, "z": 90}, unk_token="a"))
    PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained(folder)
    config.model_config.skip_tokenizer_init = False
    os.environ["ALIASING_MASK_VOCAB"] = "auto"
    model, hidden, logits = models.build(config)
    assert _is_masked(model.compute_logits(hidden, None), logits, 91)


@legacy(*NEWER)
def it_refuses_a_rejection_sampler_that_ignores_the_logits():
    os.environ["ALIASING_MASK_VOCAB"] = "100"
    config = models.configure()
    for method in ("synthetic", "fly"):
        config.speculative_config = mock.Mock(rejection_sample_method=method)
        with raises(ValueError, "ALIASING_MASK_VOCAB", method):
            models.build(config)
    config.speculative_config = mock.Mock(rejection_sample_method="standard")
    model, hidden, logits = models.build(config)
    assert _is_masked(model.compute_logits(hidden), logits, 100)
