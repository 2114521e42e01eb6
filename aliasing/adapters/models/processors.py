"""A model file's multimodal processor, with the overrides of an earlier release."""

from __future__ import annotations

from typing import Any

from aliasing import behaviours
from aliasing.changes import models
from aliasing.patching.callees import accepted_keywords
from aliasing.patching.edits import Edits, Found, NotNeeded
from aliasing.patching.wrappers import Function, wrap_method, wraps

_CALL = "_call_hf_processor"


def adapt(found: Found, edits: Edits) -> None:
    base = found.value
    if hasattr(base, "_get_data_parser"):
        raise NotNeeded("this vLLM's processors are as they were")
    has_new_call = "hf_data" in accepted_keywords(getattr(base, _CALL, None))

    def __init_subclass__(cls: Any, /, **kwargs: Any) -> None:
        super(base, cls).__init_subclass__(**kwargs)
        if has_new_call and _CALL in vars(cls):
            is_old = "mm_data" in accepted_keywords(own := vars(cls)[_CALL])
            edits.set(cls, _CALL, _called_the_new_way(own) if is_old else _called_the_old_way(own))

    edits.set(base, "__init_subclass__", classmethod(__init_subclass__))
    wrap_method(base, "__init__", edits, _with_old_parts)
    if has_new_call:
        wrap_method(base, _CALL, edits, _called_the_old_way)


def _with_old_parts(init: Function) -> Function:
    @wraps(init)
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        init(self, *args, **kwargs)
        own = {name for each in type(self).__mro__ if not each.__module__.startswith("vllm.") for name in vars(each)}
        is_old = own and behaviours.restores(models.TEXT, behaviours.origin_of(type(self)))
        if is_old and "_get_hf_mm_text" not in own and hasattr(self, "_get_hf_mm_text"):
            self._get_hf_mm_text = lambda mm_counts: self.dummy_inputs.get_dummy_text(mm_counts)
        if "_get_data_parser" in own:
            self.data_parser = self.info.data_parser = parser = self._get_data_parser()
            self.info.get_data_parser = lambda: parser

    return __init__


def _called_the_new_way(old: Function) -> Function:
    takes_options = "tok_kwargs" in accepted_keywords(old)

    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        if len(args) != 2 or isinstance(args[0], str):
            return old(self, *args, **kwargs)
        data = {"audios" if name == "audio" else name: value for name, value in args[0].items()}
        options = dict(args[1])
        rest = [{"truncation": options.pop("truncation", False)}] if takes_options else []
        return old(self, data.pop("text", ""), data, options, *rest)

    return call


def _called_the_old_way(new: Function) -> Function:
    @wraps(new)
    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        if "prompt" not in kwargs and not (args and isinstance(args[0], str)):
            return new(self, *args, **kwargs)
        given = {**dict(zip(("prompt", "mm_data", "mm_kwargs", "tok_kwargs"), args, strict=False)), **kwargs}
        return new(
            self, {"text": given["prompt"], **given["mm_data"]}, {**given["mm_kwargs"], **given.get("tok_kwargs", {})}
        )

    return call
