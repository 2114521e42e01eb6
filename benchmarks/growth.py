"""How the time of ``check`` and ``fix`` grows on generated files that repeat one shape. Linear growth gives 4."""

from __future__ import annotations

import contextlib
import io
import json
import sys
import tempfile
import time
from pathlib import Path

from aliasing.tools.cli import main

_FEW, _MANY = 750, 3000
_HEAD = "import os, vllm\nfrom vllm import LLM, SamplingParams\nfrom packaging.version import Version\n"

#: For each shape: the file's name, its start, and what is repeated, in which # is the number of the repeat.
SHAPES = {
    "imports": ("a.py", _HEAD, "from vllm.utils import cdiv, get_ip\n"),
    "dotted names": ("a.py", _HEAD, "import vllm.lora.models\nvllm.lora.models.LoRAModel\n"),
    "modules by name": ("a.py", _HEAD, "from vllm.lora import models as m#\nm#.LoRAModel\n"),
    "stand-ins": ("a.py", _HEAD, "from vllm.sampling_params import GuidedDecodingParams as G\nG(regex='a')\n"),
    "calls": ("a.py", _HEAD, "llm = LLM('m', swap_space=4)\nllm.generate('a')\n"),
    "calls on one line": ("a.py", _HEAD, "LLM('é', swap_space=4); "),
    "spread dicts": ("a.py", _HEAD, "options = {'swap_space': #}\nLLM(**options)\n"),
    "stored keys": ("a.py", _HEAD + "options = {}\n", "options['swap_space'] = #\nLLM(**options)\n"),
    "dicts of settings": ("a.py", _HEAD, "own = {'level': 3}\nLLM(compilation_config=own)\n"),
    "attributes": ("a.py", _HEAD, "p = SamplingParams()\np.guided_decoding = p.guided_decoding\n"),
    "a name from itself": ("a.py", _HEAD + "a = vllm\n", "a = a.b\n"),
    "ignored lines": ("a.py", _HEAD, "LLM(swap_space=4)\nx = 1  # aliasing: ignore\n"),
    "version tests": ("a.py", _HEAD, "v = Version(vllm.__version__)\nif v < Version('0.1'):\n    LLM(task='a')\n"),
    "early returns": (
        "a.py",
        _HEAD + "def f():\n",
        "    if vllm_version > x:\n        return\n    LLM(swap_space=4)\n",
    ),
    "fallbacks": ("a.py", _HEAD, "try:\n    import vllm.gone\nexcept ImportError:\n    has# = 0\nif has#:\n    pass\n"),
    "overrides": ("a.py", _HEAD + "class A(LLM):\n", "    def f#(self):\n        self.x = self.x.set_tokenizer()\n"),
    "classes": ("a.py", _HEAD, "class A(LLM):\n    def generate(self): ...\nA().generate()\n"),
    "patches": ("a.py", _HEAD, "vllm.utils.f# = 1\nLLM('m')\n"),
    "lost methods": ("a.py", _HEAD + "def f(mapper):\n", "    mapper.get_unstacked_mapper()\n"),
    "commands in lists": ("a.py", _HEAD, "c = ['vllm', 'serve']\nc.append('--swap-space')\nos.system(c)\n"),
    "shell commands": ("a.sh", "", "vllm serve m --swap-space #\n"),
    "shell variables": ("a.sh", "", 'A="$A --swap-space #"\nvllm serve m $A\n'),
    "shell arrays": ("a.sh", "", 'if a; then A+=(--swap-space #); fi\nvllm serve m "${A[@]}"\n'),
    "one shell command": ("a.sh", "vllm serve m ", "--swap-space # \\\n"),
    "open quotations": ("a.sh", "", "vllm serve m --swap-space 'a \"b (\n"),
    "Dockerfile": ("Dockerfile", "FROM vllm/vllm-openai\n", 'ENV VLLM_USE_V1=#\nCMD ["--swap-space", "#"]\n'),
    "YAML merges": ("a.yaml", "a: &a\n  image: vllm/vllm-openai\n", "s#:\n  <<: *a\n  command: --swap-space #\n"),
}


def _seconds(command: str, name: str, start: str, repeated: str, count: int) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        parts = (
            repeated.replace("# a", "\0").replace("#", str(number)).replace("\0", "# a") for number in range(count)
        )
        Path(scratch, name).write_text(start + "".join(parts), encoding="utf-8")
        before = time.process_time()
        with contextlib.redirect_stdout(io.StringIO()):
            status = main([command, "--vllm", "latest", scratch, *["--json"] * (command == "check")])
        if status == 2:
            raise SystemExit(f"{command} could not read {repeated!r}")
        return time.process_time() - before


def measure(chosen: list[str]) -> dict[str, float]:
    """The time for one repeat, which is that of starting, is taken off both sides of each ratio."""
    ratios, longest = {}, {}
    for shape in chosen:
        for command in ("check", "fix") if SHAPES[shape][0] == "a.py" else ("check",):
            _, one, few, many = (_seconds(command, *SHAPES[shape], count) for count in (1, 1, _FEW, _MANY))
            ratios[shape, command], longest[shape, command] = (many - one) / max(few - one, 0.02), many
            print(f"{shape:20}{command:6}{many:6.2f} s {ratios[shape, command]:5.1f}", file=sys.stderr)
    return {
        f"{command}, {title}": max(value for (_, own), value in values.items() if own == command)
        for command in dict.fromkeys(command for _, command in ratios)
        for title, values in ((f"{_MANY} repeats / {_FEW}, worst", ratios), (f"{_MANY} repeats, slowest, s", longest))
    }


if __name__ == "__main__":
    print("RESULT", json.dumps(measure(sys.argv[1:] or list(SHAPES))))
