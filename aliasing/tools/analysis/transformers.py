"""The uses of transformers 4, where the target vLLM brings transformers 5."""

from __future__ import annotations

import ast
import functools
import re

from aliasing import eras, transformers5
from aliasing.catalog.messages import why_missing
from aliasing.catalog.periods import Place
from aliasing.catalog.resolver import Resolver
from aliasing.catalog.trees import InstalledTree
from aliasing.source.scopes import last_name
from aliasing.tools.analysis.findings import Outcome

_MEMBERS = {
    **dict.fromkeys(("encode_plus", "batch_encode_plus"), "call the tokenizer"),
    "all_special_tokens_extended": "use all_special_tokens",
    "special_tokens_map_extended": "use special_tokens_map",
    "additional_special_tokens": "use extra_special_tokens",
    "additional_special_tokens_ids": "use extra_special_tokens_ids",
    **dict.fromkeys(("warnings_issued", "from_legacy_cache", "to_legacy_cache", "get_usable_length"), "do without it"),
}
#: These are a config's only where the object's name says that it is one.
_OF_CONFIGS = dict.fromkeys(("rope_theta", "rope_scaling", "partial_rotary_factor"), "use rope_parameters")
_DEFAULTS = {
    "from_pretrained": ({"dtype", "torch_dtype"}, "loaded float32, and now loads the checkpoint's dtype; give dtype"),
    "apply_chat_template": ({"return_dict"}, "gave ids, and now gives a dict; give return_dict=False"),
}
_ARGUMENTS = (
    "evaluation_strategy no_cuda warmup_ratio group_by_length logging_dir overwrite_output_dir save_safetensors"
)

WORDS = re.compile(b"|".join(word.encode() for word in (*_MEMBERS, *_OF_CONFIGS, *_DEFAULTS, "TrainingArguments")))


def resolver_for(vllm: Resolver) -> Resolver | None:
    if isinstance(vllm.tree, InstalledTree) and (installed := InstalledTree.find(transformers5.ROOT)):
        return transformers5.resolver_for(installed)
    return transformers5.latest() if vllm.is_after(eras.LAST_VLLM_ON_4) else None


class Transformers:
    def __init__(self, vllm: Resolver, written_for: str) -> None:
        self._resolver = resolver_for(vllm)
        rank = vllm.catalog.rank
        self._is_old = bool(written_for) and rank(written_for) <= rank(eras.LAST_VLLM_ON_4)
        self.name = functools.cache(self._name)

    def _name(self, path: str) -> Outcome | None:
        """For the dotted path of a module, or of a name in one."""
        if self._resolver is None or not path.startswith(f"{transformers5.ROOT}."):
            return None
        module, _, name = path.rpartition(".")
        answers = [self._resolver.resolve(each) for each in (Place(module, name), Place(path))]
        answer = next((each for each in answers if each.lineage), None)
        if (
            answer is None
            or not self._resolver.has_ended(answer.lineage[0])
            or any(map(self._is_there, (Place(module, name), Place(path))))
        ):
            return None
        if not answer.is_served:
            return Outcome(
                str(answer.place), "removed", why_missing(answer, self._resolver), fails=True, error=ImportError
            )
        if answer.status == "adapted" or answer.home is None:
            return Outcome(
                str(answer.place), "adapted", f"{answer.place} is gone, and aliasing serves it.", error=ImportError
            )
        public = Place(answer.place.module, answer.home.name)
        home = public if answer.home.name and self._is_there(public) else answer.home
        return Outcome(str(answer.place), "served", f"{answer.place} is now {home}.", str(home), error=ImportError)

    def _is_there(self, place: Place) -> bool:
        assert self._resolver is not None
        return bool(self._resolver.in_force(place))

    def member(self, owner: ast.expr, name: str) -> Outcome | None:
        advice = _MEMBERS.get(name) or (
            _OF_CONFIGS.get(name) if last_name(owner).lower().endswith(("config", "cfg")) else None
        )
        if self._resolver is None or not advice or (name == "rope_scaling" and not self._is_old):
            return None
        return self._adapted(name, f"{name} is of transformers 4; {advice}.", AttributeError)

    def call(self, node: ast.Call) -> list[tuple[ast.expr | ast.keyword, Outcome]]:
        name, given = last_name(node), {each.arg: each for each in node.keywords}
        if self._resolver and name.endswith("TrainingArguments"):
            lost = sorted(given.keys() & set(_ARGUMENTS.split()), key=str)
            return [
                (given[each], self._adapted(f"{each}=", f"TrainingArguments({each}=) is of transformers 4.", TypeError))
                for each in lost
            ]
        if not (self._resolver and self._is_old) or name not in _DEFAULTS or given.keys() & {None, *_DEFAULTS[name][0]}:
            return []
        owner = last_name(getattr(node.func, "value", None))
        is_model = name == "from_pretrained" and re.search("Model|For[A-Z]", owner) and "Peft" not in owner
        gives_ids = (
            name != "from_pretrained" and getattr(getattr(given.get("tokenize"), "value", None), "value", True) is True
        )
        return [(node, self._adapted(name, f"{name} {_DEFAULTS[name][1]}.", None))] if is_model or gives_ids else []

    def _adapted(self, name: str, message: str, error: type[Exception] | None) -> Outcome:
        return Outcome(f"transformers 4: {name}", "adapted", message, error=error)
