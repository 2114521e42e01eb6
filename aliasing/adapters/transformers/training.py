"""The arguments that ``Trainer`` and ``TrainingArguments`` have lost."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from aliasing import eras
from aliasing.adapters.transformers import members
from aliasing.patching.edits import Edits, Found
from aliasing.patching.wrappers import Function, wrap_method, wraps
from aliasing.runtime.written_for import package_of


class _Field(NamedTuple):
    kind: type
    default: object
    #: Carries out a value that is not the default. Without it such a value is refused.
    apply: Callable[[Any, Any], object] | None = None


def _to(name: str, convert: Callable[[Any], object] = lambda value: value) -> Callable[[Any, Any], None]:
    return lambda arguments, value: setattr(arguments, name, convert(value))


def _warm_up(arguments: Any, ratio: float) -> None:
    """``warmup_steps`` won if both were given. It is now a ratio too, if it is below 1."""
    if not 0 <= ratio <= 1:
        raise ValueError(f"warmup_ratio is {ratio}; it must be from 0 to 1")
    arguments.warmup_steps = arguments.warmup_steps or min(ratio, math.nextafter(1, 0))


def _keep(arguments: Any, value: object) -> None:
    """The trainer never read it, or only for a package that it no longer supports. Scripts read it themselves."""


FIELDS = {
    "evaluation_strategy": _Field(str, None, _to("eval_strategy")),
    "no_cuda": _Field(bool, False, _to("use_cpu")),
    "warmup_ratio": _Field(float, 0.0, _warm_up),
    "group_by_length": _Field(bool, False, _to("train_sampling_strategy", lambda _: "group_by_length")),
    "logging_dir": _Field(str, None, lambda _, path: os.environ.update(TENSORBOARD_LOGGING_DIR=os.fspath(path))),
    "adafactor": _Field(bool, False, _to("optim", lambda _: "adafactor")),
    "per_gpu_train_batch_size": _Field(int, None, _to("per_device_train_batch_size")),
    "per_gpu_eval_batch_size": _Field(int, None, _to("per_device_eval_batch_size")),
    "include_inputs_for_metrics": _Field(bool, False, lambda own, _: own.include_for_metrics.append("inputs")),
    "include_tokens_per_second": _Field(bool, False, _to("include_num_input_tokens_seen")),
    "push_to_hub_token": _Field(str, None, _to("hub_token")),
    "overwrite_output_dir": _Field(bool, False, _keep),
    "use_mps_device": _Field(bool, False, _keep),
    "fp16_opt_level": _Field(str, "O1", _keep),
    "ray_scope": _Field(str, "last"),
    "save_safetensors": _Field(bool, True),
    "half_precision_backend": _Field(str, "auto"),
    "jit_mode_eval": _Field(bool, False),
    "use_ipex": _Field(bool, False),
    "use_legacy_prediction_loop": _Field(bool, False),
    "past_index": _Field(int, -1),
    "tpu_num_cores": _Field(int, None),
    "torchdynamo": _Field(str, None),
    "dispatch_batches": _Field(bool, None),
    "split_batches": _Field(bool, None),
}


def adapt_arguments(found: Found, edits: Edits) -> None:
    base = found.value
    lost = {name: field for name, field in FIELDS.items() if name not in base.__dataclass_fields__}

    def taking(init: Function) -> Function:
        @wraps(init)
        def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
            if not lost.keys().isdisjoint(kwargs) and eras.is_served():
                vars(self).update({name: kwargs.pop(name) for name in lost if name in kwargs})
                vars(self)[_OURS] = lost.keys() & vars(self).keys()
            init(self, *args, **kwargs)

        return __init__

    def translating(finish: Function) -> Function:
        @wraps(finish)
        def __post_init__(self: Any) -> None:
            for name in sorted(vars(self).pop(_OURS, None) or getattr(self, _OURS, ())):
                if (value := vars(self).get(name)) not in (None, lost[name].default):
                    _apply(self, name, lost[name], value)
            finish(self)

        return __post_init__

    def __init_subclass__(cls: type, /, **kwargs: Any) -> None:
        """A subclass gets an ``__init__``, and flags, from its fields, so it is given the lost ones as its own."""
        super(base, cls).__init_subclass__(**kwargs)
        package = package_of(getattr(sys.modules.get(cls.__module__), "__dict__", {}))
        if eras.of(package) != "current":
            inherited: frozenset[str] = getattr(cls, _OURS, frozenset())
            added = lost.keys() - vars(cls).keys() - cls.__dataclass_fields__.keys()  # type: ignore[attr-defined]
            cls.__annotations__.update({name: field.kind for name, field in lost.items() if name in added})
            for name in added:
                setattr(cls, name, lost[name].default)
            # A field that an old subclass declares again is still one that the trainer was meant to read.
            setattr(cls, _OURS, frozenset(lost if eras.of(package) == "old" else inherited | added))

    members.restore(base, {name: members.constant(field.default) for name, field in lost.items()}, edits)
    wrap_method(base, "__init__", edits, taking)
    wrap_method(base, "__post_init__", edits, translating)
    edits.set(base, "__init_subclass__", classmethod(__init_subclass__))


#: Names the lost fields that are ours to carry out.
_OURS = "_aliasing_fields"


def _apply(arguments: Any, name: str, field: _Field, value: object) -> None:
    if field.apply is None:
        raise ValueError(f"transformers 5 has nothing like {name}={value!r}; remove it, or give {field.default!r}")
    eras.note_use(f"TrainingArguments({name}=)")
    field.apply(arguments, value)


def adapt_trainer(found: Found, edits: Edits) -> None:
    lost = {"tokenizer": members.renamed("processing_class"), "use_apex": members.constant(False)}
    members.restore(found.value, lost, edits)
    wrap_method(found.value, "__init__", edits, lambda init: members.renaming(init, "tokenizer", "processing_class"))
