"""The attributes that the configs of transformers 4 always had, and that those of transformers 5 may lack."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

_BASE = "PreTrainedConfig"


def format_fields(packages: Mapping[str, Path]) -> Iterator[str]:
    """A line for each class: a dict from each attribute to its old default, or to ``("=", other)`` for a synonym."""
    old: dict[str, dict[str, object]] = {}
    new: dict[str, list[str]] = {}
    for version, package in packages.items():
        for name, text in _classes(package):
            if version.startswith("4."):
                old.setdefault(name, {}).update(_attributes(text))
            else:
                new.setdefault(name, []).append(text)
    # What transformers 5 takes out of the keywords, as it does these, may have been given, so no default is safe.
    generation = (list(packages.values())[-1] / "generation" / "configuration_utils.py").read_text()
    taken = set(re.findall(r'"(\w+)":', generation.partition("def _get_default_generation_params")[2].split("}")[0]))
    for name in sorted(old.keys() & new.keys()):
        having = [set(re.findall(r"(?m)(?:^    (?:def )?|self\.(?=\w+ = ))(\w+)\b", text)) for text in new[name]]
        popped = taken.union(*(re.findall(r'\.pop\(\s*"(\w+)"', text) for text in (*new[name], *new[_BASE])))
        kept = set.intersection(*having) | popped
        if lost := {key: value for key, value in sorted(old[name].items()) if key not in kept and "rope" not in key}:
            yield f"{name}\t{lost!r}\n"


def _classes(package: Path) -> Iterator[tuple[str, str]]:
    for path in (package / "configuration_utils.py", *sorted(package.glob("models/*/configuration_*.py"))):
        for found in re.finditer(r"(?ms)^class (\w+Config)\(.*?(?=^(?:class |def |@|\w+ = )|\Z)", path.read_text()):
            yield found[1].replace("PretrainedConfig", _BASE), found[0]


def _attributes(text: str) -> Iterator[tuple[str, object]]:
    """What the constructor always sets to one of its arguments."""
    (cls, *_) = ast.parse(text).body
    for init in (each for each in getattr(cls, "body", ()) if getattr(each, "name", "") == "__init__"):
        names = [each.arg for each in reversed(init.args.args)]
        defaults = dict(zip(names, reversed(init.args.defaults), strict=False))
        defaults |= {key.arg: value for key, value in zip(init.args.kwonlyargs, init.args.kw_defaults, strict=True)}
        changed = {each.id for each in ast.walk(init) if isinstance(each, ast.Name) and type(each.ctx) is ast.Store}
        for statement in init.body:
            match statement:
                case ast.Assign([ast.Attribute(ast.Name("self"), name)], ast.Name(given)) if name[0] != "_":
                    if given != name and given in defaults:
                        yield name, ("=", given)
                    elif isinstance(default := defaults.get(given), ast.Constant) and given not in changed:
                        yield name, default.value
                case ast.Assign(
                    [ast.Attribute(ast.Name("self"), name)],
                    ast.Call(ast.Attribute(_, "pop"), [ast.Constant(given), ast.Constant(value)]),
                ) if name == given:
                    yield name, value
