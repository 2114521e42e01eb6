"""The methods of ``LLM`` and ``AsyncLLM`` whose defaults and accepted values have changed."""

from __future__ import annotations

import copy
from collections.abc import AsyncIterator, Sequence
from typing import Any

from aliasing.imports.locate import locate
from aliasing.libraries import fix, resolvers
from aliasing.libraries.vllm import pooling
from aliasing.patching.callees import accepted_keywords
from aliasing.patching.edits import Found
from aliasing.patching.fixes import CALLERS, OLD_WORK, WORK, always
from aliasing.patching.wrappers import Function
from aliasing.runtime import callers, notices

_LLM = "vllm.entrypoints.llm:LLM"


@fix(
    "chat-template-arguments",
    f"{_LLM}.chat",
    last="0.14.1",
    audience=OLD_WORK,
    patch="llm",
    example='llm.chat(messages, chat_template_kwargs={"add_generation_prompt": False})',
)
def template_arguments_win(wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
    """``chat_template_kwargs`` outranked the call's own arguments."""
    own = kwargs.get("chat_template_kwargs") or {}
    both = own.keys() & {"add_generation_prompt", "continue_final_message", "tools"}
    return wrapped(*args, **kwargs | {name: own[name] for name in both})


def _with_special_tokens(params: Any) -> Any:
    if getattr(params, "skip_special_tokens", False):
        params = copy.copy(params)
        params.skip_special_tokens = False
    return params


@fix(
    "text-of-a-beam",
    f"{_LLM}.beam_search",
    last="0.29.0",
    audience=OLD_WORK,
    patch="llm",
    example="llm.beam_search(prompts, params)",
)
def beams_keep_special_tokens(wrapped: Function, llm: Any, prompts: Any, params: Any, *args: Any, **kwargs: Any) -> Any:
    """A beam's text had the special tokens."""
    return wrapped(llm, prompts, _with_special_tokens(params), *args, **kwargs)


_BEAMS = "vllm.entrypoints.generate.beam_search.online:BeamSearchOnlineMixin"
_SERVICE = "vllm.entrypoints.openai.serving_engine:OpenAIServing"


async def beam_search(engine: Any, prompt: Any, request_id: str, params: Any, **kwargs: Any) -> AsyncIterator[Any]:
    """Of ``AsyncLLM``. The server has it now, and needs of its owner only the engine."""
    has_mixin = locate(_BEAMS.partition(":")[0])
    owner: Any = object.__new__(resolvers.fetch(_BEAMS if has_mixin else _SERVICE))
    for part in ("renderer", "input_processor", "processor"):
        vars(owner)[part] = getattr(engine, part, None)
    owner.engine_client = engine
    if hasattr(owner.renderer, "render_cmpl_async"):  # Before that, it took the prompt as it was.
        from vllm.renderers.inputs.preprocess import parse_model_prompt

        (prompt,) = await engine.renderer.render_cmpl_async([parse_model_prompt(engine.model_config, prompt)])
    params = _with_special_tokens(params) if beams_keep_special_tokens.is_asked_for() else params
    async for output in owner.beam_search(prompt, request_id, params, **kwargs):
        yield output


@fix(
    "prompts-to-score",
    f"{_LLM}.score",
    last="0.15.1",
    audience=CALLERS,
    patch="llm",
    example='llm.score({"prompt": "a"}, {"prompt": "b"})',
    early=True,
    needs=always,
)
def score_prompts(wrapped: Function, llm: Any, /, *args: Any, **kwargs: Any) -> Any:
    """It took prompts as well as texts, and earlier also ``text_1`` and ``text_2`` by keyword."""
    for name in (name for name in ("text_1", "text_2") if name in kwargs):
        notices.legacy_use(f"LLM.score({name}=)", "a positional argument")
        args = (*args, kwargs.pop(name))
    return wrapped(llm, *(_texts(llm, each) for each in args), **kwargs)


def _texts(owner: Any, data: Any) -> Any:
    if isinstance(data, list):
        return [_texts(owner, each) for each in data]
    if isinstance(data, dict) and data.keys() == {"prompt_token_ids"}:
        return owner.get_tokenizer().decode(data["prompt_token_ids"])
    return data["prompt"] if isinstance(data, dict) and data.keys() == {"prompt"} else data


@fix(
    "classify-with-a-cross-encoder",
    f"{_LLM}.classify",
    last="0.13.0",
    audience=OLD_WORK,
    patch="llm",
    example="cross_encoder.classify(texts)",
)
def classify_gives_probabilities(wrapped: Function, llm: Any, /, *args: Any, **kwargs: Any) -> Any:
    """It gave probabilities. sentence-transformers' activation for a cross-encoder applied to ``score`` alone."""
    config = llm.llm_engine.model_config.hf_config
    named = getattr(config, "sentence_transformers", {}).get("activation_fn")
    named = named or getattr(config, "sbert_ce_default_activation_function", None) or ""
    outputs = wrapped(llm, *args, **kwargs)
    if not named.endswith("Identity") or config.problem_type:
        return outputs
    import torch

    params = kwargs.get("pooling_params")
    for each, own in zip(outputs, params if isinstance(params, Sequence) else [params] * len(outputs), strict=True):
        if all(
            pooling.kept_aside(one, "activation") is not False and getattr(one, "use_activation", None) is not False
            for one in (own, llm.model_config.pooler_config)
        ):
            logits = torch.tensor(each.outputs.probs)
            each.outputs.probs = (logits.sigmoid() if len(logits) == 1 else logits.softmax(0)).tolist()
    return outputs


def _has_new_encode(found: Found) -> bool:
    return "truncate_prompt_tokens" not in accepted_keywords(found.value.encode)


@fix(
    "truncation-in-encode",
    f"{_LLM}.encode",
    last="0.10.2",
    audience=OLD_WORK,
    patch="llm",
    example='llm.embed({"prompt_token_ids": ids}, truncate_prompt_tokens=8)',
    early=True,
    needs=_has_new_encode,
)
def token_ids_stay_whole(wrapped: Function, llm: Any, prompts: Any, *args: Any, **kwargs: Any) -> Any:
    """Truncation applied to text, and not to token ids."""
    options = kwargs.get("tokenization_kwargs") or {}
    batch = prompts if isinstance(prompts, list) else [prompts]
    if options.get("truncate_prompt_tokens") and all(
        isinstance(each, dict) and "prompt_token_ids" in each for each in batch
    ):
        kwargs["tokenization_kwargs"] = {**options, "truncate_prompt_tokens": None}
    return wrapped(llm, prompts, *args, **kwargs)


@fix(
    "encode-with-no-task",
    f"{_LLM}.encode",
    last="0.11.0",
    audience=WORK,
    patch="llm",
    example="llm.encode(prompts)",
    early=True,
    needs=_has_new_encode,
)
def choose_a_task(wrapped: Function, llm: Any, prompts: Any, *args: Any, **kwargs: Any) -> Any:
    """The task could be left out, or be "encode". One is chosen by the model, as vLLM did."""
    if (task := kwargs.get("pooling_task")) in (None, "encode"):
        kwargs["pooling_task"] = _task_for(llm, task)
    return [] if isinstance(prompts, list) and not prompts else wrapped(llm, prompts, *args, **kwargs)


def _task_for(owner: Any, given: str | None) -> str | None:
    """The old "encode" gave a result for each token. It was the default from 0.10.0 to 0.11.0."""
    order = ("embed", "token_classify", "token_embed")[given is not None :]
    chosen = getattr(owner, "pooling_task", None)
    task = next((each for each in (chosen, *order) if each in order and each in owner.supported_tasks), given)
    may_differ = task == "embed" and not callers.behind().predates("0.9.2")
    message = "LLM.encode() gives embeddings here. From vLLM 0.10.0 to 0.11.0 it gave a softmax for each token."
    notices.legacy_use(
        f"LLM.encode(pooling_task={given!r})", f"{task!r}", message=message * may_differ, always_warn=may_differ
    )
    return task
