"""The verdict tables against the checked-in diff of vLLM's signatures."""

import subprocess
import sys

import pytest
from packaging.version import Version

from aliasing.catalog.store import Catalog
from aliasing.compat.verdicts import lookup as verdicts
from aliasing.survey.fetch import source_tree
from scripts import signatures, verdict_table

CHANGES = signatures.read_changes()


def verdict_on(change):
    if change.change == "position":
        verdict = verdicts.position(change.owner)
        if verdict and verdict.stable <= int(change.before):
            return verdict
        return None if change.after else verdicts.keyword(change.owner, change.name)  # It was renamed in its place.
    if change.change == "default":
        return next((row for row in verdicts.defaults(change.owner) if row.name == change.name), None)
    if change.change == "awaited":
        return verdicts.awaited(change.owner, change.name)
    look_up = verdicts.keyword if change.kind == "keyword" else verdicts.attribute
    return look_up(change.owner, change.name)


def test_every_change_has_a_verdict():
    assert len(CHANGES) > 500
    assert [change for change in CHANGES if verdict_on(change) is None] == []


def test_a_verdict_names_the_last_release_that_had_the_old_form():
    latest = {}
    for change in CHANGES:
        if (verdict := verdict_on(change)) and verdict.owner == change.owner:
            key = verdict.label, verdict.kind, verdict.last
            latest[key] = max(latest.get(key, change.last), change.last, key=Version)
    assert {key: last for key, last in latest.items() if key[2] != last} == {}


def test_no_verdict_is_on_something_that_never_changed():
    diffed = {*signatures.CLASSES, "envs"}
    used = {id(verdict_on(change)) for change in CHANGES}
    rows = [row for row in verdicts.all_verdicts() if row.owner.partition(".")[0] in diffed]
    assert [row.label for row in rows if id(row) not in used] == []


def test_each_has_one_verdict_and_what_it_needs():
    rows = verdicts.all_verdicts()
    assert len({(row.label, row.kind) for row in rows}) == len(rows)
    assert [row.label for row in rows if not (row.reason or (row.action == "translate" and row.new))] == []
    assert [row.label for row in rows if not Catalog().knows(row.last)] == []
    assert {row.owner.partition(".")[0] for row in rows} == set(verdicts.PATHS)


def test_the_page_is_up_to_date():
    assert verdict_table.PAGE.read_text() == verdict_table.render(), "run: python -m scripts.verdict_table"


def test_the_lookups_follow_arguments_to_where_they_are_passed_on():
    assert verdicts.owner_of("vllm.entrypoints.llm:LLM.generate") == "LLM.generate"
    assert verdicts.owner_of("vllm.LLMEngine") is None
    assert verdicts.keyword("LLM", "swap_space") is verdicts.keyword("AsyncEngineArgs", "swap_space") is not None
    assert verdicts.keyword("LLM", "disable_log_requests") is None
    assert verdicts.attribute("SamplingParams", "guided_decoding").is_rename
    assert not verdicts.keyword("AsyncEngineArgs", "disable_log_requests").is_rename
    assert verdicts.attribute("LLM", "swap_space") is None


def test_the_tables_need_no_engine():
    program = "import sys; sys.modules.update(vllm=None, torch=None); from aliasing.compat.verdicts import lookup as v"
    done = subprocess.run([sys.executable, "-c", f"{program}; print(len(v.all_verdicts()))"], capture_output=True)
    assert int(done.stdout) == len(verdicts.all_verdicts())


@pytest.mark.sources
def test_the_diff_holds_what_two_releases_show():
    newest = Catalog().releases[-1].version
    surfaces = {version: signatures.surface(source_tree(version)) for version in ("0.10.2", newest)}
    found = list(signatures.changes(surfaces))
    assert len(found) > 100
    recorded = {change[:4] for change in CHANGES}
    # A field's row covers its attribute, which may have outlived it as a property.
    recorded |= {(owner, "attribute", *rest) for owner, kind, *rest in recorded if kind == "keyword"}
    assert {change[:4] for change in found} <= recorded
