"""What old code adds to vLLM or looks for in it, where the general rules cannot carry that over."""

import argparse
import functools
import sys
from collections.abc import Collection, Iterator
from typing import Any

from aliasing.catalog.periods import Place
from aliasing.libraries import fix, resolvers
from aliasing.patching import members
from aliasing.patching.edits import Edits, Found
from aliasing.patching.fixes import CALLERS, PLUGINS, always
from aliasing.patching.members import Field
from aliasing.patching.wrappers import Function, intercept, wrap
from aliasing.plan.change import flag_of
from aliasing.runtime import callers, notices

_WORKERS = "vllm.v1.worker"
#: Each of their fields is a flag.
_FLAGS = ("vllm.engine.arg_utils:AsyncEngineArgs", "vllm.entrypoints.openai.cli_args:FrontendArgs")


@fix(
    "routes-of-the-one-router",
    "vllm.entrypoints.openai.api_server:build_app",
    last="0.15.1",
    audience=PLUGINS,
    patch="serving",
    example='@api_server.router.post("/reload")',
)
def carry_routes_over(wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
    """The app had the routes of ``api_server.router``, also after a program had added some or taken some away."""
    server = sys.modules.get("aliasing.libraries.vllm.stand_ins.server")
    build = functools.partial(wrapped, *args, **kwargs)
    return server.with_changed_routes(build) if server and "router" in vars(server) else build()


@fix(
    "names-of-an-extension",
    "vllm.worker.worker_base:WorkerWrapperBase",
    last="0.15.1",
    audience=PLUGINS,
    patch="workers",
    example='LLM(model, worker_extension_cls="trainer.HasUpdateWeights")',
    needs=always,
    setup=True,
)
def let_extensions_keep_names(found: Found, edits: Edits) -> None:
    """A worker extension could use a name, such as ``update_weights``, that vLLM has since given to a method."""

    def init_worker(wrapped: Function, wrapper: Any, all_kwargs: Any) -> Any:
        from aliasing.libraries.vllm.parts.extensions import extend

        if config := all_kwargs[wrapper.rpc_rank].get("vllm_config"):
            extend(config.parallel_config, edits)
        return wrapped(wrapper, all_kwargs)

    wrap(found.value, "init_worker", init_worker, edits)


@fix(
    "flags-of-a-server",
    "vllm.utils:FlexibleArgumentParser",
    last="0.35.0",
    audience=CALLERS,
    patch="engine_args",
    example='make_arg_parser(parser).add_argument("--grpc-port")',
    needs=always,
    setup=True,
)
def explain_clashes(found: Found, edits: Edits) -> None:
    """A program could add a flag that vLLM has since added too. vLLM would act on its value, so that is refused."""

    def add_argument(wrapped: Function, parser: Any, /, *flags: Any, **options: Any) -> Any:
        try:
            return wrapped(parser, *flags, **options)
        except argparse.ArgumentError as error:
            error.message += "".join(_history_of_flags(flags))
            raise

    intercept(found.value, "add_argument", add_argument, edits)


def _history_of_flags(flags: Collection[str]) -> Iterator[str]:
    from aliasing.catalog.history import History
    from aliasing.libraries.deriving import Deriver

    resolver = resolvers.installed()
    for path in _FLAGS if resolver else ():
        assert resolver
        for name, last in Deriver(History(resolver)).added_members(Place.parse(path)).items():
            if flag_of(name) in flags and callers.direct().may_use(last):
                yield f". vLLM added its own {flag_of(name)} after release {last}, and acts on its value. Rename yours."


@fix(
    "drafter",
    f"{_WORKERS}.gpu.model_runner:GPUModelRunner",
    f"{_WORKERS}.cpu.standalone_model_runner:StandaloneCPUModelRunner",
    last="0.33.0",
    audience=CALLERS,
    patch="workers",
    example='getattr(worker.model_runner, "drafter", None)',
    needs=always,
    setup=True,
)
def serve_drafter(found: Found, edits: Edits) -> None:
    """The first model runner kept what proposes tokens, if anything did, as ``drafter``. It is now ``speculator``."""

    def read(runner: Any, owner: type) -> Any:
        if getattr(runner, "speculator", None) is None:
            raise AttributeError(f"'{owner.__name__}' object has no attribute 'drafter'")
        notices.legacy_use("GPUModelRunner.drafter", "speculator")
        return runner.speculator

    def write(runner: Any, value: Any) -> None:
        last = serve_drafter.change.last
        raise TypeError(f"GPUModelRunner.drafter was last in release {last}, and a speculator has another contract.")

    members.add(found.value, Field("drafter", serve_drafter.change.last, read, write), edits)
