"""A platform plugin that takes a CPU build of vLLM down a GPU's paths, wherever this folder is on the path.

The model runner and the sampler are the GPU's, and Triton's interpreter runs their kernels. The model's own kernels
stay the CPU's.
"""

import types


def register():
    """vLLM's CPU builds take the GPU's model runner if Triton has an entry for the CPU."""
    import triton.backends

    triton.backends.backends["cpu"] = types.SimpleNamespace(
        driver=type("Driver", (), {"is_active": staticmethod(lambda: False)}),
        compiler=type("Compiler", (), {"supports_target": staticmethod(lambda target: False)}),
    )
    return "gpu_runner_platform.Platform"
