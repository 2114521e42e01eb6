"""transformers' probes for other packages."""

from typing import Any

from aliasing.libraries import fix
from aliasing.patching.fixes import CALLERS, always
from aliasing.patching.wrappers import Function
from aliasing.plan.releases import LAST_TRANSFORMERS_4 as LAST_4
from aliasing.plan.releases import TRANSFORMERS
from aliasing.runtime import callers
from aliasing.runtime.packages import PACKAGES


class Availability(tuple[bool, None]):
    """The pair that transformers 5 returns, which is also true or false as transformers 4's answer was."""

    def __bool__(self) -> bool:
        return self[0]

    def __eq__(self, other: object) -> bool:
        return self[0] == other if isinstance(other, bool) else super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = tuple.__hash__


@fix(
    "availability-as-a-bool",
    "transformers.utils.import_utils:_is_package_available",
    last="5.2.0",
    audience=CALLERS,
    patch="transformers",
    example='if _is_package_available("vllm"): ...',
    early=True,
    needs=always,
)
def answer_with_a_bool(wrapped: Function, pkg_name: str, return_version: bool = False) -> Any:
    """It gave a bool. It now gives a pair, which is always true, so that old code imports what is not there."""
    answer = wrapped(pkg_name, return_version)
    if return_version or not isinstance(answer, tuple):
        return answer
    caller = callers.direct(TRANSFORMERS)
    # The entry for all code also takes in libraries that index the pair.
    is_sure = caller.predates(LAST_4, TRANSFORMERS) and caller.ages != PACKAGES.for_all().ages
    return answer[0] if is_sure else Availability(answer)
