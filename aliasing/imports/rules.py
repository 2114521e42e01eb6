"""What the import machinery asks about a name that does not exist, and the answers that it understands."""

from collections.abc import Mapping
from typing import Literal, NamedTuple, Protocol


class Moved(NamedTuple):
    """The module is now ``target``."""

    target: str


class Split(NamedTuple):
    """The module is gone, but some of its names or submodules live on."""

    is_package: bool
    is_later: bool = False  # It is of a later release, and its names are served by their predecessors.


class Home(NamedTuple):
    """Where a name is now. With an empty ``name``, it is the module itself."""

    module: str
    name: str
    defined: bool  # False if the old module merely imported it
    is_later: bool = False

    def __str__(self) -> str:
        return f"{self.module}:{self.name}" if self.name else self.module


class Gone(NamedTuple):
    """It cannot be served, and this is why."""

    message: str


#: What a module has lost. Only "definitions" that live on elsewhere need assignments to be watched from the start.
Loss = Literal["nothing", "names", "definitions"]


class Rules(Protocol):
    """A source of answers. None means that it knows nothing of the name. None may import the library."""

    def module(self, module: str) -> Moved | Split | Gone | None: ...

    def name(self, module: str, name: str) -> Home | Gone | None: ...

    def names(self, module: str) -> list[str]:
        """The names, other than submodules, that ``name`` may have a home for."""

    def successors(self, module: str) -> list[str]:
        """The modules that took over definitions of ``module``."""

    def loss(self, module: str, namespace: Mapping[str, object]) -> Loss: ...

    def withheld(self, module: str, name: str = "") -> Gone | None:
        """Why the code that is asking is not served this module or name, if it is not."""

    def used(self, module: str, name: str = "", *, by_import: bool) -> None:
        """The code that is asking has been served it: by an import, or else as an attribute, which may be a probe."""


class Chain:
    """Asks several sources in turn. The first that can serve a name wins."""

    def __init__(self, *sources: Rules) -> None:
        self._sources = sources

    def module(self, module: str) -> Moved | Split | Gone | None:
        answers = [source.module(module) for source in self._sources]
        # A move outranks a facade: a rule for one name must not hide the rest of a module that moved whole.
        for kind in (Moved, Split, Gone):
            for answer in answers:
                if isinstance(answer, kind):
                    return answer
        return None

    def name(self, module: str, name: str) -> Home | Gone | None:
        return next((answer for source in self._sources if (answer := source.name(module, name))), None)

    def names(self, module: str) -> list[str]:
        return sorted({name for source in self._sources for name in source.names(module)})

    def successors(self, module: str) -> list[str]:
        return sorted({name for source in self._sources for name in source.successors(module)})

    def loss(self, module: str, namespace: Mapping[str, object]) -> Loss:
        worst: Loss = "nothing"
        for source in self._sources:
            if worst != "definitions" and (loss := source.loss(module, namespace)) != "nothing":
                worst = loss
        return worst

    def withheld(self, module: str, name: str = "") -> Gone | None:
        return next((source.withheld(module, name) for source in self._serving(module, name)), None)

    def used(self, module: str, name: str = "", *, by_import: bool) -> None:
        for source in self._serving(module, name)[:1]:
            source.used(module, name, by_import=by_import)

    def _serving(self, module: str, name: str) -> list[Rules]:
        return [source for source in self._sources if (source.name(module, name) if name else source.module(module))]
