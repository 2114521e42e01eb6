"""Old flags, variables and metric names in the files that start and watch a server."""

import json

import pytest

SWAP, BACKEND = "swap_space", "VLLM_ATTENTION_BACKEND"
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


def test_a_refused_flag_fails(commands):
    commands.write({"a.sh": "vllm serve m --calculate-kv-scales\n"})
    assert commands.run("check", "a.sh").status == 1


def test_a_template_is_named_and_passed_over(commands):
    commands.write({"chart.yaml": "{{- if .Values.vllm }}\nargs: [a\n{{- end }}\n", "a.py": ""})
    done = commands.run("check", ".")
    assert done.status == 0 and "chart.yaml is no valid YAML, perhaps a template" in done.out


def test_another_encoding_is_named(commands):
    commands.write({"a.sh": "vllm serve m --swap-space 4\n".encode("utf-16")})
    assert "a.sh is not in UTF-8" in commands.run("check", ".").out
