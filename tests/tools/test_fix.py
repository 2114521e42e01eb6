"""``fix``, by the catalog alone. tests/engines/test_tools.py runs what it writes on real vLLM."""

import os
import subprocess
from textwrap import dedent

import pytest

OLD = "from vllm.lora.models import LoRAModel\n"
NEW = "from vllm.lora.lora_model import LoRAModel\n"


@pytest.mark.parametrize(
    "code",
    [
        NEW,
        f"try:\n    {OLD}except ImportError:\n    pass\n",
        f"try:\n    {NEW}except ImportError:\n    {OLD}",
        f"if vllm_version < '0.13':\n    {OLD}",
        "from vllm.lora.models import LongContextLoRAContext\n",
        "from vllm.lora.models import *\n",
        "from vllm.model_executor.layers.fused_moe.layer import FusedMoE\n",
        "from vllm.model_executor.sampling_metadata import SamplingMetadata\n",
        "from unittest import mock\nmock.patch('vllm.lora.models.LoRAModel')\n",
        "import vllm.utils\nvllm.utils.cdiv = mine\nprint(vllm.utils.cdiv)\n",
        "from vllm.lora import models\nprint(dir(models))\n",
        "try:\n    import vllm\nexcept ImportError:\n    vllm = None\nvllm.lora.models.LoRAModel\n",
        "import vllm\n(vllm.lora  # why\n .models.LoRAModel)\n",
        "from vllm.model_executor.layers.fused_moe import FusedMoE\nFusedMoE(8, 2, 64, 128)\n",
        "from vllm.attention import selector\nselector.get_attn_backend(1, 2, 3, 4)\n",
        "from vllm.attention.selector import *\nget_attn_backend(1, 2, 3, 4)\n",
        "from vllm import LLM\nLLM('m', swap_space=compute(), task=task)\n",
        "from vllm.config import CompilationConfig as C\nC(level=3, mode=3)\nC(**dict(level=3))\n",
        "from vllm import PoolingParams\nPoolingParams(normalize=a, softmax=b)\n",
        "from vllm.lora.request import LoRARequest\nLoRARequest('a', 1, path, lora_local_path=path)\n",
        "from vllm.config import CompilationConfig\nC = CompilationConfig if x else Other\nC(level=3)\n",
    ],
)
def test_left_alone(commands, code):
    assert commands.fixed(code) == code


HEAD = "from vllm import LLM, EngineArgs, SamplingParams\nfrom vllm.config import CompilationConfig\n"
GUIDED = "from vllm.sampling_params import GuidedDecodingParams\n"


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("EngineArgs(num_speculative_tokens=count)", "known only at run time"),
        ("EngineArgs(worker_use_ray=flag)", "known only at run time"),
        ("EngineArgs(swap_space=options.pop('swap'))", "may have an effect"),
        ("EngineArgs(swap_space=4, task=task)", "the call's task has to stay"),
        ("CompilationConfig(capture_sizes=sizes)", "known only at run time"),
        ("p = SamplingParams(best_of=1)\np.best_of", "as an attribute"),
        ("SamplingParams(guided_decoding=g, **more)", "cannot be seen"),
        ("class Own(EngineArgs): ...\nOwn(swap_space=4)", "may not be vLLM's own"),
        ("LLM('m').encode('a', truncate_prompt_tokens=1)", "only code at run time"),
        ("from mine import *\nLLM('m', swap_space=4)", "may not be vLLM's own"),
        ("LLM('m', swap_space=4)\nLLM.__init__ = mine", "patches what it calls"),
        ("f'{EngineArgs(num_speculative_tokens=3)}'", "in an f-string"),
        ("def f(config: CompilationConfig):\n    return config.level", "may be of another class"),
        ("c = CompilationConfig()\nc.level = 3\nother.level", "another use of level"),
        ("own = {'level': 3}\nLLM('m', compilation_config=own)\nown['level']", "more than an argument"),
        ("train(compilation_config={'level': 3})  # vllm", "more than an argument"),
        ("LLM('m', compilation_config={'level': 3, **more})", "may also have mode"),
        (f"{GUIDED}GuidedDecodingParams(json=schema)", "may give only None"),
        (f"{GUIDED}make = GuidedDecodingParams", "line 4 uses the stand-in"),
    ],
)
def test_what_cannot_be_shown_equal_is_left_with_the_reason(commands, code, reason):
    commands.write({"a.py": HEAD + code})
    done = commands.run("fix", "a.py")
    assert (done.status, (commands.path / "a.py").read_text()) == (1, HEAD + code)
    assert reason in done.out


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("LLM('m', seed=None)", "LLM('m', seed=0)"),
        ("LLM('m', swap_space=args.swap, seed=1)", "LLM('m', seed=1)"),
        ("LLM('m', num_speculative_tokens=3)", "LLM('m', speculative_config={\"num_speculative_tokens\": 3})"),
        ("LLM('m', compilation_config=dict(level=3))", "LLM('m', compilation_config=dict(mode=3))"),
        ("own = {'level': 3}\nLLM('m', compilation_config=own)", "own = {'mode': 3}\nLLM('m', compilation_config=own)"),
        ("c = CompilationConfig()\nc.level = c.level", "c = CompilationConfig()\nc.mode = c.mode"),
        (
            f"{GUIDED}GuidedDecodingParams(regex='a')",
            GUIDED.replace("import", "import StructuredOutputsParams as") + "GuidedDecodingParams(regex='a')",
        ),
    ],
)
def test_what_is_equal_is_rewritten(commands, before, after):
    assert commands.fixed(HEAD + before) == HEAD + after


def test_the_names_that_date_a_script_stay_while_a_call_needs_its_date(commands, monkeypatch):
    code = "from vllm.utils import async_tensor_h2d\nasync_tensor_h2d(data, dtype, *more)\n"
    assert commands.fixed(code) == code
    assert "set ALIASING_WRITTEN_FOR" in commands.run("fix", "code.py").out
    monkeypatch.setenv("ALIASING_WRITTEN_FOR", "0.10.2")
    assert commands.fixed(code) == code.replace("utils", "utils.torch_utils")


def test_a_subclass_keeps_its_own_field(commands):
    code = f"{HEAD}@dataclass\nclass Own(EngineArgs):\n    swap_space: int = 4\nOwn(swap_space=8).swap_space"
    assert commands.findings(code) == [] and commands.fixed(code) == code


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (OLD, NEW),
        (
            "from vllm.utils import async_tensor_h2d\nasync_tensor_h2d(data, dtype)\n",
            "from vllm.utils.torch_utils import async_tensor_h2d\nasync_tensor_h2d(data, dtype=dtype)\n",
        ),
        (
            "from transformers import AutoModelForVision2Seq\n",
            "from transformers import AutoModelForImageTextToText as AutoModelForVision2Seq\n",
        ),
        (f"if TYPE_CHECKING:\n    {OLD}", f"if TYPE_CHECKING:\n    {NEW}"),
        (
            "from vllm import LLM\nLLM('m', swap_space=4, task='generate')\n",
            "from vllm import LLM\nLLM('m', runner='generate')\n",
        ),
        (
            "from vllm.lora.models import LoRAModel  as  M  # why\n",
            "from vllm.lora.lora_model import LoRAModel  as  M  # why\n",
        ),
        (
            "from vllm.transformers_utils.tokenizer import AnyTokenizer\n",
            "from vllm.tokenizers import TokenizerLike as AnyTokenizer\n",
        ),
        ("from vllm.inputs.data import TokensPrompt\n", "from vllm import TokensPrompt\n"),
        (
            "def f():\n\tfrom vllm.utils import cdiv, random_uuid, get_ip, round_up  # noqa: F401\n",
            "def f():\n\tfrom vllm.utils.math_utils import cdiv, round_up  # noqa: F401\n"
            "\tfrom vllm.utils import random_uuid  # noqa: F401\n"
            "\tfrom vllm.utils.network_utils import get_ip  # noqa: F401\n",
        ),
        (
            "if x: from vllm.utils import cdiv, get_ip; f()\n",
            "if x: from vllm.utils.math_utils import cdiv; from vllm.utils.network_utils import get_ip; f()\n",
        ),
        (
            """
            from vllm.lora.models import (  # opening
              # above
              LoRAModel,  # beside
              LongContextLoRAContext,
              create_lora_manager  # last
              # closing
            )  # after
            """,
            """
            from vllm.lora.lora_model import (  # opening
              # above
              LoRAModel,  # beside
            )
            from vllm.lora.models import LongContextLoRAContext
            from vllm.lora.model_manager import (
              create_lora_manager,  # last
              # closing
            )  # after
            """,
        ),
        (
            "import os, vllm.lora.models\nm = vllm.lora.models.LoRAModel.clone\n",
            "import os, vllm.lora.lora_model\nm = vllm.lora.lora_model.LoRAModel.clone\n",
        ),
        (
            "import vllm\ndef f():\n    return vllm.utils.cdiv(1, 2), f'{vllm.utils.cdiv(3, 4)}'\n",
            "import vllm\nimport vllm.utils.math_utils\n"
            "def f():\n    return vllm.utils.math_utils.cdiv(1, 2), f'{vllm.utils.math_utils.cdiv(3, 4)}'\n",
        ),
        (
            "def f(lora_model):\n    from vllm.lora import models\n    return models.LoRAModel\n",
            "def f(lora_model):\n    from vllm.lora import lora_model as vllm_lora_model\n"
            "    return vllm_lora_model.LoRAModel\n",
        ),
        (
            "from vllm.lora import models\n__all__ = ['models']\nmodels.LoRAModel\n",
            "from vllm.lora import models, lora_model\n__all__ = ['models']\nlora_model.LoRAModel\n",
        ),
        (
            "from vllm.lora import models as m\nlora_model = m.LoRAModel\n",
            "from vllm.lora import lora_model as vllm_lora_model\nlora_model = vllm_lora_model.LoRAModel\n",
        ),
        (
            "from __future__ import annotations\nimport vllm.lora.models\nm: vllm.lora.models.LoRAModel\n",
            "from __future__ import annotations\nimport vllm.lora.lora_model\nm: vllm.lora.lora_model.LoRAModel\n",
        ),
        (
            "import vllm.entrypoints.logger as log\nlog.RequestLogger = Mine\n",
            "import vllm.entrypoints.serve.utils.request_logger as log\nlog.RequestLogger = Mine\n",
        ),
        (
            "from vllm.distributed import parallel_state as ps\nps.get_tensor_model_parallel_group()\n",
            "from vllm.distributed import parallel_state as ps\nps.get_tp_group()\n",
        ),
        (
            "import vllm\nvllm.SamplingParams(guided_decoding = vllm.inputs.data.TokensPrompt)\n",
            "import vllm\nvllm.SamplingParams(structured_outputs = vllm.TokensPrompt)\n",
        ),
    ],
)
def test_rewritten(commands, before, after):
    assert commands.fixed(before) == dedent(after).lstrip("\n")


@pytest.mark.parametrize(
    ("head", "encoding", "newline"),
    [("", "utf-8", "\r\n"), ("", "utf-8", "\r"), ("", "utf-8-sig", "\n"), ("# coding: latin-1\n", "latin-1", "\n")],
)
def test_encoding_and_line_ends_survive(commands, head, encoding, newline):
    def saved(imports):
        return f"{head}\f\nif größe:  \n\té = 'é'; {imports[0]}\t{imports[1]}# é".replace("\n", newline).encode(
            encoding
        )

    split = "from vllm.utils.math_utils import cdiv\n\tfrom vllm.utils.network_utils import get_ip\n"
    assert commands.fixed(saved([OLD, "from vllm.utils import cdiv, get_ip\n"])) == saved([NEW, split])


def test_a_patched_name_is_still_read_from_where_the_patch_lands(commands):
    patch = "import vllm.inputs.llm\nvllm.inputs.llm.TokensPrompt = Mine\n"
    commands.write({"patch.py": patch, "use.py": "from vllm.inputs.data import TokensPrompt\n"})
    commands.run("fix", ".")
    assert (commands.path / "use.py").read_text() == "from vllm.inputs.llm import TokensPrompt\n"


def test_a_module_that_another_file_takes_from_this_one_stays_bound(commands):
    commands.write({"a.py": "from vllm.lora import models\nmodels.LoRAModel\n", "b.py": "from a import models\n"})
    commands.run("fix", ".")
    assert (commands.path / "a.py").read_text() == "from vllm.lora import models, lora_model\nlora_model.LoRAModel\n"


def test_mode_and_links_survive_and_nothing_outside_is_written(commands):
    commands.write({"src/run.py": OLD, "src/fixed.py": OLD, "outside.py": OLD, "named.py": OLD})
    os.chmod("src/run.py", 0o750)
    os.chmod("src/fixed.py", 0o444)
    os.symlink("../outside.py", "src/out.py")
    os.symlink("named.py", "link.py")
    done = commands.run("fix", "src", "link.py")
    texts = [(commands.path / name).read_text() for name in ("src/run.py", "named.py", "src/fixed.py", "outside.py")]
    assert texts == [NEW, NEW, OLD, OLD]
    assert os.stat("src/run.py").st_mode & 0o777 == 0o750
    assert os.path.islink("link.py")
    assert sorted(os.listdir("src")) == ["fixed.py", "out.py", "run.py"]
    assert done.status == 2
    assert "src/fixed.py was left alone: it is read-only" in done.out
    assert "src/out.py was left alone" in done.out


def test_a_failed_write_leaves_the_file_whole(commands, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    commands.write({"a.py": OLD})
    monkeypatch.setattr(os, "fsync", full)
    done = commands.run("fix", "a.py")
    assert (done.status, os.listdir(), (commands.path / "a.py").read_text()) == (2, ["a.py"], OLD)
    assert "No space left" in done.err


def test_what_is_left_is_listed_at_its_new_line(commands):
    commands.write({"a.py": "from vllm.lora.models import LoRAModel, LongContextLoRAContext\n", "b.py": OLD})
    done = commands.run("fix", ".")
    assert done.status == 1
    assert done.out.startswith(
        "Rewrote 2 uses in 2 files, for vLLM 0.35.0.\nLeft for a person: 1 use.\na.py:2:30: removed"
    )
    assert commands.run("fix", "b.py").status == 0


def test_a_diff_writes_nothing_and_applies(commands):
    before = f"x = 1\n{OLD}y = 2".replace("\n", "\r\n").encode()
    commands.write({"a.py": before})
    done = commands.run("fix", "--diff", "a.py")
    assert done.status == 1 and done.err.startswith("Would rewrite 1 use in 1 file, for vLLM 0.35.0.\na.py was written")
    assert (commands.path / "a.py").read_bytes() == before
    subprocess.run(["git", "apply", "-p0", "--whitespace=nowarn"], input=done.out.encode(), check=True)
    assert (commands.path / "a.py").read_bytes() == before.replace(b".models", b".lora_model")
