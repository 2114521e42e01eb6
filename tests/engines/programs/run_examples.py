"""Usage: run_examples.py IN   Runs the declarations' examples, each as far as vLLM's own function.

Without aliasing on the path at start-up, that shows what plain vLLM does with them.
"""

import asyncio
import contextlib
import inspect
import json
import sys
import warnings
from pathlib import Path
from unittest import mock

import vllm.config
import vllm.entrypoints.llm
import vllm.model_executor.models.llama
import vllm.platforms

vllm.platforms.current_platform.device_type = vllm.platforms.current_platform.device_type or "cpu"


#: What the adapters read of an object that has been built.
_ENGINE = mock.Mock(**{"model_config.is_cross_encoder": False})
BUILT = {
    "LLM": {"supported_tasks": ["embed"], "runner_type": "pooling", "llm_engine": _ENGINE, "model_config": _ENGINE},
    "LLMEngine": {"vllm_config": mock.Mock()},
    "ModelConfig": {"max_model_len": 8, "runner_type": "generate"},
}


class Reached(BaseException):
    """It holds the function's arguments."""


def stopping_at(function):
    code = inspect.unwrap(function).__code__

    def trace(frame, event, argument):
        if frame.f_code is code:
            raise Reached(
                {name: repr(value)[:200] for name, value in frame.f_locals.items() if name not in ("self", "cls")}
            )

    return trace


def function_of(target, method):
    """None for the constructor of a record, which needs no engine and so is run in full."""
    if method or not isinstance(target, type):
        return getattr(target, method, None) if method else target
    if hasattr(target, "__struct_fields__") or target.__name__ == "ModelConfig":  # That would go on to load a model.
        return target.__post_init__
    return None if hasattr(target, "__match_args__") else target.__init__


def blank(cls, successor):
    """An object that has not been built, with the attribute that an old one leads to."""
    if not isinstance(cls, type) or issubclass(cls, tuple) or cls.__module__.startswith("aliasing."):
        return None
    if hasattr(cls, "__struct_fields__"):
        return cls("a", 1, "path") if cls.__name__ == "LoRARequest" else cls()
    cls = type(cls.__name__, (cls,), {"__del__": lambda self: None, "__module__": cls.__module__})
    cls.worker = None  # WorkerWrapperBase asks it for all that it lacks.
    cls.__abstractmethods__ = frozenset()
    it = cls.__new__(cls)
    vars(it).update(BUILT.get(cls.__name__, {}))
    if successor.isidentifier() and successor not in vars(it) and not callable(getattr(cls, successor, None)):
        with contextlib.suppress(AttributeError, TypeError):  # It is a property, or lost too.
            setattr(it, successor, mock.Mock())
    return it


async def finish(call):
    result = await call
    if inspect.isasyncgen(result):
        await anext(result)
    elif inspect.isawaitable(result):
        await result
    return result


def run(example):
    scope = {"__name__": "legacy_example"}  # One of vLLM's requirements installs an "example".
    if path := example.get("path"):  # It is then a module of its own, and is dated by its own code.
        scope = {"__name__": Path(path).stem, "__file__": path}
    try:
        exec(compile(Path(path).read_text(), path, "exec") if path else example["program"], scope)
        target = scope.get(example["name"])
        it = blank(target, example["new"])
        if example["stops"] and (function := function_of(target, example["method"])):
            sys.settrace(stopping_at(function))
        scope["it"] = it
        value = asyncio.run(finish(scope["use"](it)))
        shown = {"value": repr(value)} if path else {}
    except Reached as reached:
        return {"arguments": reached.args[0]}
    except Exception as error:  # noqa: BLE001  It is the example's result.
        return {"error": f"{type(error).__name__}: {error}"[:600]}
    finally:
        sys.settrace(None)
    return shown


warnings.simplefilter("ignore")
with vllm.config.set_current_vllm_config(vllm.config.VllmConfig(device_config=vllm.config.DeviceConfig("cpu"))):
    results = [run(example) for example in json.loads(Path(sys.argv[1]).read_text())]
print("\nRESULT", json.dumps(results))
