"""Applies the declared verdicts on keywords, attributes and variables to what the code shows of their values."""

from __future__ import annotations

import ast
import dis
from collections.abc import Iterator, Mapping
from typing import Any

from aliasing.catalog.stints import Place
from aliasing.compat.registry import STAND_INS
from aliasing.compat.verdicts import lookup as verdicts
from aliasing.compat.verdicts import notes
from aliasing.patching.verdict import Refused, Verdict
from aliasing.tools.analysis.findings import Judgement
from aliasing.tools.analysis.library import Library
from aliasing.tools.analysis.values import Definition, Evaluator, Instance


class _NotLiteral(Exception):
    """The outcome depends on a value that is only known at run time."""


class _Literals(Mapping[str, Any]):
    def __init__(self, nodes: Mapping[str, ast.expr | None], is_complete: bool) -> None:
        self._nodes = nodes
        self._is_complete = is_complete

    def __getitem__(self, name: str) -> Any:
        if name not in self._nodes and self._is_complete:
            raise KeyError(name)
        return _literal(self._nodes.get(name))

    def __iter__(self) -> Iterator[str]:
        return iter(self._nodes)

    def __len__(self) -> int:
        return len(self._nodes)


class Declared:
    def __init__(self, library: Library, evaluator: Evaluator) -> None:
        self._library = library
        self._evaluator = evaluator
        self._owners: dict[Place, str] = {}
        for owner, paths in verdicts.PATHS.items():
            for path in paths:
                self._owners.setdefault(self._key(Place(*path.rsplit(".", 1))), owner)

    def owner(self, thing: Definition | Instance) -> str | None:
        """The name under which a function, or a class or its nearest such base, has verdicts."""
        places = (each.place for each in self._evaluator.classes(thing) if each.place)
        return next(filter(None, (self._owners.get(self._key(place)) for place in places)), None)

    def _key(self, place: Place) -> Place:
        # What a stand-in accepts, the successor that it builds does not.
        return place if place in STAND_INS else self._library.identity(place)

    def in_force(self, verdict: Verdict | None) -> Verdict | None:
        resolver = self._library.resolver
        rank = resolver.catalog.rank
        return verdict if verdict and rank(verdict.last) < rank(resolver.position.release) else None

    def changed_defaults(self, owner: str) -> list[Verdict]:
        harmless = (notes.RESPELLED, notes.CHOSEN)
        return [row for row in verdicts.defaults(owner) if self.in_force(row) and row.reason not in harmless]


def given(verdict: Verdict, others: Mapping[str, ast.expr | None], is_complete: bool) -> Judgement:
    """For a keyword that is passed, or an attribute that is assigned. ``others`` holds its own value too."""
    try:
        value = _literal(others[verdict.name])
        if verdict.is_inert(value):
            return _accepted(verdict, " This value is accepted." * (verdict.action == "refuse"))
        if verdict.convert and not _imports(verdict):
            verdict.convert(value, _Literals(others, is_complete))
            return _accepted(verdict, " This value is accepted." * (verdict.action == "refuse"))
        remark = ""
    except Refused as refusal:
        return _refused(verdict, f" Here, {refusal}.", TypeError)
    except (_NotLiteral, TypeError, AttributeError):  # The last two are of a literal that the old vLLM refused too.
        remark = " Its value cannot be read here."
    return _refused(verdict, remark, TypeError) if verdict.action == "refuse" else _accepted(verdict)


def read(verdict: Verdict) -> Judgement:
    """For an attribute of an object, or of ``vllm.envs``."""
    is_served = (
        (verdict.inert or verdict.read)
        if verdict.kind == "variable"
        else verdict.action != "refuse" or verdict.kind == "keyword"
    )
    return _accepted(verdict) if is_served else _refused(verdict, "", AttributeError)


def exported(verdict: Verdict, text: str | None) -> Judgement:
    """For a variable that is set. One that cannot be honoured only warns."""
    harmless = {str(int(value) if isinstance(value, bool) else value) for value in verdict.inert}
    if verdict.action != "refuse" or text in harmless:
        return _accepted(verdict)
    return _refused(verdict, "", None)._replace(fails=False)


def noted(verdict: Verdict) -> Judgement:
    return Judgement(verdict.label, "changed", verdict.message) if verdict.action == "note" else _accepted(verdict)


def _accepted(verdict: Verdict, remark: str = "") -> Judgement:
    error = TypeError if verdict.kind in ("keyword", "position", "awaited") else AttributeError
    new = verdict.new if verdict.action == "translate" else ""
    return Judgement(verdict.label, "adapted", verdict.message + remark, new or None, error=error)


def _refused(verdict: Verdict, remark: str, error: type[Exception] | None) -> Judgement:
    return Judgement(verdict.label, "removed", verdict.message + remark, fails=True, error=error)


def _literal(node: ast.expr | None) -> Any:
    try:
        return ast.literal_eval(node or ast.Name("unknown"))
    except (ValueError, TypeError) as error:
        raise _NotLiteral from error


def _imports(verdict: Verdict) -> bool:
    """A conversion that needs vLLM, or the disk, imports it itself. Such a one must not be tried here."""
    assert verdict.convert is not None
    return any(instruction.opname == "IMPORT_NAME" for instruction in dis.get_instructions(verdict.convert))
