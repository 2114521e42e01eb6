"""Guided decoding became structured outputs in vLLM 0.11, and its parameters lost the choice of a backend."""

from __future__ import annotations

import copy
from typing import Any

from vllm import sampling_params

from aliasing.libraries.vllm.sampling import guided
from aliasing.libraries.vllm.stand_ins.writes import StandIn
from aliasing.patching.callees import carry_out, planner_for
from aliasing.plan.change import Refused

_CONSTRAINTS = ("json", "regex", "choice", "grammar", "json_object", "structural_tag")
_OLD_ORDER = (
    *_CONSTRAINTS[:5],
    *("backend", "backend_was_auto", "disable_fallback", "disable_any_whitespace", "disable_additional_properties"),
    *("whitespace_pattern", "structural_tag"),
)

# 0.10.2 has only the old names, but has already lost guided_options_request.
_IS_RENAMED = hasattr(sampling_params, "StructuredOutputsParams")
_FIELD = "structured_outputs" if _IS_RENAMED else "guided_decoding"
_Real: Any = sampling_params.StructuredOutputsParams if _IS_RENAMED else sampling_params.GuidedDecodingParams
_planner = planner_for(_Real, guided.changes)


class _Factory(StandIn):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, _Real) if cls is GuidedDecodingParams else super().__instancecheck__(instance)


class GuidedDecodingParams(_Real, metaclass=_Factory):  # type: ignore[misc]
    """Builds vLLM's own ``StructuredOutputsParams``, so that what reaches the engine needs nothing of ours."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        if cls is not GuidedDecodingParams:
            return super().__new__(cls)
        if len(args) > len(_OLD_ORDER):
            raise TypeError(f"GuidedDecodingParams takes at most {len(_OLD_ORDER)} positional arguments")
        fields = carry_out(_planner.plan((), dict(**dict(zip(_OLD_ORDER, args, strict=False)), **kwargs))).kwargs
        if any(fields.get(name) is not None for name in _CONSTRAINTS):
            return _Real(**fields)
        # It could be built empty, and filled in afterwards.
        params = _Real(**{**fields, "json_object": True})
        params.json_object = None
        return params

    @staticmethod
    def from_optional(
        json: Any = None,
        regex: str | None = None,
        choice: list[str] | None = None,
        grammar: str | None = None,
        json_object: bool | None = None,
        backend: str | None = None,
        whitespace_pattern: str | None = None,
        structural_tag: str | None = None,
    ) -> Any:
        if hasattr(json, "model_json_schema"):
            json = json.model_json_schema()
        constraints = dict(zip(_CONSTRAINTS, (json, regex, choice, grammar, json_object, structural_tag), strict=True))
        if all(value is None for value in constraints.values()):
            return None
        return GuidedDecodingParams(**constraints, backend=backend, whitespace_pattern=whitespace_pattern)


def constrain(params: Any, request: Any) -> Any:
    """Copies of one or more SamplingParams, under the ``guided_options_request`` of vLLM 0.10.0."""
    if params is None:
        raise Refused("there are no sampling_params to hold it")
    if not isinstance(params, sampling_params.SamplingParams):
        return [constrain(each, request) for each in params]
    if getattr(params, _FIELD) is not None:
        raise Refused("the sampling_params have a constraint already")
    options = request if isinstance(request, dict) else vars(request)
    fields = {name.removeprefix("guided_").removeprefix("decoding_"): value for name, value in options.items()}
    params = copy.deepcopy(params)
    setattr(params, _FIELD, GuidedDecodingParams.from_optional(**fields))
    return params
