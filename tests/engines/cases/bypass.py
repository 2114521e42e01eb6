"""The paths on which newer vLLM samples without compute_logits, for a legacy override and for a mask."""

import os
from types import FunctionType

from . import current, legacy, models, raises

RECENT = ("new", "official")


def _each_reason(config):
    """Builders of a model that must not be bypassed: it has a legacy override, or a mask."""

    def masked():
        os.environ["ALIASING_MASK_VOCAB"] = "5"
        return models.build(config)

    class Legacy(models.llama()):
        def compute_logits(self, hidden_states, sampling_metadata=None):
            logits = self.logits_processor(self.lm_head, hidden_states)
            logits[..., 5:] = float("-inf")
            return logits

    # As from a model file that is loaded under vLLM's name, for its relative imports.
    namespace = {"__name__": "vllm.model_executor.models.mine", "__file__": __file__}
    method = FunctionType(Legacy.compute_logits.__code__, namespace, argdefs=(None,))
    lodger = type("Lodger", (models.llama(),), {"compute_logits": method})

    return [lambda: models.build(config, Legacy), lambda: models.build(config, lodger), masked]


@legacy(*RECENT)
def get_top_tokens_is_routed():
    for build in _each_reason(models.configure()):
        model, hidden, logits = build()
        assert not logits.argmax(-1).equal(logits[:, :5].argmax(-1))
        assert model.get_top_tokens(hidden).equal(logits[:, :5].argmax(-1))


@legacy(*RECENT)
def batch_sharded_sampling_is_refused():
    config = models.configure()
    for build in _each_reason(config):
        config.parallel_config.enable_batch_sharded_sampling = True
        with raises(RuntimeError, "enable_batch_sharded_sampling"):
            build()
        config.parallel_config.enable_batch_sharded_sampling = False
        model, hidden, _ = build()
        with raises(RuntimeError, "compute_logits_local"):
            model.compute_logits_local(hidden)


@legacy(*RECENT)
def assignment_to_a_batch_sharded_model_is_refused():
    config = models.configure()
    config.parallel_config.enable_batch_sharded_sampling = True
    model, _, _ = models.build(config)
    with raises(RuntimeError, "legacy compute_logits", "batch-sharded"):
        model.compute_logits = lambda hidden_states, sampling_metadata: None


@legacy("official")
def a_model_state_with_its_own_logits_is_refused_and_the_default_one_goes_through():
    from vllm.model_executor.models.diffusion_gemma import DiffusionGemmaModelState
    from vllm.v1.worker.gpu.model_states.default import DefaultModelState

    config = models.configure()
    for build in _each_reason(config):
        model, hidden, _ = build()
        assert models.model_state(model, config, DefaultModelState).compute_sample_logits(hidden)[:, 5:].isinf().all()
        with raises(RuntimeError, "DiffusionGemmaModelState.compute_sample_logits"):
            models.model_state(model, config, DiffusionGemmaModelState)


@current(*RECENT)
def a_current_model_keeps_its_shortcuts():
    config = models.configure()
    config.parallel_config.enable_batch_sharded_sampling = True
    model, hidden, logits = models.build(config)
    assert model.compute_logits_local(hidden).equal(logits)
