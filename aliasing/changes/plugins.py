"""The classes that a plugin extends and vLLM calls, other than models."""

from aliasing.changes import ON_DEMAND, declare, since

_TOOLS = "vllm.entrypoints.openai.tool_parsers.abstract_tool_parser"

_HOOKS = dict.fromkeys(
    ("", "vllm.reasoning.abs_reasoning_parsers:ReasoningParserManager"), "plugins.parsers:adapt_manager"
)
_HOOKS["vllm.parser.abstract_parser:Parser"] = "plugins.parsers:stream_to_the_end"
manager = declare(f"{_TOOLS}:ToolParserManager", "plugins", _HOOKS)
CONSTRUCTOR = manager.behaviour(
    "a parser's __init__(tokenizer)", "0.18.1", "it is given no more than that", for_all=True
)
_why = "the base class's is called after it, to constrain a chosen tool"
ADJUST = manager.behaviour("adjust_request without super()", "0.11.0", _why, for_all=True)
JSON_CALLS = manager.behaviour(
    "a chosen tool in a plugin's parser", "0.23.0", "its call is plain JSON, which vLLM reads"
)

connector = declare(
    "vllm.distributed.kv_transfer.kv_connector.v1.base:KVConnectorBase_V1", "plugins", {"": "plugins.connectors:adapt"}
)

_why = "its base class is given kv_cache_config for it"
CONNECTOR = connector.behaviour("a connector's __init__(vllm_config, role)", "0.11.0", _why, for_all=True)

for path, method, name, last in (
    (
        "vllm.model_executor.layers.quantization.base_config:QuantizationConfig",
        "override_quantization_method",
        "hf_config",
        "0.19.1",
    ),
    ("vllm.multimodal.profiling:BaseDummyInputsBuilder", "get_dummy_mm_data", "mm_options", "0.11.0"),
    ("vllm.v1.metrics.loggers:StatLoggerBase", "record", "mm_cache_stats", "0.11.0"),
    ("vllm.v1.metrics.loggers:StatLoggerBase", "record", "engine_idx", "0.9.2"),
):
    declare(path, ON_DEMAND).method(method).offer(name, last)

_LINEAR = "vllm.model_executor.layers.linear:UnquantizedLinearMethod"
declare(_LINEAR, "plugins", {"": "models.weights:keep_linear_weights"})

_PROCESSORS = "vllm.v1.sample.logits_processor"
_LOADER = "vllm.v1.worker.gpu.sample.logits_processor.loader:_load_v2_logitsprocs"
declare(_LOADER, "plugins", {"": "logits.per_request:bridge_old_classes"})
for path, last in since(
    f"""{_PROCESSORS}.interface:LogitsProcessor@0.33.0 {_PROCESSORS}.interface:BatchUpdate@0.33.0
    {_PROCESSORS}.interface:MoveDirectionality@0.33.0 {_PROCESSORS}:AdapterLogitsProcessor@0.33.0
    {_PROCESSORS}.builtin:process_dict_updates@0.33.0"""
):
    _why = "a stand-in runs such a processor on the second model runner"
    declare(path).stand_in(last, _why, f"logits.batches:{path.partition(':')[2]}")
