"""The docs' excerpts, transcripts and links. engines/cases/docs.py runs their other examples."""

import re
import shlex

import pytest

from aliasing.tools.cli import main
from tests.engines.cases.docs import PAGES, ROOT, blocks

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@each_page
def test_excerpts_are_in_their_programs(page):
    for origin, code in blocks(page, "python"):
        assert not origin or code.strip() in (ROOT / origin).read_text()


@each_page
def test_transcripts_are_what_the_commands_print(page, capsys, monkeypatch):
    monkeypatch.chdir(ROOT)
    for _, transcript in blocks(page, "console"):
        command, _, output = transcript.partition("\n")
        main(shlex.split(command.removeprefix("$ aliasing ")))
        printed = capsys.readouterr().out
        assert printed.startswith(output.removesuffix("…\n")) if output.endswith("…\n") else printed == output


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
