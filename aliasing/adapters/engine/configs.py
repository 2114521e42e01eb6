"""What the configurations no longer hold, take or give by default."""

from __future__ import annotations

import dataclasses
import weakref
from typing import Any

from aliasing import behaviours
from aliasing.changes import configs
from aliasing.patching.edits import Edits, Found, NotNeeded
from aliasing.patching.wrappers import Function, wrap_method, wraps
from aliasing.plan.arguments import default_of

#: By the id of a SchedulerConfig. It cannot hold this itself, as vLLM rebuilds it from its ``__dict__``.
_OWNERS: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def remember_owner(found: Found, edits: Edits) -> None:
    def wrap(finish: Function) -> Function:
        @wraps(finish)
        def __post_init__(self: Any) -> None:
            finish(self)
            _OWNERS[id(self.scheduler_config)] = self

        return __post_init__

    def max_model_len(scheduler: Any) -> Any:
        current = getattr(found.module, "get_current_vllm_config_or_none", found.module.get_current_vllm_config)
        if getattr(owner := _OWNERS.get(id(scheduler)) or current(), "scheduler_config", None) is not scheduler:
            raise AttributeError("SchedulerConfig.max_model_len is gone. Use ModelConfig.max_model_len.")
        return owner.model_config.max_model_len

    scheduler = found.module.SchedulerConfig
    if "max_model_len" not in vars(scheduler):
        wrap_method(found.value, "__post_init__", edits, wrap)
        edits.set(scheduler, "max_model_len", property(max_model_len))


def take_own_defaults(found: Found, edits: Edits) -> None:
    """Some defaults are None, which the field does not take. ``dataclasses.asdict`` passes them all back."""
    if not hasattr(found.value, "__dataclass_fields__"):
        raise NotNeeded("this vLLM's class is no dataclass")

    def unset(cls: type, settings: dict[str, Any]) -> dict[str, Any]:
        fields = cls.__dataclass_fields__  # type: ignore[attr-defined]
        kept = {key: value for key, value in settings.items() if key not in fields or fields[key].init}
        kept = {key: value for key, value in kept.items() if value is not None or default_of(cls, key) is not None}
        if isinstance(kept.get("pass_config"), dict):
            kept["pass_config"] = unset(found.module.PassConfig, kept["pass_config"])
        return kept

    def wrap(init: Function) -> Function:
        @wraps(init)
        def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
            is_whole = len(kwargs) > len(found.value.__dataclass_fields__) / 2
            init(self, *args, **(unset(found.value, kwargs) if is_whole else kwargs))

        return __init__

    wrap_method(found.value, "__init__", edits, wrap)


def take_defaults_as_dicts(found: Found, edits: Edits) -> None:
    """``dataclasses.asdict`` makes a dict of each default, and vLLM takes some dicts to turn their feature on."""

    def wrap(finish: Function) -> Function:
        @wraps(finish)
        def __post_init__(self: Any) -> None:
            for field in (each for each in dataclasses.fields(self) if type(vars(self).get(each.name)) is dict):
                default: Any = field.default_factory() if callable(field.default_factory) else None
                if dataclasses.is_dataclass(default) and getattr(self, field.name) == dataclasses.asdict(default):  # type: ignore[arg-type]
                    setattr(self, field.name, default)
            finish(self)

        return __post_init__

    wrap_method(found.value, "__post_init__", edits, wrap)


def adapt_model(found: Found, edits: Edits) -> None:
    wrap_method(found.value, "get_diff_sampling_param", edits, _as_it_was)
    wrap_method(found.value, "_verify_quantization", edits, _naming_plugins)


def _as_it_was(get: Function) -> Function:
    @wraps(get)
    def get_diff_sampling_param(self: Any) -> dict[str, Any]:
        ignored = (name for name, label in configs.SAMPLING_DEFAULTS.items() if behaviours.restores(label))
        unwanted = set(ignored) - self.override_generation_config.keys()
        return {name: value for name, value in get(self).items() if name not in unwanted}

    return get_diff_sampling_param


def _naming_plugins(verify: Function) -> Function:
    @wraps(verify)
    def _verify_quantization(self: Any) -> None:
        try:
            verify(self)
        except ValueError as error:
            if self.quantization == "bitsandbytes" and "Unknown quantization" in str(error):
                raise ValueError(
                    "bitsandbytes left vLLM after 0.27.1 for a plugin. Install vllm-bnb-plugin."
                ) from error
            raise

    return _verify_quantization
