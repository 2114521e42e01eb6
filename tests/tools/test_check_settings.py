"""Settings that no signature shows, the uses of transformers 4, and the ways to say "I know"."""

import os
import subprocess
import sys

import pytest

from aliasing.tools.cli import main
from tests.support.commands import brief

OLD = "from vllm.lora.models import LoRAModel\n"
GONE = "from vllm.lora.models import LongContextLoRAContext"

USES = {
    "from vllm import LLM\nLLM('m', hf_overrides={'rope_theta': 1e6})": "rope_theta",
    "from vllm import LLM\nLLM('m', compilation_config={'level': 3})": "level",
    "client.chat.completions.create(model='m', extra_body={'guided_json': schema})": "guided_json",
    "requests.post(url, json=dict(prompt='a', guided_regex='b'))": "guided_regex",
    "import subprocess\nsubprocess.Popen(['vllm', 'serve', 'm', '--swap-space', '4'])": "swap_space",
    "import os\nos.system(f'vllm serve {model} --disable-log-requests')": "disable_log_requests",
    "from transformers import AutoModelForVision2Seq": "AutoModelForVision2Seq",
    "import transformers\ntokenizer.batch_encode_plus(texts)": "batch_encode_plus",
    "import transformers\nmodel.config.rope_theta": "rope_theta",
    "import vllm\nclass M:\n def load_weights(self, w): ...\n def get_multimodal_embeddings(self): ...": "multimodal",
    "import vllm\nclass M:\n def load_weights(self, w): ...\n def forward(self, a, b, kv_caches): ...": "kv_caches",
    "from vllm.tool_parsers import ToolParser\nclass P(ToolParser):\n def __init__(self, tokenizer): ...": "parser",
}


@pytest.mark.parametrize("code", USES)
def test_what_the_run_time_adapts_is_found_and_explained(commands, capsys, code):
    (finding,) = commands.findings(code)
    assert USES[code] in finding["name"] and not finding["fails"]
    assert commands.run("check", "--strict", "code.py").status == 1
    assert main(["explain", finding["name"], "--vllm", "0.35.0"]) == 0, capsys.readouterr()


def test_a_line_can_be_ignored(commands):
    assert commands.findings(f"{GONE}  # aliasing: ignore\n") == []
    assert len(commands.findings(f"{GONE}\nx = 1  # aliasing: ignore\n")) == 1
    assert commands.fixed(code := f"{OLD[:-1]}  # aliasing: ignore\n") == code


def test_pyproject(commands, capsys):
    table = '[tool.aliasing]\nvllm = "0.10.2"\nexclude = ["vendored"]\n'
    commands.write({"pyproject.toml": table, "src/a.py": OLD, "src/vendored/b.py": GONE})
    assert main(["check", "--strict", "src"]) == 0 and "0.10.2" in capsys.readouterr().out
    assert brief(commands.findings(None, "src")) == ["vllm.lora.models:LoRAModel served"]
    commands.write({"pyproject.toml": '[tool.aliasing]\nwritten-for = "0.10"\n'})
    assert commands.findings("from vllm import SamplingParams\nSamplingParams(1, 1)")


@pytest.mark.parametrize(
    ("table", "cause"), [("vllm = 0.10", "in quotes"), ("exclued = []", "has no exclued"), ("vllm = ", "no valid TOML")]
)
def test_a_bad_table_names_the_cause(commands, table, cause):
    commands.write({"pyproject.toml": f"[tool.aliasing]\n{table}\n", "a.py": OLD})
    done = commands.run("check", "a.py")
    assert done.status == 2 and cause in done.err


@pytest.mark.parametrize("version", ["0.32", "v0.32.0", "0.32.0+cpu"])
def test_a_release_as_people_write_it(commands, version):
    commands.write({"a.py": OLD})
    assert "vLLM 0.32.0" in commands.run("check", "a.py", "--vllm", version).out


def test_fix_keeps_hard_links(commands):
    commands.write({"a.py": OLD})
    os.link("a.py", "other")
    commands.run("fix", "a.py")
    assert os.path.samefile("a.py", "other") and "lora_model" in (commands.path / "other").read_text()


@pytest.mark.long
def test_running_out_of_memory_is_called_that(commands):
    commands.write({"a.py": OLD + "x = [a, b, c, d]\n" * 100_000})
    command = f"ulimit -v 300000; {sys.executable} -m aliasing check a.py --vllm latest"
    done = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert done.returncode == 2 and "memory" in done.stderr and "nested" not in done.stderr


@pytest.mark.parametrize(("value", "status"), [(True, 0), (False, 1)])
def test_a_lost_training_argument_fails_where_the_run_time_refuses_it(commands, value, status):
    commands.write({"a.py": f"from transformers import TrainingArguments\nTrainingArguments(save_safetensors={value})"})
    done = commands.run("check", "--json", "a.py")
    assert (done.status, len(done.json["findings"])) == (status, 1)
