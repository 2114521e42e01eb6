"""What ``check`` finds by the catalog alone. tests/engines/test_tools.py holds its verdicts against real vLLM."""

import pytest

from tests.support.commands import brief

MODEL = "vllm.lora.models:LoRAModel served"
EXPERTS = "vllm.model_executor.layers.fused_moe:FusedMoE"
GONE = "vllm.lora.models:LongContextLoRAContext removed"
ROPE = "from vllm.model_executor.layers.rotary_embedding import get_rope\n"
IMPORT_GONE = "from vllm.lora.models import LongContextLoRAContext"


@pytest.mark.parametrize(
    "code",
    [
        "from vllm import LLM, SamplingParams\nLLM(model='m').generate('a', SamplingParams(n=2))",
        "import vllm.lora.request\nvllm.lora.request.LoRARequest('a', 1, 'p')\nprint(vllm.__version__, vllm.__file__)",
        "import vllm_ascend.lora.models\nfrom .vllm.lora.models import LoRAModel\nfrom my.vllm import gone",
        "text = 'from vllm.lora.models import LoRAModel'  # import vllm.lora.models\nname = 'vllm.lora.models'",
        "import vllm\ndef f(vllm):\n    return vllm.lora.models.LoRAModel",
        "import vllm\nprint([vllm.lora.models for vllm in others], lambda vllm: vllm.lora.models)",
        "import vllm\nvllm.my_own_mark = True",
        "from other import LLM\nimport vllm\nLLM(swap_space=4)",
        "import vllm\nclass Own(vllm.LLM):\n    def __init__(self, swap_space): ...\nOwn(swap_space=4)",
        "import vllm\nclass M:\n    def compute_logits(self, hidden, spec_step_idx=0): ...\nM().compute_logits(h, 1)",
        "def compute_logits(a, b): ...\nmodel.compute_logits(x, y)",
        "import os\nos.environ.get('VLLM_USE_V1')\nos.environ['VLLM_LOGGING_LEVEL'] = 'INFO'",
    ],
)
def test_current_and_unrelated_code_has_no_finding(commands, code):
    assert commands.findings(code) == []


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("from vllm.lora.models import LoRAModel as M", [MODEL]),
        ("from vllm.lora.models import (LoRAModel,\n LongContextLoRAContext)", [MODEL, f"{GONE} fails"]),
        ("import os, vllm.lora.models", ["vllm.lora.models served"]),
        ("from vllm.lora import models\nmodels.LoRAModel", ["vllm.lora.models served", MODEL]),
        ("from vllm.lora.models import *\nLoRAModel", ["vllm.lora.models served", MODEL]),
        ("from vllm.utils import *\nget_open_port()", ["vllm.utils:get_open_port changed fails"]),
        ("def f():\n    class C:\n        from vllm.lora.models import LoRAModel", [MODEL]),
        ("import vllm as v\nv.lora.models.LoRAModel.from_local_checkpoint", [MODEL]),
        ("import vllm\nlora = vllm.lora\nlora.models.LoRAModel", [MODEL]),
        ("def f():\n    global vllm\n    import vllm\ndef g():\n    vllm.lora.models.LoRAModel", [MODEL]),
        ("def f():\n    pass; global a, vllm  # x\n    import vllm\nvllm.lora.models.LoRAModel", [MODEL]),
        ("import vllm\nf'{vllm.lora.models.LoRAModel}'", [MODEL]),
        ("import vllm\nvllm.lora.models.LongContextLoRAContext = 1", [f"{GONE} fails"]),
        ("import vllm\ndef f():\n    a: vllm.lora.models.LongContextLoRAContext", [f"{GONE} guarded"]),
        (
            "from vllm.utils import async_tensor_h2d as copy\ncopy(data, dtype)",
            ["vllm.utils:async_tensor_h2d served", "async_tensor_h2d(positional arguments) adapted"],
        ),
        (
            "from vllm.model_executor.layers.fused_moe import FusedMoE\nFusedMoE(8, 2, 64, 128)",
            [f"{EXPERTS} adapted"],
        ),
        ("import vllm.no_such_module", ["vllm.no_such_module unknown fails"]),
        ("from vllm import NoSuchName", ["vllm:NoSuchName unknown fails"]),
        ("from vllm.model_executor import SamplingMetadata", ["vllm.model_executor:SamplingMetadata adapted"]),
        (
            "from importlib import import_module as load\nload('vllm.lora.models').LoRAModel",
            ["vllm.lora.models:LoRAModel served", "vllm.lora.models served"],
        ),
        ("import importlib\nP = 'vllm.lora'\nimportlib.import_module(f'{P}.models')", ["vllm.lora.models served"]),
        ("import importlib\nimportlib.import_module('.models', 'vllm.lora')", ["vllm.lora.models served"]),
        ("__import__('vllm.lora.gone')", ["vllm.lora.gone unknown fails"]),
        ("from importlib.util import find_spec\nfind_spec('vllm.lora.gone')", ["vllm.lora.gone unknown"]),
        ("from importlib.util import find_spec\nfind_spec('vllm.gone.a')", ["vllm.gone.a unknown fails"]),
        ("from unittest import mock\nmock.patch('vllm.lora.models.LoRAModel')", [MODEL]),
        ("from unittest.mock import patch\n@patch('vllm.lora.models.LoRAModel.clone')\ndef t(): ...", [MODEL]),
        ("mocker.patch(target='vllm.lora.models.LongContextLoRAContext')", [f"{GONE} fails"]),
        ("monkeypatch.setattr('vllm.lora.models.LoRAModel', None)", [MODEL]),
        ("import vllm.utils\nmock.patch.object(vllm.utils, 'cdiv')", ["vllm.utils:cdiv served"]),
        ("build(worker_cls='vllm.worker.worker_base.WorkerBase')", ["vllm.worker.worker_base:WorkerBase served"]),
        ("import vllm.utils\ngetattr(vllm.utils, 'cdiv')", ["vllm.utils:cdiv served"]),
    ],
)
def test_each_form_of_a_name(commands, code, expected):
    assert brief(commands.findings(code)) == expected


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("LLM(model='m', swap_space=4)", "EngineArgs(swap_space=) adapted"),
        ("LLM('m', task='generate')", "EngineArgs(task=) adapted"),
        ("options = dict(swap_space=4)\nLLM(**options)", "EngineArgs(swap_space=) adapted"),
        ("options = {}\noptions['swap_space'] = 4\nAsyncEngineArgs(**options)", "EngineArgs(swap_space=) adapted"),
        ("functools.partial(LLM, swap_space=4)", "EngineArgs(swap_space=) adapted"),
        (
            "class Own(LLM):\n    def __init__(self):\n        super().__init__(swap_space=4)",
            "EngineArgs(swap_space=) adapted",
        ),
        ("SamplingParams(n=2, best_of=2)", "SamplingParams(best_of=) adapted"),
        ("SamplingParams(n=2, best_of=3)", "SamplingParams(best_of=) adapted"),
        ("LLM('m', calculate_kv_scales=True)", "EngineArgs(calculate_kv_scales=) removed fails"),
        ("LLM('m', calculate_kv_scales=options.scales)", "EngineArgs(calculate_kv_scales=) removed"),
        ("SamplingParams(logits_processors=None)", "SamplingParams(logits_processors=) adapted"),
        ("SamplingParams(logits_processors=[f])", "SamplingParams(logits_processors=) adapted"),
        ("p = SamplingParams()\np.guided_decoding = g", "SamplingParams(guided_decoding=) adapted"),
        (
            "def f(p: 'SamplingParams | None'):\n    p.logits_processors = [f]",
            "SamplingParams(logits_processors=) adapted",
        ),
        ("def f(llm: LLM):\n    llm.generate(prompt_token_ids=ids)", "LLM.generate(prompt_token_ids=) adapted"),
        ("def f(llm: LLM):\n    llm.set_tokenizer(t)", "LLM.set_tokenizer removed fails"),
        (
            "class R:\n    def a(self): self.llm = LLM('m')\n    def b(self): self.llm.set_tokenizer(t)",
            "LLM.set_tokenizer removed fails",
        ),
        ("e = AsyncLLMEngine.from_engine_args(a)\ne.get_model_config()", "AsyncLLM.get_model_config adapted"),
        (
            "from vllm.lora.request import LoRARequest\nLoRARequest('a', 1, None, 'p')",
            "LoRARequest(positional arguments) changed",
        ),
        ("from vllm import envs\nenvs.VLLM_USE_V1", "VLLM_USE_V1 adapted"),
        ("os.environ['VLLM_ATTENTION_BACKEND'] = 'FLASH_ATTN'", "VLLM_ATTENTION_BACKEND adapted"),
        ("os.environ.setdefault('VLLM_USE_V1', '0')", "VLLM_USE_V1 removed"),
        ("os.environ['VLLM_USE_V1'] = '1'", "VLLM_USE_V1 adapted"),
        ("ray.init(runtime_env={'env_vars': {'VLLM_USE_V1': '0'}})", "VLLM_USE_V1 removed"),
        ("class M:\n    def compute_logits(self, hidden, meta): ...", "compute_logits(sampling_metadata=) adapted"),
        ("async def f(e: AsyncLLMEngine):\n    await e.get_tokenizer()", "await AsyncLLM.get_tokenizer() adapted"),
        (
            "class M:\n  def get_input_embeddings(s): ...\n  def compute_logits(s): ...",
            "get_input_embeddings adapted",
        ),
        ("AsyncEngineArgs(task='nonsense')", "EngineArgs(task=) removed fails"),
        ("LLM('m', task='embed', runner='generate')", "EngineArgs(task=) removed fails"),
        ("LLM('m', task='embed', runner='auto')", "EngineArgs(task=) adapted"),
        ("LLM('m', task=options.task)", "EngineArgs(task=) adapted"),
        (f"{ROPE}get_rope()", f"{ROPE.split()[1]}:get_rope changed fails"),
        (f"{ROPE}get_rope(64, max_position=16, base=5)", "get_rope(base=) removed fails"),
        ("model.compute_logits(hidden, None)", "compute_logits(sampling_metadata=) adapted"),
        ("model.compute_logits = lambda hidden, meta: hidden", "compute_logits(sampling_metadata=) adapted"),
        (
            "self.logits_processor(head, hidden, sampling_metadata)",
            "LogitsProcessor.forward(sampling_metadata=) adapted",
        ),
    ],
)
def test_keywords_attributes_and_variables(commands, code, expected):
    found = commands.findings(f"from vllm import LLM, AsyncEngineArgs, AsyncLLMEngine, SamplingParams\n{code}")
    assert brief(found) == [expected]


def test_nothing_is_legacy_on_the_release_that_it_was_written_for(commands):
    code = "from vllm.lora.models import LoRAModel\nimport vllm\nvllm.LLM(swap_space=4)\nm.compute_logits(h, None)"
    assert len(commands.findings(code)) == 3
    assert commands.findings(code, "code.py", "--vllm", "0.10.2") == []


def test_a_class_that_became_a_function(commands):
    code = """
        from vllm.model_executor.layers.fused_moe.layer import FusedMoE
        class Own(FusedMoE): ...
        isinstance(layer, (int, FusedMoE))
        FusedMoE.weight_loader = mine
        FusedMoE(8, 2, 64, 128, reduce_results=True)
    """
    name = "vllm.model_executor.layers.fused_moe.layer:FusedMoE"
    adapted = name, f"{name}.weight_loader", "FusedMoE(reduce_results=)"
    assert brief(commands.findings(code)) == [f"{each} adapted" for each in adapted]
    findings = commands.findings(code, "code.py", "--vllm", "0.26.0")
    found = [(each["line"], each["status"], each["fails"]) for each in findings]
    assert found == [(2, "changed", True), (3, "changed", True), (4, "changed", True)]


@pytest.mark.parametrize(
    ("guard", "is_guarded"),
    [
        ("try:\n    {}\nexcept ImportError:\n    pass", True),
        ("try:\n    {}\nexcept (OSError, ImportError):\n    pass", True),
        ("try:\n    {}\nexcept Exception:\n    pass", True),
        ("with contextlib.suppress(ImportError):\n    {}", True),
        ("try:\n    from vllm import LLM\nexcept ImportError:\n    {}", True),
        ("if typing.TYPE_CHECKING:\n    {}", True),
        ("if not TYPE_CHECKING:\n    pass\nelse:\n    {}", True),
        ("import inspect\nNEW = 'a' in inspect.signature(f).parameters\nif not NEW:\n    {}", True),
        ("if is_version_ge(pkg='vllm', minver='0.7.3'):\n    {}", True),
        ("try:\n    import vllm.gone\nexcept ImportError:\n    HAS = False\nif HAS:\n    {}", True),
        ("try:\n    import vllm\nexcept ImportError:\n    HAS = False\nif HAS:\n    {}", False),
        ("if vllm_version_is('0.9.1'):\n    {}", True),
        ("if importlib.util.find_spec('vllm.lora.gone'):\n    {}", True),
        ("try:\n    {}\nexcept ImportError as error:\n    raise RuntimeError('install vLLM') from error", False),
        ("try:\n    {}\nexcept ImportError:\n    sys.exit(1)", False),
        ("try:\n    {}\nexcept ValueError:\n    pass", False),
        ("try:\n    {}\nexcept ModuleNotFoundError:\n    pass", False),  # The module is served; the name is missing.
        ("try:\n    def f():\n        {}\nexcept ImportError:\n    pass", False),
        ("try:\n    import vllm.gone\nexcept ImportError:\n    {}", False),
        ("try:\n    import torch\nexcept ImportError:\n    pass\nelse:\n    {}", False),
        ("if TYPE_CHECKING:\n    pass\nelse:\n    {}", False),
        ("if importlib.util.find_spec('vllm'):\n    {}", False),
        ("if vllm_version is not None:\n    {}", False),
        ("if torch.__version__ > '2' or sys.version_info > (3, 9):\n    {}", False),
        ("if use_vllm and fsdp_version(model) == 2:\n    {}", False),
    ],
)
def test_guards(commands, guard, is_guarded):
    found = commands.findings(guard.format(IMPORT_GONE))
    assert brief(found)[-1] == f"{GONE} {'guarded' if is_guarded else 'fails'}"


def test_a_handler_guards_only_the_error_that_it_catches(commands):
    code = """
        import vllm
        try:
            vllm.lora.models.LongContextLoRAContext
        except ImportError:
            pass
        try:
            vllm.LLM('m', calculate_kv_scales=True)
        except Exception:
            log()
    """
    assert brief(commands.findings(code)) == [f"{GONE} fails", "EngineArgs(calculate_kv_scales=) removed fails"]


def test_names_are_followed_through_the_projects_own_modules(commands):
    commands.write(
        {
            "pkg/__init__.py": "",
            "pkg/compat.py": "from vllm import SamplingParams as Params",
            "pkg/middle.py": "from .compat import *\nfrom pkg import cycle",
            "pkg/cycle.py": "from pkg.middle import Params",
            "pkg/use.py": "from pkg.cycle import Params\nParams(best_of=9)",
        }
    )
    for path in ("pkg", "pkg/use.py"):  # pre-commit names only the files that have changed.
        (finding,) = commands.findings(None, path)
        assert (finding["path"], finding["name"]) == ("pkg/use.py", "SamplingParams(best_of=)")
