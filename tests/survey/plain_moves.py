"""An oracle for plain moves: same name, like body. It shares no matching code with the survey."""

import ast
import difflib
import functools
import re

from scripts.survey.fetch import source_tree

LIKE = 0.8  # difflib's ratio over the words of the two definitions

_DEFINITION = re.compile(r"^(?:class|def|async def) (\w+)", re.MULTILINE)


def plain_moves(old_version: str, new_version: str) -> list[tuple[str, str, str]]:
    """(old module, name, new module) for each class and function, private ones too, that plainly moved.

    That is: its old module no longer binds the name, and exactly one of the definitions that have the name
    in the new release has a like body. That one must be new: a like definition that the old release already had
    in the same place is a copy, and nothing moved.
    """
    old, new = _sources(old_version), _sources(new_version)
    homes = {}
    for module, source in new.items():
        for name in set(_DEFINITION.findall(source)):
            homes.setdefault(name, []).append(module)

    moves = []
    for module, source in old.items():
        for name in sorted(set(_DEFINITION.findall(source))):
            if name.startswith("__") or name not in homes or module in homes[name]:
                continue
            words = _definitions(source).get(name)
            if not words or _binds(new.get(module, ""), name):
                continue
            like = [home for home in homes[name] if _is_like(words, _definitions(new[home]).get(name))]
            if len(like) == 1 and name not in _DEFINITION.findall(old.get(like[0], "")):
                moves.append((module, name, like[0]))
    return moves


@functools.cache
def _sources(version):
    tree = source_tree(version)
    return {
        ".".join(path.relative_to(tree).with_suffix("").parts).removesuffix(".__init__"): path.read_text("utf-8")
        for path in sorted((tree / "vllm").rglob("*.py"))
        if "vllm_flash_attn" not in path.parts  # copied in at build time, and only in some sdists
    }


@functools.cache
def _definitions(source):
    return {
        node.name: re.findall(r"\w+", ast.unparse(_without_docstrings(node)))
        for node in ast.parse(source).body
        if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef)
    }


def _without_docstrings(definition):
    for node in ast.walk(definition):
        if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef) and ast.get_docstring(node):
            node.body = node.body[1:] or [ast.Pass()]
    return definition


def _binds(source, name):
    return name in source and name in _bound(source)


@functools.cache
def _bound(source):
    names = set()
    for node in ast.parse(source).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            names.update(alias.asname or alias.name for alias in node.names)
        elif isinstance(node, ast.Assign):
            names.update(target.id for target in node.targets if isinstance(target, ast.Name))
    return names


def _is_like(words, others):
    if not others:
        return False
    matcher = difflib.SequenceMatcher(None, words, others, autojunk=len(words) > 2000)
    return matcher.quick_ratio() >= LIKE and matcher.ratio() >= LIKE
