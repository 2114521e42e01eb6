"""A tokenizer's lost members, and the results that changed their shape."""

from __future__ import annotations

import functools
import inspect
import os
from contextvars import ContextVar
from typing import Any

from aliasing.libraries import declare, fix
from aliasing.libraries.transformers.parts.members import lost_members, renamed
from aliasing.patching.fixes import OLD_CALLERS, OLD_WORK, REQUESTS
from aliasing.patching.members import Member
from aliasing.patching.wrappers import Function
from aliasing.plan.releases import LAST_TRANSFORMERS_4 as LAST_4
from aliasing.runtime import callers

_OPTIONS = ("add_special_tokens", "padding", "truncation", "max_length", "stride", "is_split_into_words")


tokenizer = declare("transformers.tokenization_utils_base:PreTrainedTokenizerBase", "transformers", entries=())
tokenizer.method("add_special_tokens").translate(
    "replace_additional_special_tokens", LAST_4, "replace_extra_special_tokens"
)

_ADVICE = {
    **dict.fromkeys(("encode_plus", "batch_encode_plus"), "a call of the tokenizer"),
    "all_special_tokens_extended": "all_special_tokens",
    "special_tokens_map_extended": "special_tokens_map",
    "additional_special_tokens": "extra_special_tokens",
    "additional_special_tokens_ids": "extra_special_tokens_ids",
}


@lost_members(tokenizer, "tokenizer.batch_encode_plus(texts)", _ADVICE)
class _Members:
    """A tokenizer had more ways to encode, and other names for its special tokens."""

    additional_special_tokens = renamed("extra_special_tokens")
    additional_special_tokens_ids = renamed("extra_special_tokens_ids")

    def encode_plus(self: Any, text: Any, text_pair: Any = None, *options: Any, **named: Any) -> Any:
        return self(text, text_pair, **dict(zip(_OPTIONS[: len(options)], options, strict=True)), **named)

    def batch_encode_plus(self: Any, batch_text_or_text_pairs: Any, *options: Any, **named: Any) -> Any:
        return _Members.encode_plus(self, batch_text_or_text_pairs, None, *options, **named)

    @property
    def special_tokens_map_extended(self: Any) -> dict[str, Any]:
        tokens = {**self._special_tokens_map, "additional_special_tokens": self._extra_special_tokens}
        return {role: token for role, token in tokens.items() if token}

    @property
    def all_special_tokens_extended(self: Any) -> list[Any]:
        objects = {str(token): token for token in (*self._extra_special_tokens, *self._special_tokens_map.values())}
        return [objects.get(text, text) for text in self.all_special_tokens]


@fix(
    "lost-members-hidden",
    f"{tokenizer.path}.__getattr__",
    last=LAST_4,
    audience=REQUESTS,
    patch="transformers",
    example='hasattr(tokenizer, "encode_plus")',
)
def hide_lost_members(wrapped: Function, own: Any, name: str) -> Any:
    """Current code does not see them, though a tokenizer answers with whatever its class holds under a name."""
    if isinstance(value := wrapped(own, name), Member):
        raise AttributeError(f"{type(own).__name__} has no attribute {name}")
    return value


@fix(
    "chat-template-gives-ids",
    f"{tokenizer.path}.apply_chat_template",
    last=LAST_4,
    audience=OLD_CALLERS,
    patch="transformers",
    example="ids = tokenizer.apply_chat_template(messages)",
)
def give_ids(wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
    """``apply_chat_template`` gave ids, and now gives a dict unless it is given ``return_dict=False``."""
    given = {**dict(zip(_parameters(wrapped), args, strict=False)), **kwargs}
    if given.get("tokenize", True) and "return_dict" not in given and not given.get("return_assistant_tokens_mask"):
        kwargs["return_dict"] = False
    return wrapped(*args, **kwargs)


@functools.cache
def _parameters(function: Function) -> tuple[str, ...]:
    return tuple(inspect.signature(function).parameters)


@fix(
    "flat-ids-decoded-one-by-one",
    f"{tokenizer.path}.batch_decode",
    last=LAST_4,
    audience=OLD_CALLERS,
    patch="transformers",
    example="tokenizer.batch_decode([1, 2, 3])",
)
def decode_each(wrapped: Function, own: Any, sequences: Any, *args: Any, **kwargs: Any) -> Any:
    """``batch_decode`` of a flat list of ids gave a string for each id, and now gives one for all."""
    is_list = isinstance(sequences, list | tuple) and all(isinstance(each, int) for each in sequences)
    if (is_list or getattr(sequences, "ndim", None) == 1) and len(sequences) != 1:
        return [own.decode([int(each)], *args, **kwargs) for each in sequences]
    return wrapped(own, sequences, *args, **kwargs)


_WANTS_FAST: ContextVar[bool | None] = ContextVar("aliasing_wants_fast_tokenizer", default=None)


@fix(
    "fast-tokenizer-chosen",
    "transformers.models.auto.tokenization_auto:AutoTokenizer.from_pretrained",
    f"{tokenizer.path}.from_pretrained",
    last=LAST_4,
    audience=OLD_WORK,
    patch="transformers",
    example="AutoTokenizer.from_pretrained(path)",
)
def choose_fast(wrapped: Function, cls: type, /, *args: Any, **kwargs: Any) -> Any:
    """A tokenizer was fast or slow, by its class or by ``use_fast``, and only a fast one read ``tokenizer.json``."""
    if _WANTS_FAST.get() is not None:
        return wrapped(cls, *args, **kwargs)
    token = _WANTS_FAST.set(bool(kwargs.get("use_fast", True)) and not _is_named_slow(cls))
    try:
        return wrapped(cls, *args, **kwargs)
    finally:
        _WANTS_FAST.reset(token)


def _is_named_slow(cls: type) -> bool:
    """``GPT2Tokenizer`` and ``GPT2TokenizerFast`` are now one class, so only the caller's code tells them apart."""
    slow = next((base.__name__ for base in cls.__mro__ if base.__module__.startswith("transformers.models.")), "")
    return slow != "AutoTokenizer" and callers.name_in_use((f"{slow}Fast", slow)) == slow


@fix(
    "rules-of-tokenizer-json",
    "transformers.tokenization_utils_tokenizers:TokenizersBackend.convert_to_native_format",
    last=LAST_4,
    audience=REQUESTS,
    patch="transformers",
    example='AutoTokenizer.from_pretrained(path).encode("\\n\\n1.")',
)
def keep_rules_of_the_file(wrapped: Function, /, *args: Any, **settings: Any) -> Any:
    """A fast tokenizer normalized and split text as its ``tokenizer.json`` says. It now does as its class does."""
    arguments, path = wrapped(*args, **settings), settings.get("tokenizer_file")
    if not _WANTS_FAST.get() or "tokenizer_object" in arguments or not os.path.isfile(path or ""):
        return arguments
    from tokenizers import Tokenizer, normalizers

    saved, prefix_space = Tokenizer.from_file(path), settings.get("add_prefix_space")
    # In these cases the settings won over the file, as they do now.
    is_sentencepiece = str(settings.get("vocab_file")).endswith(".model")
    is_converted = settings.get("from_slow") or (is_sentencepiece and prefix_space is not None)
    if is_converted or isinstance(saved.normalizer, normalizers.BertNormalizer):
        return arguments
    if hasattr(saved.pre_tokenizer, "add_prefix_space"):
        saved.pre_tokenizer.add_prefix_space = bool(prefix_space)
    return {**arguments, "tokenizer_object": saved}
