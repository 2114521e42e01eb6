"""What must be done for a request's lost fields in the front end: truncation, and logits processors."""

from __future__ import annotations

import copy
import inspect
import os
from collections.abc import Sequence
from typing import Any

from aliasing.libraries import fix
from aliasing.libraries.vllm.admission import ACCEPT, FAILURES, with_release
from aliasing.libraries.vllm.parts import request_failures, signatures
from aliasing.libraries.vllm.sampling import PROCESSORS, TRUNCATE, Processors, carried
from aliasing.patching.fixes import REQUESTS, always
from aliasing.patching.wrappers import Function


@fix(
    "truncation-in-a-request",
    *(f"vllm.entrypoints.llm:LLM.{name}" for name in ("generate", "chat", "encode", "score")),
    last="0.16.0",
    audience=REQUESTS,
    patch="request_params",
    example="llm.generate(prompts, SamplingParams(truncate_prompt_tokens=512))",
)
def truncate(wrapped: Function, llm: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A request said how far its prompt is cut. The call now does."""
    params = kwargs.get("sampling_params") or kwargs.get("pooling_params") or next(iter(args[1:2]), None)
    return wrapped(llm, *args, **_with_limit(kwargs, params if isinstance(params, Sequence) else [params]))


def _with_limit(kwargs: dict[str, Any], params: Sequence[Any]) -> dict[str, Any]:
    if not params or not isinstance(carried(params[0], TRUNCATE), int):
        return kwargs
    limits = {carried(each, TRUNCATE) for each in params}
    if len(limits) > 1 and hasattr(params[0], "task"):
        raise ValueError("The PoolingParams of one call must have the same truncate_prompt_tokens.")
    if None in limits:
        return kwargs
    options = {"truncate_prompt_tokens": -1 if -1 in limits else max(limits)}
    return {**kwargs, "tokenization_kwargs": {**options, **(kwargs.get("tokenization_kwargs") or {})}}


@fix(
    "a-request-on-its-way",
    "vllm.v1.engine.llm_engine:LLMEngine.add_request",
    "vllm.v1.engine.async_llm:AsyncLLM.add_request",
    last="0.16.0",
    audience=REQUESTS,
    patch="request_params",
    example="SamplingParams(logits_processors=[ban_words])",
    needs=always,
)
def submit(wrapped: Function, engine: Any, request_id: str, *args: Any, **kwargs: Any) -> Any:
    """A request's processors reached the workers, and so does its author's release."""
    if inspect.iscoroutinefunction(wrapped):
        return _submit_later(wrapped, engine, request_id, args, kwargs)
    if _is_first_with_processors(engine, args, kwargs):
        _note_workers(engine, engine.collective_rpc(ACCEPT, args=(signatures.sample(),)))
    args, kwargs = _prepared(engine, args, kwargs)
    return wrapped(engine, request_id, *args, **kwargs)


async def _submit_later(
    add: Function, engine: Any, request_id: str, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    if _is_first_with_processors(engine, args, kwargs):
        _note_workers(engine, await engine.collective_rpc(ACCEPT, args=(signatures.sample(),)))
    args, kwargs = _prepared(engine, args, kwargs)
    return await add(engine, request_id, *args, **kwargs)


def _params(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return args[1] if args[1:] else kwargs.get("params")


def _is_first_with_processors(engine: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    given = carried(_params(args, kwargs), PROCESSORS)
    return bool(given) and isinstance(given, Processors) and "_aliasing_shares_memory" not in vars(engine)


def _note_workers(engine: Any, answers: list[int | str]) -> None:
    """A worker without aliasing has failed the call, and so cannot ignore a processor."""
    for reason in (each for each in answers if isinstance(each, str)):
        raise ValueError(f"This engine cannot take a request's logits_processors: {reason}.")
    engine._aliasing_shares_memory = answers == [os.getpid()]


def _prepared(engine: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    params = with_release(_params(args, kwargs))  # Here, since vLLM may admit it in another thread.
    if len(args) < 5:  # The fifth is tokenization_kwargs.
        kwargs = _with_limit(kwargs, [params])
    if isinstance(given := carried(params, PROCESSORS), Processors):
        params = copy.copy(params)
        params.extra_args = dict(params.extra_args)
        if not given:
            del params.extra_args[PROCESSORS]
        elif not engine._aliasing_shares_memory:
            import cloudpickle

            params.extra_args[PROCESSORS] = signatures.sign(cloudpickle.dumps(list(given)))
    return ((args[0], params, *args[2:]), kwargs) if args[1:] else (args, {**kwargs, "params": params})


_FAILING: dict[str, Any] = {
    "last": "0.16.0",
    "audience": REQUESTS,
    "patch": "request_params",
    "example": "SamplingParams(logits_processors=[ban_words])",
}


@fix("failed-processors-in-outputs", "vllm.v1.engine.output_processor:OutputProcessor.process_outputs", **_FAILING)
def take_failures(wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
    """The error of a logits processor reached the caller. On an asynchronous engine, only that of its own request."""
    return request_failures.deliver(wrapped, *args, **kwargs)


@fix("failed-processors-in-a-step", "vllm.v1.engine.llm_engine:LLMEngine.step", **_FAILING)
def raise_failure(wrapped: Function, engine: Any, /, *args: Any, **kwargs: Any) -> Any:
    """``step`` raised the error of a logits processor. The other requests go on at the next call."""
    if pending := vars(engine.output_processor).get(FAILURES):
        name = next(iter(pending))
        engine.abort_request([name], internal=True)
        raise pending.pop(name)
    return wrapped(engine, *args, **kwargs)


@fix("failed-processors-in-a-call", "vllm.entrypoints.llm:LLM._run_engine", **_FAILING)
def abandon_the_call(wrapped: Function, llm: Any, /, *args: Any, **kwargs: Any) -> Any:
    """``generate`` raised the error of a logits processor. Its other requests end, or the next call would get them."""
    try:
        return wrapped(llm, *args, **kwargs)
    except Exception as error:
        if isinstance(error.__cause__, request_failures.ProcessorTraceback):
            outputs = llm.llm_engine.output_processor
            llm.llm_engine.abort_request([*outputs.parent_requests, *outputs.request_states], internal=True)
            vars(outputs)[FAILURES].clear()
        raise
