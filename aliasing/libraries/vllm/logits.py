"""``sampling_metadata``, which vLLM 0.11 took out of the computing of logits."""

import importlib

from aliasing.libraries import declare, fix
from aliasing.patching.callees import accepted_keywords
from aliasing.patching.edits import Edits, Found
from aliasing.patching.fixes import CALLERS, PLUGINS, always

_WHY = "aliasing drops it from a call, and passes None to a definition that still takes it"
_LOADER = "vllm.model_executor.model_loader"
_PROCESSOR = "vllm.model_executor.layers.logits_processor:LogitsProcessor"

metadata = declare("vllm.model_executor.sampling_metadata:SamplingMetadata")
metadata.stand_in("0.10.2", "a placeholder serves for annotations", "sampling_metadata")

processor = declare(_PROCESSOR, "logits_processor")
processor.method("forward").unused("sampling_metadata", "0.10.2", _WHY, by_hook=True, example="None")

model = declare("vllm.model_executor.models.interfaces_base:VllmModelForTextGeneration", "compute_logits")
model.name = ""  # A model need not inherit from it.
model.method("compute_logits").unused(
    "sampling_metadata",
    "0.10.2",
    _WHY,
    by_hook=True,
    example="""from vllm.model_executor.models.llama import LlamaForCausalLM
LlamaForCausalLM.compute_logits(mock.Mock(), None, sampling_metadata=None)""",
)


def _is_removed(found: Found) -> bool:
    layer = importlib.import_module(_PROCESSOR.partition(":")[0]).LogitsProcessor
    return "sampling_metadata" not in accepted_keywords(layer.forward)


@fix(
    "metadata-in-the-logits-layer",
    _PROCESSOR,
    last="0.10.2",
    audience=CALLERS,
    patch="logits_processor",
    example="self.logits_processor(self.lm_head, hidden_states, sampling_metadata, bias)",
    needs=_is_removed,
    setup=True,
)
def adapt_layer(found: Found, edits: Edits) -> None:
    """``LogitsProcessor.forward`` took the metadata in third place, where the bias now is."""
    from aliasing.libraries.vllm.parts import logits_layer

    logits_layer.adapt(found.value, edits)


@fix(
    "metadata-for-vllms-models",
    _PROCESSOR,
    last="0.10.2",
    audience=CALLERS,
    patch="compute_logits",
    example="model.compute_logits(hidden_states, None)",
    needs=_is_removed,
    setup=True,
)
def adapt_model_classes(found: Found, edits: Edits) -> None:
    """The ``compute_logits`` of vLLM's own models took the metadata, and could be replaced by one that does."""
    from aliasing.libraries.vllm.parts import compute_logits

    compute_logits.adapt_model_classes(edits)


@fix(
    "metadata-for-other-models",
    f"{_LOADER}.utils:initialize_model",
    f"{_LOADER}.tensorizer:init_tensorizer_model",
    last="0.10.2",
    audience=PLUGINS,
    patch="compute_logits",
    example="def compute_logits(self, hidden_states, sampling_metadata): ...",
    needs=_is_removed,
    setup=True,
)
def adapt_new_models(found: Found, edits: Edits) -> None:
    """A model's own ``compute_logits`` was given the metadata."""
    from aliasing.libraries.vllm.parts import compute_logits

    compute_logits.adapt_new_models(found, edits)


@fix(
    "logits-always-computed",
    "vllm.v1.worker.gpu.model_states.interface:ModelState",
    last="0.33.0",
    audience=PLUGINS,
    patch="compute_logits",
    example="model.compute_logits = MethodType(compute_logits, model)",
    needs=always,
    setup=True,
)
def refuse_bypass(found: Found, edits: Edits) -> None:
    """Sampling always went through ``compute_logits``. A way past an old one is refused."""
    from aliasing.libraries.vllm.parts import bypass

    bypass.watch_model_states(found, edits)
