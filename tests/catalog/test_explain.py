import pytest

from aliasing.cli import main


@pytest.mark.parametrize(
    ("arguments", "status", "parts"),
    [
        ("vllm.lora.models.LoRAModel", 0, ["to 0.12.0", "served from vllm.lora.lora_model:LoRAModel"]),
        ("vllm.lora.models:LoRAModel --vllm 0.10.2", 0, ["vLLM 0.10.2: it is there"]),
        ("vllm.lora.models", 0, ["vllm.lora.lora_model, vllm.lora.model_manager"]),
        ("vllm.model_executor.layers.fused_moe.layer:FusedMoE", 0, ["FusedMoEFactory", "not subclassed"]),
        ("vllm.model_executor:SamplingMetadata", 0, ["stand-in"]),
        ("GuidedDecodingParams", 0, ["StructuredOutputsParams"]),
        ("vllm.worker.worker:Worker", 1, ["last in vLLM 0.10.2", "Use instead: vllm.v1.worker.gpu_worker.Worker"]),
        ("vllm.lora.modles:LoraModel", 1, ["Did you mean:\n  vllm.lora.models:LoRAModel"]),
        ("vllm.lora --vllm 9.9", 2, ["no vLLM 9.9"]),
        ("../x", 2, ["is not a name"]),
    ],
)
def test_explain(capsys, arguments, status, parts):
    assert main(["explain", *arguments.split()]) == status
    output = "".join(capsys.readouterr())
    assert [part for part in parts if part not in output] == []
