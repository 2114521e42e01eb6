"""Users' own subclasses of ``PreTrainedModel``: how they are built, and how their weights are tied."""

from __future__ import annotations

import contextlib
import inspect
import re
from collections.abc import Iterator
from typing import Any

from aliasing.libraries import fix
from aliasing.libraries.transformers.models import model
from aliasing.libraries.transformers.parts.members import note
from aliasing.patching.callees import accepted_keywords
from aliasing.patching.edits import Edits, Found
from aliasing.patching.fixes import PLUGINS
from aliasing.patching.wrappers import Function, on_subclass, wrap
from aliasing.plan.releases import LAST_TRANSFORMERS_4 as LAST_4
from aliasing.plan.releases import TRANSFORMERS
from aliasing.runtime.packages import PACKAGES


def _may_be_old(cls: type) -> bool:
    return PACKAGES.of_class(cls).may_use(LAST_4, TRANSFORMERS)


def _on_meta(parameter: Any) -> Any:
    import torch

    moved = torch.nn.Parameter(torch.empty(parameter.shape, dtype=parameter.dtype, device="meta"), False)
    vars(moved).update(vars(parameter))
    return moved.requires_grad_(parameter.requires_grad)


@contextlib.contextmanager
def _parameters_on_meta() -> Iterator[None]:
    import torch

    def move(module: Any, name: str, parameter: Any) -> Any:
        return _on_meta(parameter) if type(parameter) is torch.nn.Parameter and not parameter.is_meta else None

    with torch.nn.modules.module.register_module_parameter_registration_hook(move):
        yield


@fix(
    "buffers-of-an-own-model",
    model.path,
    last=LAST_4,
    audience=PLUGINS,
    patch="transformers",
    example='self.register_buffer("inv_freq", inv_freq, persistent=False)',
    setup=True,
)
def keep_buffers(found: Found, edits: Edits) -> None:
    """``from_pretrained`` kept the buffers and the tensors that a model's constructor computed.

    It now builds all of it on the meta device, and leaves a buffer uninitialised unless ``_init_weights`` sets it.
    """
    import torch
    from transformers.initialization import no_init_weights

    def contexts(wrapped: Function, cls: type, /, *args: Any, **kwargs: Any) -> list[Any]:
        given = list(wrapped(cls, *args, **kwargs))
        others = [each for each in given if not isinstance(each, torch.device)]
        is_replaced = len(others) < len(given) and _may_be_old(cls)
        return [*others, no_init_weights(), _parameters_on_meta()] if is_replaced else given

    def place(wrapped: Function, own: Any, /, *args: Any, **kwargs: Any) -> None:
        buffers = own.named_buffers(remove_duplicate=False) if _may_be_old(type(own)) else ()
        computed = {name: buffer for name, buffer in buffers if not buffer.is_meta}
        wrapped(own, *args, **kwargs)
        for name, buffer in computed.items():
            if (placed := own.get_buffer(name)) is not buffer:
                placed.copy_(buffer.detach())

    wrap(found.value, "get_init_context", contexts, edits)
    wrap(found.value, "_move_missing_keys_from_meta_to_device", place, edits)


def _is_loaded(tensor: Any) -> bool:
    return getattr(tensor, "_is_hf_initialized", False)


@fix(
    "initialising-an-own-model",
    f"{model.path}._initialize_weights",
    last=LAST_4,
    audience=PLUGINS,
    patch="transformers",
    example="def _init_weights(self, module): ...",
)
def initialise_as_before(wrapped: Function, own: Any, module: Any, /, *args: Any, **kwargs: Any) -> None:
    """``_init_weights`` was given each module that held a weight to initialise, and left what was loaded alone.

    transformers now passes over a module whose weights are all its children's, and calls it for one that has a buffer.
    A write to ``.data`` then overwrites the loaded weights, so those are hidden during the call.
    """
    if not _may_be_old(type(own)):
        wrapped(own, module, *args, **kwargs)
        return
    is_rotary = hasattr(module, "original_inv_freq") and not hasattr(module, "compute_default_rope_parameters")
    tensors = (*module.parameters(), *module.buffers(recurse=False))
    if (is_rotary and _may_be_old(type(module))) or (tensors and all(map(_is_loaded, tensors))):
        return
    with contextlib.ExitStack() as stack:
        for table in (each._parameters for each in module.modules()):
            for name, parameter in [item for item in table.items() if _is_loaded(item[1])]:
                stack.callback(table.__setitem__, name, parameter)
                table[name] = _on_meta(parameter)
        wrapped(own, module)


def _ties_as_of_old(own: Any) -> bool:
    """A list shows that. A model that lists nothing may be current, unless it is known to be old."""
    listed = own._tied_weights_keys
    if listed is None:
        return PACKAGES.of_class(type(own)).predates(LAST_4, TRANSFORMERS)
    return not isinstance(listed, dict) and _may_be_old(type(own))


def _tied_names(own: Any) -> dict[str, str]:
    """For each weight that is tied, its source: the output embeddings, and the listed weights that are shared."""
    names: dict[int, list[str]] = {}
    for name, parameter in own.named_parameters(remove_duplicate=False):
        names.setdefault(id(parameter), []).append(name)
    patterns, tied = own._tied_weights_keys or (), {}
    for group in names.values():
        source, *targets = sorted(group, key=lambda name: any(re.search(each, name) for each in patterns))
        tied.update(dict.fromkeys(targets, source))
    is_asked = inspect.getattr_static(own.config.get_text_config(decoder=True), "tie_word_embeddings", True)
    if is_asked and (head := own.get_output_embeddings()) is not None:
        words = own.get_input_embeddings().weight
        if head.weight is not words:
            first = names[id(words)][0]
            tied.update(dict.fromkeys(names[id(head.weight)], tied.get(first, first)))
    return tied


class _Listed(list[str]):
    """``save_pretrained`` asks for the keys."""

    def keys(self) -> list[str]:
        return self


class _AllTied:
    """``post_init`` sets ``all_tied_weights_keys``, and a model did not have to call it."""

    def __get__(self, own: Any, cls: type) -> dict[str, str]:
        if own is None or not _may_be_old(cls):
            raise AttributeError("all_tied_weights_keys")
        own.all_tied_weights_keys = tied = dict(own.get_expanded_tied_weights_keys(all_submodels=True))
        return tied


@fix(
    "tied-weights-of-an-own-model",
    model.path,
    last=LAST_4,
    audience=PLUGINS,
    patch="transformers",
    example='_tied_weights_keys = ["lm_head.weight"]',
    setup=True,
)
def tie_as_before(found: Found, edits: Edits) -> None:
    """The embeddings were tied unless the config said no, and ``_tied_weights_keys`` only listed what not to save."""

    def expand(wrapped: Function, own: Any, all_submodels: bool = False) -> Any:
        if all_submodels or not _ties_as_of_old(own):
            return wrapped(own, all_submodels)
        if own._tied_weights_keys:
            note("_tied_weights_keys as a list", "a dict from each tied weight to its source")
        return _tied_names(own)

    def tie(wrapped: Function, own: Any, /, *args: Any, **kwargs: Any) -> None:
        wrapped(own, *args, **kwargs)
        for module in own.modules():
            if hasattr(type(module), "_tie_weights") and _may_be_old(type(module)):
                module._tie_weights()

    def list_names(wrapped: Function, own: Any) -> Any:
        for module in own.modules():
            listed = getattr(module, "_tied_weights_keys", None)
            if isinstance(listed, list | tuple | set) and _may_be_old(type(module)):
                module._tied_weights_keys = _Listed(listed)
        return wrapped(own)

    def tie_with_no_options(wrapped: Function, own: Any, missing_keys: Any = None, recompute_mapping: Any = 1) -> Any:
        return wrapped(own)

    def adapt(cls: Any) -> None:
        own = vars(cls).get("tie_weights")
        if own and not cls.__module__.startswith("transformers.") and _may_be_old(cls):
            takes_options = inspect.getfullargspec(own).varkw or len(accepted_keywords(own)) > 1
            if not takes_options:
                wrap(cls, "tie_weights", tie_with_no_options, edits)

    wrap(found.value, "get_expanded_tied_weights_keys", expand, edits)
    wrap(found.value, "tie_weights", tie, edits)
    wrap(found.module, "_get_tied_weight_keys", list_names, edits)
    edits.set(found.value, "all_tied_weights_keys", _AllTied())
    on_subclass(found.value, adapt, edits)
