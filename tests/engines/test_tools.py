"""Holds what check, fix and stubs say against real vLLM. They run here, on the engine's files; snippets run there."""

import ast
import csv
import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from textwrap import dedent
from typing import NamedTuple

import pytest

from aliasing.source.files import read_source
from scripts import engines
from scripts.survey.fetch import source_tree
from tests.support.commands import brief, commands  # noqa: F401
from tests.support.engine import DATA, PROGRAMS

pytestmark = pytest.mark.engine("official")

UNDATED = "--written-for", "current"
CLIENTS = {"verl": "0.5.0", "vllm-ascend": "0.11.0"}

with (DATA / "imports.tsv").open() as file:
    CORPUS = [
        (
            row["release"],
            f"from {row['module']} import {row['name']}" if row["name"].isidentifier() else f"import {row['module']}",
        )
        for row in csv.DictReader(file, delimiter="\t")
    ]

# The first is current code. Each of the others has one legacy use.
USES = [
    "from vllm import SamplingParams\nSamplingParams(n=2).clone()",
    "from vllm import SamplingParams\nSamplingParams(n=2, best_of=2)",
    "from vllm import SamplingParams\nSamplingParams(n=2, best_of=3)",
    "from vllm import SamplingParams\nSamplingParams(logits_processors=None)",
    "from vllm import SamplingParams\nSamplingParams(logits_processors=[print])",
    "from vllm import SamplingParams\nSamplingParams(no_such_keyword=1)",
    "from vllm import SamplingParams\nSamplingParams().best_of",
    "from vllm.sampling_params import GuidedDecodingParams as G\nG(regex='a', backend='xgrammar')",
    "from vllm.sampling_params import StructuredOutputsParams as S\nassert S(regex='a', backend='x').backend",
    "from vllm.config import CompilationConfig\nassert CompilationConfig(level=0).mode == 0",
    "from vllm.config import CompilationConfig\nCompilationConfig().init_with_cudagraph_sizes",
    "from vllm.lora.request import LoRARequest\nLoRARequest('a', 1, lora_local_path='p')",
    "import vllm.envs as envs\nenvs.VLLM_USE_V1",
    "import vllm.envs as envs\nenvs.VLLM_USE_V2_MODEL_RUNNER",
    "import vllm.lora\nvllm.lora.models.LoRAModel",
    "import vllm.lora\nvllm.lora.models.LongContextLoRAContext",
    "from vllm.lora.models import *\nLoRAModel",
    "from vllm.utils import *\nget_open_port",
    "from vllm.v1.worker.worker_base import LoRARequest",
    "import importlib\nimportlib.import_module('vllm.worker.worker_base')",
    "import importlib\nimportlib.import_module('vllm.worker.cache_engine')",
    "from unittest import mock\nwith mock.patch('vllm.utils.cdiv'): pass",
    "from unittest import mock\nwith mock.patch('vllm.lora.models.LongContextLoRAContext'): pass",
    "from vllm.model_executor.layers.fused_moe.layer import FusedMoE\nclass Own(FusedMoE): pass",
    "from vllm.model_executor.layers.fused_moe.layer import FusedMoE\nisinstance(1, FusedMoE)",
    "from vllm.model_executor.layers.fused_moe.layer import FusedMoE\nFusedMoE.weight_loader",
    "from vllm.model_executor.layers.fused_moe.layer import FusedMoE\nFusedMoE.make_expert_params_mapping",
    "from vllm.model_executor.layers.quantization.base_config import QuantizationConfig as Q\nQ.get_cache_scale",
    "from vllm.model_executor.models.utils import AutoWeightsLoader as L\n"
    "import torch\nL(torch.nn.Module(), skip_prefixes=['a'])",
    "from vllm.v1.attention.backend import AttentionBackend\nAttentionBackend.get_metadata_cls",
    "from vllm.utils.math_utils import cdiv\ncdiv(1, 2, 3)",
]

TO_REWRITE = [
    "import vllm.lora.models\nvalue = vllm.lora.models.LoRAModel, vllm.lora.models.create_lora_manager",
    "import vllm\ndef f():\n    return vllm.utils.cdiv(7, 2), vllm.inputs.data.TokensPrompt\nvalue = f()",
    "from vllm.lora import models as m\nlora_model = 1\nvalue = m.LoRAModel, lora_model",
    "import vllm.entrypoints.logger as log\nvalue = log, log.RequestLogger",
    "from vllm.entrypoints.logger import *\nvalue = RequestLogger",
    "from vllm.transformers_utils.tokenizer import AnyTokenizer, get_tokenizer as g\nvalue = AnyTokenizer, g",
    "from vllm.distributed import parallel_state as ps\nvalue = ps.get_tensor_model_parallel_group",
    "from vllm.config import CompilationConfig\nvalue = int(CompilationConfig(level=1).mode)",
    "from vllm.lora.request import LoRARequest\nvalue = LoRARequest('a', 1, lora_local_path='p').lora_path",
]


def package(engine):
    (folder,) = engines.build(engine.name).glob("lib/python*/site-packages/vllm")
    return folder


def tool(engine, site, *arguments):
    """Run a command as a user would, with nothing but the engine's vLLM added to this environment."""
    if not (site / "vllm").exists():
        (site / "vllm").symlink_to(package(engine))
    variables = {**os.environ, "PYTHONPATH": str(site), "PYRIGHT_PYTHON_IGNORE_WARNINGS": "1"}  # or it asks PyPI
    done = subprocess.run([sys.executable, "-m", *map(str, arguments)], env=variables, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stdout + done.stderr
    return done.stdout


def imports_in(folder):
    """For each name that an import from vLLM binds: its place, a key that survives ``fix``, and a snippet."""
    for path in sorted(folder.rglob("*.py")):
        for node in ast.walk(read_source(str(path)).tree):
            for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
                module = getattr(node, "module", None)
                if (module or alias.name).partition(".")[0] == "vllm" and not getattr(node, "level", 0):
                    snippet = f"{f'from {module} ' if module else ''}import {alias.name} as value"
                    key = path, (alias.asname or alias.name) if module else None
                    yield (str(path), alias.lineno, alias.col_offset + 1), key, snippet


class Migration(NamedTuple):
    findings: list
    served: list  # a key and a snippet for each unguarded import that was served
    after: dict  # for each key, the snippets that it has after ``fix``
    findings_after: list
    second_diff: str


class Lab(NamedTuple):
    site: object
    migrations: dict
    rewritten: dict
    active: dict
    plain: dict


def rewritable(findings):
    """A module that was split has no successor to import, where the file needs a name of it that is gone.

    An import also stays while the file has a call that relies on its old parameters.
    """
    failing = {(each["path"], each["name"].partition(":")[0]) for each in findings if each["fails"]}
    stale = [each for each in findings if "(positional" in each["name"] or "(default of" in each["name"]]
    kept = {(each["path"], each["name"].partition("(")[0]) for each in stale}
    served = (each for each in findings if each["status"] == "served" and not each["guarded"])
    served = (each for each in served if (each["path"], each["name"]) not in kept)
    return [each for each in served if each["new"] or (each["path"], each["name"]) not in failing]


def migrate(engine, site, folder):
    def check():
        return json.loads(tool(engine, site, "aliasing", "check", "--json", *UNDATED, folder))["findings"]

    findings = check()
    places = {(each["path"], each["line"], each["column"]) for each in rewritable(findings)}
    served = [(key, snippet) for place, key, snippet in imports_in(folder) if place in places]
    tool(engine, site, "aliasing", "fix", *UNDATED, folder)
    after = {}
    for _, key, snippet in imports_in(folder):
        after.setdefault(key, []).append(snippet)
    return Migration(
        findings, served, after, check(), tool(engine, site, "aliasing", "fix", "--diff", *UNDATED, folder)
    )


@pytest.fixture(scope="session")
def lab(engine, tmp_path_factory):
    """Everything that needs the engine, in one start of it."""
    site, work = tmp_path_factory.mktemp("site"), tmp_path_factory.mktemp("work")
    migrations = {}
    for name, version in CLIENTS.items():
        migrations[name] = migrate(engine, site, shutil.copytree(source_tree(version, name), work / name))
    (work / "forms").mkdir()
    for index, code in enumerate(TO_REWRITE):
        (work / "forms" / f"{index}.py").write_text(code)
    tool(engine, site, "aliasing", "fix", work / "forms")
    rewritten = {code: (work / "forms" / f"{index}.py").read_text() for index, code in enumerate(TO_REWRITE)}

    snippets = [*rewritten.values(), *TO_REWRITE, *USES, *(statement for _, statement in CORPUS)]
    for migration in migrations.values():
        snippets += [each for key, before in migration.served for each in (before, *migration.after[key])]
    (work / "in").write_text(json.dumps(list(dict.fromkeys(snippets))))
    done = engine.run(PROGRAMS / "run_snippets.py", work / "in", work / "out", active=False)
    assert done.returncode == 0, done.stdout[-6000:]
    outcomes = (json.loads((work / f"out.{mode}").read_text()) for mode in ("active", "plain"))
    return Lab(site, migrations, rewritten, *outcomes)


def disagreement(lab, snippet, findings):
    """Check promises two things: that it fails without aliasing if there is a finding, and with it if that fails."""
    if all("libcuda.so" in outcomes[snippet].get("error", "") for outcomes in (lab.plain, lab.active)):
        return not snippet.startswith("from vllm.device_allocator.cumem ") and snippet  # It needs NVIDIA's driver.
    said = bool(findings), any(finding["fails"] for finding in findings)
    happened = "error" in lab.plain[snippet], "error" in lab.active[snippet]
    return said != happened and (snippet, brief(findings), lab.plain[snippet], lab.active[snippet])


@pytest.mark.parametrize("target", [[], ["--vllm", "latest"]], ids=["installed", "catalog"])
def test_the_verdict_on_each_import_of_the_corpus_is_what_happens(engine, lab, commands, target):  # noqa: F811
    statements = list(dict.fromkeys(statement for _, statement in CORPUS))
    commands.install(package(engine))
    findings = commands.findings("\n".join(statements), "code.py", *target)
    by_line = {line: [each for each in findings if each["line"] == line] for line in range(1, len(statements) + 1)}
    assert not [wrong for line, found in by_line.items() if (wrong := disagreement(lab, statements[line - 1], found))]
    assert len({release for release, _ in CORPUS}) == 8
    assert {"served", "adapted", "removed"} <= {finding["status"] for finding in findings}


def test_the_verdict_on_other_uses_is_what_happens(engine, lab, commands):  # noqa: F811
    commands.install(package(engine))
    commands.write({f"{index}.py": code for index, code in enumerate(USES)})
    findings = commands.findings(None, ".")
    by_use = {code: [each for each in findings if each["path"] == f"{index}.py"] for index, code in enumerate(USES)}
    assert not [wrong for code, found in by_use.items() if (wrong := disagreement(lab, code, found))]


@pytest.mark.parametrize("code", TO_REWRITE)
def test_rewritten_code_gives_without_aliasing_what_it_gave_with_it(engine, lab, code):
    assert "error" in lab.plain[code]
    assert "value" in lab.active[code]
    assert lab.plain[lab.rewritten[code]] == lab.active[code], lab.rewritten[code]


@pytest.mark.parametrize("client", CLIENTS)
def test_after_fix_a_clients_served_imports_work_without_aliasing(engine, lab, client):
    migration = lab.migrations[client]
    assert len(migration.served) >= 10
    for key, before in migration.served:
        assert "error" in lab.plain[before], before
        assert "value" in lab.active[before], (before, lab.active[before])
        assert lab.active[before] in [lab.plain[snippet] for snippet in migration.after[key]], (key, before)
    assert rewritable(migration.findings_after) == []
    assert migration.second_diff == ""


def test_a_hardware_plugins_stale_overrides_and_patches_are_reported(engine, lab):
    findings = lab.migrations["vllm-ascend"].findings
    stale = Counter(each["status"] for each in findings if re.search("this overrid|this patch", each["message"]))
    assert 60 <= stale.total() <= 120, stale
    found = {(os.path.basename(each["path"]), each["name"].partition(":")[2], each["status"]) for each in findings}
    assert found >= {
        ("attention_v1.py", "AttentionBackend.get_metadata_cls", "removed"),
        ("worker_v1.py", "WorkerBase.load_model", "changed"),
        ("patch_attention_layer.py", "Attention.forward", "changed"),
        ("common_fused_moe.py", "UnquantizedFusedMoEMethod.apply", "changed"),
    }


@pytest.mark.parametrize("client", CLIENTS)
def test_the_findings_are_the_same_with_and_without_vllm_installed(engine, tmp_path, client):
    arguments = "aliasing", "check", "--json", source_tree(CLIENTS[client], client)
    installed, named = (json.loads(tool(engine, tmp_path, *arguments, *more)) for more in ([], ["--vllm", "latest"]))
    assert len(installed["findings"]) > 30
    assert (installed["findings"], installed["notes"]) == (named["findings"], named["notes"])


def test_current_code_has_no_failing_use(engine, lab):
    folders = [package(engine) / name for name in ("lora", "v1/executor")]
    document = json.loads(tool(engine, lab.site, "aliasing", "check", "--json", *folders))
    assert document["files"] > 30
    assert not [each for each in document["findings"] if each["fails"] and not each["guarded"]]


LEGACY_IMPORTS = """
    import vllm.worker.worker_base
    from vllm.config import ConfigFormat
    from vllm.lora.models import LoRAModel
    from vllm.transformers_utils.tokenizer import AnyTokenizer
    from vllm.utils import cdiv
"""
TYPED = """
    from vllm import LLM, SamplingParams, envs
    from vllm.lora import request
    from vllm.lora.models import LongContextLoRAContext

    def f(a: LoRAModel, b: vllm.worker.worker_base.WorkerWrapperBase, c: AnyTokenizer, llm: LLM) -> None:
        reveal_type(a)
        reveal_type(a.rank)
        reveal_type(b)
        reveal_type(c)
        reveal_type(cdiv(3, 2))
        reveal_type(SamplingParams().temperature)
        reveal_type(vllm.PoolingParams())
        reveal_type(request.LoRARequest("a", 1).lora_name)
        reveal_type(envs.VLLM_RPC_BASE_PATH)
        llm.generate("a", SamplingParams(), lora_request=request.LoRARequest("a", 1))
"""
TYPES = ["LoRAModel", "int", "WorkerWrapperBase", "TokenizerLike", "int", "float", "PoolingParams", "str", "str"]


@pytest.mark.parametrize("checker", ["mypy", "pyright"])
def test_stubs_give_legacy_names_their_real_types(engine, tmp_path, monkeypatch, checker):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MYPYPATH", "stubs")
    site = tmp_path / "site"
    site.mkdir()
    (tmp_path / "pyrightconfig.json").write_text('{"stubPath": "stubs"}')

    def run(code, *quickly):
        (tmp_path / "use.py").write_text(dedent(code))
        options = ["--pythonpath", sys.executable] if checker == "pyright" else ["--strict", *quickly]
        output = tool(engine, site, checker, *options, "use.py")
        types = re.findall(r'(?:Revealed type|Type of ".*") is "(?:[\w.]+\.)?(.*)"', output)
        return types, [line for line in output.splitlines() if "error: " in line]

    _, errors = run(LEGACY_IMPORTS, "--follow-imports=skip")
    for module in ("vllm.worker.worker_base", "vllm.lora.models", "vllm.transformers_utils.tokenizer"):
        assert any(module in error for error in errors)
    tool(engine, site, "aliasing", "stubs", "stubs")
    types, errors = run(LEGACY_IMPORTS + TYPED)
    assert types == TYPES
    assert ["LongContextLoRAContext" in error for error in errors] == [True], errors
