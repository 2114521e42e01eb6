"""Runs a slice of vLLM's own tests on the 0.32.0 engine, without and with aliasing.

0.32.0's tests must give the same outcomes. 0.10.2's show how much of an old test suite is carried over.
The slice is of files that need no GPU, model or server.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from scripts import engines
from scripts.survey.fetch import source_tree

_BOTH = """
    test_inputs test_logger test_outputs test_pooling_params test_sampling_params test_scalartype test_sequence
    test_triton_utils test_version test_vllm_port utils_/test_tensor_schema lora/test_resolver lora/test_utils
    tool_use/test_chat_completion_request_validations tool_use/test_tool_choice_required
    v1/core/test_encoder_cache_manager v1/core/test_single_type_kv_cache_manager
    multimodal/test_hasher multimodal/test_inputs transformers_utils/test_utils
"""
SLICES = {
    "0.32.0": _BOTH
    + """test_envs test_logprobs utils_/test_argparse_utils utils_/test_cache utils_/test_collection_utils
    utils_/test_func_utils utils_/test_import_utils utils_/test_jsontree engine/test_arg_utils""",
    "0.10.2": _BOTH + "utils_/test_utils engine/test_arg_utils entrypoints/openai/test_cli_args v1/test_serial_utils",
}


def outcomes(version: str, tools: Path, *, active: bool) -> dict[str, str]:
    """For each test, or file that cannot be collected: "passed", "skipped", or the first line of its error."""
    root = source_tree(version, folder="tests")
    files = [path for name in SLICES[version].split() if (path := root / "tests" / f"{name}.py").exists()]
    report = tools / "report.xml"
    report.unlink(missing_ok=True)
    # Upstream's conftest starts engines, and needs many more packages.
    options = ["--noconftest", "--continue-on-collection-errors", "-p", "no:cacheprovider", f"--rootdir={root}"]
    extra = {"PYTHONPATH": f"{tools}:{root}", "HF_HUB_OFFLINE": "1"}
    done = engines.run(
        "new", ["-m", "pytest", *options, f"--junitxml={report}", *files], active=active, extra=extra, generates=False
    )
    if not report.exists():
        raise SystemExit(done.stdout[-4000:])
    return {
        f"{case.get('classname')}::{case.get('name')}": _outcome(case)
        for case in ElementTree.parse(report).iter("testcase")
    }


def _outcome(case: ElementTree.Element) -> str:
    for child in case:
        if child.tag in ("failure", "error"):
            errors = [line[1:].strip() for line in (child.text or "").splitlines() if line.startswith("E ")]
            return f"failed: {errors[0] if errors else child.get('message')}"
    return "skipped" if case.find("skipped") is not None else "passed"


def main() -> int:
    differences = []
    with tempfile.TemporaryDirectory() as folder:
        install = ["pip", "install", "-q", "--native-tls", "--target", folder, "pytest==8.4.2", "pytest-asyncio==1.2.0"]
        subprocess.run([sys.executable, "-m", "uv", *install, "--python", engines.python("new")], check=True)
        for version in SLICES:
            plain, ours = (outcomes(version, Path(folder), active=active) for active in (False, True))
            for label, found in (("without", plain), ("with", ours)):
                passed = sum(outcome == "passed" for outcome in found.values())
                print(f"{version}'s tests {label} aliasing: {passed} of {len(found)} pass", flush=True)
            if version == "0.32.0":
                differences = [test for test in plain | ours if plain.get(test, "")[:6] != ours.get(test, "")[:6]]
                for test in differences:
                    print(f"  {test}: {ours.get(test, 'not collected')[:200]}")
            else:
                errors = Counter(outcome[:200] for outcome in ours.values() if outcome.startswith("failed"))
                for error, count in errors.most_common():
                    print(f"  {count:>4} {error}")
    return 1 if differences else 0


if __name__ == "__main__":
    sys.exit(main())
