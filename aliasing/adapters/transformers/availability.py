"""transformers' probes for other packages. This is loaded with transformers itself, so it imports next to nothing."""

import functools
import importlib.util
import sys
from typing import Any

from aliasing.patching.edits import Edits, Found


class Availability(tuple[bool, None]):
    """The pair that transformers 5 returns, which is also true or false as transformers 4's answer was."""

    def __bool__(self) -> bool:
        return self[0]

    def __eq__(self, other: object) -> bool:
        return self[0] == other if isinstance(other, bool) else super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = tuple.__hash__


def adapt(found: Found, edits: Edits) -> None:
    """``_is_package_available`` now gives a pair, which is always true, so old code imports what is not there."""
    probe, own = found.value, vars(found.module)

    @functools.wraps(probe)
    def _is_package_available(pkg_name: str, return_version: bool = False) -> Any:
        answer = probe(pkg_name, return_version)
        if return_version or sys._getframe(1).f_globals is own:
            return answer
        from aliasing import eras

        package = eras.caller()
        if eras.of(package) == "current":
            return answer
        # A setting for the whole program also takes in libraries that index the pair.
        return answer[0] if eras.is_surely_old(package) else Availability(answer)

    edits.rebind(*found, _is_package_available)


def _no() -> bool:
    return False


def _has(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


# transformers 5 can use none of these, whether they are installed or not.
is_tf_available = is_flax_available = is_auto_gptq_available = is_eetq_available = is_auto_awq_available = _no
is_safetensors_available = functools.partial(_has, "safetensors")
# Every torch that transformers 5 runs on has these.
is_torch_sdpa_available = is_torch_fx_available = functools.partial(_has, "torch")
is_torch_compile_available = is_torchdynamo_available = is_torch_fx_available
