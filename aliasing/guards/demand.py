"""Decides which guards the clients call for, and puts each in place once."""

import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from types import FrameType, FunctionType, ModuleType
from typing import Any

from aliasing import environment
from aliasing.catalog import changed
from aliasing.catalog.changed import BASE, CALL, FIELD, METHOD, RENAMED, Changed
from aliasing.catalog.resolver import Resolver
from aliasing.changes import ON_DEMAND
from aliasing.guards import members
from aliasing.guards.clients import Client, watching_spec
from aliasing.guards.context import Context
from aliasing.patching.edits import Edits, NotNeeded
from aliasing.patching.tracker import Patch
from aliasing.runtime import notices
from aliasing.runtime.written_for import ORIGINS, package_of


def general_rules(resolver: Resolver | None) -> Patch:
    def apply(vllm: ModuleType, edits: Edits) -> None:
        if resolver is None or not resolver.position.is_placed:
            raise NotNeeded("this vLLM is like no release in the catalog")
        Demand(Context(resolver)).start(edits)

    return Patch(ON_DEMAND, "vllm", apply, builtin=True)


class Demand:
    def __init__(self, context: Context) -> None:
        self._context, self._resolver, self._clients = context, context.resolver, context.clients
        self._modules: dict[str, ModuleType] = {}
        self._done: dict[tuple[int, Changed | str], object] = {}
        self._met: dict[tuple[int, str], object] = {}
        self._spec = watching_spec(self._imported)

    def start(self, edits: Edits) -> None:
        """The guards have edits of their own: a client may replace one, and that is no fault."""
        edits.on_import(self._loaded)
        edits.on_undo(self._stop)
        notices.WATCHERS[:] = [self._used]
        for name, module in sys.modules.copy().items():
            if (
                name.partition(".")[0] == "vllm"
                and getattr(module, "__name__", "") == name
                and isinstance(module, ModuleType)
            ):
                self._loaded(module)
        frame: FrameType | None = sys._getframe()
        while frame := frame and frame.f_back:
            self._imported("vllm", frame, False)

    def _stop(self) -> None:
        notices.WATCHERS.clear()
        self._context.edits.undo()
        for module in self._modules.values():
            if type(module.__spec__) is self._spec:
                module.__spec__.__class__ = ModuleSpec

    def _loaded(self, module: ModuleType) -> None:
        name = module.__name__
        if name.partition(".")[0] != "vllm":
            return
        self._modules[name] = module
        if type(module.__spec__) is ModuleSpec:
            module.__spec__.__class__ = self._spec
        if not (line := changed.line_of(self._resolver, name)) or environment.excludes(name):
            return
        fields: dict[str, list[Changed]] = {}
        for entry in changed.entries(self._resolver, name, f",{FIELD},") if f",{FIELD}," in line else ():
            fields.setdefault(entry.cls, []).append(entry)
        for lost in fields.values():
            if isinstance(cls := _owner(module, lost[0]), type) and members.is_record(cls):
                members.add_lost_fields(cls, lost, self._context)
        for entry in changed.entries(self._resolver, name, f",{BASE},") if f",{BASE}," in line else ():
            if isinstance(cls := _owner(module, entry), type):
                from aliasing.guards.exceptions import restore_base

                restore_base(cls, entry.name, self._context)
        self._context.prepare_structs(module)
        for client in list(self._clients.values()):
            self._look(module, client, client.words)

    def _client(self, frame: FrameType) -> Client | None:
        """Ray imports what a program has sent it, and so stands for all code."""
        origin = ORIGINS.of(frame.f_globals)
        if package_of(frame.f_globals) == "ray":
            origin = ORIGINS.for_all()
            if not origin.is_known:
                return None
        if origin.is_vllms:
            return None
        client = self._clients.get(origin.package)
        if client is None or client.origin != origin:
            client = self._clients[origin.package] = Client(origin)
        return client

    def _imported(self, name: str, frame: FrameType, is_by_name: bool) -> None:
        code, key = frame.f_code, (id(frame.f_code), name)
        if (key in self._met and not is_by_name) or not (client := self._client(frame)):
            return
        self._met[key] = code  # which keeps its id from being reused
        namespace = vars(self._modules[name]).copy() if name in self._modules else {}
        if client.origin.package:
            client.read(frame)
        if is_by_name or not client.origin.package or ("*",) in code.co_consts or "__import__" in code.co_names:
            client.mention({key for key, value in namespace.items() if _is_from(value, name)})
            client.is_dynamic |= bool(client.origin.package)
        for word in namespace.keys() & client.words:  # It may be another name for a class, which has bases.
            if isinstance(value := namespace[word], type):
                names = {base.__name__ for base in value.__mro__}
                client.words |= names
                client.called |= names if word in client.called else set()
        self._catch_up(client)

    def _used(self, frame: FrameType, last: str, new_name: str) -> None:
        """A legacy form, which was last in that release, or a name that is served by another."""
        self._imported("", frame, False)
        if client := self._client(frame):
            client.mention({new_name} - {""})
            ORIGINS.note_legacy(client.origin, last)
            self._catch_up(client)

    def _catch_up(self, client: Client) -> None:
        for name, module in list(self._modules.items()) if (news := client.take_news()) else ():
            if not environment.excludes(name):
                self._look(module, client, news)

    def _look(self, module: ModuleType, client: Client, news: set[str]) -> None:
        for entry in self._mentioned(module.__name__, client.words, news):
            if (owner := _owner(module, entry)) is None:
                continue
            is_named, is_of_class = entry.name in client.words, entry.cls in client.words
            is_meant = is_named or client.is_dynamic
            if entry.kind in (CALL, METHOD, RENAMED) and is_meant and isinstance(owner, type):
                self._watch_subclasses(owner)
            if entry.kind == CALL:
                if is_meant and self._is_wanted(entry, owner, client):
                    from aliasing.guards.calls import guard

                    guard(module, entry, client, self._context)
            elif entry.kind != BASE and isinstance(owner, type):
                is_sure = is_of_class and (is_named or (client.is_dynamic and "getattr" in client.words))
                if (is_sure or not members.is_layer(owner)) and self._claim(owner, entry):
                    members.add_member(owner, entry, self._context)

    def _mentioned(self, module: str, words: set[str], news: set[str]) -> Iterator[Changed]:
        line = changed.line_of(self._resolver, module)
        is_touched = not news.isdisjoint(line.replace(",", " ").split())
        for text in line.split() if is_touched else ():
            name, cls, _, *rest = text.split(",")
            if (name in words or cls in words) and not news.isdisjoint((name, cls, *rest)):
                yield from filter(lambda entry: entry.is_in_force(self._resolver), [Changed.decode(text)])
        yield from (entry for entry in self._context.renames.get(module, ()) if {entry.name, entry.cls} & news)

    def _is_wanted(self, entry: Changed, owner: Any, client: Client) -> bool:
        """Whether the client may call it in a way that it no longer takes, or takes for something else."""
        if entry.cls and entry.name.startswith("forward"):  # It runs for each token, and the compiler looks into it.
            return False
        if entry.cls and self._context.is_adapted(owner, entry.name):
            return False
        if client.is_dynamic and entry.last and not isinstance(owner, type):
            return True  # Later, it may hold the function where that cannot be replaced, and compare the two.
        if release := client.release:
            if entry.has_turned(self._resolver, release) or self._resolver.is_before(release):
                return True
            if entry.names and ORIGINS.for_all().is_known:  # Its signature is to show them.
                return True
        if not entry.names:
            return False
        if not entry.cls and "msgspec" in client.words and hasattr(owner, "__struct_fields__"):
            return True
        declared = self._context.declared(owner, entry.name if entry.cls else "")
        lost = set(entry.names).difference(each.name for each in declared if each.target.patch != ON_DEMAND)
        is_called = entry.name in client.called and (entry.cls in client.words or not entry.cls)
        return bool(lost) and (is_called or client.is_dynamic or not lost.isdisjoint(client.words))

    def _claim(self, owner: object, what: Changed | str) -> bool:
        """True once, whichever thread asks."""
        return self._done.setdefault((id(owner), what), mark := [owner]) is mark

    def _watch_subclasses(self, base: type) -> None:
        if not self._claim(base, "subclasses"):
            return
        own, context = vars(base).get("__init_subclass__"), self._context

        def __init_subclass__(cls: type, /, **options: Any) -> None:
            (own.__get__(None, cls) if own else super(base, cls).__init_subclass__)(**options)  # type: ignore[arg-type]
            if not cls.__module__.startswith("vllm.") and self._claim(cls, "overrides"):
                from aliasing.guards.overrides import review

                review(cls, context)

        vars(__init_subclass__).update({"__wrapped__": own.__func__} if own else {})  # It may be a patch of ours.
        context.edits.set(base, "__init_subclass__", classmethod(__init_subclass__))


def _owner(module: ModuleType, entry: Changed) -> Any:
    """None where the entry is from a release in which the module defined it, or it was a class, and this is not."""
    value = vars(module).get(name := entry.cls or entry.name)
    if entry.cls and not isinstance(value, type):
        return None
    is_own = getattr(value, "__module__", None) == module.__name__ and getattr(value, "__name__", None) == name
    return value if is_own and not environment.excludes(f"{module.__name__}.{name}") else None


def _is_from(value: object, module: str) -> bool:
    """Whether the module, or for a package one of its own, defines it. It is not asked: a placeholder would raise."""
    if not issubclass(type(value), type | FunctionType):
        return False
    return f"{value.__module__}.".startswith(f"{module}.")
