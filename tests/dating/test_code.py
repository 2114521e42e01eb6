"""What code alone shows of its age."""

import textwrap

import pytest

OLD = "from vllm.worker.model_runner import ModelRunner"  # The last release to have it is 0.10.2.

CURRENT_PROGRAMS = [
    "from vllm import LLM, SamplingParams\nLLM('m', max_model_len=8).generate(['a'], SamplingParams(n=1))",
    f"import vllm  # {OLD}\ntext = '{OLD}'",
    "from vllm import LLM, EngineArgs\nargs = parse()\nprint(args.task, args.device)\nLLM(**options)",
    "from vllm import LLM\nllm = LLM('m')\nprint(llm.llm_engine.model_config.dtype, llm.get_tokenizer().eos_token)",
    "from vllm import LLM\ndef run(LLM):\n    LLM(swap_space=4)",
    "from vllm import LLM\nllm = LLM('m')\nllm = wrap(llm)\nllm.run(prompt_token_ids=[1])",
    "from vllm.envs import *\nprint(envs.VLLM_USE_V1)",
    "from .vllm.worker.model_runner import ModelRunner",
    """
    from vllm import AsyncEngineArgs, SamplingParams
    from vllm.v1.engine.async_llm import AsyncLLM
    engine = AsyncLLM.from_engine_args(AsyncEngineArgs(model="m"))
    async def answer(request):
        async for output in engine.generate(request.prompt, SamplingParams(max_tokens=3), request.request_id):
            yield output.outputs[0].token_ids
        await engine.abort(request.request_id)
    """,
    """
    from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, Trainer, TrainingArguments
    tokenizer = AutoTokenizer.from_pretrained("m")
    tokenizer.pad_token = tokenizer.eos_token
    model = AutoModelForCausalLM.from_pretrained("m", config=AutoConfig.from_pretrained("m"), dtype="auto")
    model.generate(**tokenizer("a"), pad_token_id=tokenizer.eos_token_id, eos_token_id=model.config.eos_token_id)
    Trainer(model, TrainingArguments("out", eval_strategy="no"), processing_class=tokenizer).train()
    """,
    """
    from vllm import EngineArgs
    class Mine(EngineArgs):
        task: str
    """,
    "from vllm import TokensPrompt\nTokensPrompt(prompt_token_ids=[1], multi_modal_data={}, mm_processor_kwargs={})",
    """
    from vllm.model_executor.custom_op import CustomOp
    class Mine(CustomOp):
        def __init__(self):
            super().__init__(enforce_enable=True)
    """,
    """
    from vllm.v1.worker.gpu_worker import Worker
    stock = Worker.__init__
    def init(self, config, rank):
        stock(self, config, rank, rank, distributed_init_method="", is_driver_worker=False)
    """,
]

OLD_PROGRAMS = [
    (OLD, "0.10.2"),
    (f"def main():\n    {OLD}", "0.10.2"),
    (f"if is_vllm_available():\n    {OLD}", "0.10.2"),
    (f"if getattr(args, 'use_vllm', False):\n    {OLD}", "0.10.2"),
    (f"try:\n    {OLD}\nexcept ImportError:\n    raise SystemExit('install vllm')", "0.10.2"),
    (f"def main():\n    {OLD}\ntry:\n    main()\nexcept Exception:\n    log()", "0.10.2"),
    (f"from vllm.utils.argparse_utils import FlexibleArgumentParser\n{OLD}", "0.10.2"),
    ("import vllm.envs as envs\nassert envs.VLLM_USE_V1", "0.11.0"),
    ("def main():\n    SamplingParams(guided_decoding=None)\nfrom vllm import SamplingParams", "0.11.2"),
    ("import vllm\nvllm.LLM('m', rope_scaling={})", "0.11.0"),
    ("from vllm import LLM\nllm = LLM('m')\nllm.generate(prompt_token_ids=[[1]])", "0.10.1.1"),
    ("try:\n    from vllm import LLM\nexcept ImportError:\n    LLM = None\nLLM('m', rope_scaling={})", "0.11.0"),
    ("import vllm\nclass Model(nn.Module):\n    def compute_logits(self, h, sampling_metadata): ...", "0.10.2"),
    (
        """
        from vllm.distributed.kv_transfer.kv_connector.v1.base import KVConnectorBase_V1
        class Idle(KVConnectorBase_V1):
            def __init__(self, vllm_config, role):
                super().__init__(vllm_config=vllm_config, role=role)
        """,
        "0.20.2",
    ),
    (
        """
        from vllm.reasoning import ReasoningParser
        class Bar(ReasoningParser):
            def extract_reasoning_content(self, model_output, request): ...
        """,
        "0.11.0",
    ),
]

MAYBE_OLD_PROGRAMS = [
    f"try:\n    {OLD}\nexcept ImportError:\n    pass",
    f"try:\n    from vllm import new\nexcept ImportError:\n    {OLD}",
    f"with contextlib.suppress(ImportError):\n    {OLD}",
    f"if TYPE_CHECKING:\n    {OLD}",
    f"import vllm\nif vllm.__version__ < '0.9':\n    {OLD}",
    f"IS_OLD = parse(version('vllm')) < parse('0.9')\ndef main():\n    if IS_OLD:\n        {OLD}",
    f"if find_spec('vllm.worker'):\n    {OLD}",
    f"import vllm\ndef main():\n    if not hasattr(vllm, 'worker'):\n        return\n    {OLD}",
    f"import vllm\ndef old():\n    {OLD}\nif hasattr(vllm, 'worker'):\n    old()",
    "from vllm import SamplingParams\nSamplingParams(1, 1, 0.5)",
    "import vllm\nclass Trainer:\n    def compute_logits(self, model, inputs): ...",
    "from vllm import LLM\nclass Mine(LLM):\n    def run(self):\n        self.generate(prompt_token_ids=[[1]])",
    "from vllm.config import CompilationConfig\nconfig, size = CompilationConfig(), 1\nprint(config.level)",
    "from vllm import LLM\ndef run(engine):\n    engine.generate(prompt_token_ids=[[1]])",
    "from vllm.config import VllmConfig\ndef run(config):\n    return config.decoding_config",
    "from vllm.config import CompilationConfig\nCompilationConfig().pass_config.enable_attn_fusion = True",
    "import os, vllm\nos.environ['VLLM_USE_V1'] = '0'",
    "import vllm\ndef score(worker): return worker.model_runner.model.compute_logits(*arguments)",
    "import msgspec, vllm\nmsgspec.json.Decoder(vllm.SamplingParams).decode(text)",
    "from pydantic import TypeAdapter\nfrom vllm.config import LoRAConfig\nTypeAdapter(LoRAConfig)",
    "from transformers import AutoTokenizer\nAutoTokenizer.from_pretrained('m').batch_encode_plus(['a'])",
]


def date(site, code):
    return site.dater().date_source("__main__", textwrap.dedent(code))


@pytest.mark.parametrize("code", CURRENT_PROGRAMS)
def test_current_code_is_not_old(site, code):
    dated = date(site, code)
    assert (dated.vllm.release, dated.transformers.release, dated.may_be_old) == ("", "", False)


@pytest.mark.parametrize(("code", "release"), OLD_PROGRAMS)
def test_an_unguarded_old_form_dates(site, code, release):
    age = date(site, code).vllm
    assert (age.release, age.is_firm) == (release, False)


@pytest.mark.parametrize("code", MAYBE_OLD_PROGRAMS)
def test_a_guarded_or_loose_form_only_turns_the_fixes_on(site, code):
    dated = date(site, code)
    assert (dated.vllm.release, dated.transformers.release, dated.may_be_old) == ("", "", True)


@pytest.mark.parametrize(
    "code",
    [
        OLD,
        "from transformers import AutoModelForVision2Seq",
        "from transformers import TrainingArguments\nTrainingArguments(save_safetensors=False)",
        "from transformers import Trainer\nTrainer(model, tokenizer=tokenizer)",
    ],
)
def test_code_of_transformers_4(site, code):
    assert date(site, code).transformers.release == "4.57.6"


def test_old_vllm_code_is_of_transformers_4_unless_it_needs_5(site):
    code = f"{OLD}\nimport transformers\nif transformers.__version__ >= '5.0.0':\n    pass"
    assert date(site, code).transformers.release == "4.57.6"
    assert date(site, f"{OLD}\nfrom transformers import TokenizersBackend").transformers.release == ""


def test_the_evidence_names_the_line(site):
    assert "vllm.worker.model_runner.ModelRunner (line 2)" in date(site, f"\n{OLD}").vllm.source


def test_probes_are_the_names_that_are_only_guarded(site):
    guarded = f"try:\n    {OLD}\nexcept ImportError:\n    pass\n"
    assert date(site, guarded).probes == {"vllm.worker.model_runner:ModelRunner"}
    assert date(site, guarded + OLD).probes == set()


def test_a_new_name_sets_the_earliest_release_unless_an_older_one_is_needed(site):
    new = "from vllm.utils.argparse_utils import FlexibleArgumentParser\n"
    assert date(site, new).vllm[::2] == ("", "0.11.1")
    assert date(site, new + OLD).vllm.earliest == "0.10.2"


@pytest.mark.parametrize(
    ("front", "release"),
    [
        ("from . import legacy", "0.10.2"),
        ("", "0.10.2"),
        ("if vllm_version <= '0.10.2':\n    from .legacy import ModelRunner", ""),
        ("try:\n    from . import modern\nexcept ImportError:\n    from . import legacy", ""),
        ("if vllm_version >= '0.20.0':\n    pass", ""),
    ],
)
def test_a_file_that_only_older_releases_reach_does_not_date_its_package(site, front, release):
    site.write({"lib/__init__.py": front, "lib/legacy.py": OLD})
    assert site.date("lib").vllm.release == release


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + OLD.encode(),
        b"# coding: latin-1\n# \xe9\n" + OLD.encode(),
        b"import os\r\n" + OLD.encode() + b"\r\n",
    ],
)
def test_encodings(site, content):
    site.write({"script": content})
    assert site.dater().date("__main__", site.path("script")).vllm.release == "0.10.2"


def test_what_cannot_be_read_is_passed_over(site):
    chain = "import vllm\nx = " + "+".join(["a"] * 2000)
    site.write({"lib/a.py": "import vllm(", "lib/b.py": b"\xff\0vllm", "lib/c.py": chain, "lib/d.py": OLD})
    (site.folder / "lib/loop").symlink_to(site.folder / "lib")
    (site.folder / "lib/gone.py").symlink_to("gone.py")
    assert site.date("lib").vllm.release == "0.10.2"
    assert site.releases("missing") == ("", "")


def test_tests_and_neighbours_are_not_read(site):
    site.write({"lib/__init__.py": "import vllm", "lib/tests/test_a.py": OLD, "new.py": "import vllm", "old.py": OLD})
    assert site.date("lib").vllm.release == ""
    assert site.dater().date("__main__", site.path("new.py")).vllm.release == ""
