"""What must be done for a request's lost fields in the call that submits it: truncation, and logits processors."""

from __future__ import annotations

import copy
import inspect
import os
from collections.abc import Sequence
from typing import Any

from aliasing.adapters.requests import signatures
from aliasing.adapters.requests.sampling import Processors, require_loss
from aliasing.changes.sampling import PROCESSORS, TRUNCATE, carried
from aliasing.patching.edits import Edits, Found
from aliasing.patching.wrappers import Function, wrap_method, wraps

#: The method that adapters.logits.per_request gives to workers. It answers with a process id, or a reason.
ACCEPT = "aliasing_accept_processors"


def adapt_llm(found: Found, edits: Edits) -> None:
    require_loss()
    for name in ("generate", "chat", "encode", "score"):
        wrap_method(found.value, name, edits, _truncating)


def _truncating(call: Function) -> Function:
    @wraps(call)
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
        params = kwargs.get("sampling_params") or kwargs.get("pooling_params") or next(iter(args[1:2]), None)
        return call(self, *args, **_with_limit(kwargs, params if isinstance(params, Sequence) else [params]))

    return wrapper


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


def adapt_engine(found: Found, edits: Edits) -> None:
    require_loss()
    signatures.make_key()

    def wrap(add: Function) -> Function:
        @wraps(add)
        def add_request(self: Any, request_id: str, *args: Any, **kwargs: Any) -> Any:
            if _is_first_with_processors(self, args, kwargs):
                _note_workers(self, self.collective_rpc(ACCEPT, args=(signatures.sample(),)))
            args, kwargs = _prepared(self, args, kwargs)
            return add(self, request_id, *args, **kwargs)

        @wraps(add)
        async def add_later(self: Any, request_id: str, *args: Any, **kwargs: Any) -> Any:
            if _is_first_with_processors(self, args, kwargs):
                _note_workers(self, await self.collective_rpc(ACCEPT, args=(signatures.sample(),)))
            args, kwargs = _prepared(self, args, kwargs)
            return await add(self, request_id, *args, **kwargs)

        return add_later if inspect.iscoroutinefunction(add) else add_request

    wrap_method(found.value, "add_request", edits, wrap)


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
    params = _params(args, kwargs)
    if len(args) < 5:  # The fifth is tokenization_kwargs.
        kwargs = _with_limit(kwargs, [params])
    if not isinstance(given := carried(params, PROCESSORS), Processors):
        return args, kwargs
    params = copy.copy(params)
    params.extra_args = dict(params.extra_args)
    if not given:
        del params.extra_args[PROCESSORS]
    elif not engine._aliasing_shares_memory:
        import cloudpickle

        params.extra_args[PROCESSORS] = signatures.sign(cloudpickle.dumps(list(given)))
    return ((args[0], params, *args[2:]), kwargs) if args[1:] else (args, {**kwargs, "params": params})
