"""The tokenizers of ``LLM``, ``LLMEngine`` and ``AsyncLLM``."""

from __future__ import annotations

import inspect
import os
from collections.abc import Generator
from typing import Any, NoReturn

from aliasing import libraries
from aliasing.libraries import fix
from aliasing.patching.callees import note_use
from aliasing.patching.edits import Edits, Found
from aliasing.patching.fixes import CALLERS, OLD_CALLERS, WORK, always
from aliasing.patching.wrappers import Function, wrap
from aliasing.plan.change import Arguments, Refused


def same_tokenizer(request: Any, given: Arguments) -> Arguments:
    path = request.lora_path
    if not os.path.isdir(path) or any(name.startswith("tokenizer") for name in os.listdir(path)):
        raise Refused(f"{path} may hold a tokenizer of its own")
    return {}


_ENGINES = "vllm.v1.engine.async_llm:AsyncLLM", "vllm.v1.engine.llm_engine:LLMEngine"


@fix(
    "awaited-tokenizer",
    _ENGINES[0],
    last="0.14.1",
    audience=CALLERS,
    patch="llm",
    example="tokenizer = await engine.get_tokenizer()",
    early=True,
    needs=lambda found: not inspect.iscoroutinefunction(found.value.get_tokenizer),
    setup=True,
)
def awaitable_tokenizer(found: Found, edits: Edits) -> None:
    """``get_tokenizer`` was a coroutine. So the tokenizer becomes one too, which gives itself at once."""

    def get_tokenizer(wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
        cls = type(tokenizer := wrapped(*args, **kwargs))
        if hasattr(cls, "decode") and not hasattr(cls, "__await__") and awaitable_tokenizer.is_asked_for():
            for name in ("__await__", "send", "throw", "close"):
                edits.set(cls, name, vars(_Finished)[name])
        return tokenizer

    wrap(found.value, "get_tokenizer", get_tokenizer, edits)


class _Finished:
    """All that ``await`` and ``asyncio.run`` ask of a coroutine."""

    def __await__(self) -> Generator[None, None, Any]:
        note_use(libraries.named("await AsyncLLM.get_tokenizer()"))
        yield from ()
        return self

    def send(self, value: None) -> None:
        return self.__await__().send(value)

    def throw(self, error: BaseException, *rest: Any) -> NoReturn:
        raise error

    def close(self) -> None:
        """Nothing is running."""


class TokenizerGroup:
    """What an engine's ``tokenizer`` was. Anything else is asked of the tokenizer itself."""

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer

    def get_lora_tokenizer(self, lora_request: Any = None) -> Any:
        if lora_request is not None:
            same_tokenizer(lora_request, {})
        return self.tokenizer

    async def get_lora_tokenizer_async(self, lora_request: Any = None) -> Any:
        return self.get_lora_tokenizer(lora_request)

    def encode(self, prompt: str, request_id: Any = None, lora_request: Any = None, **options: Any) -> Any:
        given = {name: value for name, value in options.items() if value is not None}
        return self.get_lora_tokenizer(lora_request).encode(prompt, **given)

    async def encode_async(self, *args: Any, **kwargs: Any) -> Any:
        return self.encode(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "tokenizer"), name)


@fix(
    "tokenizer-group",
    *(f"{path}.tokenizer" for path in _ENGINES),
    last="0.10.2",
    audience=OLD_CALLERS,
    patch="llm",
    example="llm.llm_engine.tokenizer.tokenizer",
)
def serve_group(wrapped: Function, engine: Any) -> Any:
    """An engine's tokenizer was a group, with the tokenizer inside."""
    tokenizer = wrapped(engine)
    return None if tokenizer is None else TokenizerGroup(tokenizer)


_REGISTRY = "vllm.tokenizers.registry"


@fix(
    "slow-tokenizer-mode",
    f"{_REGISTRY}:resolve_tokenizer_args",
    f"{_REGISTRY}:cached_resolve_tokenizer_args",
    last="0.34.0",
    audience=WORK,
    patch="llm",
    example='LLM(model, tokenizer_mode="slow")',
    needs=always,
)
def take_slow_mode(wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
    """There was a slow mode. transformers 5 has one tokenizer for each model."""
    if kwargs.get("tokenizer_mode") == "slow":
        kwargs |= {"tokenizer_mode": "hf", "use_fast": False}
    return wrapped(*args, **kwargs)
