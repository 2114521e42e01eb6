"""``CompilationLevel`` became ``CompilationMode`` in vLLM 0.11.1: the values are the same, and every name is new."""

from vllm.config.compilation import CompilationMode

from aliasing.libraries.vllm.stand_ins.writes import StandIn


class CompilationLevel(metaclass=StandIn):
    NO_COMPILATION = CompilationMode.NONE
    DYNAMO_AS_IS = CompilationMode.STOCK_TORCH_COMPILE
    DYNAMO_ONCE = CompilationMode.DYNAMO_TRACE_ONCE
    PIECEWISE = CompilationMode.VLLM_COMPILE
