"""The tokenizers of ``LLM``, ``LLMEngine`` and ``AsyncLLM``."""

from __future__ import annotations

import functools
import inspect
import os
import sys
from collections.abc import Generator
from typing import Any, NoReturn

from aliasing import behaviours, changes
from aliasing.changes import llm
from aliasing.patching.callees import note_use
from aliasing.patching.edits import Edits, Found, NotNeeded
from aliasing.patching.wrappers import Function, wrap_method, wraps
from aliasing.plan.change import Arguments, Refused
from aliasing.runtime.written_for import CURRENT, ORIGINS


def same_tokenizer(request: Any, given: Arguments) -> Arguments:
    path = request.lora_path
    if not os.path.isdir(path) or any(name.startswith("tokenizer") for name in os.listdir(path)):
        raise Refused(f"{path} may hold a tokenizer of its own")
    return {}


def adapt_get_tokenizer(found: Found, edits: Edits) -> None:
    """It was a coroutine until 0.14.1. So the tokenizer becomes one too, which gives itself at once."""

    def wrap(get: Function) -> Function | None:
        @wraps(get)
        def get_tokenizer(*args: Any, **kwargs: Any) -> Any:
            cls = type(tokenizer := get(*args, **kwargs))
            is_plain = hasattr(cls, "decode") and not hasattr(cls, "__await__")
            if is_plain and ORIGINS.of(sys._getframe(1).f_globals).release != CURRENT:
                for name in ("__await__", "send", "throw", "close"):
                    edits.set(cls, name, vars(_Finished)[name])
            return tokenizer

        return None if inspect.iscoroutinefunction(get) else get_tokenizer

    wrap_method(found.value, "get_tokenizer", edits, wrap)


class _Finished:
    """All that ``await`` and ``asyncio.run`` ask of a coroutine."""

    def __await__(self) -> Generator[None, None, Any]:
        note_use(changes.named("await AsyncLLM.get_tokenizer()"))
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


def serve_group(found: Found, edits: Edits) -> None:
    own = vars(found.value).get("tokenizer")
    if not isinstance(own, property):
        raise NotNeeded("this vLLM's engine holds its tokenizer itself")

    def tokenizer(engine: Any) -> Any:
        value = own.__get__(engine)
        is_old = value is not None and behaviours.restores(llm.GROUP, ORIGINS.of(sys._getframe(1).f_globals))
        return TokenizerGroup(value) if is_old else value

    edits.set(found.value, "tokenizer", own.getter(tokenizer))


def take_slow_mode(found: Found, edits: Edits) -> None:
    """transformers 5 has one tokenizer for each model, and vLLM has since dropped the mode."""
    resolve = found.value

    @wraps(resolve)
    def resolve_tokenizer_args(*args: Any, **kwargs: Any) -> Any:
        if kwargs.get("tokenizer_mode") == "slow":
            kwargs |= {"tokenizer_mode": "hf", "use_fast": False}
        return resolve(*args, **kwargs)

    edits.rebind(*found, resolve_tokenizer_args)
    if hasattr(found.module, "cached_resolve_tokenizer_args"):
        edits.rebind(found.module, "cached_resolve_tokenizer_args", functools.lru_cache(resolve_tokenizer_args))
