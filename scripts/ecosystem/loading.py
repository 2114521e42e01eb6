"""Usage: loading.py [PACKAGE FOLDER]...   Runs in an engine, and gives what went wrong for each package.

In a fork, it calls the package's entry points, loads the models that they register, imports its modules that use
vLLM, runs the imports that its functions make unguarded, and looks for classes that vLLM has made abstract.
"""

from __future__ import annotations

import ast
import contextlib
import functools
import importlib
import importlib.metadata
import json
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from scripts.ecosystem.offline import leave_the_network

_SHARED = ("entrypoints.llm", "entrypoints.openai.api_server", "model_executor.models.gpt2")
_USES_VLLM = re.compile(rb"(?m)^\s*(from|import) vllm\b")
_NO_LIBRARY = re.compile(r"test|bench|example|script|__main__")
_NEEDS_A_GPU = re.compile("libcuda|NVIDIA driver|No CUDA|the CUDA flash")


class Trial:
    def __init__(self) -> None:
        #: By what was tried.
        self.errors: dict[str, str] = {}
        #: The modules that it imports and the engine lacks, and "a GPU". What needs them shows nothing.
        self.needs: set[str] = set()

    def attempt(self, label: str, action: Callable[[], Any]) -> Any:
        try:
            return action()
        except BaseException as error:  # noqa: BLE001  It is the result.
            missing = (error.name or "vllm").partition(".")[0] if isinstance(error, ModuleNotFoundError) else "vllm"
            if missing not in ("vllm", "transformers"):
                self.needs.add(missing)
            elif _NEEDS_A_GPU.search(str(error)):
                self.needs.add("a GPU")
            else:
                self.errors[label] = " ".join(f"{type(error).__name__}: {error}".split())
        return None

    def call_entry_points(self, package: importlib.metadata.Distribution) -> None:
        models = importlib.import_module("vllm").ModelRegistry.models
        before = dict(models)
        for point in (each for each in package.entry_points if each.group.startswith("vllm.")):
            loaded = self.attempt(point.value, point.load)
            if loaded and point.group == "vllm.general_plugins":
                self.attempt(point.value, loaded)
        for name, model in list(models.items()):
            if model is not before.get(name):
                self.attempt(name, model.load_model_cls)

    def import_file(self, name: str, source: bytes) -> None:
        module = self.attempt(name, lambda: importlib.import_module(name))
        if module is None:
            return
        for statement in _late_imports(ast.parse(source)):
            code = compile(statement, str(module.__file__), "exec")
            self.attempt(f"{name}: {statement}", functools.partial(exec, code, dict(vars(module))))
        self.errors |= dict(_left_abstract(module))


def _late_imports(node: ast.AST, is_in_function: bool = False) -> Iterator[str]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.ImportFrom):
            if is_in_function and not child.level and str(child.module).partition(".")[0] == "vllm":
                yield ast.unparse(child)
        elif not isinstance(child, ast.Try | ast.If):
            yield from _late_imports(child, is_in_function or isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef))


def _left_abstract(module: ModuleType) -> Iterator[tuple[str, str]]:
    for cls in list(vars(module).values()):
        if isinstance(cls, type) and cls.__module__ == module.__name__ and not type.__subclasses__(cls):
            methods = (getattr(cls, name) for name in sorted(getattr(cls, "__abstractmethods__", ())))
            theirs = (each for each in methods if str(getattr(each, "__module__", "")).startswith("vllm."))
            if names := [f"{each.__module__}:{each.__qualname__}" for each in theirs]:
                yield f"{module.__name__}.{cls.__name__}", f"{cls.__name__} does not define {', '.join(names)}"


def try_package(requirement: str, folder: str) -> dict[str, Any]:
    sys.path.append(folder)
    name = re.split(r"[^\w.-]", requirement)[0]
    package, trial = next(iter(importlib.metadata.distributions(name=name, path=[folder]))), Trial()
    trial.call_entry_points(package)
    for file in sorted(package.files or ()):
        if file.suffix == ".py" and file.parts[0] not in ("..", "bin") and not _NO_LIBRARY.search(str(file)):
            source = Path(folder, file).read_bytes()
            if _USES_VLLM.search(source):
                trial.import_file(".".join(file.with_suffix("").parts).removesuffix(".__init__"), source)
    return {"errors": trial.errors, "needs": sorted(trial.needs)}


def main() -> None:
    leave_the_network()
    for name in _SHARED:  # Once, for all forks.
        with contextlib.suppress(ImportError):
            importlib.import_module(f"vllm.{name}")
    in_fork = importlib.import_module("tests.engines.programs.forks").in_fork
    packages = zip(sys.argv[1::2], sys.argv[2::2], strict=True)
    results = {name: in_fork(functools.partial(try_package, name, folder)) for name, folder in packages}
    print("\nRESULT", json.dumps(results), flush=True)


if __name__ == "__main__":
    main()
