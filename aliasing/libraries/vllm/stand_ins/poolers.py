"""The old ways to build a model's pooler, in terms of vLLM's ``pooler_for_*`` functions."""

from __future__ import annotations

import enum
import importlib
from typing import Any

from aliasing.libraries.vllm.stand_ins.writes import StandIn
from aliasing.patching.callees import accepted_keywords
from aliasing.plan.change import Arguments


def _part(name: str) -> Any:
    return importlib.import_module(f"vllm.model_executor.layers.pooler.{name}")


def _own(activation: Any) -> Any:
    """None has vLLM choose by the model's configuration, which is what the old names of one stood for."""
    return None if isinstance(activation, str) else activation


class PoolingType(str, enum.Enum):
    LAST, ALL, CLS, STEP, MEAN = "LAST", "ALL", "CLS", "STEP", "MEAN"


class PoolingMethod(metaclass=StandIn):
    @staticmethod
    def from_pooling_type(pooling_type: PoolingType) -> Any:
        if pooling_type in ("ALL", "STEP"):
            return _part("tokwise").get_tok_pooling_method(pooling_type.value)
        return _part("seqwise").get_seq_pooling_method(pooling_type.value)


class ClassifierPooler(metaclass=StandIn):
    """Builds vLLM's own."""

    def __new__(cls, pooling: Any, classifier: Any, act_fn: Any = None) -> Any:
        from vllm.config import get_current_vllm_config

        if cls is not ClassifierPooler:
            raise TypeError(f"{cls.__name__} extends ClassifierPooler, which is gone. Extend SequencePooler.")
        config = get_current_vllm_config().model_config.pooler_config
        return _part("seqwise").pooler_for_classify(config, pooling=pooling, classifier=classifier, act_fn=_own(act_fn))

    @staticmethod
    def act_fn_for_seq_cls(config: Any) -> None:
        """vLLM chooses."""

    act_fn_for_cross_encoder = act_fn_for_seq_cls


class Builders:
    """The static methods that ``Pooler`` had."""

    @staticmethod
    def for_embed(pooler_config: Any) -> Any:
        return _part("seqwise").pooler_for_embed(pooler_config)

    @staticmethod
    def for_classify(pooler_config: Any, classifier: Any = None, act_fn: Any = None) -> Any:
        return _part("seqwise").pooler_for_classify(pooler_config, classifier=classifier, act_fn=_own(act_fn))

    @staticmethod
    def for_token_embed(pooler_config: Any) -> Any:
        return _part("tokwise").pooler_for_token_embed(pooler_config)

    @staticmethod
    def for_token_classify(pooler_config: Any, classifier: Any = None, act_fn: Any = None) -> Any:
        return _part("tokwise").pooler_for_token_classify(pooler_config, classifier=classifier, act_fn=_own(act_fn))

    @classmethod
    def for_encode(cls, pooler_config: Any) -> Any:
        """Its softmax went by the width of each output."""
        from vllm.model_executor.layers import pooler

        activation = getattr(pooler, "activations", pooler).PoolerClassify
        options = {"static_num_labels": False} if "static_num_labels" in accepted_keywords(activation) else {}
        return cls.for_token_classify(pooler_config, act_fn=activation(**options))


def default_type(name: str, given: Arguments) -> Arguments:
    return {"tok_pooling_type" if name in ("ALL", "STEP") else "seq_pooling_type": name}
