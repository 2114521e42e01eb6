"""A KV connector whose constructor takes only the configuration and its role."""

from __future__ import annotations

import inspect
from typing import Any

from aliasing.patching.callees import accepted_keywords
from aliasing.patching.edits import Edits, Found, NotNeeded
from aliasing.patching.wrappers import Function, wrap_method, wraps
from aliasing.runtime import notices

_NEW = "kv_cache_config"


def adapt(found: Found, edits: Edits) -> None:
    base = found.value
    parameter = inspect.signature(base.__init__).parameters.get(_NEW)
    if parameter is None or parameter.default is not parameter.empty:
        raise NotNeeded("this vLLM still takes a connector with two arguments")

    def __init_subclass__(cls: Any, /, **kwargs: Any) -> None:
        super(base, cls).__init_subclass__(**kwargs)
        own = vars(cls).get("__init__")
        if own and list(inspect.signature(own).parameters)[1:] == ["vllm_config", "role"]:
            notices.legacy_use(f"{cls.__name__}.__init__(vllm_config, role)", f"a third parameter, {_NEW}")
            cls.__init__ = _keeping(own)
        elif own and cls.__module__.startswith("vllm.") and _NEW in accepted_keywords(own):
            edits.set(cls, "__init__", _supplying(own))

    wrap_method(base, "__init__", edits, _supplying)
    edits.set(base, "__init_subclass__", classmethod(__init_subclass__))


def _keeping(init: Function) -> Function:
    def __init__(self: Any, vllm_config: Any, role: Any, kv_cache_config: Any = None) -> None:
        vars(self).setdefault("_kv_cache_config", kv_cache_config)
        init(self, vllm_config, role)

    return __init__


def _supplying(init: Function) -> Function:
    @wraps(init)
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        if len(args) < 3 and "_kv_cache_config" in vars(self):
            kwargs.setdefault(_NEW, self._kv_cache_config)
        init(self, *args, **kwargs)

    return __init__
