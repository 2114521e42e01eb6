"""``generate``, on a model whose own code takes the cache as ``past_key_values``."""

from __future__ import annotations

import contextlib
import inspect
from typing import Any

from aliasing.libraries import fix
from aliasing.patching.callees import accepted_keywords
from aliasing.patching.edits import Edits, Found
from aliasing.patching.fixes import PLUGINS
from aliasing.patching.members import definer
from aliasing.patching.wrappers import Function, wrap
from aliasing.runtime.packages import PACKAGES

_PREPARE = "prepare_inputs_for_generation"


def _takes_old_name(method: Any) -> bool:
    names = accepted_keywords(method)
    if "past_key_values" not in names or "cache" in names:
        return False
    author = PACKAGES.of(inspect.unwrap(method).__globals__)
    return author is not None and pass_the_cache.is_for(author)


def _renamed(kwargs: dict[str, Any]) -> dict[str, Any]:
    return {"past_key_values" if name == "cache" else name: value for name, value in kwargs.items()}


def _rename_for_forward(module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return args, _renamed(kwargs)


def _rename_for_call(wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
    return wrapped(*args, **_renamed(kwargs))


@fix(
    "name-of-the-cache",
    "transformers.generation.utils:GenerationMixin",
    last="5.23.0",
    audience=PLUGINS,
    patch="transformers",
    example="def forward(self, input_ids, past_key_values=None, **kwargs): ...",
    needs=lambda found: "cache" in accepted_keywords(getattr(found.value, _PREPARE)),
    setup=True,
)
def pass_the_cache(found: Found, edits: Edits) -> None:
    """A model and its layers were given ``past_key_values``. As ``cache``, it is lost in their ``**kwargs``."""
    adapted: set[type | None] = set()

    def generate(wrapped: Function, model: Any, /, *args: Any, **kwargs: Any) -> Any:
        home = definer(type(model), _PREPARE)
        if home not in adapted and _takes_old_name(getattr(home, _PREPARE)):
            wrap(home, _PREPARE, _rename_for_call, edits)
            adapted.add(home)
        with contextlib.ExitStack() as hooks:
            for module in (each for each in model.modules() if _takes_old_name(each.forward)):
                hooks.enter_context(module.register_forward_pre_hook(_rename_for_forward, with_kwargs=True))
            return wrapped(model, *args, **kwargs)

    wrap(found.value, "generate", generate, edits)
