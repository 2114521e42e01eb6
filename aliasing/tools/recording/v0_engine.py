"""Notes each sequence of the V0 engine, which can be recorded but replays nothing."""

from __future__ import annotations

from typing import Any

from aliasing.patching.wrappers import Function
from aliasing.tools.recording import describe, evidence, file
from aliasing.tools.recording.notes import ATTRIBUTE, RIVALS, RequestNotes, by_name, check_samples


def check(wrapped: Function, *args: Any, **kwargs: Any) -> Any:
    """Runs before a request for several samples is split into one for each."""
    check_samples(getattr(by_name(wrapped, args, kwargs)["params"], "n", 1))
    return wrapped(*args, **kwargs)


def admit(wrapped: Function, engine: Any, *args: Any, **kwargs: Any) -> Any:
    group, own = wrapped(engine, *args, **kwargs), getattr(engine, ATTRIBUTE)
    asked, prompt = group.sampling_params, list(group.prompt_token_ids)
    if asked is not None and file.current().is_greedy:
        group.sampling_params = own.made_greedy(asked, prompt)
    if file.current().is_open:
        notes = RequestNotes(own, prompt, asked or group.pooling_params, group.lora_request, media=[])
        setattr(group, ATTRIBUTE, notes)
        # The sampler sees a request's parameters, and logits that its processors have already changed.
        if asked is not None and asked.n == 1 and not asked.logits_processors:
            vars(group.sampling_params)[ATTRIBUTE] = notes
    return group


def sample(wrapped: Function, sampler: Any, logits: Any, sampling_metadata: Any) -> Any:
    """This engine's own log-probabilities come after temperature and penalties, so the model's are taken here."""
    if not file.current().is_open:
        return wrapped(sampler, logits, sampling_metadata)
    evidence.note_kernels(logits.device.type)
    logprobs = logits.float().log_softmax(-1)
    result = wrapped(sampler, logits, sampling_metadata)
    chosen = [
        (notes, group.sample_indices[0], output.samples[0].output_token, not group.sampling_params.temperature)
        for group, output in zip(sampling_metadata.seq_groups, result.outputs, strict=False)
        if output.samples and (notes := vars(group.sampling_params).get(ATTRIBUTE))
    ]
    values = logprobs[[each[1] for each in chosen], [each[2] for each in chosen]].tolist() if chosen else []
    best, best_ids = (each.tolist() for each in logprobs.topk(RIVALS))
    for (notes, row, token, is_greedy), value in zip(chosen, values, strict=True):
        notes.logprobs.append(value)
        if is_greedy:
            notes.top.append(([token, *best_ids[row]], [value, *best[row]]))
    return result


def end(wrapped: Function, group: Any, *args: Any, **kwargs: Any) -> Any:
    if group.is_finished() and (notes := vars(group).pop(ATTRIBUTE, None)):
        if group.sampling_params is None:
            notes.write_pooled(group.pooled_data if hasattr(group, "pooled_data") else group.embeddings)
        for sequence in group.get_seqs() if group.sampling_params else ():
            tokens, finish = sequence.get_output_token_ids(), type(sequence.status).get_finished_reason(sequence.status)
            del notes.logprobs[len(tokens) :], notes.top[len(tokens) :]  # The model may run a step ahead.
            notes.prompt_logprobs = describe.chosen(notes.entry["prompt"], group.prompt_logprobs or ())
            if finish != "abort":
                notes.write_generated(tokens, sequence.output_text, finish)
    return wrapped(group, *args, **kwargs)
