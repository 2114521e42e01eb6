"""Which members a library's classes have, and which they have lost."""

import functools
import os
import re

from aliasing.catalog import changed
from aliasing.catalog.history import BASES, History
from aliasing.catalog.periods import Place

#: The class whose members the result of one of transformers' factories has.
_FACTORIES = {
    "AutoTokenizer": "PreTrainedTokenizerFast",
    "AutoModel": "PreTrainedModel",
    "AutoConfig": "PretrainedConfig",
}


class Members:
    def __init__(self, history: History) -> None:
        self._history, self._resolver, self._catalog = history, history.resolver, history.resolver.catalog
        self.present = functools.cache(history.members)
        self.lost = functools.cache(self._lost)
        self.is_in_any_class = functools.cache(self._is_in_any_class)

    def standing_for(self, place: Place) -> Place:
        made = (name for prefix, name in _FACTORIES.items() if place.name.startswith(prefix))
        return Place("transformers", next(made, place.name)) if place.module == "transformers" else place

    def _lost(self, place: Place) -> dict[str, str]:
        """Each with the last release that had it.

        transformers' classes compute attributes, and move methods to mixins, so only methods that it has nowhere count.
        """
        lost = self._history.lost_members(place)
        if self._catalog.root == "vllm":
            return lost
        methods = {fact.member for fact in self._history.facts(place) if fact.text and fact.member != BASES}
        return {name: last for name, last in lost.items() if name in methods and not self.is_in_any_class(name)}

    def renamed(self, place: Place, member: str) -> tuple[str, ...]:
        """The later names of a method that the class or a base has only renamed."""
        if self._catalog.root != "vllm":
            return ()
        for home in filter(None, map(self._resolver.definition, [place, *self._history.bases(place)])):
            for entry in changed.entries(self._resolver, home.place.module, f"{member},{home.place.name},"):
                if entry.kind == changed.RENAMED and entry.name == member:
                    return entry.names
        return ()

    def was_in_any_class(self, member: str) -> bool:
        return self._catalog.root == "vllm" and member in self._lost_anywhere

    @functools.cached_property
    def _lost_anywhere(self) -> set[str]:
        text = " ".join(["", *self._catalog.index("changed").values()])
        return set(re.findall(r" ([^\W_]\w*),\w+,(?:field|member|method|probed|renamed),", text))

    def _is_in_any_class(self, member: str) -> bool:
        return member in self._present_anywhere

    @functools.cached_property
    def _present_anywhere(self) -> set[str]:
        rank, now = self._catalog.rank, int(self._catalog.rank(self._resolver.position.release))
        with open(os.path.join(self._catalog.directory, "api.tsv"), encoding="utf-8") as file:
            rows = [line.split("\t", 4) for line in file if line.startswith("\t\t")]
        in_force = (row[4] for row in rows if rank(row[2]) <= now and (row[3] == "-" or now <= rank(row[3])))
        return set(re.findall(r"\t(\w+)", "\t" + "\t".join(in_force)))
