"""Definitions and calls of ``compute_logits`` in the form that they had until vLLM 0.10.2."""

from __future__ import annotations

import ast
import re

from aliasing import libraries
from aliasing.catalog.periods import Place
from aliasing.source.scopes import Function, last_name
from aliasing.source.shapes import signature_of
from aliasing.tools.analysis import declared
from aliasing.tools.analysis.findings import Outcome
from aliasing.tools.analysis.library import Library

_MODEL = libraries.named("compute_logits(sampling_metadata=)")
METHOD, PARAMETER = _MODEL.method, _MODEL.name
MODEL = declared.accepted(_MODEL)
PROCESSOR = declared.accepted(libraries.named("LogitsProcessor.forward(sampling_metadata=)"))

_METADATA = Place("vllm.model_executor.sampling_metadata", "SamplingMetadata")
_REAL_ARGUMENT = re.compile("step|idx|index|head")


def metadata_is_gone(library: Library) -> bool:
    return library.resolver.resolve(_METADATA).status != "present"


def takes_metadata(function: Function | ast.Lambda) -> bool:
    parameters = [*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs]
    return any(PARAMETER in each.arg or "SamplingMetadata" in ast.dump(each) for each in parameters)


def definition(function: Function | ast.Lambda, is_for_vllm: bool) -> Outcome | None:
    """``is_for_vllm`` is whether a second parameter is the metadata under any name."""
    signature = signature_of(function)
    second = [name for name in signature.positional if name not in ("self", "cls")][1:2]
    is_needed = any(name in signature.required and not _REAL_ARGUMENT.search(name) for name in second)
    if takes_metadata(function) or (is_for_vllm and is_needed):
        return MODEL
    return None


def call(node: ast.Call, is_for_vllm: bool) -> Outcome | None:
    by_keyword = any(keyword.arg == PARAMETER for keyword in node.keywords)
    if last_name(node) == METHOD:
        extra = node.args[1:] if isinstance(node.func, ast.Attribute) else []
        if by_keyword or any(_is_metadata(given) or (is_for_vllm and _may_be_metadata(given)) for given in extra):
            return MODEL
    elif last_name(node).endswith(METHOD) and any(map(_is_metadata, node.args[1:])):  # Saved under another name.
        return MODEL
    elif is_processor_call(node) and (by_keyword or any(map(_is_metadata, node.args[2:3]))):
        return PROCESSOR
    return None


def is_processor_call(node: ast.Call) -> bool:
    return last_name(node) == "logits_processor" and len(node.args) > 1


def _is_metadata(given: ast.expr) -> bool:
    return PARAMETER in last_name(given) or (isinstance(given, ast.Constant) and given.value is None)


def _may_be_metadata(given: ast.expr) -> bool:
    is_number = isinstance(given, ast.Constant | ast.BinOp)
    return not (is_number or isinstance(given, ast.Starred) or _REAL_ARGUMENT.search(last_name(given)))
