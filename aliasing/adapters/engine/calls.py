"""The methods of ``LLM`` and ``AsyncLLM`` whose defaults and accepted values have changed."""

from __future__ import annotations

import copy
from collections.abc import AsyncIterator, Sequence
from typing import Any

from aliasing import behaviours
from aliasing.changes import llm
from aliasing.patching.callees import accepted_keywords
from aliasing.patching.edits import Edits, Found
from aliasing.patching.wrappers import Function, wrap_method, wraps
from aliasing.runtime import notices


def adapt_llm(found: Found, edits: Edits) -> None:
    for name, wrap in {"chat": _chat, "beam_search": _beams, "score": _score, "classify": _classify}.items():
        wrap_method(found.value, name, edits, wrap)
    if "truncate_prompt_tokens" not in accepted_keywords(found.value.encode):
        wrap_method(found.value, "encode", edits, _encode)


def _chat(call: Function) -> Function:
    @wraps(call)
    def chat(*args: Any, **kwargs: Any) -> Any:
        own = kwargs.get("chat_template_kwargs") or {}
        both = own.keys() & {"add_generation_prompt", "continue_final_message", "tools"}
        if both and behaviours.restores(llm.TEMPLATE_ARGUMENTS):
            kwargs |= {name: own[name] for name in both}
        return call(*args, **kwargs)

    return chat


def _with_special_tokens(params: Any) -> Any:
    if getattr(params, "skip_special_tokens", False) and behaviours.restores(llm.BEAM_TEXT):
        params = copy.copy(params)
        params.skip_special_tokens = False
    return params


def _beams(call: Function) -> Function:
    @wraps(call)
    def beam_search(self: Any, prompts: Any, params: Any, *args: Any, **kwargs: Any) -> Any:
        return call(self, prompts, _with_special_tokens(params), *args, **kwargs)

    return beam_search


async def beam_search(engine: Any, prompt: Any, request_id: str, params: Any, **kwargs: Any) -> AsyncIterator[Any]:
    """Of ``AsyncLLM``. The server has it now, and needs of its owner only the engine."""
    from vllm.entrypoints.generate.beam_search.online import BeamSearchOnlineMixin
    from vllm.renderers.inputs.preprocess import parse_model_prompt

    owner = BeamSearchOnlineMixin()
    owner.engine_client, owner.renderer = engine, engine.renderer
    (rendered,) = await engine.renderer.render_cmpl_async([parse_model_prompt(engine.model_config, prompt)])
    async for output in owner.beam_search(rendered, request_id, _with_special_tokens(params), **kwargs):
        yield output


def _score(call: Function) -> Function:
    @wraps(call)
    def score(self: Any, *args: Any, **kwargs: Any) -> Any:
        for name in (name for name in ("text_1", "text_2") if name in kwargs):
            notices.legacy_use(f"LLM.score({name}=)", "a positional argument")
            args = (*args, kwargs.pop(name))
        return call(self, *(_texts(self, each) for each in args), **kwargs)

    return score


def _texts(owner: Any, data: Any) -> Any:
    """Prompts were taken too."""
    if isinstance(data, list):
        return [_texts(owner, each) for each in data]
    if isinstance(data, dict) and data.keys() == {"prompt_token_ids"}:
        return owner.get_tokenizer().decode(data["prompt_token_ids"])
    return data["prompt"] if isinstance(data, dict) and data.keys() == {"prompt"} else data


def _classify(call: Function) -> Function:
    """sentence-transformers' activation for a cross-encoder applied to ``score`` alone."""

    @wraps(call)
    def classify(self: Any, *args: Any, **kwargs: Any) -> Any:
        config = self.llm_engine.model_config.hf_config
        named = getattr(config, "sentence_transformers", {}).get("activation_fn")
        named = named or getattr(config, "sbert_ce_default_activation_function", None) or ""
        outputs = call(self, *args, **kwargs)
        if named.endswith("Identity") and not config.problem_type and behaviours.restores(llm.CLASSIFY):
            import torch

            params = kwargs.get("pooling_params")
            for each, own in zip(
                outputs, params if isinstance(params, Sequence) else [params] * len(outputs), strict=True
            ):
                if all(getattr(one, "activation", None) is not False for one in (own, self.model_config.pooler_config)):
                    logits = torch.tensor(each.outputs.probs)
                    each.outputs.probs = (logits.sigmoid() if len(logits) == 1 else logits.softmax(0)).tolist()
        return outputs

    return classify


def _encode(call: Function) -> Function:
    @wraps(call)
    def encode(self: Any, prompts: Any, *args: Any, **kwargs: Any) -> Any:
        if (task := kwargs.get("pooling_task")) in (None, "encode"):
            kwargs["pooling_task"] = _task_for(self, task)
        if isinstance(prompts, list) and not prompts:
            return []
        options = kwargs.get("tokenization_kwargs") or {}
        batch = prompts if isinstance(prompts, list) else [prompts]
        is_tokenized = all(isinstance(each, dict) and "prompt_token_ids" in each for each in batch)
        if is_tokenized and options.get("truncate_prompt_tokens") and behaviours.restores(llm.TOKENS_WHOLE):
            kwargs["tokenization_kwargs"] = {**options, "truncate_prompt_tokens": None}
        return call(self, prompts, *args, **kwargs)

    return encode


def _task_for(owner: Any, given: str | None) -> str | None:
    """The old "encode" gave a result for each token. It was the default from 0.10.0 to 0.11.0."""
    order = ("embed", "token_classify", "token_embed")[given is not None :]
    chosen = getattr(owner, "pooling_task", None)
    task = next((each for each in (chosen, *order) if each in order and each in owner.supported_tasks), given)
    is_doubtful = task == "embed" and not behaviours.restores(llm.ENCODE)
    message = "LLM.encode() gives embeddings here. From vLLM 0.10.0 to 0.11.0 it gave a softmax for each token."
    notices.legacy_use(
        f"LLM.encode(pooling_task={given!r})", f"{task!r}", message=message * is_doubtful, always_warn=is_doubtful
    )
    return task
