"""Loading LoRA adapters as vLLM did until 0.11, which is what clients that replace ``_load_adapter`` have copied."""

from __future__ import annotations

from types import ModuleType
from typing import Any

from aliasing.compat import classes
from aliasing.compat.verdicts.loading import ROWS
from aliasing.patching import calls
from aliasing.patching.edits import Edits, NotNeeded
from aliasing.patching.keywords import accepted_keywords

_LEGACY = ("target_embedding_padding", "embedding_modules", "embedding_padding_modules")


def adapt_config(module: ModuleType, edits: Edits) -> None:
    classes.adapt_record(module.LoRAConfig, ROWS, edits)
    classes.require_edits(edits)


def adapt_manager(module: ModuleType, edits: Edits) -> None:
    if "embedding_padding_modules" in accepted_keywords(module.WorkerLoRAManager):
        raise NotNeeded("this vLLM's adapters can still add tokens")
    classes.adapt_class(module.WorkerLoRAManager, ROWS, edits)


def adapt_model(module: ModuleType, edits: Edits) -> None:
    cls = module.LoRAModel
    classes.adapt_class(cls, ROWS, edits)
    for method in ("from_lora_tensors", "from_local_checkpoint"):
        calls.wrap_method(cls, method, edits, lambda load: calls.rewriting(load, _LEGACY, _renames_only))


def _renames_only(args: tuple[Any, ...], kwargs: dict[str, Any]) -> calls.Arguments:
    """Since 0.25 a model's mapper also stacks q_proj, k_proj and v_proj. Their adapters would overwrite each other."""
    mapper = kwargs.get("weights_mapper")
    for name in ("get_rename_mapper", "get_unstacked_mapper"):
        if hasattr(mapper, name):
            return args, {**kwargs, "weights_mapper": getattr(mapper, name)()}
    return args, kwargs
