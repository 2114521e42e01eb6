"""``CompilationConfig``: its conversions, and the places where vLLM takes its fields as a dict and never calls it."""

from __future__ import annotations

from typing import Any

from vllm import config

from aliasing.changes import compilation, configs
from aliasing.patching.callees import carry_out, planner_for
from aliasing.patching.edits import Edits, Found
from aliasing.patching.wrappers import Function, wrap_method, wraps
from aliasing.plan.change import Arguments


def no_cudagraphs(value: bool, given: Arguments) -> Arguments:
    return {"cudagraph_mode": config.CUDAGraphMode.NONE}


def full_cudagraphs(value: bool, given: Arguments) -> Arguments:
    return {"cudagraph_mode": config.CUDAGraphMode.FULL}


def pass_settings(settings: dict[str, Any], given: Arguments) -> Arguments:
    return {"pass_config": carry_out(planner_for(config.PassConfig, configs.passes.changes).plan((), settings)).kwargs}


def translate(settings: dict[str, Any]) -> dict[str, Any]:
    planner = planner_for(config.CompilationConfig, (each for each in compilation.config.changes if not each.method))
    return carry_out(planner.plan((), settings)).kwargs


def adapt_llm(found: Found, edits: Edits) -> None:
    """``LLM`` sifts a dict by the current fields before ``CompilationConfig`` sees it."""

    def wrap(init: Function) -> Function:
        @wraps(init)
        def wrapper(*args: Any, **kwargs: Any) -> None:
            if isinstance(kwargs.get("compilation_config"), dict):
                kwargs["compilation_config"] = translate(kwargs["compilation_config"])
            init(*args, **kwargs)

        return wrapper

    wrap_method(found.value, "__init__", edits, wrap)
