"""What dating finds out about a package: for each library, the release that it was written for."""

from typing import NamedTuple

CURRENT = "current"
VARIABLE = "ALIASING_WRITTEN_FOR"


class Age(NamedTuple):
    """Of one package, for one library."""

    release: str = ""  # one of the library's catalog, CURRENT for the installed one, or empty for undated code
    source: str = ""  # the evidence, as the end of a sentence: "verl requires vllm<=0.8.5"
    #: It needs a name that came in this release, so what had gone by then is not served to it.
    earliest: str = ""
    #: True if a setting, metadata or the table gave the release. One from code alone is only the latest possible.
    is_firm: bool = False


class Dated(NamedTuple):
    package: str
    vllm: Age = Age()
    transformers: Age = Age()
    #: Old names, each as "module:name" or "module", that its code uses only under a guard. They are no evidence.
    probes: frozenset[str] = frozenset()
    #: Whether its code seems to use an old form, though too loosely to date it by. That turns the fixes on.
    may_be_old: bool = False
