"""What the import machinery asks about a name that does not exist, and the answers that it understands."""

from collections.abc import Callable, Mapping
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
    """A source of answers. None means that it knows nothing of the name. No method may import anything."""

    def module(self, module: str) -> Moved | Split | Gone | None: ...

    def name(self, module: str, name: str) -> Home | Gone | None: ...

    def names(self, module: str) -> list[str]:
        """The names, other than submodules, that ``name`` may have a home for."""

    def successors(self, module: str) -> list[str]:
        """The modules that took over definitions of ``module``."""

    def loss(self, module: str, namespace: Mapping[str, object]) -> Loss: ...

    def review(self, module: str, name: str = "", new_name: str = "") -> Callable[[], None] | None:
        """What to call whenever code uses this legacy module or a name of it, if that code needs looking at."""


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

    def review(self, module: str, name: str = "", new_name: str = "") -> Callable[[], None] | None:
        return next(filter(None, (source.review(module, name, new_name) for source in self._sources)), None)
