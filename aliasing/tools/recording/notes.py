"""In an engine's front end: what is kept of the engine, and of each request until it ends."""

from __future__ import annotations

import copy
import functools
import inspect
import os
import time
import uuid
from typing import Any

from aliasing import environment
from aliasing.patching.wrappers import Function
from aliasing.tools.recording import describe, file, likeness, privacy
from aliasing.tools.recording.file import Entry

#: The attribute that holds ours, on vLLM's object for an engine or for a request.
ATTRIBUTE = "_aliasing_notes"
#: How many rivals of each greedy token are kept. They tell a near tie.
RIVALS = 2
_KNOWN_PARAMETERS = 256
_SEVERAL_SAMPLES = (
    "makes all samples of a prompt equal, so that a trainer learns nothing from them. "
    "Record without --greedy, and give that file to --replay in the new environment."
)


class EngineNotes:
    def __init__(self, engine: Any) -> None:
        self.id, self.tokenizer = uuid.uuid4().hex[:12], describe.tokenizer_of(engine)
        config = getattr(engine, "vllm_config", engine)
        self.vocabulary: int = config.model_config.get_vocab_size()
        parallel, rank = config.parallel_config, os.environ.get("RANK", "")
        # Under torchrun each rank of a parallel model gets every request. The first of them writes it.
        is_launched = parallel.distributed_executor_backend == "external_launcher"
        ranks = parallel.tensor_parallel_size * parallel.pipeline_parallel_size if is_launched else 1
        replica, member = divmod(int(rank) if rank.isdecimal() else 0, ranks)
        self.writes = member == 0
        entry = {"kind": "engine", "id": self.id, "replica": replica, **describe.engine(engine)}
        file.current().add(entry)
        self.old_run = None
        if index := file.current().replay:
            from aliasing.tools.recording.old_run import OldRun  # Some builds of Python lack sqlite3.

            self.old_run = OldRun(index, entry, replica * ranks + member if ranks > 1 else None)
        self._arrival = 0
        self._parameters: dict[str, tuple[str, int]] = {}
        self._last_sampled: Any = None
        self._has_warned = False

    def next_arrival(self) -> int:
        """In microseconds, which orders the requests of several processes too."""
        self._arrival = max(self._arrival + 1, time.time_ns() // 1000)
        return self._arrival

    def parameters(self, params: Any) -> tuple[str, int]:
        """Write them unless they were written lately. Return their id, and their key for finding an old request."""
        text = repr([getattr(params, name) for name in getattr(params, "__struct_fields__", None) or vars(params)])
        if text not in self._parameters:
            if len(self._parameters) >= _KNOWN_PARAMETERS:
                self._parameters.clear()
            values = describe.parameters(params)
            self._parameters[text] = privacy.digest(values), likeness.of_parameters(values)
            file.current().add({"kind": "parameters", "id": self._parameters[text][0], "values": values})
        return self._parameters[text]

    def made_greedy(self, params: Any, prompt: Any) -> Any:
        """A copy of the parameters for --greedy."""
        if params.temperature and prompt == self._last_sampled and not self._has_warned:
            self._has_warned = True
            environment.say(f"the program samples one prompt several times. --greedy {_SEVERAL_SAMPLES}")
        self._last_sampled = prompt
        params = copy.copy(params)
        params.temperature, params.top_p, params.min_p, params.seed = 0.0, 1.0, 0.0, None
        params.top_k = type(params)().top_k
        vars(params).pop("sampling_type", None)
        return params


class RequestNotes:
    def __init__(self, engine: EngineNotes, prompt: list[int], params: Any, lora: Any, media: list[Any]) -> None:
        self._engine = engine
        parameters, self.parameters_key = engine.parameters(params)
        self.entry: Entry = {
            "kind": "request",
            "engine": engine.id,
            "parameters": parameters,
            "arrival": engine.next_arrival(),
            "lora": None if lora is None else privacy.digest(lora.lora_name),
            "media": media,
            "prompt": prompt,
        }
        self.logprobs: list[float] = []
        self.prompt_logprobs: list[float | None] = []
        self.top: list[tuple[list[int], list[float]]] = []

    def write_generated(self, tokens: Any, text: str, finish: str) -> None:
        self._write(
            tokens=list(tokens),
            text=text,
            finish=finish,
            logprobs=list(map(describe.number, self.logprobs)),
            top=[[ids, list(map(describe.number, values))] for ids, values in self.top],
            prompt_logprobs=self.prompt_logprobs,
        )

    def write_pooled(self, data: Any) -> None:
        self._write(pooled=describe.pooled(data))

    def _write(self, **output: Any) -> None:
        if self._engine.writes and file.current().is_open:
            tokenizer = self._engine.tokenizer
            text = tokenizer.decode(self.entry["prompt"]) if tokenizer else ""
            file.current().add({**self.entry, "prompt_text": text, **output})


def check_samples(count: int) -> None:
    if count > 1 and file.current().is_greedy:
        raise ValueError(f"This request asks for {count} samples. `aliasing record --greedy` {_SEVERAL_SAMPLES}")


def by_name(function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """The arguments of a call, whose positions differ between releases."""
    return dict(zip(_names(function), args, strict=False), **kwargs)


@functools.cache
def _names(function: Function) -> list[str]:
    return list(inspect.signature(inspect.unwrap(function)).parameters)


def start_engine(wrapped: Function, engine: Any, *args: Any, **kwargs: Any) -> None:
    wrapped(engine, *args, **kwargs)
    is_v1 = type(getattr(engine, "output_processor", None)).__module__.startswith("vllm.v1.")
    if file.current().replay and not is_v1:
        raise RuntimeError("`aliasing record --replay` needs the V1 engine. Use it in the new environment.")
    if file.current().replay and engine.vllm_config.speculative_config:
        raise RuntimeError("`aliasing record --replay` cannot steer speculative decoding. Turn that off for this run.")
    setattr(engine.output_processor if is_v1 else engine, ATTRIBUTE, EngineNotes(engine))
