"""The methods of an old model or parser that a hook adapts, and that no base class's signature gives away."""

from __future__ import annotations

import ast
from collections.abc import Collection

from aliasing.libraries.vllm import models, plugins, registries
from aliasing.plan.change import Change
from aliasing.source.scopes import Function, last_name


def of_method(method: Function, members: Collection[str], bases: Collection[str]) -> Change | None:
    """``members`` are those of its class, and ``bases`` the names of vLLM's classes above that."""
    names = [each.arg for each in (*method.args.args, *method.args.kwonlyargs)]
    is_closed = not (method.args.vararg or method.args.kwarg)
    found = None
    if "compute_logits" in members or "load_weights" in members:
        if method.name == "forward" and "kv_caches" in names:
            found = models.CACHES
        elif method.name == "get_multimodal_embeddings" and "embed_multimodal" not in members:
            found = models.MEDIA
    elif any(name.endswith(("ToolParser", "ReasoningParser")) for name in bases):
        if method.name == "__init__" and len(names) == 2 and is_closed:
            found = registries.CONSTRUCTOR
        elif method.name == "adjust_request" and not any(last_name(each) == "super" for each in ast.walk(method)):
            found = registries.ADJUST if any(name.endswith("ToolParser") for name in bases) else None
    elif "KVConnectorBase_V1" in bases and (method.name, names[1:]) == ("__init__", ["vllm_config", "role"]):
        found = plugins.build_old_connectors.change
    return found
