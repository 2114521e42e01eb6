"""Says what happened to a name that cannot be served."""

from __future__ import annotations

from aliasing.catalog.periods import IMPORTED
from aliasing.catalog.resolver import Resolution, Resolver


def why_missing(answer: Resolution, resolver: Resolver) -> str:
    """For an answer that has a lineage, and is ``removed`` or ``unknown``."""
    title = resolver.catalog.title
    installed = f"this is {title} {resolver.tree.version}"
    own, end = answer.lineage[0], answer.lineage[-1]
    if answer.status == "unknown":
        expected = f"{title} {resolver.position.release} has {answer.place}"
        if end.place != own.place:
            expected = f"{title} moved {answer.place} to {end.place}"
        is_searched = resolver.is_unseen and title == "vLLM"
        advice = " Nothing in the installed files is sure to be its successor." * is_searched
        return f"{expected}, but it is missing here ({installed}).{advice}"

    text = f"{answer.place} was last in {title} {own.last or end.last} ({installed})"
    if end.place != own.place:
        link = "It stood for" if own.kind == IMPORTED else "It moved to"
        text += f". {link} {end.place}, which was last in {end.last}"
    hints = [period.hint for period in reversed(answer.lineage) if period.hint][:1]
    if not hints and not answer.place.name:
        names = resolver.catalog.block(answer.place.module)
        hints = list({f"for {period.place.name}, {period.hint}": None for period in names if period.hint})[:3]
    return f"{text}. Use instead: {'; '.join(hints)}." if hints else f"{text}, and has no known successor."
