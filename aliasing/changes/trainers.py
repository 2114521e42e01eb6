"""How trainers start an engine and update its weights."""

from aliasing.changes import ON_DEMAND, declare, engine_args

_CONVERT = "vllm.model_executor.model_loader.utils:process_weights_after_loading"
declare(_CONVERT, "weight_updates", {"": "weights.updates:watch_conversion"})
declare("vllm.lora.layers:BaseLayerWithLoRA", "lora", {"": "weights.lora:take_base_layer_names"})
declare("vllm.v1.engine.llm_engine:LLMEngine", "lora", {"": "weights.lora:take_stub_paths"})

_HOOKS = {"": "engine.trainers:default_config", engine_args.PATH: "engine.trainers:settle_arguments"}
declare("vllm.distributed.parallel_state:initialize_model_parallel", "engine_args", _HOOKS)

declare("vllm.v1.engine.utils:CoreEngineProcManager", ON_DEMAND).refuse(
    "target_fn",
    "0.17.1",
    "it always runs EngineCoreProc.run_engine_core, so only that is accepted",
    use="a patch of EngineCoreProc.run_engine_core",
    adapter="engine.trainers:own_core",
    example="print",
)
