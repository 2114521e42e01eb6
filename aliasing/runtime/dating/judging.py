"""Says what one use of a library shows about the release that the code was written for. It goes by the catalog."""

import functools
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from aliasing.catalog.history import History
from aliasing.catalog.periods import Place
from aliasing.catalog.resolver import Resolver
from aliasing.plan.signatures import Signature
from aliasing.runtime.dating.members import Members
from aliasing.source.uses import CALLED, Path, Reader, Use

#: The first passes its other keywords on to the second.
_FORWARDS = {"LLM": Place("vllm", "EngineArgs")}
#: They build an object without calling its class, and ignore the keys that it has lost.
_DECODERS = ("msgspec", "TypeAdapter")
#: It has lost a parameter, and code gets at a model without importing its class.
_ON_ANY_MODEL = "compute_logits"


class Sign(NamedTuple):
    """``needs_old``: it fails after the release. ``needs_new``: before it. ``knows``: it is no older than that.

    ``probe``: it uses a name that has gone, under a guard. ``hint``: it seems old, though that may be chance.
    """

    kind: Literal["needs_old", "needs_new", "knows", "probe", "hint"]
    release: str
    what: str  # as in "uses vllm.utils.Counter"
    place: str = ""  # the name that has gone


class Judge:
    def __init__(self, resolver: Resolver) -> None:
        self._resolver, self._catalog = resolver, resolver.catalog
        self._history = History(resolver)
        self._members = Members(self._history)
        self._signatures = functools.cache(self._history.signatures)

    def signs(self, use: Use, file: Reader) -> Iterator[Sign]:
        if use.kind == "version":
            yield from self._of_version(use.path[1])
            return
        place, rest = self._split(use.path)
        if use.kind == "variable":
            if self._last_of(place):
                yield Sign("hint", "", f"sets {place.name}")
        elif use.kind == "name":
            yield from self._of_name(use, place, rest, file)
        elif use.kind == "call":
            yield from self._of_call(use, place, rest)
        elif len(rest) == 1 and rest[0] != "__init__":
            yield from self._of_override(use, place, rest[0], file)

    def hints(self, file: Reader) -> Iterator[Sign]:
        """From what the file does with objects of unknown classes, which may be those that it imports."""
        if self._catalog.root == "vllm" and file.contexts_of(_ON_ANY_MODEL):
            yield Sign("hint", "", f"calls or replaces {_ON_ANY_MODEL}")
        paths = {use.path for use in file.uses if use.path[0] == self._catalog.root and use.kind == "name"}
        for place in sorted({self._members.standing_for(self._split(path)[0]) for path in paths}):
            lost = self._members.lost(place).keys() & file.attributes - file.defined if place.name else set()
            if place.name and self._members.lost(place) and any(map(file.contexts_of, _DECODERS)):
                yield Sign("hint", "", f"may decode a {place.name} from old data")
            for member in lost:
                if "_" in member.strip("_") and not self._members.is_in_any_class(member):
                    yield Sign("hint", "", f"uses {member}")
            for method, keyword in file.keywords if place.name else ():
                if method in self._members.present(place) and method not in file.defined:
                    signatures = [each for _, each in self._signatures(place, method)]
                    is_lost = signatures and keyword not in signatures[0].names and not signatures[0].takes_keywords
                    if is_lost and any(keyword in each.names for each in signatures):
                        yield Sign("hint", "", f"gives {method} the keyword {keyword}")

    def _split(self, path: Path) -> tuple[Place, Path]:
        """The module or the name that a path starts with, and the rest."""
        module, rest = path[0], path[1:]
        while rest and self._catalog.periods(Place(f"{module}.{rest[0]}")):
            own = self._resolver.latest(Place(module, rest[0]))
            if own and self._resolver.lineage(own)[-1].place.name and not self._resolver.has_ended(own):
                break  # The package has something else under its submodule's name.
            module, rest = f"{module}.{rest[0]}", rest[1:]
        return Place(module, *rest[:1]), rest[1:]

    def _last_of(self, place: Place) -> str:
        """The last release that had it, if the installed one does not."""
        period = self._resolver.latest(place)
        if period is None or not self._resolver.has_ended(period) or self._resolver.resolve(place).status == "present":
            return ""
        return period.last or ""

    def _of_version(self, version: str) -> Iterator[Sign]:
        wanted = _numbers(version)
        releases = [each.version for each in self._catalog.releases]
        if wanted[0] == _numbers(releases[-1])[0] or wanted[0] == _numbers(releases[0])[0]:
            release = next((each for each in releases if _numbers(each) >= wanted), "")
            if release:
                yield Sign("knows", release, f"tests for {self._catalog.title} {version}")

    def _of_name(self, use: Use, place: Place, rest: Path, file: Reader) -> Iterator[Sign]:
        if rest:
            yield from self._of_member(use, place, rest, file)
            return
        is_guarded, dotted = use.context.is_guarded, ".".join(use.path)
        if not self._catalog.periods(place):  # The catalog leaves out what a module imports from other libraries.
            if use.positional:
                return  # Its module was judged where it was imported.
            place = Place(place.module)
        periods = self._catalog.periods(place)
        if last := self._last_of(place):
            yield Sign("probe" if is_guarded else "needs_old", last, f"uses {dotted}", str(place))
        # Code probes for a model long before a release has it.
        if periods and self._catalog.rank(periods[0].first) and not (is_guarded and "models" in use.path):
            yield Sign("knows" if is_guarded else "needs_new", periods[0].first, f"uses {dotted}")

    def _of_member(self, use: Use, place: Place, rest: Path, file: Reader) -> Iterator[Sign]:
        """Anything may have been put on an object, so a lost member is only a hint."""
        member, is_direct = rest[-1], _method_in(rest) == rest[-1]
        if member in file.defined:
            return
        if is_direct:
            is_lost = member in self._members.lost(self._members.standing_for(place))
        else:
            is_lost = self._members.was_in_any_class(member) and not self._members.is_in_any_class(member)
        if is_lost:
            yield Sign("hint", "", f"uses {member}")

    def _of_call(self, use: Use, place: Place, rest: Path) -> Iterator[Sign]:
        method = _method_in(rest)
        if method is None or not place.name:
            return
        if rest == ("__init__",):  # Through its class, it is given self.
            use = use._replace(positional=max(use.positional - 1, 0))
        method = "" if method == "__init__" else method
        signatures = self._forwarding(place) if not method else self._signatures(place, method)
        if len(signatures) < 2 or self._history.signature(place, method) is None:
            return
        name, now = ".".join(filter(None, [place.name, method])), signatures[0][1]
        is_whole = not use.is_open and (CALLED in rest or not method)  # Through its class, a method may be given self.
        fitting = [(last, each) for last, each in signatures[1:] if not _misfit(use, each, is_whole)]
        if problem := _misfit(use, now, is_whole):
            if fitting:
                last = self._last_tolerating(fitting[0][0], now, fitting[0][1])
                kind: Literal["needs_old", "hint"] = "hint" if use.context.may_misfit or not last else "needs_old"
                yield Sign(kind, last, f"calls {name} {problem}")
        elif any(_is_reordered(use.positional, each, now) for _, each in fitting):
            yield Sign("hint", "", f"calls {name} with arguments whose order has changed")
        elif self._catalog.root == "vllm" and now.takes_keywords:
            lost = set(use.keywords).difference(now.names)
            if any(lost.intersection(each.names) for _, each in signatures):
                yield Sign("hint", "", f"calls {name} with a keyword that it no longer names")

    def _forwarding(self, place: Place) -> list[tuple[str, Signature]]:
        """A constructor's signatures, with the keywords that it passes on."""
        home = self._resolver.definition(place)
        if self._catalog.root != "vllm" or not home or home.place.name not in _FORWARDS:
            return self._signatures(place, "")
        found, inner = [], _FORWARDS[home.place.name]
        lasts = {last for each in (place, inner) for last, _ in self._signatures(each, "")}
        for last in sorted(lasts, key=self._catalog.rank, reverse=True):
            own, other = (self._in_release(each, last) for each in (place, inner))
            defaults = {**dict.fromkeys(other.names, ""), **own.defaults}
            keyword_only = (*own.keyword_only, *other.names)
            found.append((last, Signature(own.positional, keyword_only, defaults, own.takes_args)))
        return found

    def _in_release(self, place: Place, release: str) -> Signature:
        rank = self._catalog.rank
        later = [each for last, each in self._signatures(place, "") if rank(last) >= rank(release)]
        return later[-1] if later else Signature()

    def _last_tolerating(self, last: str, now: Signature, then: Signature) -> str:
        """A decorator may go on taking an old call until the next major release. Empty if this one may still."""
        major = last.partition(".")[0]
        if self._catalog.root == "vllm" or not now.is_wrapped:
            return "" if now.is_wrapped else last
        end = [each.version for each in self._catalog.releases if each.version.startswith(f"{major}.")][-1]
        return end if self._resolver.is_after(end) and not then.takes_keywords else ""

    def _of_override(self, use: Use, place: Place, member: str, file: Reader) -> Iterator[Sign]:
        what = f"overrides {place.name}.{member}"
        if member not in self._members.present(place):
            last, successors = self._members.lost(place).get(member), self._members.renamed(place, member)
            if last and file.defined.isdisjoint(successors):
                had_it = any(each.names == use.keywords for _, each in self._signatures(place, member))
                is_sure = successors and had_it and not use.context.may_misfit and not file.calls(member)
                yield Sign("needs_old" if is_sure else "hint", last, what)
            return
        signatures = self._signatures(place, member)
        if use.is_open or len(signatures) < 2 or _can_stand_for(use, signatures[0][1]):
            return
        now = signatures[0][1]
        for last, then in [(last, each) for last, each in signatures[1:] if _can_stand_for(use, each)][:1]:
            # The name shows that this is the old method, and not another that is merely called the same.
            needs_lost = not set(use.keywords[len(now.positional) : use.positional]).isdisjoint(then.names)
            fails = needs_lost or len(use.keywords) < len(now.required)
            # One that has further parameters, and other names for the rest, may have a contract of its own.
            fails &= len(use.keywords) == len(then.names) or use.keywords[: len(then.names)] == then.names
            is_sure = fails and not use.context.may_misfit and not (now.takes_args or now.takes_keywords)
            yield Sign("needs_old" if is_sure else "hint", last, f"{what} with its old parameters")


def _numbers(version: str) -> list[int]:
    return [*map(int, re.findall(r"\d+", version)), 0, 0][:3]


def _method_in(rest: Path) -> str | None:
    """What follows a class, if that is a member of it or of its instance. Empty for the class itself."""
    match rest:
        case ():
            return ""
        case (member,) | ("()", member) if member != CALLED:
            return member
        case (factory, "()", member) if factory.startswith("from_"):
            return member
    return None


def _misfit(use: Use, signature: Signature, is_whole: bool) -> str:
    """How the call does not fit, as the end of "calls f …"."""
    unknown = [each for each in use.keywords if each not in signature.names and not signature.takes_keywords]
    if unknown:
        return f"with {unknown[0]}"
    return "with its old arguments" if is_whole and signature.misfit(use.positional, use.keywords, True) else ""


def _is_reordered(count: int, old: Signature, now: Signature) -> bool:
    """As opposed to renamed."""
    pairs = zip(old.positional[:count], now.positional, strict=False)
    return any(one != other and (one in now.names or other in old.names) for one, other in pairs)


def _can_stand_for(override: Use, signature: Signature) -> bool:
    """Whether it takes as many arguments as the base's method, and requires no more."""
    return override.positional <= len(signature.positional) and len(override.keywords) >= len(signature.names)
