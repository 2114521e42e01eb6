"""A field that a request has lost is honoured, or the request is rejected. vLLM would ignore it."""

from __future__ import annotations

import dataclasses
from typing import Any

from vllm import sampling_params

from aliasing import behaviours
from aliasing.adapters.requests import sampling
from aliasing.adapters.server.schemas import Data, amend
from aliasing.changes import serving
from aliasing.changes.sampling import BEST_OF, Carried
from aliasing.patching.callees import note_use
from aliasing.patching.edits import Edits, Found, NotNeeded
from aliasing.patching.members import declares
from aliasing.patching.wrappers import Function, wrap_method, wraps


def adapt_request(found: Found, edits: Edits) -> None:
    cls = found.value
    declared = (each for each in serving.requests[found.name].changes if each.by_hook and each.form == "keyword")
    lost = {each.name: each for each in declared if each.name not in cls.model_fields}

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
        if isinstance(options := data.get("stream_options"), dict) and behaviours.restores(serving.USAGE):
            data = {**data, "stream_options": {"include_usage": True, **options}}
        if data.get("parallel_tool_calls") is False and behaviours.restores(serving.ALL_CALLS):
            data = {**data, "parallel_tool_calls": True}
        return data

    amend(cls, edits, read)
    for name in lost:
        edits.set(cls, name, _Lost(name, _constraint(name) if name in serving.CONSTRAINTS else _extra(name)))
    if "best_of" in lost:
        wrap_method(cls, "to_sampling_params", edits, _with_extras)


_AUTO = ("tool_choice", "auto")


def _with_constraint(data: Data, given: Data) -> Data:
    fields = {new: given[old] for old, new in serving.CONSTRAINTS.items() if old in given}
    if not fields:
        return data
    if data.get("structured_outputs") is not None:
        raise ValueError("A request may have only one of guided_* and structured_outputs.")
    asked = data.get("response_format")
    kind = asked.get("type") if isinstance(asked, dict) else getattr(asked, "type", None)
    data = {key: value for key, value in data.items() if key not in serving.CONSTRAINTS}
    if kind == "json_object" and "json" in fields:  # The schema says more. One in response_format wins, as it did.
        del data["response_format"]
    if hasattr(fields.get("json"), "model_json_schema"):
        fields["json"] = fields["json"].model_json_schema()
    if fields.keys() == {"whitespace_pattern"}:
        if kind not in ("json_object", "json_schema"):
            return data
        fields |= {"json_object": True} if kind == "json_object" else dict[str, Any](json={"type": "object"})
    return {**data, "structured_outputs": fields}


class _Lost:
    """It gives way to a subclass's own field of the name, and is no default for that."""

    def __init__(self, name: str, member: property) -> None:
        self._name, self._member = name, member

    def __get__(self, request: Any, owner: type) -> Any:
        if request is None:
            if declares(owner, self._name):
                raise AttributeError(self._name)
            return self._member
        return vars(request)[self._name] if self._name in vars(request) else self._member.__get__(request)


def _constraint(name: str) -> property:
    """Tool parsers assign these."""
    field = serving.CONSTRAINTS[name]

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


def _with_extras(convert: Function) -> Function:
    @wraps(convert)
    def to_sampling_params(self: Any, *args: Any, **kwargs: Any) -> Any:
        params = convert(self, *args, **kwargs)
        if self.structural_tag is not None and params.structured_outputs is None:
            params.structured_outputs = sampling_params.StructuredOutputsParams(structural_tag=str(self.structural_tag))
        elif self.structural_tag is not None and params.structured_outputs.structural_tag is None:
            raise ValueError("A request with a structural_tag may have no other constraint.")
        if self.best_of is None or "best_of" in type(self).model_fields:
            return params
        if not isinstance(self.best_of, int):
            raise ValueError(f"best_of must be an integer, not {self.best_of!r}.")
        params.extra_args = {**(params.extra_args or {}), BEST_OF: Carried(self.best_of)}
        return sampling.widened(params)

    return to_sampling_params


def adapt_pooling(found: Found, edits: Edits) -> None:
    """``found`` is the base of every pooling request. Each old switch counted only on some endpoints."""
    if "normalize" in getattr(found.module, "EmbedRequestMixin", found.value).model_fields:
        raise NotNeeded("this vLLM still takes normalize")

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
    if reject := getattr(found.module, name := "reject_removed_pooling_parameters", None):  # An endpoint asks it first.

        @wraps(reject)
        def reject_others(data: Any) -> Any:
            reject({key: each for key, each in data.items() if key != "normalize"} if isinstance(data, dict) else data)
            return data

        edits.rebind(found.module, name, reject_others)


_SWITCHES = ("normalize", "activation", "softmax")
