"""The probes for other packages that transformers 5 has lost."""

import functools
import importlib.util


def _no() -> bool:
    return False


def _has(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


# transformers 5 can use none of these, whether they are installed or not.
is_tf_available = is_flax_available = is_auto_gptq_available = is_eetq_available = is_auto_awq_available = _no
is_safetensors_available = functools.partial(_has, "safetensors")
# Every torch that transformers 5 runs on has these.
is_torch_sdpa_available = is_torch_fx_available = functools.partial(_has, "torch")
is_torch_compile_available = is_torchdynamo_available = is_torch_fx_available
