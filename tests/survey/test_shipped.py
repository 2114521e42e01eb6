"""The catalog that is checked in."""

import csv
import json
import re
from pathlib import Path

import pytest

import aliasing.catalog
from aliasing.catalog.periods import DEFINED_KINDS, IMPORTED, Place, format_periods, header
from aliasing.survey.files import read_definitions, read_periods, read_releases
from aliasing.survey.overrides import read_overrides
from tests.survey.plain_moves import plain_moves

DATA = Path(__file__).parent.parent / "data"
NEWEST = "0.35.0"  # the release that the expectations below were read from
MOE = "model_executor.layers.fused_moe.layer"

REMOVED = [
    # A namesake, or an independent V1 twin.
    "attention.layer:MultiHeadAttention",
    "utils:Device",
    "model_executor.layers.sampler:Sampler",
    "v1.sample.sampler:Sampler",
    "v1.sample.ops.topk_topp_sampler:TopKTopPSampler",
    "worker.worker:Worker",
    "core.scheduler:Scheduler",
    "model_executor.sampling_metadata:SamplingMetadata",
    "attention.backends.triton_mla:TritonMLABackend",
    "model_executor.models.mixtral_quant:MixtralForCausalLM",
    # A copy for other hardware.
    "model_executor.models.deepseek_v4:DeepseekV4Model",
    "model_executor.models.kimi_linear:KimiMoE",
    "models.qwen4_exp.nvidia.ops.qsa:qsa_mqa_paged",
    "model_executor.models.deepseek_v4:_stage_deepseek_v4_mega_moe_inputs",
    # A later model's variant.
    "models.deepseek_v4.common.ops.cache_utils:dequantize_and_gather_k_cache_triton",
    # A like body under a new name, which does something else.
    "entrypoints.openai.serving_engine:OpenAIServing",
    "entrypoints.openai.api_server:router",
    "v1.core.kv_cache_utils:BlockHashType",
    "config.speculative:MTP_MODEL_TYPES",
    "_custom_ops:gather_cache",
    "model_executor.layers.fused_moe.deep_gemm_mega_moe:get_deep_gemm_mega_moe_backend",
    # It returned a group of tokenizers, and its namesake returns one.
    "transformers_utils.tokenizer_group:init_tokenizer_from_configs",
    # Deleted.
    "adapter_commons.utils:add_adapter_worker",
    "adapter_commons.worker_manager:AbstractWorkerManager",
    "config.model:_RUNNER_TASKS",
    "v1.executor.ray_distributed_executor:RayDistributedExecutor",
    # Modules that were split, or that left no more than helpers.
    "lora.models",
    "attention.layer",
    "lora.punica",
    "worker",
]

SERVED = {
    "worker.worker_base": "v1.worker.worker_base",
    "worker.worker_base:WorkerWrapperBase": "v1.worker.worker_base:WorkerWrapperBase",
    "attention:Attention": "model_executor.layers.attention.attention:Attention",
    "attention.layer:MLAAttention": "model_executor.layers.attention.mla_attention:MLAAttention",
    "inputs.data:TokensPrompt": "inputs.llm:TokensPrompt",
    "lora.models:LoRAModel": "lora.lora_model:LoRAModel",
    "entrypoints.openai.serving_engine:LoRAModulePath": "entrypoints.openai.models.protocol:LoRAModulePath",
    "entrypoints.openai.cli_args:make_arg_parser": "entrypoints.common.cli_args:make_arg_parser",
    "entrypoints.openai.api_server:cli_env_setup": "entrypoints.common.startup:cli_env_setup",
    "attention.layer:current_platform": "platforms:current_platform",
    "models.muse_spark:MuseSpark1xForCausalLM": "models.muse_spark:MuseSparkForCausalLM",
    "utils:cdiv": "utils.math_utils:cdiv",
    "utils:get_open_port": "utils.network_utils:get_open_port",
    "utils:STR_DTYPE_TO_TORCH_DTYPE": "utils.torch_utils:STR_DTYPE_TO_TORCH_DTYPE",
    "sampling_params:GuidedDecodingParams": "sampling_params:StructuredOutputsParams",
    "config:CompilationLevel": "config.compilation:CompilationMode",
    "transformers_utils.tokenizer:AnyTokenizer": "tokenizers.protocol:TokenizerLike",
    "entrypoints.chat_utils:resolve_hf_chat_template": "renderers.hf:resolve_chat_template",
    f"{MOE}:FusedMoE": f"{MOE}:FusedMoEFactory",
    "model_executor.models.deepseek_v4:DeepseekV4ForCausalLM": "models.deepseek_v4:DeepseekV4ForCausalLM",
    "model_executor.layers.fused_moe.fused_moe:vllm_topk_softmax": (
        "model_executor.layers.fused_moe.router.fused_topk_router:vllm_topk_softmax"
    ),
}


@pytest.mark.parametrize("name", REMOVED)
def test_is_removed(shipped, name):
    assert shipped.now(f"vllm.{name}", NEWEST) is None


@pytest.mark.parametrize(("name", "home"), SERVED.items())
def test_is_served(shipped, name, home):
    assert shipped.now(f"vllm.{name}", NEWEST) == f"vllm.{home}"


@pytest.mark.parametrize(
    ("name", "version"),
    [
        ("vllm.v1.sample.rejection_sampler:compute_probs", "0.13.0"),  # what follows it returns logits
        ("vllm.transformers_utils.processor:cached_video_processor_from_config", "0.8.5"),  # and this, audio's
    ],
)
def test_is_removed_in_an_earlier_release(shipped, name, version):
    assert shipped.now(name, version) is None


def test_fused_moe_changed_kind(shipped):
    spans = [(period.kind, period.last) for period in shipped.by_place[Place(f"vllm.{MOE}", "FusedMoE")]]
    assert spans == [("class", "0.23.0"), ("function", "0.26.0")]


def test_import_cases_of_the_reports(shipped):
    cases = json.loads((DATA / "cases.json").read_text())
    checked = 0
    for case in cases:
        if case["kind"] in ("moved", "split", "left-surviving-module"):
            module, names = re.findall(r"from (\S+) import (.+)|$", case["legacy"])[0]
            homes = re.findall(r"import (\S+) as new", case["check"])
            for name, home in zip(names.split(", "), homes, strict=True) if module else ():
                assert shipped.now(f"{module}:{name}", NEWEST) == shipped.now(f"{home}:{name}", NEWEST) is not None
                checked += 1
    assert checked >= 16


def test_corpus_names_are_known(shipped):
    with (DATA / "imports.tsv").open() as file:
        places = {Place(row["module"], row["name"]) for row in csv.DictReader(file, delimiter="\t")}
    assert len(places) > 400
    assert places - shipped.by_place.keys() == set()


def test_audited_names_are_as_labelled(shipped):
    lines = Path(__file__).with_name("audit.tsv").read_text().splitlines()
    rows = [line.split("\t") for line in lines if not line.startswith("#")]
    assert len(rows) >= 150
    assert [name for _, label, name, _, home in rows if (shipped.now(name, NEWEST) == home) != (label == "right")] == []


def test_file_is_sorted_and_reads_back():
    text = (Path(aliasing.catalog.__file__).with_name("data") / "lineages.tsv").read_text(encoding="ascii")
    assert header("lineages") + "".join(format_periods(read_periods())) == text


def test_every_link_leads_to_a_period_and_no_lineage_loops(shipped):
    for period in shipped.by_link.values():
        assert period.kind != IMPORTED or period.successor, period
        seen = set()
        while period.successor and period.successor.first:
            assert period.successor not in seen, period
            seen.add(period.successor)
            period = shipped.by_link[period.successor]


def test_markers_are_new_in_their_release(shipped):
    for release in read_releases():
        for module in release.markers:
            first = shipped.by_place[Place(module)][0]
            assert (first.kind, first.first) == ("module", release.version)


def test_overrides_and_fingerprints_are_those_of_the_catalog(shipped):
    overrides = read_overrides()
    for last, decided in overrides.successors.items():
        for place, successor in decided.items():
            if (place, last) in overrides.returns:
                successor = overrides.returns[place, last].place
            period = shipped.at(place, last)
            assert (period.last, period.successor and period.successor.place) == (last, successor)
    current = [period for period in shipped.by_link.values() if period.kind in DEFINED_KINDS and not period.last]
    assert len(read_definitions(None, current)) == len(current)


@pytest.mark.sources
@pytest.mark.parametrize("old", ["0.8.5", "0.10.2", "0.13.0", "0.32.0"])
def test_plain_moves_are_found(shipped, old):
    moves = plain_moves(old, NEWEST)
    closed = tuple(f"{period.place}." for period in shipped.by_link.values() if period.closed)
    missed = [
        (module, name, home)
        for module, name, home in moves
        if shipped.now(f"{module}:{name}", NEWEST) != f"{home}:{name}" or f"{module}.".startswith(closed)
    ]
    print(f"{old}: {len(moves) - len(missed)} of {len(moves)}")
    assert len(moves) > 200
    assert len(missed) <= 0.03 * len(moves), missed
