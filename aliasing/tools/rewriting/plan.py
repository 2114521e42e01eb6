"""Decides the edits to one file. Whatever cannot be shown to keep its meaning is left for a person."""

from __future__ import annotations

import ast
import builtins
import keyword
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import count, takewhile
from typing import NamedTuple

from aliasing.catalog.periods import Place
from aliasing.source.scopes import Function, Import, bound_name
from aliasing.tools.analysis.library import is_vllm
from aliasing.tools.analysis.name_uses import Chain, Imported
from aliasing.tools.analysis.traversal import Context, Use
from aliasing.tools.analysis.walker import Walker
from aliasing.tools.rewriting import stand_ins, statements
from aliasing.tools.rewriting.destinations import Destinations
from aliasing.tools.rewriting.mentions import Mentions
from aliasing.tools.rewriting.statements import Entry
from aliasing.tools.rewriting.text import Text
from aliasing.tools.rewriting.uses import Uses

_MOST_BINDINGS = 100  # A name that is imported more often than this is left.


class _Result(NamedTuple):
    chain: Chain
    imports: list[Imported]  # those that bind its root
    is_rewritten: bool
    is_stuck: bool  # it still needs the legacy module that it is written with


class Plan:
    def __init__(self, walker: Walker, text: Text, context: Context, destinations: Destinations) -> None:
        self._mentions = Mentions(walker.source.tree, context.project.shared)
        self._uses = Uses(walker, text, context, self._mentions, destinations.patched_names)
        #: The nodes whose findings the edits do away with, and for others the reason why not.
        self.settled, self.left = self._uses.settled, self._uses.left
        self._walker = walker
        self._text = text
        self._context = context
        self._destinations = destinations
        self._imports = {each.alias: each for each in walker.imports}
        # Only the old path shows that a call relies on the old parameters, so it stays until the call is mended.
        self._stale = {change.place for changes in walker.stale.values() for change in changes}
        self._replaced: dict[ast.alias, list[Entry]] = {}
        self._added: dict[ast.alias, dict[Entry, None]] = {}
        #: The dotted names, by the name at their root, and by the parts of each module that they pass through.
        self._results: dict[object, list[_Result]] = defaultdict(list)
        self._obstacles: dict[object, str] = {}
        self._fresh: dict[str, str] = {}
        self._blocks: dict[ast.AST, int] = {}  # for each import, the list of statements that it is in
        self._statements: dict[ast.alias, Import] = {}
        self._taken = {*dir(builtins), *keyword.kwlist}
        self._quoted: set[str] = set()  # in __all__ or a quoted annotation
        for node in ast.walk(walker.source.tree):
            self._note(node)

    def _note(self, node: ast.AST) -> None:
        if isinstance(node, Import):
            self._statements.update(dict.fromkeys(node.names, node))
        if isinstance(node, ast.alias):
            self._taken.add(bound_name(node))
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            self._quoted.update(re.findall(r"^\w+$|(?<![\w.])\w+(?=\.\w)", node.value))
        else:
            self._taken.update(filter(None, (getattr(node, field, None) for field in ("id", "name", "arg"))))
        for _, block in ast.iter_fields(node):
            if isinstance(block, list):
                self._blocks.update((each, id(block)) for each in block if isinstance(each, Import))

    def make_edits(self) -> None:
        self._uses.make_edits()
        for result in map(self._chain, self._walker.chains):
            parts = _path(result.chain).split(".")
            for key in (result.chain.root.id, *(tuple(parts[:end]) for end in range(1, len(parts) + 1))):
                self._results[key].append(result)
        for imported in self._walker.imports:
            if imported.step.outcome and imported.step.outcome.status == "served" and not imported.guarded:
                self._import(imported)
            elif _has_successor(imported) and not imported.guarded:
                assert imported.step.outcome and imported.step.outcome.new
                self._successor(imported, Place.parse(imported.step.outcome.new))
        for node, outcome, guarded, *_ in self._walker.uses:
            if isinstance(node, ast.alias) and node not in self._imports and outcome.new and not guarded:
                new, local = Place.parse(outcome.new), bound_name(node)  # It is of transformers.
                if new.name:
                    self._replaced[node] = [Entry(new.module, new.name, local if local != new.name else None)]
                    self.settled.add(node)
        for statement in dict.fromkeys(self._statements[alias] for alias in [*self._replaced, *self._added]):
            statements.rewrite(self._text, statement, list(self._entries(statement)))

    def releases_needed(self, own: str) -> set[str]:
        """For each call, member or override that is left: the latest release for whose code aliasing adapts it.

        ``own`` is the code's release. Old positions, defaults and results are those of that very release.
        """
        found = [each for call in self._walker.calls.values() for each in call.found if each.node not in self.settled]
        needed = {own for each in found if each.change and (each.change.is_exact or each.change.form == "result")}
        in_calls = {each.node for each in found}
        for use in self._walker.uses:
            is_adapted = use.node not in self.settled and not use.outcome.fails and not use.guarded
            if (
                is_adapted
                and use.outcome.last
                and (use.node in in_calls or use.change or isinstance(use.node, Function))
            ):
                needed.add(use.outcome.last)
        return needed

    def reason(self, use: Use) -> str:
        """Why a use that is not settled stays as it is."""
        if use.guarded:
            return "it is guarded, and the guard may be meant for it"
        if use.outcome.fails:
            return "nothing is known to be equal to it"
        if use.node in self.left:
            return self.left[use.node]
        if use.outcome.status == "served":
            return "the new path may not do for all that the code does with the old one, such as patching it"
        return "no new spelling does the same without aliasing"

    def _entries(self, statement: Import) -> Iterator[list[Entry]]:
        for alias in statement.names:
            own = self._replaced.get(alias, [Entry(getattr(statement, "module", None), alias.name, alias.asname)])
            yield list(dict.fromkeys([*own, *self._added.get(alias, ())]))

    # Dotted names.

    def _chain(self, chain: Chain) -> _Result:
        bindings = chain.scope.find(chain.root.id)
        if len(bindings) > _MOST_BINDINGS:
            return _Result(chain, [], False, True)
        imports = [self._imports[binding.alias] for binding in bindings if binding.alias in self._imports]
        if not any(step.outcome for step in chain.steps):
            return _Result(chain, imports, False, False)
        stuck = _Result(chain, imports, False, True)
        owner = chain.steps[-2].target if chain.links else None
        if owner and Place(owner.module, chain.links[-1].attr) in self._stale:
            return stuck
        if self._rename_in_place(chain):
            return _Result(chain, imports, False, False)
        destination = self._destination(chain)
        if destination is None or len(imports) != len(bindings) or len(set(map(_bound_module, imports))) != 1:
            return stuck
        root = chain.steps[0].home
        if root and ".".join([root.module, *(link.attr for link in chain.links)]) == _dotted(destination):
            return _Result(chain, imports, False, False)  # It is right as it stands, once its import is.
        node = chain.links[-1] if chain.links else chain.root
        anchors = self._anchors(chain, imports)
        if (
            chain.guarded
            or not anchors
            or not self._destinations.is_reachable(destination.module)
            or not self._is_plain(chain)
        ):
            return stuck
        if _binds_package(imports[0]):
            entry, module = Entry(None, destination.module), destination.module
        else:
            entry, module = self._under_fresh_name(destination.module)
        for anchor in anchors:
            if entry not in self._added.get(anchor.alias, ()) and not self._is_imported(entry, anchor):
                self._added.setdefault(anchor.alias, {})[entry] = None
        self._text.replace(node, _dotted(Place(module, destination.name)))
        self.settled.add(node)
        return _Result(chain, imports, True, False)

    def _rename_in_place(self, chain: Chain) -> bool:
        """A name that was renamed within a module that is still there needs no import."""
        *through, last = chain.steps
        if not through or any(step.outcome for step in through) or chain.guarded or not chain.is_sure:
            return False
        link, owner = chain.links[-1], through[-1].target
        if not (
            owner
            and last.home
            and last.home.name
            and last.home.module == owner.module
            and isinstance(link.ctx, ast.Load)
        ):
            return False
        written = self._text.of(link)
        if not self._destinations.of(Place(owner.module, link.attr), last) or not self._is_plain(chain):
            return False
        self._text.replace(link, written.removesuffix(link.attr) + last.home.name)
        self.settled.add(link)
        return True

    def _is_plain(self, chain: Chain) -> bool:
        """Whether it is written with no comment or parenthesis inside, and is where the parser says."""
        written = self._text.of(chain.links[-1] if chain.links else chain.root)
        return re.sub(r"[\s\\]", "", written) == ".".join([chain.root.id, *(link.attr for link in chain.links)])

    def _destination(self, chain: Chain) -> Place | None:
        last = chain.steps[-1]
        if last.target and not last.target.name:  # The module itself is passed on, and may be asked for any name.
            return last.home if self._destinations.is_intact(last.target.module) else None
        owner = chain.steps[-2].target if chain.links else None
        if owner is None:
            return None
        written = Place(owner.module, chain.links[-1].attr)
        if last.outcome is None:  # It is reached through a module that another one no longer imports.
            return written
        same = self._destinations.same_name(written, last)
        return same or (self._destinations.of(written, last) if isinstance(chain.links[-1].ctx, ast.Load) else None)

    def _anchors(self, chain: Chain, imports: list[Imported]) -> list[Imported]:
        """The imports beside which a new one is sure to have run whenever the root is bound."""
        if _binds_package(imports[0]):
            path = _path(chain)
            earlier = [
                each for each in imports if each.scope is not chain.scope or each.alias.lineno <= chain.root.lineno
            ]
            sure = [
                each for each in earlier if self._blocks[each.statement] == id(getattr(each.scope.node, "body", None))
            ]
            by_block: dict[int, Imported] = {}
            for each in sorted(
                sure or imports, key=lambda each: not (each.step.outcome and _is_under(path, each.alias.name))
            ):
                by_block.setdefault(self._blocks[each.statement], each)
            imports = list(by_block.values())
        return [] if any(each.guarded for each in imports) else imports

    def _is_imported(self, entry: Entry, anchor: Imported) -> bool:
        """Whether the anchor's block has done as much already."""
        earlier = takewhile(lambda other: other is not anchor, self._walker.imports)
        return entry == Entry(None, entry.name) and any(
            _binds_package(other) and other.step.outcome is None and _is_under(other.alias.name, entry.name)
            for other in [*earlier, anchor]
            if self._blocks[other.statement] == self._blocks[anchor.statement]
        )

    def _under_fresh_name(self, module: str) -> tuple[Entry, str]:
        """Within a function, importing plain ``vllm`` would hide the global of that name."""
        parent, _, child = module.rpartition(".")
        if module not in self._fresh:
            numbered = (f"vllm_{child}_{number}" for number in count(2))
            names = (name for group in ([child, f"vllm_{child}"], numbered) for name in group)
            self._fresh[module] = next(name for name in names if name not in self._taken)
            self._taken.add(self._fresh[module])
        local = self._fresh[module]
        return Entry(parent or None, child, None if local == child else local), local

    # Imports.

    def _import(self, imported: Imported) -> None:
        alias, step, module = imported.alias, imported.step, getattr(imported.statement, "module", "")
        assert step.target is not None
        if any(place.module == module and alias.name in (place.name, "*") for place in self._stale):
            return
        entries: list[Entry] | None
        if alias.name == "*":
            entries = step.home and [Entry(step.home.module, "*")]
        elif step.target.name or not is_vllm(step.target.module):
            place = self._destinations.of(Place(module, alias.name), step)
            entries = place and [_entry(place, alias)]
        elif _binds_package(imported):
            entries = self._package_import(imported, self._results[tuple(alias.name.split("."))])
        else:
            entries = self._module_import(imported)
        if entries is not None:
            self._replaced[alias] = entries
            self.settled.add(alias)

    def _successor(self, imported: Imported, new: Place) -> None:
        if (key := (bound_name(imported.alias), new, imported.scope.parent is None)) not in self._obstacles:
            self._obstacles[key] = stand_ins.obstacle(imported, new.name, self._mentions, self._uses)
        if self._obstacles[key]:
            self.left[imported.alias] = self._obstacles[key]
        else:
            self._replaced[imported.alias] = [_entry(new, imported.alias)]
            self.settled.add(imported.alias)

    def _package_import(self, imported: Imported, results: list[_Result]) -> list[Entry] | None:
        """``import vllm.old``."""
        if any(each.is_stuck for each in results):
            return None
        if imported.step.home:
            return [Entry(None, imported.step.home.module)]
        parent = imported.alias.name
        while not self._context.library.has_module(parent):
            parent = parent.rpartition(".")[0]
        return [] if self._added.get(imported.alias) else [Entry(None, parent)]

    def _module_import(self, imported: Imported) -> list[Entry] | None:
        """``import vllm.old as name``, and ``from vllm import old``."""
        name, home, target = bound_name(imported.alias), imported.step.home, imported.step.target
        assert target is not None
        if len(imported.scope.find(name)) > _MOST_BINDINGS:
            return None
        results = [each for each in self._results[name] if imported in each.imports]
        is_shared = (
            not results
            or name in self._quoted
            or (imported.scope.path, name) in self._context.project.shared
            or isinstance(imported.scope.node, ast.ClassDef)
            or (imported.scope.parent is None and imported.scope.path.endswith("__init__.py"))
        )
        if any(each.is_stuck for each in results) or (is_shared and not self._destinations.is_intact(target.module)):
            return None
        if not is_shared and all(each.is_rewritten for each in results):
            return []
        if home is None or not self._destinations.is_reachable(home.module):
            return None
        self.settled.update(
            each.chain.links[-1] for each in results if each.chain.links and each.chain.steps[-1].target
        )
        return [
            Entry(None, home.module, name)
            if isinstance(imported.statement, ast.Import)
            else _entry(home, imported.alias)
        ]


def _entry(place: Place, alias: ast.alias) -> Entry:
    """An import of ``place`` that binds the name which ``alias`` did."""
    module, _, name = _dotted(place).rpartition(".")
    local = bound_name(alias)
    return Entry(module or None, name, local if local != name or alias.asname == alias.name else None)


def _has_successor(imported: Imported) -> bool:
    outcome = imported.step.outcome
    return bool(outcome and outcome.status == "adapted" and outcome.new and Place.parse(outcome.new).name)


def _binds_package(imported: Imported) -> bool:
    return isinstance(imported.statement, ast.Import) and imported.alias.asname is None


def _bound_module(imported: Imported) -> Place | None:
    return Place("vllm") if _binds_package(imported) else imported.step.target


def _path(chain: Chain) -> str:
    return ".".join(
        [chain.steps[0].target.module if chain.steps[0].target else "", *(link.attr for link in chain.links)]
    )


def _is_under(path: str, module: str) -> bool:
    return f"{path}.".startswith(f"{module}.")


def _dotted(place: Place) -> str:
    return ".".join(filter(None, place))
