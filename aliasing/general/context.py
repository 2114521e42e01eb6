"""The declarations and the history of the installed vLLM, by the classes and functions that they concern."""

import functools
from collections.abc import Callable
from typing import Any

from aliasing import environment, libraries
from aliasing.catalog.changed import RENAMED, Changed
from aliasing.catalog.history import History
from aliasing.catalog.periods import Place
from aliasing.catalog.resolver import Resolver
from aliasing.libraries.deriving import Deriver
from aliasing.libraries.homes import find
from aliasing.patching.edits import Edits
from aliasing.plan.change import Change, Target
from aliasing.runtime.packages import Package


class Context:
    def __init__(self, resolver: Resolver) -> None:
        self.resolver = resolver
        self.deriver = Deriver(History(resolver))
        #: Those of the general rules. A client may replace one, and that is no fault.
        self.edits = Edits()
        #: By module, the renames of members that are declared, since the sources do not show them.
        self.renames: dict[str, list[Changed]] = {}
        #: The members that a fix looks after on any class. A model need not inherit from vLLM.
        self.adapted = {"compute_logits", "_call_hf_processor", "_get_data_parser"}
        #: One for each callable that cannot be wrapped, such as a kernel. It is called with each client.
        self.warnings: list[Callable[[Package], None]] = []
        self._targets: dict[Place, list[Target]] = {}
        for target in libraries.targets():
            home, _ = find(target.path, resolver)
            self._targets.setdefault(home, []).append(target)
            for each in (each for each in target.changes if each.form == "override" and resolver.is_after(each.last)):
                if each.by_hook:
                    self.adapted.add(each.name)
                else:
                    entry = Changed(each.name, home.name, RENAMED, each.last, names=(each.new,))
                    self.renames.setdefault(home.module, []).append(entry)

    def declared(self, owner: Any, method: str = "") -> list[Change]:
        """On a function, or on a class and its bases. Those that are not for a planner to carry out are ``by_hook``."""
        found = []
        for each in dict.fromkeys(map(place_of, getattr(owner, "__mro__", [owner]))):
            for target in self._targets.get(each, ()):
                is_own = bool(method) or each == place_of(owner) or hasattr(owner, "__dataclass_fields__")
                is_planned = is_own and not environment.excludes(target.patch)
                own = [one for one in target.changes if one.method == method and one.form not in ("shape", "behaviour")]
                found += own if is_planned else [change._replace(by_hook=True) for change in own]
                for other in libraries.targets() if target.passes_to and not method else ():
                    passed_on = (one for one in other.changes if other.path == target.passes_to and not one.method)
                    found += [change._replace(by_hook=True) for change in passed_on]
        return found

    def is_adapted(self, cls: Any, method: str) -> bool:
        """Whether a fix of its own takes care of the method's calls and overrides."""
        return method in self.adapted or any(
            each.by_hook and each.form != "offered" for each in self.declared(cls, method)
        )


context_of = functools.lru_cache(1)(Context)


def place_of(definition: Any) -> Place:
    return Place(definition.__module__, definition.__name__)
