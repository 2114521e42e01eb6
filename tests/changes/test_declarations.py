"""The declarations against the API history. tests/engines/test_examples.py runs them on real vLLM."""

import functools
import subprocess
import sys
from pathlib import Path

import pytest

from aliasing import libraries
from aliasing.catalog.history import History
from aliasing.catalog.periods import Place
from aliasing.catalog.store import Catalog
from aliasing.libraries import homes, resolvers
from aliasing.plan.change import Target
from aliasing.plan.releases import LAST_TRANSFORMERS_FIXED, LIBRARIES, release_key
from aliasing.runtime import declared
from scripts import change_table
from scripts.survey.homes import format_homes
from scripts.survey.tested import format_tested
from tests.support.sandbox import ROOT

CATALOG = Catalog()
RELEASES = [release.version for release in CATALOG.releases]
NO_SIGNATURE = ("variable", "flag", "metric", "behaviour", "shape")
#: What users call. Each change to these needs a declaration.
PUBLIC = "LLM EngineArgs AsyncEngineArgs AsyncLLM SamplingParams PoolingParams LoRARequest CompilationConfig"
PUBLIC = [target for target in libraries.targets() if target.name in [*PUBLIC.split(), "WorkerWrapperBase"]]
PUBLIC = [target for target in PUBLIC if any(each.form == "keyword" for each in target.changes)]


@functools.cache
def history(release=RELEASES[-1]):
    return History(resolvers.for_release(release, CATALOG))


def after(release):
    return RELEASES[RELEASES.index(release) + 1 :]


def place_of(change):
    return Place.parse(change.target.path)


def changes_in_history(place):
    """Each as a method, a form, a name and the last release before it. A position's name is the first that moved."""
    now, lost = history().members(place), history().lost_members(place)
    old_fields = {name for _, signature in history().signatures(place) for name in signature.names}
    yield from (("", "attribute", name, last) for name, last in lost.items() if name not in old_fields)
    for method in ["", *(name for name in now if not name.startswith("_"))]:
        signatures = history().signatures(place, method)
        seen = set()
        for last, old in signatures[1:]:
            new = signatures[0][1]
            moved = (i for i, name in enumerate(old.positional) if new.positional[i : i + 1] != (name,))
            moved = [i for i in moved if old.positional[i] in new.names or i < len(new.positional)]
            found = [("keyword", name) for name in old.names if name not in new.names]
            found += [
                ("default", name) for name in new.names if old.defaults.get(name) not in (None, new.defaults.get(name))
            ]
            found += [("position", index) for index in moved[:1]] + [("awaited", "")] * (
                old.is_async and not new.is_async
            )
            yield from ((method, *each, last) for each in found if each not in seen)
            seen.update(found)


def declaration_on(target, method, form, name):
    inherited = [each for each in PUBLIC if target.name == f"Async{each.name}" and each.name.endswith("Args")]
    rows = [row for each in (target, *inherited) for row in each.changes if row.method == method]
    if target.passes_to and not method:
        rows += [row for each in PUBLIC if each.path == target.passes_to for row in each.changes if not row.method]
    if form == "position":
        return next((row for row in rows if row.form == form and row.stable <= name), None)
    forms = (form, "keyword") if form == "attribute" else (form,)
    return next((row for row in rows if row.form in forms and row.name == name), None)


def is_renamed_in_place(target, method, index, last):
    name = history().signature(Place.parse(target.path), method, last).positional[index]
    return declaration_on(target, method, "keyword", name)


@pytest.mark.parametrize("target", PUBLIC, ids=lambda target: target.name)
def test_every_change_to_a_public_class_is_declared(target):
    found = [each for each in changes_in_history(Place.parse(target.path)) if not str(each[2]).startswith("_")]
    owner = target.name.replace("AsyncEngineArgs", "EngineArgs")
    judged = {
        line.split("\t")[0] for line in Path(__file__).with_name("harmless_defaults.tsv").read_text().splitlines()
    }
    judged |= {label.replace("EngineArgs", "LLM") for label in judged}
    harmless = [
        each
        for each in found
        if each[1] == "default" and f"{owner}{'.' * bool(each[0])}{each[0]}({each[2]}=)" in judged
    ]
    missing = [each for each in found if not declaration_on(target, *each[:3]) and each not in harmless]
    assert found
    assert [
        each for each in missing if each[1] != "position" or not is_renamed_in_place(target, each[0], *each[2:])
    ] == []


def test_every_lost_variable_is_declared():
    periods = {period.place.name: period.last for period in CATALOG.block("vllm.envs")}
    lost = {name: last for name, last in periods.items() if last and name.startswith("VLLM_")}
    assert {change.name: change.last for change in libraries.all_changes() if change.form == "variable"} == lost


def had_old_form(change, release):
    place, facts = place_of(change), history(release)
    if change.form == "name" or not change.target.patch:
        return facts.resolver.tree.has(place) and (change.form == "name" or change.name in facts.members(place))
    if change.form == "override":
        return change.new not in facts.members(place) if change.by_hook else change.name in facts.members(place)
    if change.form == "attribute" or change.name in ("capture_sizes", "max_capture_size"):  # Those had init=False.
        return change.name in facts.members(place)
    signature = facts.signature(place, change.method)
    if signature is None:
        return False
    if change.form == "result":
        return not signature.returns_the_same(history().signature(place, change.method))
    if change.form == "value":  # It was the default, or for a dict of fields, its class had them.
        inner = facts.members(Place("vllm.config", "PassConfig")) if change.adapter else ()
        return signature.defaults.get(change.name) == change.example or any(
            f"'{each}'" in change.example for each in inner
        )
    if change.form == "position":
        return signature.positional[: len(change.order)] == change.order
    if change.form == "awaited":
        return signature.is_async
    return (change.name in signature.names) != (change.form in ("added", "offered"))


@pytest.mark.long
@pytest.mark.parametrize(
    "change",
    [each for each in libraries.all_changes() if each.action != "note" and each.form not in NO_SIGNATURE],
    ids=lambda change: change.label,
)
def test_it_names_the_last_release_that_had_the_old_form(change):
    if change.owner == "RequestStateStats":  # It has taken the place of this class, in an output's metrics.
        change = change._replace(target=Target("vllm.sequence:RequestMetrics", ""))
    had = [release for release in RELEASES if had_old_form(change, release)]
    if change.form in ("added", "offered"):  # It may have gone again, or the method may have come later.
        has = [
            release
            for release in RELEASES
            if release not in had and history(release).signature(place_of(change), change.method)
        ]
        assert after(change.last)[0] == has[0]
    else:
        is_back = change.label == "FusedMoE(reduce_results=)"  # It is declared for the releases in between.
        assert (had[had.index("0.25.0") - 1] if is_back else had[-1]) == change.last


def test_a_note_names_a_release_after_which_the_signature_changed():
    notes = [change for change in libraries.all_changes() if change.action == "note"]
    lasts = {(each.label, last) for each in notes for last, _ in history().signatures(place_of(each), each.method)}
    assert [each.label for each in notes if (each.label, each.last) not in lasts] == []


@pytest.mark.long
@pytest.mark.parametrize("target", [each for each in libraries.targets() if each.patch], ids=lambda t: t.path)
def test_it_finds_its_target_on_every_release_that_it_covers(target):
    oldest = min((change.last for change in declared.carried_out(target)), key=release_key, default=None)
    for release in RELEASES:
        resolver = history(release).resolver
        home, is_expected = homes.find(target.path, resolver)
        assert resolver.tree.has(home) or not is_expected, (release, home)
        assert is_expected or not oldest or target.patch == libraries.ON_DEMAND or release not in after(oldest), release


@pytest.mark.parametrize("library", LIBRARIES)
def test_each_fix_is_declared_whole_and_the_newest_release_has_its_target(library):
    newest, fixes = resolvers.for_latest(library), libraries.fixes(library)
    assert len({fix.change.name for fix in fixes}) == len(fixes) > 5
    for fix in fixes:
        assert fix.change.why and fix.change.example and newest.catalog.knows(fix.change.last), fix.change.name
        for home, is_expected in (homes.find(libraries.split(path)[0], newest) for path in fix.paths):
            assert newest.tree.has(home) and (is_expected or not home.name), (fix.change.name, home)


@pytest.mark.parametrize("library", LIBRARIES)
def test_the_areas_that_a_process_starts_with_have_all_that_is_early(library):
    count = f"sum(each.is_early for each in fixes({library!r}, early=early))"
    count += f" + sum(each.entries is not None for each in targets({library!r}, early=early))"
    program = f"from aliasing.libraries import fixes, targets\nfor early in (True, False): print({count})"
    early, every = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout.split()
    assert early == every != "0"


def test_the_index_of_homes_says_what_the_lineages_do():
    _, *rows = (ROOT / "aliasing/catalog/data/homes.tsv").read_text().splitlines(keepends=True)
    current = {row.partition("\t")[0]: row for row in format_homes(CATALOG)}
    assert rows and [row for row in rows if current.get(row.partition("\t")[0], row) != row] == []


def test_the_index_of_tested_shapes_is_that_of_todays_fixes():
    _, *rows = (ROOT / "aliasing/catalog/data/tested.tsv").read_text().splitlines(keepends=True)
    assert rows == list(format_tested(CATALOG)), "run: python -m scripts.generate"


def test_no_stand_in_hides_a_definition_that_only_moved():
    resolver = resolvers.for_release(Catalog().releases[-1].version)
    moves = [(place, step.place) for place in resolvers.stand_ins() for step in resolver.resolve(place).lineage[1:]]
    became_a_union = Place("vllm.entrypoints.openai.protocol", "ScoreRequest")
    assert {old for old, new in moves if old.name == new.name} == {became_a_union}


@pytest.mark.long
def test_a_successor_is_there_from_then_on():
    for change in libraries.all_changes():
        if (name := change.successor) and change.form == "keyword":
            chained = {each.name for each in change.target.changes if each.method == change.method}
            for release in after(change.last):
                names = history(release).signature(place_of(change), change.method).names
                assert name in names or name in chained, (change.label, release)


def test_each_old_form_has_one_declaration_with_what_it_needs():
    rows = libraries.all_changes()
    assert len({(row.label, row.form, row.last) for row in rows}) == len(rows)
    assert [row.label for row in rows if not (row.why or (row.action == "translate" and row.new))] == []


def test_the_stand_ins_that_they_name_exist():
    for place in (each for library in LIBRARIES for each in resolvers.stand_ins(library).values()):
        text = (ROOT / f"{place.module.replace('.', '/')}.py").read_text()
        assert place.name in text or "def __getattr__(" in text, place


def test_the_page_is_up_to_date():
    assert change_table.PAGE.read_text() == change_table.render(), "run: python -m scripts.generate"


def test_they_need_no_engine():
    program = "import sys; sys.modules.update(vllm=None, torch=None); from aliasing import libraries"
    done = subprocess.run(
        [sys.executable, "-c", f"{program}; print(len(libraries.all_changes()))"], capture_output=True
    )
    assert int(done.stdout) == len(libraries.all_changes())


def test_no_fix_of_transformers_is_later_than_the_release_that_turns_them_on():
    lasts = {each.last for each in libraries.all_changes("transformers")}
    assert max(lasts, key=release_key) == LAST_TRANSFORMERS_FIXED
