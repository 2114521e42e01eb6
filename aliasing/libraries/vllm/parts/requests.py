"""A field that a request has lost is honoured, or the request is rejected. vLLM would ignore it."""

from __future__ import annotations

import dataclasses
from typing import Any

from vllm import sampling_params

from aliasing.libraries.vllm import admission, protocol
from aliasing.libraries.vllm.parts.schemas import Data, amend
from aliasing.libraries.vllm.sampling import BEST_OF, Carried, with_extra
from aliasing.patching import members
from aliasing.patching.callees import note_use
from aliasing.patching.edits import Edits, Found
from aliasing.patching.fixes import is_restored
from aliasing.patching.members import Field
from aliasing.patching.wrappers import Function, wrap
from aliasing.plan.change import Change
from aliasing.runtime import callers


def _lost_by(found: Found) -> dict[str, Change]:
    declared = (each for each in protocol.requests[found.name].changes if each.by_hook and each.form == "keyword")
    return {each.name: each for each in declared if each.name not in found.value.model_fields}


def adapt_request(found: Found, edits: Edits) -> None:
    cls, lost = found.value, _lost_by(found)

    def read(cls: Any, data: Data) -> Data:
        names = (lost.keys() & data.keys()).difference(cls.model_fields)  # A subclass may have one for its own use.
        given = {name: data[name] for name in names if not lost[name].is_harmless(data[name])}
        for name in given:
            if lost[name].action == "refuse":
                raise ValueError(lost[name].message)
            note_use(lost[name])
        data = _with_constraint(data, given)
        if data.get("tools") == []:
            data = {key: value for key, value in data.items() if key != "tools" and (key, value) != _AUTO}
        if isinstance(options := data.get("stream_options"), dict) and is_restored(protocol.USAGE, callers.behind()):
            data = {**data, "stream_options": {"include_usage": True, **options}}
        if data.get("parallel_tool_calls") is False and is_restored(protocol.ALL_CALLS, callers.behind()):
            data = {**data, "parallel_tool_calls": True}
        return data

    amend(cls, edits, read)
    if "best_of" in lost:
        wrap(cls, "to_sampling_params", _with_extras, edits)


_AUTO = ("tool_choice", "auto")


def _with_constraint(data: Data, given: Data) -> Data:
    fields = {new: given[old] for old, new in protocol.CONSTRAINTS.items() if old in given}
    if not fields:
        return data
    if data.get("structured_outputs") is not None:
        raise ValueError("A request may have only one of guided_* and structured_outputs.")
    asked = data.get("response_format")
    kind = asked.get("type") if isinstance(asked, dict) else getattr(asked, "type", None)
    data = {key: value for key, value in data.items() if key not in protocol.CONSTRAINTS}
    if kind == "json_object" and "json" in fields:  # The schema says more. One in response_format wins, as it did.
        del data["response_format"]
    if hasattr(fields.get("json"), "model_json_schema"):
        fields["json"] = fields["json"].model_json_schema()
    if fields.keys() == {"whitespace_pattern"}:
        if kind not in ("json_object", "json_schema"):
            return data
        fields |= {"json_object": True} if kind == "json_object" else dict[str, Any](json={"type": "object"})
    return {**data, "structured_outputs": fields}


def add_lost_fields(found: Found, edits: Edits) -> None:
    for name, change in _lost_by(found).items():
        member = _constraint(name) if name in protocol.CONSTRAINTS else _extra(name)
        members.add(found.value, Field(name, change.last, members.of_objects(member), member.__set__), edits)


def _constraint(name: str) -> property:
    """Tool parsers assign these."""
    field = protocol.CONSTRAINTS[name]

    def assign(request: Any, value: Any) -> None:
        if field == "whitespace_pattern":
            own = request.structured_outputs
            request.structured_outputs = own and dataclasses.replace(own, whitespace_pattern=value)
        elif value is not None or getattr(request.structured_outputs, field, None) is not None:
            request.structured_outputs = (
                None if value is None else sampling_params.StructuredOutputsParams(**{field: value})
            )

    return property(lambda request: getattr(request.structured_outputs, field, None), assign)


def _extra(name: str) -> property:
    return property(lambda own: own.model_extra.get(name), lambda own, value: own.model_extra.update({name: value}))


def _with_extras(wrapped: Function, request: Any, /, *args: Any, **kwargs: Any) -> Any:
    params, extra = wrapped(request, *args, **kwargs), request.model_extra or {}
    tag, best_of = extra.get("structural_tag"), extra.get("best_of")
    if tag is not None and params.structured_outputs is None:
        params.structured_outputs = sampling_params.StructuredOutputsParams(structural_tag=str(tag))
    elif tag is not None and params.structured_outputs.structural_tag is None:
        raise ValueError("A request with a structural_tag may have no other constraint.")
    if best_of is None:
        return params
    if not isinstance(best_of, int):
        raise ValueError(f"best_of must be an integer, not {best_of!r}.")
    return admission.widened(with_extra(params, BEST_OF, Carried(best_of)))


def adapt_pooling(found: Found, edits: Edits) -> None:
    """``found`` is the base of every pooling request. Each old switch counted only on some endpoints."""

    def read(cls: Any, data: Data) -> Data:
        if data.keys().isdisjoint(_SWITCHES):
            return data
        is_any, is_embedding = cls.__name__.startswith("Pooling"), cls.__name__.startswith("Embed")
        own = (name for name in _SWITCHES if is_any or is_embedding == (name == "normalize"))
        values = {data[name] for name in (*own, "use_activation") if isinstance(data.get(name), bool)}
        if len(values) > 1 or any(not isinstance(data.get(name), bool | None) for name in _SWITCHES):
            raise ValueError(f"{', '.join(_SWITCHES)} and use_activation are one switch now. Give it once.")
        rest = {key: value for key, value in data.items() if key not in _SWITCHES}
        return {**rest, "use_activation": values.pop()} if values else rest

    amend(found.value, edits, read)

    def reject_others(wrapped: Function, data: Any) -> Any:
        wrapped({key: each for key, each in data.items() if key != "normalize"} if isinstance(data, dict) else data)
        return data

    wrap(found.module, "reject_removed_pooling_parameters", reject_others, edits)  # An endpoint asks it first.


_SWITCHES = ("normalize", "activation", "softmax")
