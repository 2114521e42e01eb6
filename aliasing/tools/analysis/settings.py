"""Old settings that no signature shows: the keys of a dict that vLLM reads, and the fields of a request's body."""

from __future__ import annotations

import re
from collections.abc import Iterator

from aliasing.catalog.resolver import Resolver
from aliasing.libraries.vllm import compilation, configs, engine_args, protocol
from aliasing.plan.change import Change
from aliasing.tools.analysis import declared
from aliasing.tools.analysis.findings import Outcome

#: For each option that takes a dict: the declarations of its keys.
HOLDERS: dict[str, list[Change]] = {
    "hf_overrides": engine_args.overrides.changes,
    "compilation_config": [each for each in compilation.config.changes if each.form == "keyword" and not each.method],
    "pass_config": configs.passes.changes,
}
_OF_REQUESTS = {
    each.name: each for each in protocol.requests["ChatCompletionRequest"].changes if each.name.startswith("guided_")
}
_METRICS = {each.name: each for each in protocol.metrics.changes}
_METRIC = re.compile(rf"\b({'|'.join(_METRICS)})(?:_bucket|_sum|_count|_total)?\b")


def of_key(holder: str, key: str, resolver: Resolver) -> Change | None:
    """``guided_*`` is vLLM's alone, so it counts in any dict."""
    own = (each for each in HOLDERS.get(holder, ()) if key in (each.name, each.name.removeprefix("hf_overrides.")))
    change = next(own, None) or _OF_REQUESTS.get(key)
    return change if change and resolver.is_after(change.last) else None


def metrics_in(text: str, resolver: Resolver) -> Iterator[tuple[int, Outcome]]:
    for found in _METRIC.finditer(text):
        if resolver.is_after((change := _METRICS[found[1]]).last):
            is_gone = change.action == "refuse"
            yield (
                found.start(),
                Outcome(change.label, "removed", change.message, fails=True) if is_gone else declared.accepted(change),
            )
