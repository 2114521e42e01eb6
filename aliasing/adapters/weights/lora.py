"""What trainers that use LoRA send to an engine."""

from __future__ import annotations

import os
from typing import Any

from aliasing.patching.edits import Edits, Found, NotNeeded
from aliasing.patching.wrappers import Function, wrap_method, wraps
from aliasing.runtime import notices


def take_base_layer_names(found: Found, edits: Edits) -> None:
    """A wrapped layer's weights were named as its parameters are. The wrapper now passes names on as they come."""

    def wrap(load: Function) -> Function:
        @wraps(load)
        def load_weights(self: Any, weights: Any) -> Any:
            return load(self, ((_bare(name), weight) for name, weight in weights))

        return load_weights

    if not hasattr(found.value, "load_weights"):
        raise NotNeeded("this vLLM loads a wrapped layer by the names of its parameters")
    wrap_method(found.value, "load_weights", edits, wrap)


def _bare(name: str) -> str:
    if name.startswith("base_layer."):
        notices.legacy_use("load_weights(names with .base_layer)", "the checkpoint's names")
    return name.removeprefix("base_layer.")


def take_stub_paths(found: Found, edits: Edits) -> None:
    """An adapter that was added from tensors is asked for by its name and id, with any path that leads nowhere."""

    def wrap(register: Function) -> Function:
        @wraps(register)
        def _register_lora(self: Any, lora_request: Any) -> None:
            name, path = self._lora_adapters.get(lora_request.lora_int_id, (None, ""))
            is_stub = any(os.path.isabs(each) and not os.path.exists(each) for each in (path, lora_request.lora_path))
            if name != lora_request.lora_name or not is_stub:
                register(self, lora_request)

        return _register_lora

    if not hasattr(found.value, "_register_lora"):
        raise NotNeeded("this vLLM does not compare the paths of adapters")
    wrap_method(found.value, "_register_lora", edits, wrap)
