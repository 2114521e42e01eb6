"""vLLM. Each file here is an area, with its declarations and its fixes.

``parts`` has the longer code of some fixes, and ``stand_ins`` what is served for names that are gone.
"""

#: The areas that a process starts with: those that have a public class or an early fix.
EARLY = (
    "admission", "compilation", "configs", "engine_args", "errors", "llm", "llm_calls", "lora", "outputs", "pooling",
    "protocol", "registries", "sampling", "starting", "tokenizers", "trainers", "variables",
)  # fmt: skip

#: Every engine is configured here.
ENGINE_START = "vllm.engine.arg_utils:EngineArgs.create_engine_config"
