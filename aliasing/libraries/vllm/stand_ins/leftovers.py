"""Names that published packages import and vLLM has dropped."""

from __future__ import annotations

import argparse
import dataclasses
import pkgutil
from typing import Any, Literal, NoReturn

from aliasing.libraries.vllm.leftovers import TYPES
from aliasing.libraries.vllm.stand_ins.writes import StandIn
from aliasing.runtime import callers

TaskOption = Literal["auto", "generate", "embedding", "embed", "classify", "score", "reward", "transcription", "draft"]


def __getattr__(name: str) -> Any:
    # Code that is ready for it to be missing has a better way than a placeholder.
    if name not in TYPES or any(probe.endswith(f":{name}") for probe in callers.direct().probes):
        raise AttributeError(name)
    return globals().setdefault(name, _OnlyAType(name, (), {"__module__": __name__}))


class _OnlyAType(StandIn):
    def __init__(cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any]) -> None:
        for base in bases:
            if isinstance(base, _OnlyAType):
                base._refuse("extended")
        super().__init__(name, bases, namespace)

    def __call__(cls, *args: Any, **kwargs: Any) -> NoReturn:
        cls._refuse("built")

    def __getattr__(cls, name: str) -> NoReturn:
        raise AttributeError(cls._why(f"asked for {name}"))

    def __instancecheck__(cls, instance: Any) -> bool:
        return issubclass(type(instance), cls)

    def __subclasscheck__(cls, other: type) -> bool:
        heir = TYPES[cls.__name__][1]
        return other is cls or (bool(heir) and issubclass(other, pkgutil.resolve_name(heir)))

    def _refuse(cls, use: str) -> NoReturn:
        raise TypeError(cls._why(use))

    def _why(cls, use: str) -> str:
        last, heir = TYPES[cls.__name__]
        advice = f"See {heir.replace(':', '.')} and its subclasses." if heir else "It has no successor."
        return f"{cls.__name__} was last in release {last}, and what aliasing serves for it cannot be {use}. {advice}"


@dataclasses.dataclass
class Encoding(metaclass=StandIn):
    """Mistral's tokenizer gave one. It now gives a BatchEncoding as the others do, which has ``input_ids`` too."""

    input_ids: list[int] | list[list[int]]


def nullable_str(val: str) -> str | None:
    return None if not val or val == "None" else val


def maybe_register_tokenizer_info_endpoint(args: argparse.Namespace) -> None:
    """``build_app`` reads the same flag."""


class PromptAdapterParserAction(argparse.Action, metaclass=StandIn):
    def __call__(self, parser: argparse.ArgumentParser, *args: Any, **kwargs: Any) -> NoReturn:
        parser.error("prompt adapters were last in vLLM 0.9.2, and have no successor")
