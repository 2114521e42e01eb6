"""What the server's endpoints made of a request, where the request and the reply look as they always did."""

import copy
import dataclasses
import sys
from typing import Any

from aliasing.libraries import fix
from aliasing.patching.callees import accepted_keywords
from aliasing.patching.fixes import OLD_WORK
from aliasing.patching.wrappers import Function
from aliasing.runtime import callers

_OPENAI = "vllm.entrypoints.openai"


@fix(
    "cap-in-the-generation-config",
    "vllm.entrypoints.utils:get_max_tokens",
    last="0.16.0",
    audience=OLD_WORK,
    patch="serving",
    example='{"max_tokens": 4096}',
    needs=lambda found: "override_max_tokens" in accepted_keywords(found.value),
)
def cap_tokens(
    wrapped: Function,
    max_model_len: int,
    max_tokens: int | None,
    input_length: int,
    default_sampling_params: dict[str, Any],
    *args: Any,
    **kwargs: Any,
) -> Any:
    """``max_new_tokens`` in a checkpoint's generation_config.json was a cap on every request, and not a default."""
    most = wrapped(max_model_len, max_tokens, input_length, default_sampling_params, *args, **kwargs)
    return min(most, default_sampling_params.get("max_tokens") or most)


@fix(
    "end-of-embedded-token-ids",
    f"{_OPENAI}.protocol:EmbeddingCompletionRequest.build_tok_params",
    "vllm.entrypoints.pooling.pooling.protocol:PoolingCompletionRequest.build_tok_params",
    last="0.15.1",
    audience=OLD_WORK,
    patch="serving",
    example='{"input": [1, 2, 3], "truncate_prompt_tokens": 2}',
    needs=lambda found: "truncation_side" in found.value.model_fields,
)
def keep_the_last_ids(wrapped: Function, request: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Of token ids, the last were kept. A text is cut at its end, as it was."""
    params, given = wrapped(request, *args, **kwargs), getattr(request, "input", None)
    has_ids = isinstance(given, list) and not any(isinstance(each, str) for each in given)
    return dataclasses.replace(params, truncation_side="left") if has_ids and not params.truncation_side else params


_BY_TOKEN = ("token_embed", "token_classify")


@fix(
    "task-of-a-pooling-request",
    "vllm.entrypoints.pooling.pooling.serving:ServingPooling.get_io_processor",
    last="0.18.1",
    audience=OLD_WORK,
    patch="serving",
    example='POST /pooling {"input": "a"}',
)
def pool_each_token(wrapped: Function, service: Any, request: Any) -> Any:
    """From 0.10.0, ``/pooling`` gave a result for each token. It also took any task that the model has."""
    author, supported = callers.behind(), service.supported_tasks
    is_chosen = service.model_config.pooler_config.task is not None  # No old command line has that.
    task = request.task or next((each for each in _BY_TOKEN if each in supported), None)
    if is_chosen or task not in supported or task in (service.pooling_task, "plugin") or author.predates("0.9.2"):
        return wrapped(service, request)
    if request.task is None and author.predates("0.11.0"):
        raise ValueError(
            "Until vLLM 0.11.0, /pooling gave a softmax for each token, which this model no longer has. "
            f"Give the request a task, one of {', '.join(supported)}."
        )
    twins = vars(service).setdefault("_aliasing_by_task", {})
    if task not in twins:  # vLLM now sets a service up for one task, though its engine runs them all.
        build = sys.modules[wrapped.__module__].init_pooling_io_processors
        twin = twins[task] = copy.copy(service)
        twin.pooling_task = task
        twin.io_processors = build((task,), service.vllm_config, service.renderer, service.chat_template_config)
    return wrapped(twins[task], request)
