"""Two imports of an old vLLM: one has moved, and one is gone."""

from vllm.lora.models import LongContextLoRAContext, LoRAModel  # noqa: F401
