"""The rules that make an age of the evidence. docs/written-for.md has them in words."""

from aliasing.catalog.placing import is_fork
from aliasing.catalog.resolver import Resolver
from aliasing.catalog.store import Catalog
from aliasing.plan.releases import LAST_TRANSFORMERS_4
from aliasing.runtime.dating.ages import CURRENT, Age
from aliasing.runtime.dating.evidence import Evidence


def own_age(evidence: Evidence, resolver: Resolver) -> Age:
    """From metadata, the table and code. An unguarded use of an old form makes code that old, whatever else says."""
    age, code, catalog = _published_age(evidence, resolver), evidence.code, resolver.catalog
    is_published = evidence.requirement.text or evidence.day.text
    if resolver.is_unseen and catalog.root == "vllm" and not is_fork(resolver.tree.version) and is_published:
        age = _on_unseen_release(age, evidence, resolver)
    is_by_day = evidence.day.is_exact and age.is_firm
    limits = list(code.limits)
    if is_by_day and not _is_cap_stale(evidence, resolver):
        # A large package has corners that failed on its own day too. What had only just gone is no such corner.
        own = resolver.position.release if age.release == CURRENT else age.release
        limits = [each for each in limits if each == code.imports_until or _series_between(each[0], own, catalog) <= 2]
    if limits and (age.release in ("", CURRENT) or catalog.rank(limits[0][0]) < catalog.rank(age.release)):
        last, what = limits[0]
        source = f"{evidence.name} {what}, which fails after {last}"
        return (
            firm(last, source)
            if is_by_day
            else Age(last, source, code.needs and min(code.needs, last, key=catalog.rank))
        )
    if age.release or not code.is_used:
        return age
    floors = [age.earliest, code.needs, *evidence.requirement.admitted[:1], evidence.day.release]
    passed = [each for each in floors if catalog.knows(each) and catalog.rank(each) and not resolver.is_before(each)]
    return Age(earliest=max(passed, key=catalog.rank, default=""))


def firm(release: str, source: str) -> Age:
    return Age(release, source, release, is_firm=True)


def transformers_age(own: Age, vllm: Age, evidence: Evidence, resolver: Resolver) -> Age:
    """For code whose vLLM could not run on transformers 5. That it knows of 5 does not show that it has run there."""
    rank, last = resolver.catalog.rank, resolver.catalog.rank(LAST_TRANSFORMERS_4)
    signs = [evidence.code.needs, *evidence.requirement.admitted[:1]]
    is_of_4 = own.release not in ("", CURRENT) and rank(own.release) <= last
    if is_of_4 or any(rank(each) > last for each in signs if each):
        return own
    source = f"{vllm.source}, and vLLM {vllm.release} ran on transformers 4"
    return Age(LAST_TRANSFORMERS_4, source, own.earliest, vllm.is_firm)


def _published_age(evidence: Evidence, resolver: Resolver) -> Age:
    """The release that pip would have given it."""
    requirement, day, rank = evidence.requirement, evidence.day, resolver.catalog.rank
    now, admitted = int(rank(resolver.position.release)), requirement.admitted
    required = f"{evidence.name} requires {requirement.text}"
    if admitted and rank(admitted[0]) >= now:
        return firm(admitted[0] if rank(admitted[0]) > now else CURRENT, required)

    # Each is a release that it is no later than.
    limits: list[tuple[float, str, str]] = []
    if day.is_exact and (evidence.code.is_used or admitted):
        on_day = rank(None if day.release == CURRENT else day.release)
        allowed = [each for each in admitted if rank(each) <= on_day] or admitted[:1]
        is_raised = bool(admitted) and rank(admitted[0]) > on_day
        limits.append((rank(allowed[0]), allowed[0], required) if is_raised else (on_day, day.release, day.text))
    if _is_cap_stale(evidence, resolver):
        release, what = evidence.code.knows
        limits = limits or [(rank(release), release, f"{required}, but {what}")]
    elif requirement.is_capped:
        limits.append((rank(admitted[-1]), admitted[-1], required))
    if not limits:
        is_later = day.release == CURRENT or (day.release and rank(day.release) >= now)
        return firm(CURRENT, day.text) if is_later else Age()
    position, release, source = min(limits, key=lambda limit: limit[0])
    return firm(CURRENT if position >= rank(resolver.position.release) else release, source)


def _on_unseen_release(age: Age, evidence: Evidence, resolver: Resolver) -> Age:
    """Code of the nearest known release is not of the installed one, and may need what has moved since."""
    from aliasing.runtime.dating.requirement import admits

    requirement, day, nearest = evidence.requirement, evidence.day, resolver.nearest
    required = f"{evidence.name} requires {requirement.text}"
    is_admitted = admits(requirement.text, resolver.tree.version)
    is_capped_later = is_admitted and requirement.is_capped and not day.is_exact
    if requirement.text and (not requirement.admitted or is_capped_later):
        return firm(CURRENT, required)
    if age.release != CURRENT:
        return age
    if not is_admitted and nearest in requirement.admitted:
        return firm(nearest, required)
    return firm(nearest, day.text) if day.is_exact and day.release == nearest else Age(earliest=nearest)


def _is_cap_stale(evidence: Evidence, resolver: Resolver) -> bool:
    """Whether the code knows releases well past its cap on vLLM. A pin is taken at its word."""
    admitted, known = evidence.requirement.admitted, evidence.code.knows[0]
    if resolver.catalog.root != "vllm" or not (evidence.requirement.is_capped and known):
        return False
    is_pinned = not _series_between(admitted[0], admitted[-1], resolver.catalog)
    return not is_pinned and _series_between(admitted[-1], known, resolver.catalog) > 1


def _series_between(first: str, last: str, catalog: Catalog) -> int:
    """How many minor releases lead from one to the other. 0 if they are the other way round."""
    span = catalog.releases[int(catalog.rank(first)) : int(catalog.rank(last)) + 1]
    return max(len({tuple(each.version.split(".")[:2]) for each in span}) - 1, 0)
