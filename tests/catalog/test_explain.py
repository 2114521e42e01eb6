import pytest

from aliasing import libraries
from aliasing.tools.cli import main


@pytest.mark.parametrize(
    ("arguments", "status", "parts"),
    [
        ("vllm.lora.models.LoRAModel", 0, ["to 0.12.0", "served from vllm.lora.lora_model:LoRAModel"]),
        ("vllm.lora.models:LoRAModel --vllm 0.10.2", 0, ["vLLM 0.10.2: it is there"]),
        ("vllm.lora.models", 0, ["vllm.lora.lora_model, vllm.lora.model_manager"]),
        ("vllm.model_executor.layers.fused_moe.layer:FusedMoE", 0, ["FusedMoEFactory", "stand-in"]),
        ("vllm.model_executor:SamplingMetadata", 0, ["stand-in"]),
        ("GuidedDecodingParams", 0, ["StructuredOutputsParams"]),
        ("vllm.worker.worker:Worker", 1, ["last in vLLM 0.10.2", "Use instead: vllm.v1.worker.gpu_worker.Worker"]),
        ("vllm.lora.modles:LoraModel", 1, ["Did you mean:\n  vllm.lora.models:LoRAModel"]),
        ("swap_space", 0, ["EngineArgs(swap_space=) was last in release 0.17.1", "aliasing drops it"]),
        ("--swap-space --vllm 0.10.2", 0, ["vLLM 0.10.2: the old form is still there"]),
        ("LLM(swap_space=)", 0, ["never swaps"]),
        ("SamplingParams.guided_decoding", 0, ["it is now structured_outputs"]),
        ("vllm.LLM.set_tokenizer", 1, ["Use LLM(tokenizer=…)", "aliasing refuses it"]),
        ("VLLM_ATTENTION_BACKEND", 0, ["it is now attention_config.backend"]),
        ("extract_reasoning_content", 0, [":ReasoningParser.extract_reasoning_content", "extract_reasoning came"]),
        ("Qwen3ReasoningParser.extract_reasoning_content", 1, ["to 0.11.0", "it is gone"]),
        ("DecodingConfig.disable_fallback", 1, ["vllm.config:DecodingConfig.disable_fallback", "to 0.17.1"]),
        ("SamplingParams.temperature", 0, ["since 0.6.3", "it is there"]),
        ("get_attn_backend.is_attention_free", 1, ["get_attn_backend(is_attention_free=)", "it is gone"]),
        ("SamplingParams.no_such_field", 1, ["No vLLM release in the catalog has"]),
        ("vllm.lora --vllm 9.9", 2, ["no vLLM 9.9"]),
        ("../x", 2, ["is not a name"]),
    ],
)
def test_explain(capsys, arguments, status, parts):
    assert main(["explain", *arguments.split()]) == status
    output = "".join(capsys.readouterr())
    assert [part for part in parts if part not in output] == []


def test_it_takes_the_name_of_every_declaration(capsys):
    for change in (each for each in libraries.all_changes() if each.form != "name"):  # Those are names like any other.
        main(["explain", change.label])
        assert change.message in capsys.readouterr().out, change.label
