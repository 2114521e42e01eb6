"""Old flags, variables and metric names in the files that start and watch a server."""

import json
import re

import pytest

SWAP, BACKEND = "swap_space", "VLLM_ATTENTION_BACKEND"
REFUSED = "--calculate-kv-scales"
NOTEBOOK = {"nbformat": 4, "metadata": {}, "cells": [{"cell_type": "code", "source": ["!vllm serve m --swap-space 4"]}]}

#: For each file: its text, and the line and a part of the name of each finding.
FILES = {
    "plain.sh": (f"export {BACKEND}=FLASH_ATTN\nvllm serve m \\\n  --swap-space 4\n", [(1, BACKEND), (3, SWAP)]),
    "module.sh": ("python -m vllm.entrypoints.openai.api_server --swap_space=4 &\n", [(1, SWAP)]),
    "array.sh": ('ARGS=(\n  --swap-space 4\n)\nvllm serve m "${ARGS[@]}"\n', [(2, SWAP)]),
    "docker.sh": ("docker run --device /dev/kfd vllm/vllm-openai:v0.10.2 --swap-space 4\n", [(1, SWAP)]),
    "json.sh": ("""vllm serve m --hf-overrides '{"rope_theta": 1}'\n""", [(1, "rope_theta")]),
    "other.sh": ("vllm serve m; python train.py --task a --device b\n# vllm serve m --swap-space 4\n", []),
    "echo.sh": ("echo vllm serve m --swap-space 4\n", []),
    "known.sh": ("vllm serve m --swap-space 4  # aliasing: ignore\n", []),
    "Dockerfile": (
        f'FROM vllm/vllm-openai\nENV {BACKEND} FLASH_ATTN\nCMD ["--swap-space", "4"]\n',
        [(2, BACKEND), (3, SWAP)],
    ),
    "compose.yaml": (
        "services:\n  a:\n    image: vllm/vllm-openai:latest\n    command: >\n      --model m\n      --swap-space 4\n"
        "  b:\n    image: other\n    command: --task x\n",
        [(6, SWAP)],
    ),
    "pod.yml": (
        f"kind: Pod\nspec:\n  containers:\n  - image: own\n    command: [vllm, serve]\n    args:\n    - --swap-space\n"
        f"    - '4'\n    env:\n    - name: {BACKEND}\n      value: FLASH_ATTN\n",
        [(7, SWAP), (10, BACKEND)],
    ),
    "config.yaml": ("model: m\nmax-model-len: 64\nswap-space: 4\n", [(3, SWAP)]),
    "CAPITALS.YAML": ("model: m\nmax-model-len: 64\nswap-space: 4\n", [(3, SWAP)]),
    "trainer.yaml": ("task: a\ndevice: b\nlearning_rate: 1\nepochs: 2\n", []),
    "alerts.yml": ("groups:\n- rules:\n  - expr: vllm:gpu_cache_usage_perc > 0.9\n", [(3, "gpu_cache_usage_perc")]),
    "board.json": ('{"expr":\n"rate(vllm:time_per_output_token_seconds_bucket[5m])"}', [(2, "time_per_output_token")]),
    "start.ipynb": (json.dumps(NOTEBOOK), [(1, SWAP)]),
}


@pytest.mark.parametrize("save", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
@pytest.mark.parametrize("name", FILES)
def test_each_kind_of_file(commands, name, save):
    text, expected = FILES[name]
    commands.write({name: save(text)})
    found = commands.findings(None, name)
    assert [each["line"] for each in found] == [line for line, _ in expected], found
    assert all(part in each["name"] for each, (_, part) in zip(found, expected, strict=True))


#: For each way to launch: the name of a file, and its text, in which @ is a flag that is refused.
WAYS = [
    ("a.sh", "vllm serve m --port $(free_port) @"),
    ("a.sh", 'vllm serve "$(cat model)" --port `free_port` @ 2>&1 | tee log &'),
    ("a.sh", "vllm serve m > log 2>&1 @"),
    ("a.sh", "PID=$(vllm serve m @)"),
    ("a.sh", 'echo "it\'s" $((1 + 2))\nif true; then\n  CUDA=0 nohup uv run vllm serve m \\\n @\nfi'),
    ("a.sh", 'A="--port 1"\n[ -n "$B" ] && A="$A @"\nvllm serve m $A'),
    ("a.sh", 'A=(--port 1)\nA+=(@)\nexec vllm serve m "${A[*]}" "${A[@]}"'),
    ("a.sh", "vllm serve m ${MORE:-@}"),
    ("a.sh", "vllm serve m ${SCALES:+@}"),
    ("a.sh", 'CMD="vllm serve m"\nCMD="$CMD @"\neval "$CMD"'),
    ("a.sh", 'serve() { vllm serve m "$@"; }\nserve --port 1 @'),
    ("a.sh", 'set -- @\nvllm serve m "$@"'),
    ("a.sh", "for option in --enforce-eager @; do vllm serve m $option; done"),
    ("a.sh", "ssh node 'cd /a && vllm serve m @'"),
    ("a.sh", 'sbatch --wrap="vllm serve m @"'),
    ("a.sh", "ssh node bash <<EOF\nvllm serve m @\nEOF"),
    ("a.sh", "$PYTHON -m vllm.entrypoints.openai.api_server @"),
    ("a.sh", "python vllm/entrypoints/openai/api_server.py @"),
    ("a.sh", "$SERVER --model m @"),
    ("a.sh", 'docker run --rm --gpus all --ipc=host "$IMAGE" --model m @'),
    ("a.sh", "docker run --entrypoint vllm vllm/vllm-openai:$TAG serve m @"),
    ("a.sh", 'export EXTRA="@"'),
    ("serve", "#!/usr/bin/env bash\nvllm serve m @"),
    ("serve", "#!/usr/bin/env python3\nimport os\nos.system('vllm serve m @')"),
    ("Dockerfile", 'ARG BASE=vllm/vllm-openai:latest\nFROM ${BASE}\nCMD ["m", "@"]'),
    ("Dockerfile", 'ARG BASE\nFROM ${BASE}\nCMD ["--model", "m", "@"]'),
    ("Dockerfile", 'FROM vllm/vllm-openai AS a\nFROM a\nCMD ["m", \\\n # why\n "@"]'),
    ("Dockerfile", 'FROM python\nENV A="@"\nENTRYPOINT vllm serve m $A'),
    ("Dockerfile", 'FROM python\nENTRYPOINT ["sh", "-c", "vllm serve m @"]'),
    ("Makefile", "serve:\n\t-vllm serve $(MODEL) $(FLAGS)\nFLAGS := --port 1 @"),
    ("a.service", "[Service]\nExecStart=/opt/bin/vllm serve m \\\n  @"),
    ("supervisord.conf", "[program:a]\ncommand=vllm serve m @"),
    ("pixi.toml", '[tasks]\nserve = "vllm serve m @"'),
    (".env", "EXTRA_ARGS=--port 1 @"),
    ("a.yaml", "x-a: &a\n  image: vllm/vllm-openai\nservices:\n  b:\n    <<: *a\n    command: m @"),
    ("a.yaml", "image: ${IMAGE:-vllm/vllm-openai}\ncommand: [m, @]"),
    ("a.yaml", "command: [sh, -c]\nargs:\n- |\n  set -e\n  vllm serve m \\\n    @"),
    ("a.yaml", "steps:\n- run: |\n    pip install .\n    vllm serve ${{ env.MODEL }} @"),
    ("a.yaml", "env:\n- name: EXTRA\n  value: --port 1 @"),
    ("values.yaml", 'modelSpec:\n- vllmConfig:\n    extraArgs: ["--port", "1", "@"]'),
    ("a.yaml", "{{- if .on }}\ncommand: [vllm, serve, {{ .model }}]\nargs:\n- --port={{ .port }}\n- @\n{{- end }}"),
    ("launch.json", '{\n\t"module": "vllm.entrypoints.openai.api_server", "args": ["@"]}'),
    ("a.py", "more = ['@']\nrun(['vllm', 'serve', model] + more)"),
    ("a.py", "more = ['@']\nrun([sys.executable, '-m', 'vllm.entrypoints.openai.api_server', *more])"),
    ("a.py", "line = ['vllm', 'serve']\nif on:\n    line.append('@')"),
    ("a.py", "line = f'vllm serve {model}'\nline += ' @'\nsubprocess.run(line, shell=True)"),
]


@pytest.mark.parametrize(("name", "text"), WAYS)
def test_a_refused_flag_fails_on_its_line(commands, name, text):
    text = re.sub(r"(?<![$\[])@|(?<=\[)@(?!\]\})", REFUSED, text)
    commands.write({name: text.encode()})
    done = commands.run("check", "--json", ".")
    lines = [each["line"] for each in done.json["findings"] if each["fails"]]
    assert (done.status, lines) == (1, [text.partition(REFUSED)[0].count("\n") + 1]), done.out


@pytest.mark.parametrize(
    "text",
    [
        "a: &a\n  calculate-kv-scales: true\n<<: *a\nmax-model-len: 8\nmodel: m\nhost: h",
        "rollout:\n  calculate_kv_scales: false\n  engine_kwargs:\n    calculate_kv_scales: true",
    ],
)
def test_a_refused_setting_fails(commands, text):
    commands.write({"a.yaml": text})
    assert [each["fails"] for each in commands.findings(None, ".")] == [True]


@pytest.mark.parametrize(
    ("name", "text", "remark"),
    [
        ("a.sh", f"./wrapper.sh {REFUSED}", "a flag that is refused reaches vLLM, in a.sh:1"),
        ("a.py", f"import vllm\nstart('{REFUSED}')", "a flag that is refused reaches vLLM, in a.py:2"),
        ("a.sh", "cd\nvllm serve $MODEL --port $PORT $(cat flags)", "known only when the command runs, in a.sh:2"),
        ("a.sh", "vllm serve m 'open", "no valid shell, in a.sh:1"),
        ("chart.yaml", "{{- if .Values.vllm }}\nargs: [a\n{{- end }}\n", "chart.yaml is no valid YAML"),
    ],
)
def test_what_cannot_be_read_is_named(commands, name, text, remark):
    commands.write({name: text})
    done = commands.run("check", ".")
    assert done.status == 0 and remark in done.out


def test_another_encoding_is_named(commands):
    commands.write({"a.sh": "vllm serve m --swap-space 4\n".encode("utf-16")})
    assert "a.sh is not in UTF-8" in commands.run("check", ".").out
