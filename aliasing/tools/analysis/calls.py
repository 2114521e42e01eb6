"""The arguments of calls into vLLM: by the declared verdicts, and by the signature where its source is at hand."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from aliasing.compat.sampling_metadata import PARAMETER
from aliasing.compat.verdicts import lookup as verdicts
from aliasing.patching.verdict import Verdict
from aliasing.tools.analysis import adapters, declared, logits
from aliasing.tools.analysis.declared import Declared
from aliasing.tools.analysis.findings import Judgement
from aliasing.tools.analysis.scopes import Function, Scope, last_name, statements
from aliasing.tools.analysis.signatures import (
    PLAIN_BASES,
    RECORD_BASES,
    RECORD_DECORATORS,
    Signature,
    has_decorator,
    is_plain,
)
from aliasing.tools.analysis.values import Definition, Evaluator, Foreign, Instance, Member, Value


class Keyword(NamedTuple):
    name: str
    node: ast.keyword | ast.Constant  # where it is written: in the call, or as a key of what ``**`` spreads
    value: ast.expr | None


class Arguments(NamedTuple):
    call: ast.Call
    keywords: list[Keyword]
    is_complete: bool  # False if ``**`` may bring further keywords

    @property
    def count(self) -> int:  # type: ignore[override]
        return sum(not isinstance(given, ast.Starred) for given in self.call.args)


class Callee(NamedTuple):
    name: str  # for findings
    owner: str | None  # of verdicts
    signature: Signature | None
    passes_on: Signature | None = None  # of what takes its ``**kwargs``


class Remark(NamedTuple):
    node: ast.expr | ast.keyword
    judgement: Judgement
    rename: str | None = None  # the keyword's new name, if that is all there is to do


def arguments_of(call: ast.Call, scope: Scope) -> Arguments:
    keywords: list[Keyword] = []
    is_complete = _collect(call.keywords, scope, keywords, 0)
    return Arguments(call, keywords, is_complete)


def _collect(given: list[ast.keyword], scope: Scope, found: list[Keyword], depth: int) -> bool:
    found += [Keyword(keyword.arg, keyword, keyword.value) for keyword in given if keyword.arg]
    return all([_spread(keyword.value, scope, found, depth) for keyword in given if not keyword.arg])  # noqa: C419


def _spread(node: ast.AST | None, scope: Scope, found: list[Keyword], depth: int) -> bool:
    """Collect the keys that a mapping is seen to be given, and tell whether that is all of them."""
    match node:
        case ast.Call(func=ast.Name(id="dict")):
            return _collect(node.keywords, scope, found, depth) and not node.args
        case ast.Dict():
            results = []
            for key, value in zip(node.keys, node.values, strict=True):
                if isinstance(key, ast.Constant) and isinstance(key.value, str):
                    found.append(Keyword(key.value, key, value))
                else:
                    results.append(key is None and _spread(value, scope, found, depth))
            return all(results)
        case ast.Name() if depth < 3:
            bindings = scope.find(node.id)
            for binding in bindings:
                _spread(binding.node, binding.scope, found, depth + 1)
            for holder in dict.fromkeys([scope, *(binding.scope for binding in bindings)]):
                found += [Keyword(str(key.value), key, None) for key in holder.keys.get(node.id, ())]
    return False  # A mapping with a name may be filled anywhere.


class Calls:
    def __init__(self, evaluator: Evaluator, declared: Declared) -> None:
        self._evaluator = evaluator
        self._declared = declared

    def callee(self, value: Value) -> Callee | None:
        """None if the arguments do not go straight to vLLM."""
        match value:
            case Definition(kind="class"):
                return self._constructor(value, bound=True)
            case Member(name="__init__"):
                return self._constructor(value.receiver, bound=isinstance(value.receiver, Instance))
            case Definition(kind="function", place=place) if place:
                signature = (
                    Signature.of(value.node) if isinstance(value.node, Function) and is_plain(value.node) else None
                )
                return Callee(str(place), self._declared.owner(value), signature)
            case Member(function=function) if function is None or function.place:
                owner = self._declared.owner(value.receiver)
                owner = owner and f"{owner}.{value.name}"
                if function is None or not isinstance(method := function.node, Function):
                    return Callee(owner, owner, None) if owner else None
                is_bound = isinstance(value.receiver, Instance) or has_decorator(method, "classmethod")
                signature = Signature.of(method, bound=is_bound and not has_decorator(method, "staticmethod"))
                is_known = is_plain(method) and not (
                    isinstance(value.receiver, Instance) and value.receiver.is_interface
                )
                return Callee(f"{function.place}.{value.name}", owner, signature if is_known else None)
        return None

    def _constructor(self, receiver: Definition | Instance, bound: bool) -> Callee | None:
        classes = self._evaluator.classes(receiver)
        place = next((cls.place for cls in classes if cls.place), None)
        if place is None:
            return None
        signature = None
        for cls in classes:
            body = cls.scope.child(cls.node).bindings if cls.scope and cls.node else {}
            if "__init__" in body or "__new__" in body:
                if cls.place is None:
                    return None
                method = body["__init__"][-1].node if "__new__" not in body else None
                signature = Signature.of(method, bound) if isinstance(method, Function) and is_plain(method) else None
                break
            if self._is_record(cls):
                signature = self._fields(classes[0])  # A subclass of a Struct has fields without saying so.
                break
        if not self._is_built_plainly(receiver.cls if isinstance(receiver, Instance) else receiver):
            signature = None
        owner = self._declared.owner(receiver)
        passes_on = None
        if owner == "LLM":
            engine_arguments = self._evaluator.at(self._evaluator.library.attribute("vllm", "EngineArgs").target)
            passes_on = next((callee.signature for callee in map(self.callee, engine_arguments) if callee), None)
        return Callee(str(place), owner, signature, passes_on)

    def _is_built_plainly(self, cls: Definition) -> bool:
        """A decorator such as ``support_torch_compile`` replaces the constructor."""
        nodes = [base.node for base in self._evaluator.classes(cls) if isinstance(base.node, ast.ClassDef)]
        decorators = {last_name(decorator) for node in nodes for decorator in node.decorator_list}
        return all(name in RECORD_DECORATORS or name.startswith(("register", "final")) for name in decorators)

    def _is_record(self, cls: Definition) -> bool:
        node = cls.node
        return isinstance(node, ast.ClassDef) and (
            has_decorator(node, *RECORD_DECORATORS) or not RECORD_BASES.isdisjoint(map(last_name, node.bases))
        )

    def _fields(self, cls: Definition) -> Signature | None:
        """Only the names are told: ``field(…)`` and the decorators' options decide the rest."""
        names: list[str] = []
        for base in self._evaluator.ancestry(cls):
            if isinstance(base, Definition) and isinstance(base.node, ast.ClassDef):
                names += [
                    last_name(node.target) for node in statements(base.node.body) if isinstance(node, ast.AnnAssign)
                ]
            elif not isinstance(base, Foreign) or base.path.rpartition(".")[2] not in PLAIN_BASES | RECORD_BASES:
                return None
        return Signature((), tuple(names), frozenset(), takes_args=True)

    def remarks(self, callee: Callee, arguments: Arguments) -> Iterator[Remark]:
        signature, values = callee.signature, {keyword.name: keyword.value for keyword in arguments.keywords}
        known = [*(signature.names if signature else ()), *(callee.passes_on.names if callee.passes_on else ())]
        last = callee.passes_on or signature
        if callee.name.endswith((f".{logits.METHOD}", ":LogitsProcessor.forward")):
            if callee.name.endswith("forward") and PARAMETER in values and PARAMETER not in known:
                yield Remark(arguments.call, logits.processor("aliasing drops it"))
            return
        is_adapted = False
        for name, node, value in arguments.keywords:
            verdict = (
                callee.owner and name not in known and self._declared.in_force(verdicts.keyword(callee.owner, name))
            )
            if verdict:
                is_adapted = True
                is_complete = arguments.is_complete and not arguments.call.args
                judgement = declared.given(verdict, {**values, name: value}, is_complete)
                # A value that did nothing is dropped, and need not be one that the new keyword accepts.
                is_inert = isinstance(value, ast.Constant) and verdict.is_inert(value.value)
                is_rename = verdict.is_rename and node in arguments.call.keywords and not is_inert
                yield Remark(
                    node, judgement, verdict.new if is_rename and _is_free(verdict, callee, arguments) else None
                )
            elif last and not last.takes_keywords and name not in known:
                is_adapted = True  # Which arguments are left over would follow from that.
                yield Remark(node, self._misfit(callee, f"takes no {name}", name))
        position = self._declared.in_force(verdicts.position(callee.owner)) if callee.owner else None
        if position and arguments.count > position.stable:
            yield Remark(arguments.call.args[position.stable], declared.noted(position))
        elif signature and not is_adapted:
            yield from self._count(callee, signature, arguments)

    def _count(self, callee: Callee, signature: Signature, arguments: Arguments) -> Iterator[Remark]:
        call, count = arguments.call, arguments.count
        written = {keyword.arg or "" for keyword in call.keywords}
        missing = [
            name for name in signature.names if name in signature.required - written - {*signature.positional[:count]}
        ]
        twice = [name for name in signature.positional[:count] if name in written]
        if count > len(signature.positional) and not signature.takes_args:
            yield Remark(
                call, self._misfit(callee, f"takes {len(signature.positional)} arguments by position, not {count}")
            )
        elif twice:
            yield Remark(call, self._misfit(callee, f"gets {twice[0]} both by position and by keyword"))
        elif missing and count == len(call.args) and "" not in written:
            yield Remark(call, self._misfit(callee, f"also needs {', '.join(missing)}"))

    def _misfit(self, callee: Callee, problem: str, keyword: str = "") -> Judgement:
        short, signature = callee.name.partition(":")[2], callee.signature
        message = f"In vLLM {self._evaluator.library.version}, {short} {problem}."
        now = f"{short}{signature}" if signature and signature.positional and not callee.passes_on else None
        name = f"{callee.name}({keyword}=)" if keyword else callee.name
        judgement = Judgement(name, "changed", message, now, fails=True, error=TypeError)
        return adapters.allow_for(judgement, [keyword or adapters.POSITIONS])


def _is_free(rename: Verdict, callee: Callee, arguments: Arguments) -> bool:
    """Whether nothing else in the call is seen to give the keyword's successor."""
    others = [keyword.name for keyword in arguments.keywords if keyword.name != rename.name]
    rivals = (verdicts.keyword(callee.owner or "", name) for name in others)
    if rename.new in others or any(rival and rival.new == rename.new for rival in rivals):
        return False
    names = callee.signature.names if callee.signature else ()
    room = names.index(rename.new) if rename.new in names else 1  # No successor is a first parameter.
    return len(arguments.call.args) == arguments.count <= room
