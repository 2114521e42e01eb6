"""The uses of transformers 4, where the target vLLM brings transformers 5."""

from __future__ import annotations

import ast
import functools
import re

from aliasing import libraries
from aliasing.catalog.messages import why_missing
from aliasing.catalog.periods import Place
from aliasing.catalog.resolver import Resolver
from aliasing.catalog.trees import InstalledTree
from aliasing.libraries import resolvers
from aliasing.libraries.transformers import models, tokenizers
from aliasing.plan.calls import Step, Unknown
from aliasing.plan.change import Change
from aliasing.plan.releases import LAST_VLLM_ON_4, TRANSFORMERS
from aliasing.source.scopes import last_name
from aliasing.tools.analysis import declared
from aliasing.tools.analysis.findings import Outcome

_CHANGES = libraries.all_changes(TRANSFORMERS)
_MEMBERS = {each.name: each for each in _CHANGES if each.form == "attribute"}
_KEYWORDS = [each for each in _CHANGES if each.form == "keyword"]
#: The members of these classes have common names, and count only where the object's name ends like this.
_OWNERS = {
    "PreTrainedConfig": ("config", "cfg"),
    "Trainer": ("trainer",),
    "DynamicCache": ("cache", "past_key_value", "past_key_values"),
}
#: For each method whose default has changed: its fix, and the keywords with which a call does not rely on the default.
_DEFAULTS = {
    "from_pretrained": (models.load_in_full_precision, {"dtype", "torch_dtype"}),
    "apply_chat_template": (tokenizers.give_ids, {"return_dict"}),
}

WORDS = re.compile("|".join({*_MEMBERS, *_DEFAULTS, *(each.name for each in _KEYWORDS)}).encode())


def resolver_for(vllm: Resolver) -> Resolver | None:
    if isinstance(vllm.tree, InstalledTree) and InstalledTree.find(TRANSFORMERS):
        return resolvers.find_installed(TRANSFORMERS)
    return resolvers.for_latest(TRANSFORMERS) if vllm.is_after(LAST_VLLM_ON_4) else None


class Transformers:
    def __init__(self, vllm: Resolver, written_for: str) -> None:
        self._resolver = resolver_for(vllm)
        rank = vllm.catalog.rank
        self._is_old = bool(written_for) and rank(written_for) <= rank(LAST_VLLM_ON_4)
        self.name = functools.cache(self._name)

    def _name(self, path: str) -> Outcome | None:
        """For the dotted path of a module, or of a name in one."""
        if self._resolver is None or not path.startswith(f"{TRANSFORMERS}."):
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

    def _is_made(self, change: Change) -> bool:
        return self._resolver is not None and self._resolver.is_after(change.last)

    def member(self, owner: ast.expr, name: str) -> Outcome | None:
        change = _MEMBERS.get(name)
        if change is None or not self._is_made(change) or (name == "rope_scaling" and not self._is_old):
            return None
        is_of_class = last_name(owner).lower().endswith(_OWNERS.get(change.target.name, ""))
        return declared.accepted(change) if is_of_class else None

    def call(self, node: ast.Call) -> list[tuple[ast.expr | ast.keyword, Outcome]]:
        name, given = last_name(node), {each.arg: each for each in node.keywords}
        lost: list[tuple[ast.expr | ast.keyword, Outcome]] = [
            (given[each.name], declared.outcome_of(_step(each, given[each.name].value)))
            for each in _KEYWORDS
            if each.name in given and self._is_made(each) and name.endswith(each.method or each.target.name)
        ]
        if not (self._resolver and self._is_old) or name not in _DEFAULTS or given.keys() & {None, *_DEFAULTS[name][1]}:
            return lost
        owner = last_name(getattr(node.func, "value", None))
        is_model = name == "from_pretrained" and re.search("Model|For[A-Z]", owner) and "Peft" not in owner
        tokenizes = getattr(getattr(given.get("tokenize"), "value", None), "value", True) is True
        relies = is_model or (name != "from_pretrained" and tokenizes)
        return [(node, declared.accepted(_DEFAULTS[name][0].change)._replace(error=None))] if relies else []


def _step(change: Change, node: ast.expr) -> Step:
    value = declared.value_of(node)
    if isinstance(value, Unknown):
        return Step(change, is_certain=False)
    return Step(change, change.message if change.action == "refuse" and not change.is_harmless(value) else "")
