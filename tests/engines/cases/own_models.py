"""Users' own models of transformers 4, on transformers 5. The engine "old" has transformers 4."""

import tempfile

from . import current, legacy, ours, raises
from .transformers5 import config_of, on_5, written_for


def _classes():
    import torch
    from transformers import PretrainedConfig, PreTrainedModel

    class Config(PretrainedConfig):
        model_type = "own"

    class Block(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.out = torch.nn.Linear(4, 4)
            self.scale = torch.tensor(0.5)
            self.register_buffer("inv_freq", 1 / 2 ** torch.arange(4.0), persistent=False)

    class Model(PreTrainedModel):
        config_class = Config

        def __init__(self, config):
            super().__init__(config)
            self.words, self.block = torch.nn.Embedding(8, 4), Block()
            self.lm_head = torch.nn.Linear(4, 8, bias=False)
            self.finish()

        def finish(self):
            self.post_init()

        def get_input_embeddings(self):
            return self.words

        def get_output_embeddings(self):
            return self.lm_head

    return Config, Block, Model


def _reloaded(model, **options):
    folder = tempfile.mkdtemp()
    model.save_pretrained(folder, **options)
    return type(model).from_pretrained(folder)


def _is_tied(model):
    return model.lm_head.weight is model.words.weight


@on_5
def what_the_constructor_computed_is_kept():
    written_for("0.10.2")
    config, _, model = _classes()
    block = _reloaded(model(config(tie_word_embeddings=False))).block
    assert not block.scale.is_meta
    assert (block.inv_freq.tolist(), block.scale.item()) == ([1, 0.5, 0.25, 0.125], 0.5)


@legacy("new")
def init_weights_reaches_a_parent_and_spares_what_was_loaded():
    written_for("0.10.2")
    config, block, base = _classes()

    class Model(base):
        def _init_weights(self, module):
            if isinstance(module, block):
                module.out.weight.data.fill_(7)

    model = Model(config(tie_word_embeddings=False))
    assert model.block.out.weight.mean() == 7
    model.block.out.weight.data.fill_(3)
    assert _reloaded(model).block.out.weight.mean() == 3


@on_5
def a_list_of_tied_weights():
    written_for("0.10.2")
    config, _, base = _classes()

    class Model(base):
        _tied_weights_keys = ["lm_head.weight"]  # noqa: RUF012

    model = Model(config())
    again = _reloaded(model)
    assert _is_tied(model) and _is_tied(again) and again.words.weight.equal(model.words.weight)
    assert model.config.tie_word_embeddings is True
    assert not _is_tied(_reloaded(Model(config(tie_word_embeddings=False))))


@on_5
def a_model_that_ties_by_itself_and_calls_no_post_init():
    written_for("0.10.2")
    config, _, base = _classes()

    class Model(base):
        _tied_weights_keys = ["lm_head.weight"]  # noqa: RUF012

        def finish(self):
            self.tie_weights()

        def tie_weights(self):
            self._tie_or_clone_weights(self.lm_head, self.words)

    model = Model(config(tie_word_embeddings=False))
    again = _reloaded(model)
    assert _is_tied(again) and again.words.weight.equal(model.words.weight)


@current("new")
def a_current_model_is_built_on_meta_and_ties_only_what_it_names():
    written_for("current")
    config, _, model = _classes()
    again = _reloaded(model(config(tie_word_embeddings=True)))
    assert again.block.scale.is_meta and not _is_tied(again)


def _mask_arguments():
    import torch

    config = config_of()
    config._attn_implementation = "eager"
    return config, torch.zeros(1, 3, 4), torch.tensor([[0, 1, 1]])


@on_5
def masks_take_their_old_arguments():
    written_for("0.10.2")
    import torch
    from transformers.masking_utils import create_causal_mask

    config, embeds, padding = _mask_arguments()
    named = {"input_embeds": embeds, "attention_mask": padding, "cache_position": torch.arange(3)}
    for mask in (
        create_causal_mask(config=config, **named, past_key_values=None),
        create_causal_mask(config, *named.values(), None),
    ):
        assert (mask[0, 0, 1:] == 0).tolist() == [[False, True, False], [False, True, True]]


@ours("new")
def a_mask_for_other_positions_is_refused():
    written_for("0.10.2")
    import torch
    from transformers.masking_utils import create_causal_mask

    with raises(TypeError, "cache_position", "5.8.1"):
        create_causal_mask(*_mask_arguments(), cache_position=torch.arange(2, 5), past_key_values=None)


@on_5
def helpers_of_copied_files():
    import torch
    from transformers.pytorch_utils import Conv1D, find_pruneable_heads_and_indices, prune_conv1d_layer
    from transformers.utils.model_parallel_utils import assert_device_map, get_device_map

    heads, kept = find_pruneable_heads_and_indices([0, 2], 3, 2, {0})
    assert (heads, kept.tolist()) == ({2}, [0, 1, 4, 5])
    layer, row = Conv1D(6, 3), torch.ones(1, 3)
    assert prune_conv1d_layer(layer, kept)(row).allclose(layer(row)[:, kept])
    assert get_device_map(5, [0, 1]) == {0: [0, 1, 2], 1: [3, 4]}
    with raises(ValueError):
        assert_device_map({0: [0, 1], 1: [1]}, 3)


@on_5
def a_model_makes_additive_masks():
    written_for("0.10.2")
    import torch

    config, _, model = _classes()
    padding = torch.tensor([[0, 1, 1]])
    encoder, decoder = (model(config(is_decoder=each)) for each in (False, True))
    for mask in (encoder.invert_attention_mask(padding), encoder.get_extended_attention_mask(padding, (1, 3))):
        assert mask.tolist() == [[[[torch.finfo(torch.float32).min, 0, 0]]]]
    causal = decoder.get_extended_attention_mask(padding, (1, 2))
    assert (causal == 0).tolist() == [[[[False, True, False], [False, True, True]]]]


@legacy("official", native=["old", "new"])
def generate_gives_a_model_its_cache():
    written_for("0.10.2")
    import torch
    from transformers import Qwen3ForCausalLM

    given = []

    class Model(Qwen3ForCausalLM):
        def prepare_inputs_for_generation(self, input_ids, past_key_values=None, **kwargs):
            given.append(past_key_values)
            return super().prepare_inputs_for_generation(input_ids, past_key_values=past_key_values, **kwargs)

        def forward(self, input_ids=None, attention_mask=None, past_key_values=None, **kwargs):
            given.append(past_key_values)
            return super().forward(input_ids, attention_mask, past_key_values=past_key_values, use_cache=True)

    Model(config_of()).generate(torch.tensor([[5, 9, 33]]), max_new_tokens=2, min_new_tokens=2, do_sample=False)
    assert [each and each.get_seq_length() for each in given] == [4] * 4
