"""Runs programs before and after ``fix``, on real vLLM.

Whatever it rewrites must give with aliasing what it gave before. If it leaves nothing, so must plain vLLM.
"""

import json
import re
import shutil
from textwrap import indent
from typing import NamedTuple

import pytest

from aliasing.catalog.history import History
from aliasing.catalog.periods import Place
from aliasing.libraries import resolvers
from scripts import engines
from tests.engines.test_tools import tool
from tests.support.engine import EAGER, PROGRAMS
from tests.support.examples import examples
from tests.support.small_programs import small_programs

on_each_engine = pytest.mark.engine("new", "newest")


class Trial(NamedTuple):
    kind: str
    before: str
    after: str
    is_done: bool  # whether fix has left nothing, and could read all its keywords
    expected: dict
    active: dict
    plain: dict


def with_each_value(change, program):
    """The example as it is, and with its value and None each as a literal and as a variable."""
    yield program
    found = re.search(rf"(?m)^    return (.*\b{change.name}=)(.*)\)$", program) if change.form == "keyword" else None
    if found and not re.search(r", \w+=", found[2]):
        head = program[: found.start()]
        yield f"{head}    return {found[1]}None)\n"
        for value in (found[2], "None"):
            yield f"{head}    value = {value}\n    return {found[1]}value)\n"


def questions(engine):
    resolver = resolvers.for_release(engine.version)
    for change, program in examples(History(resolver)):
        if change.target.patch and resolver.resolve(Place.parse(change.target.path)).status == "adapted":
            continue  # The run would stop in the stand-in, before that has translated anything.
        stops = change.target.patch and change.form in ("keyword", "value", "position", "added")
        question = {"name": change.target.path.partition(":")[2], "method": change.method, "new": change.new}
        if re.search(r"\bit\.", program):  # fix trusts no annotation. The object that it sees built is put in later.
            program = re.sub(
                r"async def use\(it: (\w+)\)", r"it = None if True else \1(*())\nasync def use(_)", program
            )
        for each in with_each_value(change, program):
            yield each, question | {"kind": "example", "stops": bool(stops)}
    for program in small_programs(300, seed=0):
        head, body = re.fullmatch(r"(?s)(.*\nfrom [^\n]*\n)(.*)", program).groups()
        wrapped = f"{head}async def use(_):\n{indent(body, '    ')}    return result\n"
        yield wrapped, {"kind": "drawn", "name": "", "method": "", "new": "", "stops": False}


@pytest.fixture(scope="session")
def trials(engine, tmp_path_factory):
    """Those that fix has changed, and that worked before."""
    site, work = tmp_path_factory.mktemp("site"), tmp_path_factory.mktemp("work")
    asked = dict(questions(engine))
    files = {program: (site / f"before{n}.py", work / f"after{n}.py") for n, program in enumerate(asked)}
    for program, pair in files.items():
        for file in pair:
            file.write_text(program)
    left = tool(engine, site, "aliasing", "fix", work)
    changed = [program for program, (_, after) in files.items() if after.read_text() != program]

    def run(sides, active):
        chosen = [asked[program] | {"path": str(files[program][side])} for side in sides for program in changed]
        (site / "in.json").write_text(json.dumps(chosen))
        results = engine.result(PROGRAMS / "run_examples.py", site / "in.json", active=active, generates=False)
        # A best of one is no choice, and the engine makes 0 of no seed. The rest differs from run to run.
        text = re.sub(r"\{'_aliasing_best_of': (1|Carried\(value=1\))\}", "None", json.dumps(results))
        text = re.sub(r'(seed=|"seed": ")None', r"\g<1>0", text)
        return json.loads(re.sub(r"id='\d+'|0x\w+|vllm_mm_[\w-]+", "", text))

    active, plain, found = run([0, 1], True), run([1], False), []
    for before, *results in zip(changed, active, active[len(changed) :], plain, strict=False):
        file = files[before][1]
        is_done = f"{file}:" not in left and "**" not in before
        found += [Trial(asked[before]["kind"], before, file.read_text(), is_done, *results)] * (
            "error" not in results[0]
        )
    return found


def shown(trial, result):
    one, other = (re.split(r", (?=\w+=)", str(each)) for each in (trial.expected, result))
    differences = [each[:300] for each in (*one, *other) if each not in one or each not in other]
    return f"{trial.before}  became\n{trial.after}  and differs in {differences}"


@on_each_engine
@pytest.mark.parametrize("kind", ["example", "drawn"])
def test_with_aliasing_a_program_gives_what_it_gave(engine, trials, kind):
    own = [each for each in trials if each.kind == kind]
    wrong = [shown(each, each.active) for each in own if each.active != each.expected]
    print(f"{len(own)} were rewritten")
    assert len(own) > 50 and not wrong, "\n\n".join(wrong)


@on_each_engine
@pytest.mark.parametrize("kind", ["example", "drawn"])
def test_one_with_nothing_left_gives_the_same_on_plain_vllm(engine, trials, kind):
    own = [each for each in trials if each.kind == kind and each.is_done]
    wrong = [shown(each, each.plain) for each in own if each.plain != each.expected]
    print(f"{len(own)} have nothing left")
    assert len(own) > 50 and not wrong, "\n\n".join(wrong)


@pytest.mark.engine("newest")
def test_published_trainers_train_as_before(engine, tmp_path):
    """They still need aliasing afterwards, for what fix leaves."""
    site, work = tmp_path / "site", tmp_path / "work"
    site.mkdir()
    for name, group in (("verl", "clients"), ("trl", "trainers")):
        for folder in engines.build(group).glob(f"{name}*"):
            shutil.copytree(folder, work / folder.name)
        assert not tool(engine, site, "aliasing", "fix", work / name).startswith("Rewrote 0 ")
    path, cases = f"{work}:{engines.build('trainers')}", ("verl_dense", "verl_lora", "trl_dense")
    assert engine.result(PROGRAMS / "trainers.py", *cases, PYTHONPATH=path, **EAGER) == dict.fromkeys(cases, True)
