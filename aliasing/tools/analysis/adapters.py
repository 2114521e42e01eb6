"""The legacy forms that hand-written adapters accept. Unlike the declared verdicts, those cannot be asked as data."""

from __future__ import annotations

from collections.abc import Collection, Container
from fnmatch import fnmatchcase
from typing import NamedTuple

from aliasing.tools.analysis.findings import Judgement
from aliasing.tools.analysis.library import Library

#: Stands, among parameters, for positional arguments that no longer line up.
POSITIONS = "*"


class Form(NamedTuple):
    topic: str  # the adapter's file in aliasing.compat
    name: str  # a pattern for a function, a class or a member, without its module
    parameters: tuple[str, ...] = ()  # none for a member that is gone


FORMS = (
    *(
        Form("executor", f"*Executor.{method}", ("non_block", "single_value"))
        for method in ("collective_rpc", "execute_model", "sample_tokens")
    ),
    Form(
        "rope",
        "get_rope",
        ("rotary_dim", "base", "rope_scaling", "partial_rotary_factor", "dual_chunk_attention_config", POSITIONS),
    ),
    Form("weights", "AutoWeightsLoader", ("skip_prefixes", "skip_substrs")),
    Form("weights", "*Config.get_cache_scale"),
    Form("weights", "FusedMoE*.make_expert_params_mapping"),
    Form("model_files", "*.get_input_embeddings"),
    Form("serving", "OpenAIServingModels", ("model_config", POSITIONS)),
    Form("serving", "OpenAIServingChat", ("model_config", POSITIONS)),
    Form("serving", "OpenAIServingCompletion", ("model_config", POSITIONS)),
    Form("serving", "init_app_state", ("vllm_config", POSITIONS)),
)


def allow_for(judgement: Judgement, parameters: Collection[str] = ()) -> Judgement:
    """The judgement on a misfit in these parameters, or on a lost member, given that aliasing is on."""
    name = judgement.name.partition(":")[2].partition("(")[0]
    for form in FORMS:
        if (
            fnmatchcase(name, form.name)
            and set(parameters) <= set(form.parameters)
            and bool(parameters) == bool(form.parameters)
        ):
            message = judgement.message.partition(", so ")[0].removesuffix(".")
            return judgement._replace(status="adapted", message=f"{message}; aliasing adapts it.", fails=False)
    return judgement


def old_embedding(method: str, members: Container[str], library: Library) -> Judgement | None:
    """A model need not inherit from vLLM. It is known by its ``compute_logits``."""
    if method != "get_input_embeddings" or "compute_logits" not in members or "embed_input_ids" in members:
        return None
    rank = library.resolver.catalog.rank
    if rank(library.resolver.position.release) <= rank("0.11.0"):
        return None
    message = f"{method} was last in vLLM 0.11.0; it is now embed_input_ids."
    return Judgement(method, "adapted", message, "embed_input_ids")
