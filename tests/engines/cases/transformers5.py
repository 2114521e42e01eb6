"""Code that was written for transformers 4, on transformers 5. The engine "old" has transformers 4."""

import contextlib
import os
import tempfile
from pathlib import Path

from . import current, legacy, ours, raises
from .settings import tiny_config

on_5 = legacy("new", native=["old"])


def written_for(release):
    """Makes the cases code of that release, as ALIASING_WRITTEN_FOR does for a package."""
    os.environ["ALIASING_WRITTEN_FOR"] = f"cases={release}"


def config_of(name="qwen3", **more):
    from transformers import AutoConfig

    return AutoConfig.from_pretrained(tiny_config(name, **more))


def tokenizer():
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    words = Tokenizer(models.WordLevel({word: i for i, word in enumerate(["<p>", "<x>", "a", "b", "c"])}, "<p>"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    template = "{% for m in messages %}{{ m.content }} {% endfor %}"
    return PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="<p>", additional_special_tokens=["<x>"], chat_template=template
    )


def half_precision_checkpoint():
    from transformers import AutoModelForCausalLM

    folder = tempfile.mkdtemp()
    AutoModelForCausalLM.from_config(config_of()).bfloat16().save_pretrained(folder)
    return folder


@on_5
def moved_names():
    import transformers
    from transformers import AutoModelForVision2Seq
    from transformers.modeling_utils import no_init_weights
    from transformers.utils import is_flax_available

    assert AutoModelForVision2Seq is transformers.AutoModelForVision2Seq and callable(AutoModelForVision2Seq.register)
    assert isinstance(no_init_weights(), contextlib.AbstractContextManager) and is_flax_available() is False


@on_5
def tokenizer_members():
    own = tokenizer()
    assert own.batch_encode_plus(["a b", "c"], padding=True)["input_ids"] == [[2, 3], [4, 0]]
    assert own.encode_plus("a", "c")["input_ids"] == [2, 4]
    assert sorted(map(str, own.all_special_tokens_extended)) == ["<p>", "<x>"]
    assert own.additional_special_tokens == ["<x>"]


def tokens_of_a_list(load=None, **options):
    """The file splits at digits first, which the class of this tokenizer would not do."""
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import AutoTokenizer

    folder, vocabulary = Path(tempfile.mkdtemp()), {"Ċ": 0, "ĊĊ": 1, "1": 2, "<|endoftext|>": 3}
    saved = Tokenizer(models.BPE(vocabulary, [("Ċ", "Ċ")]))
    saved.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Digits(), pre_tokenizers.ByteLevel(False)])
    saved.save(str(folder / "tokenizer.json"))
    saved.model.save(str(folder))
    (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "GPT2Tokenizer"}')
    return (load or AutoTokenizer.from_pretrained)(folder, **options).encode("\n\n1")


@on_5
def a_tokenizer_splits_as_its_file_says():
    written_for("0.10.2")
    assert tokens_of_a_list() == [1, 2]
    assert tokens_of_a_list(use_fast=False) == [0, 0, 2]


@on_5
def so_does_one_that_is_loaded_by_its_fast_class():
    import transformers

    written_for("0.10.2")
    assert tokens_of_a_list(lambda path: transformers.GPT2TokenizerFast.from_pretrained(path)) == [1, 2]
    assert tokens_of_a_list(lambda path: transformers.GPT2Tokenizer.from_pretrained(path)) == [0, 0, 2]


@current("new")
def a_current_tokenizer_splits_as_its_class_does():
    import transformers

    os.environ["ALIASING_WRITTEN_FOR"] = "0.10.2,cases=current"
    assert tokens_of_a_list() == tokens_of_a_list(transformers.GPT2TokenizerFast.from_pretrained) == [0, 0, 2]


@on_5
def model_members():
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_config(config_of())
    model.warnings_issued["estimate_tokens"] = True
    assert model.warnings_issued == {"estimate_tokens": True}


@on_5
def rotary_settings_are_read():
    config = config_of("phi")
    assert (getattr(config, "rope_theta", 1), config.partial_rotary_factor) == (500.0, 0.25)


@on_5
def a_written_base_reaches_the_model_and_the_file():
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    config, folder = config_of(), tempfile.mkdtemp()
    config.rope_theta = 77.0
    config.save_pretrained(folder)
    models = [AutoModelForCausalLM.from_config(each) for each in (config, AutoConfig.from_pretrained(folder))]
    wanted = 1 / 77.0 ** (torch.arange(0, 64, 2) / 64)
    assert all(torch.allclose(model.model.rotary_emb.inv_freq, wanted) for model in models)


@on_5
def scaling_is_apart_from_the_base():
    written_for("0.10.2")
    config = config_of()
    assert config.rope_scaling is None
    config.rope_scaling = {"rope_type": "linear", "factor": 2.0}
    config.rope_scaling["factor"] = 4.0
    assert (config.rope_scaling, config.rope_theta) == ({"rope_type": "linear", "factor": 4.0}, 500.0)


@on_5
def lost_fields_and_rejected_values():
    from transformers import Gemma2Config, Qwen2Config

    assert Gemma2Config(hidden_act="gelu_pytorch_tanh").hidden_act == "gelu_pytorch_tanh"
    config = Qwen2Config(use_cache=None)
    config.use_cache = None
    assert config.use_cache is None and config.torchscript is False


@on_5
def a_flat_multimodal_config():
    from transformers import Qwen2VLConfig

    config = Qwen2VLConfig(hidden_size=64, num_attention_heads=2)
    assert (config.hidden_size, config.num_attention_heads) == (64, 2)


@current("new")
def each_config_that_was_flat_is_read_back_whole():
    from transformers import FuyuConfig, Qwen2_5_VLConfig, Qwen2VLConfig

    for cls in (FuyuConfig, Qwen2VLConfig, Qwen2_5_VLConfig):
        saved = cls().to_dict()
        saved["text_config"]["vocab_size"] = 7
        assert cls.from_dict(saved).text_config.vocab_size == 7, cls


@on_5
def full_precision_by_default():
    import torch
    from transformers import AutoModelForCausalLM

    written_for("0.10.2")
    folder = half_precision_checkpoint()
    assert AutoModelForCausalLM.from_pretrained(folder).dtype == torch.float32
    assert AutoModelForCausalLM.from_pretrained(folder, torch_dtype="auto").dtype == torch.bfloat16


@on_5
def a_chat_template_gives_ids():
    written_for("0.10.2")
    own = tokenizer()
    assert own.apply_chat_template([{"role": "user", "content": "a c"}]) == [2, 4]
    assert own.batch_decode([2, 4]) == ["a", "c"]


@on_5
def the_availability_of_a_package():
    written_for("0.10.2")
    from transformers.utils.import_utils import _is_package_available

    assert _is_package_available("no_such_package") is False and _is_package_available("torch") is True


@ours("new")
def availability_serves_an_unknown_caller_both_ways():
    from transformers.utils.import_utils import _is_package_available

    assert not _is_package_available("no_such_package") and _is_package_available("no_such_package")[0] is False
    assert _is_package_available("torch") and _is_package_available("torch")[0] is True


@on_5
def training_arguments():
    from transformers import TrainingArguments

    own = TrainingArguments(tempfile.mkdtemp(), no_cuda=True, warmup_ratio=0.1, overwrite_output_dir=True, report_to=[])
    assert own.use_cpu and own.get_warmup_steps(200) == 20


@on_5
def a_legacy_cache():
    import torch
    from transformers import DynamicCache

    pairs = ((torch.ones(1, 1, 3, 2), torch.zeros(1, 1, 3, 2)),)
    assert torch.equal(DynamicCache.from_legacy_cache(pairs).to_legacy_cache()[0][0], pairs[0][0])


@on_5
def old_reads_compile():
    import torch

    config = config_of()
    scaled = torch.compile(lambda x: x * config.rope_theta, backend="eager", fullgraph=True)
    assert scaled(torch.ones(1)).item() == 500.0


@current("new")
def current_code_sees_transformers_5():
    import torch
    import transformers
    from transformers.utils.import_utils import _is_package_available

    written_for("current")
    config, own = config_of(), tokenizer()
    assert not hasattr(transformers, "AutoModelForVision2Seq") and not hasattr(config, "rope_theta")
    assert not hasattr(own, "batch_encode_plus") and config.rope_scaling is config.rope_parameters
    assert type(_is_package_available("torch")) is tuple
    assert transformers.AutoModelForCausalLM.from_pretrained(half_precision_checkpoint()).dtype == torch.bfloat16
    with raises(Exception, "use_cache"):
        config.use_cache = None


@current("new")
def an_unknown_caller_keeps_the_new_defaults():
    import torch
    from transformers import AutoModelForCausalLM

    assert AutoModelForCausalLM.from_pretrained(half_precision_checkpoint()).dtype == torch.bfloat16
    assert tokenizer().apply_chat_template([{"role": "user", "content": "a"}])["input_ids"] == [2]


@ours("new")
def a_caller_that_imports_an_old_name_gets_the_old_defaults():
    import torch
    from transformers import AutoModelForCausalLM, AutoModelForVision2Seq

    assert AutoModelForVision2Seq
    assert AutoModelForCausalLM.from_pretrained(half_precision_checkpoint()).dtype == torch.float32


@ours("new")
def uninstall_leaves_transformers_as_it_was():
    import transformers

    import aliasing

    config = config_of()
    assert config.rope_theta == 500.0
    aliasing.uninstall()
    assert not hasattr(config, "rope_theta") and not hasattr(transformers, "AutoModelForVision2Seq")


@legacy("new", "official", native=["mid"])
def the_modules_that_transformers_keeps_as_aliases_have_their_old_names():
    from transformers.tokenization_utils import BatchEncoding, PreTrainedTokenizerBase
    from transformers.tokenization_utils_fast import PreTrainedTokenizerFast

    assert issubclass(PreTrainedTokenizerFast, PreTrainedTokenizerBase) and BatchEncoding({"a": 1})["a"] == 1


@on_5
def each_run_has_its_own_logging_dir():
    from transformers import TrainingArguments

    with tempfile.TemporaryDirectory() as folder:
        first = TrainingArguments(folder, use_cpu=True, logging_dir=f"{folder}/first")
        second = TrainingArguments(folder, use_cpu=True)
    assert first.logging_dir == f"{folder}/first" != second.logging_dir
    assert "TENSORBOARD_LOGGING_DIR" not in os.environ


@on_5
def a_name_that_an_architecture_has_lost_is_explained():
    import transformers

    code = "from transformers.models.pixtral.modeling_pixtral import PixtralRotaryEmbedding"
    is_lost = transformers.__version__.startswith("5")
    with raises(ImportError, "was last in transformers 5.16.1") if is_lost else contextlib.nullcontext():
        exec(code, {"__name__": "cases"})
