"""Notes each sequence as the V1 engine's front end admits it and as it ends."""

from __future__ import annotations

import copy
from typing import Any

from aliasing.patching.wrappers import Function
from aliasing.tools.recording import describe, evidence, file, forcing, media, scoring
from aliasing.tools.recording.notes import ATTRIBUTE, RIVALS, EngineNotes, RequestNotes, by_name, check_samples


def admit(wrapped: Function, *args: Any, **kwargs: Any) -> Any:
    """The engine's core is sent the request after this, so it gets the parameters that are set here."""
    given, recording = by_name(wrapped, args, kwargs), file.current()
    processor, request = given["self"], given["request"]
    engine: EngineNotes | None = getattr(processor, ATTRIBUTE, None)
    if engine is None or request.request_id in processor.request_states:  # It is more input for a running request.
        return wrapped(*args, **kwargs)
    asked = used = request.sampling_params
    ids = request.prompt_token_ids
    prompt = ids.tolist() if hasattr(ids, "tolist") else list(map(int, ids or ()))
    if asked is not None and recording.is_greedy:
        check_samples(getattr(given.get("parent_req"), "n", 1))
        used = engine.made_greedy(asked, prompt)
    result = wrapped(*args, **kwargs)
    if recording.is_open or engine.old_run:
        state = processor.request_states[request.request_id]
        params = request.pooling_params if asked is None else asked
        notes = RequestNotes(engine, prompt, params, request.lora_request, media.of_request(request))
        setattr(state, ATTRIBUTE, notes)
        if request.lora_request:
            notes.entry["adapter"] = evidence.adapter_key(request.request_id, request.lora_request)
        used = copy.copy(used)  # The samples of one request share theirs.
        if used is not None:
            _listen(state, notes, used)
        if engine.old_run and (old := engine.old_run.take(notes.entry, notes.parameters_key)):
            notes.entry["replays"] = [old.engine, old.arrival]
            if used is not None and max(old.tokens, default=0) < engine.vocabulary:
                head = engine.id, notes.entry["arrival"], state.prompt_len, not used.temperature
                used.extra_args = {**(used.extra_args or {}), forcing.KEY: forcing.pack(*head, old.tokens)}
    request.sampling_params = used
    return result


def _listen(state: Any, notes: RequestNotes, params: Any) -> None:
    """Ask for the log-probabilities that the recording needs, unseen by the program."""
    rivals = 0 if params.temperature else RIVALS
    names_tokens = bool(getattr(params, "logprob_token_ids", None))
    is_asked = params.logprobs is not None or names_tokens
    state.logprobs_processor = _Listener(state.logprobs_processor, notes, is_asked, 0 if names_tokens else rivals)
    if not names_tokens and (params.logprobs is None or 0 <= params.logprobs < rivals):
        params.logprobs = rivals
    if not is_asked and params.prompt_logprobs is None:
        params.extra_args = {**(params.extra_args or {}), scoring.UNASKED: b""}


class _Listener:
    """Stands before a request's LogprobsProcessor, which makes text of every candidate and would be slow."""

    def __init__(self, own: Any, notes: RequestNotes, is_asked: bool, rivals: int) -> None:
        self._own, self._notes, self._is_asked, self._rivals = own, notes, is_asked, rivals

    def __getattr__(self, name: str) -> Any:
        return getattr(self._own, name)

    def update_from_output(self, output: Any, *of_the_step: Any) -> None:
        """From 0.36.0 the log-probabilities of a whole step come beside the output, with its place among them."""
        notes, width = self._notes, self._rivals + 1
        if of_the_step:
            packed, place = of_the_step
            rows = packed and packed.slice_request(place)
        else:
            rows = output.new_logprobs
        if rows is not None:  # The chosen token comes first in each. A stop string may have cut the tokens short.
            for _, ids, values in zip(output.new_token_ids, rows[0], rows[1], strict=False):
                notes.logprobs.append(float(values[0]))
                if self._rivals:
                    notes.top.append((list(map(int, ids[:width])), list(map(float, values[:width]))))
            if not self._is_asked and not of_the_step:  # The later releases pass over those that were not asked for.
                output.new_logprobs = None
        if output.new_prompt_logprobs_tensors is not None:  # The first token of a prompt has none.
            notes.prompt_logprobs = [0.0, *map(describe.number, output.new_prompt_logprobs_tensors[1][:, 0].tolist())]
        self._own.update_from_output(output, *of_the_step)


def end(wrapped: Function, *args: Any, **kwargs: Any) -> Any:
    given = by_name(wrapped, args, kwargs)
    state, reason = given["self"], given["finish_reason"]
    if reason is not None and str(reason) != "abort" and (notes := vars(state).pop(ATTRIBUTE, None)):
        if given.get("pooling_output") is not None:
            notes.write_pooled(given["pooling_output"])
        else:
            text = getattr(state.detokenizer, "output_text", "")
            notes.write_generated(state.detokenizer.output_token_ids, text, str(reason))
    return wrapped(*args, **kwargs)
