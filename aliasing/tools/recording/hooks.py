"""Notes each sequence as an engine's front end admits it and as it ends."""

from __future__ import annotations

import copy
import functools
import itertools
import os
import uuid
from collections.abc import Callable
from types import ModuleType
from typing import Any

from aliasing.patching.edits import Edits, NotNeeded
from aliasing.patching.tracker import Patch
from aliasing.patching.wrappers import Function, member_of, wraps
from aliasing.tools.recording import describe
from aliasing.tools.recording.file import Recording

#: How many rivals of each greedy token are asked for, unseen by the program. They tell a near tie.
_RIVALS = 2
_KNOWN_PARAMETERS = 256
_NOTES = "_aliasing_notes"

_arrivals = itertools.count()
_written: dict[str, str] = {}


@functools.cache
def _recording() -> Recording:
    return Recording(os.environ["ALIASING_RECORD"])


class _Notes:
    def __init__(self, front: Any, prompt: Any, params: Any, lora: Any) -> None:
        self.front, self.prompt, self.params = front, list(prompt or ()), params
        self.lora, self.arrival = getattr(lora, "lora_name", None), next(_arrivals)
        self.top: list[list[Any]] = []

    def write(self, **output: Any) -> None:
        engine, tokenizer = self.front
        entries, key = [], repr(self.params.__reduce__()[1:]) if hasattr(self.params, "__struct_fields__") else ""
        if not key or key not in _written:
            if len(_written) >= _KNOWN_PARAMETERS:
                _written.clear()
            values = describe.parameters(self.params)
            _written[key] = describe.digest(values)
            entries.append({"kind": "parameters", "id": _written[key], "values": values})
        ids = {"engine": engine, "parameters": _written[key], "arrival": self.arrival, "lora": self.lora}
        prompt = {"prompt": self.prompt, "prompt_text": tokenizer.decode(self.prompt) if tokenizer else ""}
        _recording().add(*entries, {"kind": "request", **ids, **prompt, **output})


def _greedy(params: Any) -> Any:
    params = copy.copy(params)
    params.temperature, params.top_p, params.min_p, params.seed = 0.0, 1.0, 0.0, None
    params.top_k = type(params)().top_k
    vars(params).pop("sampling_type", None)
    return params


def _noting_engine(init: Function) -> Function:
    @wraps(init)
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        init(self, *args, **kwargs)
        name = uuid.uuid4().hex[:12]
        _recording().add({"kind": "engine", "id": name, **describe.engine(self)})
        is_v1 = type(getattr(self, "output_processor", None)).__module__.startswith("vllm.v1.")
        (self.output_processor if is_v1 else self)._aliasing_front = name, describe.tokenizer_of(self)

    return __init__


# The V1 engine.


def _admitting(add: Function) -> Function:
    @wraps(add)
    def add_request(self: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        result, params = add(self, request, *args, **kwargs), request.sampling_params
        if params is not None and _recording().is_greedy:  # The engine's core has yet to be sent it.
            request.sampling_params = _greedy(params)
        if _recording().is_open and hasattr(self, "_aliasing_front"):
            state = self.request_states[request.request_id]
            notes = _Notes(
                self._aliasing_front, request.prompt_token_ids, params or request.pooling_params, request.lora_request
            )
            setattr(state, _NOTES, notes)
            if params is not None and (params.logprobs is not None or not request.sampling_params.temperature):
                state.logprobs_processor = _Listener(state.logprobs_processor, notes, params.logprobs is None)
                if 0 <= (params.logprobs or 0) < _RIVALS and not getattr(params, "logprob_token_ids", None):
                    request.sampling_params = copy.copy(request.sampling_params)
                    request.sampling_params.logprobs = _RIVALS
        return result

    return add_request


class _Listener:
    """Stands before a request's LogprobsProcessor, which makes text of every candidate and would be slow."""

    def __init__(self, own: Any, notes: _Notes, is_unasked: bool) -> None:
        self._own, self._top, self._is_unasked = own, notes.top, is_unasked

    def __getattr__(self, name: str) -> Any:
        return getattr(self._own, name)

    def update_from_output(self, output: Any) -> None:
        if output.new_logprobs is not None:
            rows = (each.tolist() if hasattr(each, "tolist") else each for each in output.new_logprobs[:2])
            self._top += ([ids[: _RIVALS + 1], values[: _RIVALS + 1]] for ids, values in zip(*rows, strict=True))
            if self._is_unasked:
                output.new_logprobs = None
        self._own.update_from_output(output)


def _ending(make: Function) -> Function:
    names = make.__code__.co_varnames
    position = names.index("finish_reason") - 1

    @wraps(make)
    def make_request_output(self: Any, *args: Any, **kwargs: Any) -> Any:
        reason = args[position] if len(args) > position else kwargs["finish_reason"]
        if reason is not None and str(reason) != "abort" and (notes := vars(self).pop(_NOTES, None)):
            pooled = {**dict(zip(names[1:], args, strict=False)), **kwargs}.get("pooling_output")
            notes.write(
                **({"pooled": describe.pooled(pooled)} if pooled is not None else _generated(self, notes, reason))
            )
        return make(self, *args, **kwargs)

    return make_request_output


def _generated(state: Any, notes: _Notes, reason: Any) -> dict[str, Any]:
    return {
        "tokens": list(state.detokenizer.output_token_ids),
        "text": getattr(state.detokenizer, "output_text", ""),
        "finish": str(reason),
        "top": [[ids, list(map(describe.number, values))] for ids, values in notes.top],
        "prompt_logprobs": describe.chosen(notes.prompt, state.logprobs_processor.prompt_logprobs or ()),
    }


# The V0 engine.


def _grouping(create: Function) -> Function:
    @wraps(create)
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
        group = create(self, *args, **kwargs)
        params = group.sampling_params
        if params is not None and _recording().is_greedy:
            group.sampling_params = _greedy(params)
            if params.n > 1:  # Its greedy sampler takes only one sequence.
                group.sampling_params.temperature, group.sampling_params.top_k = 1.0, 1
        if _recording().is_open:
            notes = _Notes(
                self._aliasing_front, group.prompt_token_ids, params or group.pooling_params, group.lora_request
            )
            setattr(group, _NOTES, notes)
        return group

    return wrapper


def _ending_group(create: Function) -> Function:
    @wraps(create)
    def wrapper(group: Any, *args: Any, **kwargs: Any) -> Any:
        if group.is_finished() and (notes := vars(group).pop(_NOTES, None)):
            if group.sampling_params is None:
                notes.write(
                    pooled=describe.pooled(
                        getattr(group, "pooled_data", None) if hasattr(group, "pooled_data") else group.embeddings
                    )
                )
            for sequence in group.get_seqs() if group.sampling_params else ():
                notes.write(**_of_sequence(sequence, group, notes))
        return create(group, *args, **kwargs)

    return wrapper


def _of_sequence(sequence: Any, group: Any, notes: _Notes) -> dict[str, Any]:
    tokens, top = list(sequence.get_output_token_ids()), []
    for token, found in zip(
        tokens, sequence.output_logprobs if notes.params.logprobs is not None else (), strict=False
    ):
        ids = [token, *sorted(found, key=lambda each: -found[each].logprob)[:_RIVALS]]
        top.append([ids, [describe.number(found[each].logprob) for each in ids]])
    return {
        "tokens": tokens,
        "text": sequence.output_text,
        "finish": type(sequence.status).get_finished_reason(sequence.status),
        "top": top,
        "prompt_logprobs": describe.chosen(notes.prompt, group.prompt_logprobs or ()),
    }


_HOOKS: dict[str, list[tuple[str, Callable[[Function], Function]]]] = {
    "vllm.v1.engine.llm_engine:LLMEngine": [("__init__", _noting_engine)],
    "vllm.v1.engine.async_llm:AsyncLLM": [("__init__", _noting_engine)],
    "vllm.v1.engine.output_processor:OutputProcessor": [("add_request", _admitting)],
    "vllm.v1.engine.output_processor:RequestState": [("make_request_output", _ending)],
    "vllm.engine.llm_engine:LLMEngine": [
        ("__init__", _noting_engine),
        ("_create_sequence_group_with_sampling", _grouping),
        ("_create_sequence_group_with_pooling", _grouping),
    ],
    "vllm.outputs:RequestOutputFactory": [("create", _ending_group)],
}


def patches() -> list[Patch]:
    return [
        Patch("record", path.partition(":")[0], functools.partial(_apply, path), builtin=True, excludable=False)
        for path in _HOOKS
    ]


def _apply(path: str, module: ModuleType, edits: Edits) -> None:
    cls = vars(module).get(path.partition(":")[2])
    if cls is None or cls.__module__ != module.__name__:
        raise NotNeeded("it is of the other engine")
    for method, wrap in _HOOKS[path]:
        home, name, member = member_of(cls, method)
        if member is not None:
            function = wrap(getattr(member, "__func__", member))
            edits.set(home, name, type(member)(function) if hasattr(member, "__func__") else function)
