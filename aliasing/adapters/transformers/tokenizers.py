"""A tokenizer's lost members, and the results that changed their shape."""

from __future__ import annotations

import inspect
from typing import Any

from aliasing import eras
from aliasing.adapters.transformers import members
from aliasing.patching.edits import Edits, Found
from aliasing.patching.wrappers import Function, wrap_method, wraps

_OPTIONS = ("add_special_tokens", "padding", "truncation", "max_length", "stride", "is_split_into_words")


class _Members:
    additional_special_tokens = members.renamed("extra_special_tokens")
    additional_special_tokens_ids = members.renamed("extra_special_tokens_ids")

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


def adapt(found: Found, edits: Edits) -> None:
    base = found.value
    members.restore(base, vars(_Members), edits)
    wrap_method(base, "__getattr__", edits, _hiding)
    wrap_method(base, "apply_chat_template", edits, _giving_ids)
    wrap_method(base, "batch_decode", edits, _decoding_each)
    old, new = "replace_additional_special_tokens", "replace_extra_special_tokens"
    wrap_method(base, "add_special_tokens", edits, lambda function: members.renaming(function, old, new))


def _hiding(fallback: Function) -> Function:
    """It answers with whatever the class holds under the name, also a descriptor that has just declined."""

    @wraps(fallback)
    def __getattr__(self: Any, key: str) -> Any:
        if isinstance(value := fallback(self, key), members.Lost):
            raise AttributeError(f"{type(self).__name__} has no attribute {key}")
        return value

    return __getattr__


def _giving_ids(apply: Function) -> Function:
    names = list(inspect.signature(apply).parameters)
    label = "apply_chat_template(return_dict=)"
    difference = "apply_chat_template(tokenize=True) gave ids, and now gives a dict."

    @wraps(apply)
    def apply_chat_template(*args: Any, **kwargs: Any) -> Any:
        given = {**dict(zip(names, args, strict=False)), **kwargs}
        has_chosen = "return_dict" in given or given.get("return_assistant_tokens_mask")
        if given.get("tokenize", True) and not has_chosen and eras.wants_old_default(label, difference):
            kwargs["return_dict"] = False
        return apply(*args, **kwargs)

    return apply_chat_template


def _decoding_each(decode: Function) -> Function:
    difference = "batch_decode of a flat list of ids gave a string for each id, and now gives one for all."

    @wraps(decode)
    def batch_decode(self: Any, sequences: Any, *args: Any, **kwargs: Any) -> Any:
        is_flat = getattr(sequences, "ndim", None) == 1 or (
            isinstance(sequences, list | tuple) and all(isinstance(each, int) for each in sequences)
        )
        if is_flat and len(sequences) != 1 and eras.wants_old_default("batch_decode(flat ids)", difference):
            return [self.decode([int(each)], *args, **kwargs) for each in sequences]
        return decode(self, sequences, *args, **kwargs)

    return batch_decode
