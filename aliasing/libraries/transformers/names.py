"""The names that are gone, and that something of ours stands in for."""

from aliasing.libraries import declare
from aliasing.plan.releases import LAST_TRANSFORMERS_4 as LAST_4

for module, ours, why, names in (
    (
        "utils.import_utils",
        "availability",
        "a stand-in answers as it would for transformers 5",
        """is_tf_available is_flax_available is_safetensors_available is_torch_sdpa_available is_torch_fx_available
        is_torch_compile_available is_torchdynamo_available is_auto_gptq_available is_auto_awq_available
        is_eetq_available""",
    ),
    ("utils.hub", "hub", "a stand-in does what it did", "TRANSFORMERS_CACHE is_remote_url"),
    ("modeling_rope_utils", "models", "a stand-in does what it did", "_compute_default_rope_parameters"),
    ("modeling_utils", "models", "a stand-in does what it did", "get_parameter_device get_parameter_dtype"),
    ("pytorch_utils", "models", "a stand-in does what it did", "find_pruneable_heads_and_indices prune_conv1d_layer"),
    ("utils.model_parallel_utils", "models", "a stand-in does what it did", "assert_device_map get_device_map"),
):
    for name in names.split():
        declare(f"transformers.{module}:{name}").stand_in(LAST_4, why, ours)
