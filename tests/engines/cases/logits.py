"""compute_logits and LogitsProcessor."""

import functools
import inspect
from types import MethodType, SimpleNamespace

from . import NEWER, current, legacy, models, ours, raises


@legacy(*NEWER, native=["old"])
def callers():
    model, hidden, logits = models.build(models.configure())
    assert model.compute_logits(hidden, None).equal(logits)
    assert model.compute_logits(hidden, sampling_metadata=None).equal(logits)
    assert model.compute_logits(hidden_states=hidden, sampling_metadata=None).equal(logits)


@legacy(*NEWER)
def classes_are_adapted_as_they_are_imported():
    from vllm.model_executor.models.gpt2 import GPT2LMHeadModel

    model = SimpleNamespace(lm_head="head", logits_processor=lambda *arguments: arguments)
    assert GPT2LMHeadModel.compute_logits(model, "hidden", object()) == ("head", "hidden")


@legacy(*NEWER)
def definitions_at_any_depth_and_in_any_spelling():
    import torch

    class Mixin:
        @torch.no_grad()
        def compute_logits(self, hidden_states, meta):
            assert meta is None
            return super().compute_logits(hidden_states, meta) * 2

    class Current(Mixin, models.legacy_llama()):
        def compute_logits(self, hidden_states):
            return super().compute_logits(hidden_states) + 3

    class KeywordOnly(Current):
        def compute_logits(self, hidden_states, *, sampling_metadata):
            return super().compute_logits(hidden_states, sampling_metadata=sampling_metadata)

    class Leaf(KeywordOnly):
        pass

    config = models.configure()
    for _ in range(2):
        model, hidden, logits = models.build(config, Leaf)
        assert model.compute_logits(hidden).equal((logits + 1) * 2 + 3)


@legacy(*NEWER)
def a_legacy_part_of_a_current_model():
    import torch

    class Outer(torch.nn.Module):
        def __init__(self, vllm_config, prefix):
            super().__init__()
            self.inner = models.legacy_llama()(vllm_config=vllm_config, prefix=prefix)
            self.lm_head = self.inner.lm_head

        def compute_logits(self, hidden_states):
            return self.inner.compute_logits(hidden_states)

    model, hidden, logits = models.build(models.configure(), Outer)
    assert model.compute_logits(hidden).equal(logits + 1)


@legacy(*NEWER)
def functions_assigned_to_a_live_model_or_its_wrapper():
    config = models.configure()
    assert models.wrapper_classes()
    for cls in (None, *models.wrapper_classes()):
        model, hidden, logits = models.build(config)
        target = models.wrap(cls, model) if cls else model
        first = target.compute_logits

        @functools.wraps(first)
        def method(self, hidden_states, sampling_metadata, first=first):
            return first(hidden_states, sampling_metadata) + 1

        target.compute_logits = MethodType(method, target)
        target.compute_logits = lambda h, _, second=target.compute_logits: second(h, None) * 2
        assert target.compute_logits(hidden).equal((logits + 1) * 2)
        assert target.compute_logits(hidden, None).equal((logits + 1) * 2)


@legacy(*NEWER, native=["old"])
def the_bias_lands_in_the_right_place():
    import torch

    model, hidden, _ = models.build(models.configure())
    bias = torch.randn(models.WIDTH)
    biased = torch.nn.functional.linear(hidden, model.lm_head.weight, bias)
    call = functools.partial(model.logits_processor, model.lm_head, hidden)
    assert call(None, bias).equal(biased)
    assert call(None, bias, False).equal(biased)
    assert call(None, embedding_bias=bias).equal(biased)
    assert call(sampling_metadata=None, embedding_bias=bias, prune_hidden_states=False).equal(biased)


@legacy(*NEWER)
def a_legacy_logits_processor_gets_a_current_bias():
    from vllm.model_executor.layers.logits_processor import LogitsProcessor

    class Legacy(LogitsProcessor):
        def forward(self, lm_head, hidden_states, sampling_metadata=None, embedding_bias=None):
            return sampling_metadata, embedding_bias

    model, bias, _ = models.build(models.configure())
    metadata, seen = Legacy(models.WIDTH)(model.lm_head, None, bias)
    assert metadata is None and seen is bias


@current(*NEWER)
def current_calls_and_signatures_pass_through():
    import torch
    from vllm.model_executor.layers.logits_processor import LogitsProcessor
    from vllm.model_executor.model_loader.utils import initialize_model

    model, hidden, logits = models.build(models.configure())
    bias = torch.randn(models.WIDTH)
    assert model.compute_logits(hidden).equal(logits)
    assert model.logits_processor(model.lm_head, hidden, bias).allclose(logits + bias, atol=1e-4)
    assert list(inspect.signature(model.compute_logits).parameters) == ["hidden_states"]
    assert list(inspect.signature(LogitsProcessor.forward).parameters)[3] == "embedding_bias"
    assert "model_class" in inspect.signature(initialize_model).parameters
    with raises(TypeError):
        model.compute_logits(hidden, None, None)

    model.compute_logits = assigned = lambda hidden_states, spec_step_idx: None
    assert model.compute_logits is assigned


@current("new", "official")
def skip_gather_is_not_taken_for_a_bias():
    model, hidden, logits = models.build(models.configure())
    assert model.logits_processor(model.lm_head, hidden, None, True).equal(logits)


def _mtp():
    """MiMo's multi-token predictor takes lm_head second; the model around it takes spec_step_idx."""
    import torch
    from vllm.model_executor.models.mimo_mtp import MiMoMTP, MiMoMultiTokenPredictor

    head = torch.nn.Identity()
    outer = SimpleNamespace(lm_head=head, model=SimpleNamespace(compute_logits=lambda *arguments: arguments))
    inner = SimpleNamespace(mtp_layers={"0": None}, mtp_start_layer_idx=0, logits_processor=lambda *arguments: None)
    return (
        head,
        functools.partial(MiMoMTP.compute_logits, outer),
        functools.partial(MiMoMultiTokenPredictor.compute_logits, inner),
    )


@current(*NEWER)
def real_second_arguments_and_none_pass_through():
    head, outer, inner = _mtp()
    assert outer("h", 2) == outer("h", spec_step_idx=2) == ("h", head, 2)
    assert inner("h", head) is None and inner("h", head, 0) is None


@legacy(*NEWER)
def legacy_callers_of_a_model_with_a_real_second_argument():
    head, outer, inner = _mtp()
    assert outer("h", None) == ("h", head, 0) and outer("h", None, 2) == ("h", head, 2)
    assert inner("h", head, None, 0) is None


@legacy(*NEWER)
def sampling_metadata_is_a_placeholder():
    from vllm.model_executor import SamplingMetadata as Exported
    from vllm.model_executor.sampling_metadata import SamplingMetadata

    assert (
        SamplingMetadata is Exported
        and SamplingMetadata.__module__.startswith("aliasing.")
        and (SamplingMetadata | None)
    )
    with raises(TypeError, "0.11", "placeholder"):
        SamplingMetadata(seq_groups=[])
    with raises(AttributeError, "0.11", "placeholder"):
        SamplingMetadata.prepare([])


@ours(*NEWER)
def metadata_that_selected_rows_is_refused():
    import torch

    model, hidden, _ = models.build(models.configure())
    with raises(TypeError, "selected_token_indices"):
        model.compute_logits(hidden, SimpleNamespace(selected_token_indices=torch.tensor([0])))


@ours(*NEWER)
def uninstall_undoes_it_and_late_activation_redoes_it():
    from vllm.model_executor.model_loader import base_loader, utils

    import aliasing

    config = models.configure()
    wrapped = base_loader.initialize_model
    aliasing.uninstall()
    assert base_loader.initialize_model is utils.initialize_model is not wrapped
    model, hidden, logits = models.build(config)
    with raises(TypeError):
        model.compute_logits(hidden, None)
    aliasing.install()
    assert model.compute_logits(hidden, None).equal(logits) and base_loader.initialize_model is utils.initialize_model
    model, hidden, logits = models.build(config, models.legacy_llama())
    assert model.compute_logits(hidden).equal(logits + 1)


@ours("old")
def nothing_is_wrapped_where_the_old_form_is_native():
    import aliasing

    aliasing.verify("logits_processor")
    assert not hasattr(models.llama().compute_logits, "__wrapped__")
    states = {record.state for record in aliasing.report().patches if record.name == "logits_processor"}
    assert states == {"not needed"}


@ours("mid")
def an_unknown_forward_refuses_the_call_that_would_lose_the_bias():
    import torch
    from vllm.model_executor.layers.logits_processor import LogitsProcessor

    import aliasing

    aliasing.uninstall()
    LogitsProcessor.forward = lambda self, head, hidden, scale=None, other=None: "ran"
    aliasing.install()
    assert LogitsProcessor.forward(None, "head", "hidden") == "ran"
    with raises(TypeError, "cannot adapt"):
        LogitsProcessor.forward(None, "head", "hidden", None, torch.zeros(1))
    with raises(RuntimeError, "logits_processor is failed"):
        aliasing.verify("logits_processor")
