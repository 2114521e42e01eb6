"""Names that published packages import and vLLM has dropped, mostly from servers of their own."""

from aliasing.libraries import declare, since

_UTILS, _MQ = "vllm.transformers_utils", "vllm.engine.multiprocessing"

#: For each class that can only be named: its last release, and the class whose objects count as its own, if any.
TYPES = {}
for entry, heir in {
    f"{_MQ}.client:MQLLMEngineClient@0.10.2": "",
    f"{_MQ}.engine:MQLLMEngine@0.10.2": "",
    f"{_UTILS}.tokenizer_group:TokenizerGroup@0.10.2": "",
    f"{_UTILS}.tokenizer_group.base_tokenizer_group:BaseTokenizerGroup@0.8.4": "",
    "vllm.executor.executor_base:ExecutorBase@0.11.0": "vllm.v1.executor.abstract:Executor",
    "vllm.entrypoints.openai.engine.serving:OpenAIServing@0.24.0": "vllm.entrypoints.serve.engine.serving:BaseServing",
}.items():
    ((path, last),) = since(entry)
    declare(path).stand_in(last, "a placeholder serves only for annotations and isinstance", "leftovers")
    TYPES[path.partition(":")[2]] = last, heir

for path, last in since(
    f"""{_UTILS}.tokenizers.mistral:Encoding@0.10.0 vllm.engine.arg_utils:nullable_str@0.8.4
    vllm.config.model:TaskOption@0.12.0"""
):
    declare(path).stand_in(last, "a stand-in does what it did", "leftovers")

_action = declare("vllm.entrypoints.openai.cli_args:PromptAdapterParserAction")
_action.stand_in("0.9.2", "a parser can have the flag, which is refused when it is given", "leftovers")

_SERVER = "vllm.entrypoints.openai.api_server"
_endpoint = declare(f"{_SERVER}:maybe_register_tokenizer_info_endpoint")
_endpoint.stand_in("0.12.0", "a stand-in does nothing, since build_app adds the route for the same flag", "leftovers")

for name in ("create_server_socket", "setup_server"):
    _why = "False is passed, as vLLM no longer lets a second server take its port"
    binder = declare(f"{_SERVER}:{name}", "serving")
    binder.add("reuse_port", "0.24.0", _why, convert=lambda *_: {"reuse_port": False})
