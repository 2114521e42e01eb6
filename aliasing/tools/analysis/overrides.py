"""Whether one function can take the calls that are made to another."""

from collections.abc import Container

from aliasing.plan.signatures import Signature


def differences(own: Signature, original: Signature, keep: Container[str] = ()) -> dict[str, str]:
    """Each parameter that is amiss, and how. Another name in the same place only counts if it is in ``keep``."""
    mine, theirs = ([name.strip("_") for name in each.names] for each in (own, original))

    def is_taken(index: int, name: str) -> bool:
        by_keyword = name in original.defaults or name in original.keyword_only or own.takes_args
        by_position = own.takes_args and len(own.positional) <= index < len(original.positional)
        return name.strip("_") in mine or (own.takes_keywords and by_keyword) or by_position

    found = {name: f"lacks {name}" for index, name in enumerate(original.names) if not is_taken(index, name)}
    if not (original.takes_args or original.takes_keywords):
        found |= {name: f"requires {name}" for name in own.required if name.strip("_") not in theirs}
    if not found:
        places = {name: index for index, name in enumerate(own.positional)}
        moved = [name for index, name in enumerate(original.positional) if places.get(name, index) != index]
        return {name: f"has {name} in another place" for name in moved[:1]}
    for pair in zip(own.positional, original.positional, strict=False):
        if pair[0] not in original.names and pair[1] not in own.names and not any(name in keep for name in pair):
            found = {name: text for name, text in found.items() if name not in pair}
    return found
