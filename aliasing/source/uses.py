"""Lists what one file asks of some libraries, in a single pass that is cheap enough for run time.

It follows imports, plain assignments and annotations within the file, and knows nothing of the libraries.
"""

import ast
from collections.abc import Callable, Collection, Iterable
from typing import Literal, NamedTuple

from aliasing.source import conditions
from aliasing.source.scopes import last_name

#: In a path, it stands for the result of a call, or for an instance: ("vllm", "LLM", CALLED, "generate").
CALLED = "()"

Path = tuple[str, ...]
Function = ast.FunctionDef | ast.AsyncFunctionDef
Skipper = Callable[[Function, list[str]], bool]

#: A model need not inherit from vLLM, which knows it by this method.
_MODEL_METHOD = "compute_logits"
_MODEL = ("vllm", "model_executor", "models", "interfaces_base", "VllmModelForTextGeneration")
_IMPORTERS = frozenset({"import_module", "find_spec", "patch", "__import__"})
_ACCESSORS = frozenset({"hasattr", "getattr", "setattr"})


class Context(NamedTuple):
    is_guarded: bool = False  # It may never run, or the program goes on if a name is missing.
    may_misfit: bool = False  # It may never run, or the program goes on if a call does not fit.
    is_for_some: bool = False  # It runs only on some releases.
    function: str = ""  # the outermost one that it is in


class Use(NamedTuple):
    """``name``: an import or an attribute. ``override``: a subclass's member; the path ends with its name.

    ``variable``: one that it sets in the environment. ``version``: one that it compares the library's with.
    """

    kind: Literal["name", "call", "override", "variable", "version"]
    path: Path
    line: int
    context: Context
    positional: int = 0  # the arguments by position, or the parameters that an override requires
    keywords: tuple[str, ...] = ()  # or all of an override's parameters
    is_open: bool = False  # It has a * or a **, or is an override that is no function.


class Binding(NamedTuple):
    path: Path
    is_guarded: bool = False  # On another release the name may be something else.


class Reader:
    def __init__(self, tree: ast.Module, libraries: Collection[str], may_skip: Skipper | None = None) -> None:
        """``may_skip`` is asked about each function, with the names that would make it worth reading."""
        self.uses: list[Use] = []
        #: Each attribute that it reads of an unknown object, and each keyword that it gives a method of one.
        self.attributes: set[str] = set()
        self.keywords: set[tuple[str, str]] = set()
        #: The functions and attributes that the file itself defines.
        self.defined: set[str] = set()
        self._mentions: set[tuple[str, Context]] = set()
        self._libraries = libraries
        self._names: dict[str, Binding] = {}
        self._fields: dict[str, Binding] = {}  # what the class's methods have put on ``self``
        self._flags: dict[str, int] = {}
        self._holders: dict[str, str] = {}
        self._pending: list[tuple[Function, Context, dict[str, Binding], dict[str, Binding], Binding | None]] = []
        self._block(tree.body, Context())
        for function, context, names, fields, own in self._pending:  # A body sees what is bound after it.
            self._fields = fields
            if not (may_skip and may_skip(function, [*names, *self._fields, *self._holders, *["super"] * bool(own)])):
                self._names = dict(names)
                self._function(function, context, own)
        self._pending.clear()  # It holds the syntax tree.

    def calls(self, method: str) -> bool:
        """Whether the file itself may call a method of this name."""
        return method in self.attributes or any(use.kind == "name" and use.path[-1] == method for use in self.uses)

    def contexts_of(self, name: str) -> list[Context]:
        """Where the file mentions a variable, an attribute or an imported module of this name."""
        return sorted(context for each, context in self._mentions if each == name)

    def _function(self, node: Function, context: Context, own: Binding | None) -> None:
        for parameter in (*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs):
            self._names.pop(parameter.arg, None)
            if annotated := self._annotated(parameter.annotation):
                self._names[parameter.arg] = annotated
        if own:  # What it asks of ``self`` may be the subclass's own.
            self._names.update({"self": Binding((*own.path, CALLED), is_guarded=True), "super": own})
        self._block(node.body, context._replace(function=context.function or node.name))

    def _block(self, body: list[ast.stmt], context: Context, base: Binding | None = None) -> None:
        for node in body:
            context = self._statement(node, context, base)

    def _statement(self, node: ast.stmt, context: Context, base: Binding | None) -> Context:
        """Gives the context of the rest of its block, which an early return makes conditional."""
        match node:
            case ast.Import() | ast.ImportFrom():
                self._import(node, context)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self.defined.add(node.name)
                self._all([*node.decorator_list, *node.args.defaults], context)
                self._pending.append((node, context, self._names, self._fields, base))
                self._names.pop(node.name, None)
            case ast.ClassDef():
                self._class(node, context)
            case ast.If():
                return self._if(node, context, base)
            case ast.Try():
                return self._try(node, context, base)
            case ast.With() | ast.AsyncWith():
                managers = [item.context_expr for item in node.items]
                self._all(managers, context)
                survived = [conditions.survives(each, []) for each in managers if last_name(each) == "suppress"]
                self._block(node.body, _surviving(context, survived), base)
            case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)):
                for target, each in zip(targets, values, strict=False):
                    self._assign([target], each, self._expression(each, context), context)
            case ast.Assign():
                self._assign(node.targets, node.value, self._expression(node.value, context), context)
            case ast.AnnAssign():
                value = self._expression(node.value, context) if node.value else None
                self._assign([node.target], node.value, value or self._annotated(node.annotation), context)
            case _:
                self._parts(node, context, base)
        return context

    def _parts(self, node: ast.AST, context: Context, base: Binding | None) -> None:
        for _, value in ast.iter_fields(node):
            parts = value if isinstance(value, list) else [value]
            if parts and isinstance(parts[0], ast.stmt):
                self._block(parts, context, base)
                continue
            for part in parts:
                if isinstance(part, ast.expr):
                    self._expression(part, context)
                elif isinstance(part, ast.match_case | ast.ExceptHandler):
                    self._parts(part, context, base)

    def _import(self, node: ast.Import | ast.ImportFrom, context: Context) -> None:
        for alias in node.names:
            if isinstance(node, ast.Import):
                path = tuple(alias.name.split("."))
                bound = path if alias.asname else path[:1]
            else:
                path = bound = (*("." * node.level + (node.module or "")).split("."), *alias.name.strip("*").split())
            name = alias.asname or (bound[-1] if alias.name != "*" else "")
            earlier = self._names.pop(name, None)
            if context.is_guarded and bound[-1] not in self._libraries and isinstance(node, ast.ImportFrom):
                self._flags[f"{name} is None"] = conditions.PROBE
            self._mentions.update((part, context) for part in path)
            if path[0] in self._libraries:
                self.uses.append(Use("name", path, node.lineno, context))
                self._names[name] = Binding(bound, earlier is not None and earlier.path != bound)
                if "version" in bound[-1].lower():
                    self._holders[name] = path[0]

    def _class(self, node: ast.ClassDef, context: Context) -> None:
        self._all(node.decorator_list, context)
        plain = (each.value if isinstance(each, ast.Subscript) else each for each in node.bases)
        bases = [self._expression(each, context) for each in plain]
        known = [each for each in bases if each]
        functions = [each for each in node.body if isinstance(each, Function)]
        is_model = "vllm" in self._libraries and any(each.name == _MODEL_METHOD for each in functions)
        for base in [*known, *[Binding(_MODEL)] * is_model]:
            self._overrides(node, base.path, _guarded(context) if base.is_guarded else context)
        outer, names, self._fields = self._fields, dict(self._names), {}
        # With a mixin before it, ``super()`` may be another's.
        self._block(node.body, context, bases[0] if bases else None)
        self._names.clear()
        self._names.update(names)
        self._names.pop(node.name, None)
        self._fields = outer

    def _overrides(self, node: ast.ClassDef, base: Path, context: Context) -> None:
        for member in node.body:
            if isinstance(member, Function):
                given = member.args
                is_static = any(last_name(each) == "staticmethod" for each in member.decorator_list)
                positional = [each.arg for each in (*given.posonlyargs, *given.args)][0 if is_static else 1 :]
                names = (*positional, *(each.arg for each in given.kwonlyargs))
                required, is_open = len(positional) - len(given.defaults), bool(given.vararg or given.kwarg)
                self.uses.append(
                    Use("override", (*base, member.name), member.lineno, context, required, names, is_open)
                )
            elif isinstance(member, ast.Assign):
                path = (*base, last_name(member.targets[0]))
                self.uses.append(Use("override", path, member.lineno, context, is_open=True))

    def _if(self, node: ast.If, context: Context, base: Binding | None) -> Context:
        weight = self._weigh(node.test)
        # A version that the code refuses is not one that it was written for.
        if weight and not conditions.gives_up(node.body):
            self._note_versions(node.test, context)
        inner = _guarded(context, weight)
        self._expression(node.test, inner)
        self._block(node.body, inner, base)
        self._block(node.orelse, inner, base)
        return inner if conditions.leaves(node.body) or conditions.leaves(node.orelse) else context

    def _try(self, node: ast.Try, context: Context, base: Binding | None) -> Context:
        inner = _surviving(context, [conditions.survives(each.type, each.body) for each in node.handlers])
        # A handler that tries another import and fails only then is a guard too.
        if any(isinstance(part, ast.Import | ast.ImportFrom | ast.Try) for each in node.handlers for part in each.body):
            inner = inner._replace(is_guarded=True)
        self._block(node.body, inner, base)
        imports = any(isinstance(part, ast.Import | ast.ImportFrom) for part in node.body)
        failed = _guarded(context, conditions.RELEASE_TEST if imports else conditions.PROBE)
        for handler in node.handlers:
            self._block(handler.body, failed, base)
        self._block(node.orelse, inner, base)
        self._block(node.finalbody, context, base)
        return failed if inner != context and conditions.leaves(node.orelse or node.body) else context

    def _assign(self, targets: list[ast.expr], node: ast.expr | None, value: Binding | None, context: Context) -> None:
        weight = conditions.NO_TEST
        if isinstance(node, ast.Constant) and isinstance(node.value, bool) and context.is_guarded:
            weight = conditions.PROBE
        elif isinstance(node, ast.Compare | ast.BoolOp | ast.UnaryOp | ast.Call | ast.Attribute) and _may_be_flag(node):
            weight = self._weigh(node)
        for target in targets:
            self._expression(target, context)
            name = last_name(target)
            if weight and node:
                self._flags[name] = weight
                self._note_versions(node, context)
                libraries = conditions.libraries_named(node, self._libraries, self._holders)
                if len(libraries) == 1:
                    self._holders[name] = libraries.pop()
            is_field = isinstance(target, ast.Attribute) and last_name(target.value) == "self"
            if is_field or (isinstance(target, ast.Name) and not context.function):
                self.defined.add(name)
            if is_field or isinstance(target, ast.Name):
                self._bind(self._fields if is_field else self._names, name, node, value, context)

    def _bind(
        self, names: dict[str, Binding], name: str, node: ast.expr | None, value: Binding | None, context: Context
    ) -> None:
        earlier = names.get(name)
        if value:
            is_one_of_two = earlier is not None and earlier.path != value.path
            names[name] = Binding(value.path, value.is_guarded or is_one_of_two)
        elif not isinstance(node, ast.Constant):  # None is what stands in where the library is not installed.
            names.pop(name, None)

    def _weigh(self, test: ast.expr) -> int:
        return conditions.weigh(test, self._flags, self._is_of_library)

    def _is_of_library(self, node: ast.expr) -> bool:
        while isinstance(node, ast.Attribute):
            node = node.value
        return isinstance(node, ast.Name) and node.id != "self" and node.id in self._names

    def _note_versions(self, test: ast.expr, context: Context) -> None:
        if isinstance(test, ast.BoolOp):
            for part in test.values:
                self._note_versions(part, context)
            return
        libraries = conditions.libraries_named(test, self._libraries, self._holders)
        for version in conditions.versions_in(test) if len(libraries) == 1 else ():
            self.uses.append(Use("version", (*libraries, version), test.lineno, context))

    def _annotated(self, node: ast.expr | None) -> Binding | None:
        """An instance of the class that an annotation names, alone or with None."""
        if isinstance(node, ast.BinOp):
            return self._annotated(node.left) if isinstance(node.right, ast.Constant) else None
        if isinstance(node, ast.Subscript):
            return self._annotated(node.slice) if last_name(node.value) == "Optional" else None
        name = node.value if isinstance(node, ast.Constant) else getattr(node, "id", None)
        found = self._names.get(name) if isinstance(name, str) else None
        return found and Binding((*found.path, CALLED), is_guarded=True)  # Nothing checks that it is true.

    def _all(self, nodes: Iterable[ast.AST], context: Context) -> None:
        for node in nodes:
            self._expression(node, context)

    def _expression(self, node: ast.AST, context: Context) -> Binding | None:
        """Note its uses, and give what it denotes, if that is of a library."""
        if isinstance(node, ast.Name):
            self._mentions.add((node.id, context))
            return self._names.get(node.id)
        if isinstance(node, ast.Constant):
            return None
        if isinstance(node, ast.Attribute):
            return self._attribute(node, context)
        if isinstance(node, ast.Call):
            return self._call(node, context)
        if isinstance(node, ast.IfExp | ast.BoolOp):
            test = node.test if isinstance(node, ast.IfExp) else node
            if weight := self._weigh(test):
                self._note_versions(test, context)
                context = _guarded(context, weight)
        elif isinstance(node, ast.Subscript) and last_name(node.value) == "environ":
            self._variable(node.slice, context)
        for child in ast.iter_child_nodes(node):
            if child._fields:
                self._expression(child, context)
        return None

    def _attribute(self, node: ast.Attribute, context: Context) -> Binding | None:
        self._mentions.add((node.attr, context))
        if isinstance(node.value, ast.Name) and node.value.id == "self" and node.attr in self._fields:
            return self._fields[node.attr]
        owner = self._expression(node.value, context)
        if owner is None:
            self.attributes.add(node.attr)
            return None
        path = (*owner.path, node.attr)
        # Code that assigns to a name does not fail where that is missing.
        is_unsure = owner.is_guarded or not isinstance(node.ctx, ast.Load)
        self.uses.append(Use("name", path, node.lineno, _guarded(context) if is_unsure else context, len(owner.path)))
        return Binding(path, owner.is_guarded)

    def _call(self, node: ast.Call, context: Context) -> Binding | None:
        callee, name = self._expression(node.func, context), last_name(node)
        given = [self._expression(each, context) for each in node.args]
        self._all((each.value for each in node.keywords), context)
        keywords = tuple(each.arg for each in node.keywords if each.arg)
        if name == "__new__" and given and given[0]:
            return given[0]._replace(path=(*given[0].path, CALLED))
        if callee is None:
            if isinstance(node.func, ast.Attribute):
                self.keywords.update((name, keyword) for keyword in keywords)
            self._by_text(node, given, context)
            return None
        if name != "super":
            count = sum(not isinstance(each, ast.Starred) for each in node.args)
            is_open = count < len(node.args) or len(keywords) < len(node.keywords)
            inner = _guarded(context) if callee.is_guarded else context
            self.uses.append(Use("call", callee.path, node.lineno, inner, count, keywords, is_open))
        return Binding((*callee.path, CALLED), callee.is_guarded)

    def _by_text(self, node: ast.Call, given: list[Binding | None], context: Context) -> None:
        """A name that is given as a string counts as a probe, at most."""
        name, path = last_name(node), None
        texts = [each.value for each in node.args[:2] if isinstance(each, ast.Constant) and isinstance(each.value, str)]
        if name in _ACCESSORS and texts and given[0]:
            path = (*given[0].path, texts[0])
        elif name in _IMPORTERS and texts:
            path = tuple(texts[0].split("."))
        elif name == "setdefault" and texts and last_name(getattr(node.func, "value", None)) == "environ":
            self._variable(node.args[0], context)
        if path and path[0] in self._libraries:
            self.uses.append(Use("name", path, node.lineno, _guarded(context)))

    def _variable(self, key: ast.expr, context: Context) -> None:
        if isinstance(key, ast.Constant) and str(key.value).startswith("VLLM_"):
            self.uses.append(Use("variable", ("vllm", "envs", str(key.value)), key.lineno, context))


def _guarded(context: Context, weight: int = conditions.PROBE) -> Context:
    is_for_some = context.is_for_some or weight == conditions.RELEASE_TEST
    return Context(True, True, is_for_some, context.function) if weight else context


def _surviving(context: Context, survived: list[tuple[bool, bool]]) -> Context:
    names, calls = zip((context.is_guarded, context.may_misfit), *survived, strict=True)
    return context._replace(is_guarded=any(names), may_misfit=any(calls))


def _may_be_flag(value: ast.expr) -> bool:
    """An engine that was built with a version among other things is no version."""
    return not isinstance(value, ast.Call) or (len(value.args) < 4 and len(value.keywords) < 2)
