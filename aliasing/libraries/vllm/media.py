"""A model file's multimodal processor, with the overrides of an earlier release."""

from __future__ import annotations

from typing import Any

from aliasing.libraries import fix
from aliasing.patching import members
from aliasing.patching.callees import accepted_keywords
from aliasing.patching.edits import Edits, Found
from aliasing.patching.fixes import CALLERS, OLD_PLUGINS, PLUGINS
from aliasing.patching.members import Member
from aliasing.patching.wrappers import Function, on_subclass, wrap
from aliasing.runtime import callers
from aliasing.runtime.packages import PACKAGES

_CALL = "_call_hf_processor"


_PROCESSING = "vllm.multimodal.processing"
_PROCESSOR = f"{_PROCESSING}:BaseMultiModalProcessor"


@fix(
    "own-data-parser",
    f"{_PROCESSOR}.__init__",
    last="0.15.1",
    audience=PLUGINS,
    patch="model_files",
    example="def _get_data_parser(self): ...",
)
def use_own_parser(wrapped: Function, processor: Any, /, *args: Any, **kwargs: Any) -> None:
    """A processor's ``_get_data_parser`` was called."""
    wrapped(processor, *args, **kwargs)
    if _defines(processor, "_get_data_parser") and use_own_parser.is_for(PACKAGES.of_class(type(processor))):
        processor.data_parser = processor.info.data_parser = parser = processor._get_data_parser()
        processor.info.get_data_parser = lambda: parser


@fix(
    "prompt-with-placeholders",
    f"{_PROCESSOR}.__init__",
    last="0.28.0",
    audience=OLD_PLUGINS,
    patch="model_files",
    example="def _call_hf_processor(self, prompt, mm_data, mm_kwargs, tok_kwargs): ...",
)
def give_a_prompt(wrapped: Function, processor: Any, /, *args: Any, **kwargs: Any) -> None:
    """``_call_hf_processor`` was called with a prompt, which had a placeholder for each item."""
    wrapped(processor, *args, **kwargs)
    is_inherited = hasattr(processor, "_get_hf_mm_text") and not _defines(processor, "_get_hf_mm_text")
    if is_inherited and give_a_prompt.is_for(PACKAGES.of_class(type(processor))):
        processor._get_hf_mm_text = lambda mm_counts: processor.dummy_inputs.get_dummy_text(mm_counts)


def _defines(processor: Any, name: str) -> bool:
    return not (members.definer(type(processor), name) or object).__module__.startswith(("vllm.", "builtins"))


@fix(
    "arguments-of-the-hf-call",
    _PROCESSOR,
    last="0.28.0",
    audience=PLUGINS,
    patch="model_files",
    example="super()._call_hf_processor(prompt, mm_data, mm_kwargs, tok_kwargs)",
    needs=lambda found: "hf_data" in accepted_keywords(getattr(found.value, _CALL, None)),
    setup=True,
)
def bridge_the_call(found: Found, edits: Edits) -> None:
    """``_call_hf_processor`` took the prompt apart from the media, in a call and in an override."""

    def adapt(cls: type) -> None:
        if _CALL in vars(cls):
            wrap(cls, _CALL, _call_old if "mm_data" in accepted_keywords(vars(cls)[_CALL]) else _call_new, edits)

    adapt(found.value)
    on_subclass(found.value, adapt, edits)


def _call_old(old: Function, processor: Any, /, *args: Any, **kwargs: Any) -> Any:
    if len(args) != 2 or isinstance(args[0], str):
        return old(processor, *args, **kwargs)
    data = {"audios" if name == "audio" else name: value for name, value in args[0].items()}
    options = dict(args[1])
    rest = [{"truncation": options.pop("truncation", False)}] if "tok_kwargs" in accepted_keywords(old) else []
    return old(processor, data.pop("text", ""), data, options, *rest)


def _call_new(new: Function, processor: Any, /, *args: Any, **kwargs: Any) -> Any:
    is_old = "prompt" in kwargs or (args and isinstance(args[0], str))
    if not is_old or callers.direct().is_current():
        return new(processor, *args, **kwargs)
    given = {**dict(zip(("prompt", "mm_data", "mm_kwargs", "tok_kwargs"), args, strict=False)), **kwargs}
    options = {**given["mm_kwargs"], **given.get("tok_kwargs", {})}
    return new(processor, {"text": given["prompt"], **given["mm_data"]}, options)


@fix(
    "generic-prompt-updates",
    f"{_PROCESSING}:PromptUpdateDetails",
    last="0.28.0",
    audience=CALLERS,
    patch="model_files",
    example="PromptUpdateDetails[list[int]]",
    setup=True,
)
def allow_subscripts(found: Found, edits: Edits) -> None:
    """The class was generic."""
    last = allow_subscripts.change.last
    members.add(found.value, Member("__class_getitem__", last, lambda own, cls: lambda item: cls), edits)
