"""Definitions and calls of ``compute_logits`` in the form that they had until vLLM 0.10.2."""

from __future__ import annotations

import ast
import re

from aliasing.catalog.stints import Place
from aliasing.compat.sampling_metadata import PARAMETER
from aliasing.tools.analysis.findings import Judgement
from aliasing.tools.analysis.library import Library
from aliasing.tools.analysis.scopes import Function, last_name
from aliasing.tools.analysis.signatures import Signature

METHOD = "compute_logits"

_METADATA = Place("vllm.model_executor.sampling_metadata", "SamplingMetadata")
_REAL_ARGUMENT = re.compile("step|idx|index|head")


def metadata_is_gone(library: Library) -> bool:
    return library.resolver.resolve(_METADATA).status != "present"


def takes_metadata(function: Function | ast.Lambda) -> bool:
    parameters = [*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs]
    return any(PARAMETER in each.arg or "SamplingMetadata" in ast.dump(each) for each in parameters)


def definition(function: Function | ast.Lambda, is_for_vllm: bool) -> Judgement | None:
    """``is_for_vllm`` is whether a second parameter is the metadata under any name."""
    signature = Signature.of(function)
    second = [name for name in signature.positional if name not in ("self", "cls")][1:2]
    is_needed = any(name in signature.required and not _REAL_ARGUMENT.search(name) for name in second)
    if takes_metadata(function) or (is_for_vllm and is_needed):
        return _adapted(METHOD, "vLLM no longer passes it, so aliasing passes None")
    return None


def call(node: ast.Call, is_for_vllm: bool) -> Judgement | None:
    by_keyword = any(keyword.arg == PARAMETER for keyword in node.keywords)
    if last_name(node) == METHOD:
        extra = node.args[1:] if isinstance(node.func, ast.Attribute) else []
        if by_keyword or any(_is_metadata(given) or (is_for_vllm and _may_be_metadata(given)) for given in extra):
            return _adapted(METHOD, "aliasing drops it")
    elif last_name(node).endswith(METHOD) and any(map(_is_metadata, node.args[1:])):  # Saved under another name.
        return _adapted(METHOD, "aliasing drops it")
    elif is_processor_call(node) and (by_keyword or any(map(_is_metadata, node.args[2:3]))):
        return processor("aliasing drops it")
    return None


def is_processor_call(node: ast.Call) -> bool:
    return last_name(node) == "logits_processor" and len(node.args) > 1


def processor(outcome: str) -> Judgement:
    return _adapted("LogitsProcessor.forward", outcome)


def _is_metadata(given: ast.expr) -> bool:
    return PARAMETER in last_name(given) or (isinstance(given, ast.Constant) and given.value is None)


def _may_be_metadata(given: ast.expr) -> bool:
    is_number = isinstance(given, ast.Constant | ast.BinOp)
    return not (is_number or isinstance(given, ast.Starred) or _REAL_ARGUMENT.search(last_name(given)))


def _adapted(method: str, outcome: str) -> Judgement:
    message = f"{method} last had {PARAMETER} in vLLM 0.10.2; {outcome}."
    return Judgement(f"{method}({PARAMETER}=)", "adapted", message, error=TypeError)
