"""A model file's multimodal processor, with the overrides and the dummy inputs of an earlier release."""

from __future__ import annotations

import inspect
import types
from typing import Any

from aliasing.libraries import ON_DEMAND, declare, fix
from aliasing.patching import members
from aliasing.patching.callees import accepted_keywords
from aliasing.patching.edits import Edits, Found
from aliasing.patching.fixes import CALLERS, OLD_PLUGINS, PLUGINS
from aliasing.patching.members import Member
from aliasing.patching.wrappers import Function, on_subclass, wrap
from aliasing.plan.change import Arguments, Derived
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
    "three-results-of-processing",
    _PROCESSOR,
    last="0.28.0",
    audience=PLUGINS,
    patch="model_files",
    example="prompt_ids, info, _ = super()._cached_apply_hf_processor(inputs, timing)",
    setup=True,
)
def refuse_three_results(found: Found, edits: Edits) -> None:
    """``_cached_apply_hf_processor`` gave three results. An override that does more than pass them on is refused."""
    name = "_cached_apply_hf_processor"
    message = (
        f"{name} gave (prompt_ids, mm_info, is_update_applied) until release {refuse_three_results.change.last}. "
        "It now gives one record, and vLLM always applies the prompt's updates itself. Port the override."
    )

    def check(wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
        try:
            result = wrapped(*args, **kwargs)
        except ValueError as error:
            if str(error).startswith("too many values to unpack (expected 3"):
                raise TypeError(message) from error
            raise
        if type(result) is tuple:
            raise TypeError(message)
        return result

    def adapt(cls: type) -> None:
        if name in vars(cls) and refuse_three_results.is_for(PACKAGES.of_class(cls)):
            wrap(cls, name, check, edits)

    on_subclass(found.value, adapt, edits)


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


_UNPARSED = "_aliasing_unparsed"


def _parsed(data: Any, given: Arguments) -> Arguments:
    from vllm.multimodal.parse import MultiModalDataParser

    items = MultiModalDataParser().parse_mm_data(data)
    vars(items)[_UNPARSED] = data
    return {"mm_data_items": Derived(items)}


inputs = declare("vllm.multimodal.profiling:ProcessorInputs", ON_DEMAND)
_example = "ProcessorInputs(prompt='a', mm_data={})"
inputs.translate("mm_data", "0.15.1", "mm_data_items, which are parsed", adapter=_parsed, example=_example)
inputs.translate("mm_items", "0.16.0", "mm_data_items", example="ProcessorInputs(prompt='a', mm_items={})")
_example = "ProcessorInputs(prompt=[1], mm_data_items={}, tokenization_kwargs={})"
inputs.drop("tokenization_kwargs", "0.28.0", "the prompt is tokenized before", {}, example=_example)

_DUMMIES = "get_dummy_processor_inputs"
builder = declare("vllm.multimodal.profiling:BaseDummyInputsBuilder", "model_files")
_example = f"def {_DUMMIES}(self, seq_len, mm_counts): ..."
builder.of("attribute").translate(_DUMMIES, "0.30.0", "the processor's get_dummy_inputs", by_hook=True)


@fix(
    "own-dummy-inputs",
    f"{_PROCESSOR}.get_dummy_inputs",
    last="0.30.0",
    audience=PLUGINS,
    patch="model_files",
    example=_example,
)
def use_own_dummies(wrapped: Function, processor: Any, seq_len: int, mm_counts: Any, mm_options: Any) -> Any:
    """The inputs that a model is profiled with came from its builder's ``get_dummy_processor_inputs``."""
    own, info = processor.dummy_inputs, processor.info
    if not _defines(own, _DUMMIES) or not use_own_dummies.is_for(PACKAGES.of_class(type(own))):
        return wrapped(processor, seq_len, mm_counts, mm_options)
    build = getattr(own, _DUMMIES)
    made = build(seq_len, mm_counts, *[mm_options] * ("mm_options" in accepted_keywords(build)))
    if data := getattr(made.mm_data_items, _UNPARSED, None):  # The model's own parser knows its sampling rate.
        made.mm_data_items = info.parse_mm_data(data, validate=False)
    if isinstance(made.prompt, str):
        made.prompt = info.ctx.tokenizer.encode(made.prompt) if made.prompt else []
    return made


@fix(
    "dummy-inputs-of-the-base",
    builder.path,
    last="0.30.0",
    audience=CALLERS,
    patch="model_files",
    example=f"super().{_DUMMIES}(seq_len, mm_counts, mm_options)",
    setup=True,
)
def serve_dummies(found: Found, edits: Edits) -> None:
    """A builder made them of its text and its media."""

    def build(own: Any, seq_len: int, mm_counts: Any, mm_options: Any = None) -> Any:
        from vllm.multimodal.processing import BaseMultiModalProcessor

        owner = types.SimpleNamespace(dummy_inputs=own, info=own.info)
        return inspect.unwrap(BaseMultiModalProcessor.get_dummy_inputs)(owner, seq_len, mm_counts, mm_options or {})

    members.add(found.value, Member(_DUMMIES, serve_dummies.change.last, build.__get__), edits)
