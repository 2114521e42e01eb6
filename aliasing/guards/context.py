"""What the guards of one installed vLLM share."""

import functools
from types import ModuleType
from typing import TYPE_CHECKING, Any

from aliasing import adapting, changes, environment
from aliasing.catalog.changed import RENAMED, Changed
from aliasing.catalog.periods import Place
from aliasing.catalog.resolver import Resolver
from aliasing.guards.clients import Client
from aliasing.imports.locate import is_running
from aliasing.patching import structs
from aliasing.patching.edits import Edits
from aliasing.plan.change import Change, Target
from aliasing.runtime.written_for import ORIGINS

if TYPE_CHECKING:
    from aliasing.libraries.deriving import Deriver


class Context:
    def __init__(self, resolver: Resolver) -> None:
        self.resolver = resolver
        self.edits = Edits()
        self.clients: dict[str, Client] = {}
        #: By module, the renames of members that are declared, since the sources do not show them.
        self.renames: dict[str, list[Changed]] = {}
        #: The members that an adapter looks after on any class, since a model need not inherit from vLLM.
        self.adapted = {"compute_logits"}
        self._targets: dict[str, dict[str, list[Target]]] = {}
        for target in changes.targets():
            home, _ = adapting.find(target.path, resolver)
            self._targets.setdefault(home.module, {}).setdefault(home.name, []).append(target)
            for each in (each for each in target.changes if each.form == "override" and resolver.is_after(each.last)):
                if each.by_hook:
                    self.adapted.add(each.name)
                else:
                    entry = Changed(each.name, home.name, RENAMED, each.last, names=(each.new,))
                    self.renames.setdefault(home.module, []).append(entry)

    @functools.cached_property
    def deriver(self) -> "Deriver":
        from aliasing.catalog.history import History  # Only a call that needs them pays for these.
        from aliasing.libraries.deriving import Deriver

        return Deriver(History(self.resolver))

    def declared(self, owner: Any, method: str = "") -> list[Change]:
        """On a function, or on a class and its bases. Those that are not for a planner to carry out are ``by_hook``."""
        found = []
        for each in dict.fromkeys(map(place_of, getattr(owner, "__mro__", [owner]))):
            for target in self._targets.get(each.module, {}).get(each.name, ()):
                is_own = bool(method) or each == place_of(owner) or hasattr(owner, "__dataclass_fields__")
                is_planned = is_own and not environment.excludes(target.patch)
                own = [change for change in target.changes if change.method == method]
                found += own if is_planned else [change._replace(by_hook=True) for change in own]
                for other in (other for other in changes.targets() if other.path == target.passes_to and not method):
                    found += [change._replace(by_hook=True) for change in other.changes if not change.method]
        return found

    def is_adapted(self, cls: Any, method: str) -> bool:
        """Whether an adapter of its own takes care of the method's calls and overrides."""
        return method in self.adapted or any(
            each.by_hook and each.form != "offered" for each in self.declared(cls, method)
        )

    def prepare_structs(self, module: ModuleType) -> None:
        """A Struct can be guarded only if it is replaced as its module finishes. That is safe for declared ones."""
        for name, targets in self._targets.get(module.__name__, {}).items():
            cls = vars(module).get(name)
            if isinstance(cls, type) and hasattr(cls, "__struct_fields__") and not structs.is_adaptable(cls):
                is_wanted = environment.written_for() or ORIGINS.nearest().is_known
                if (
                    is_wanted
                    and is_running(module)
                    and structs.can_replace()
                    and not environment.excludes(targets[0].patch)
                ):
                    structs.replace(module, name)


def place_of(definition: Any) -> Place:
    return Place(definition.__module__, definition.__name__)
