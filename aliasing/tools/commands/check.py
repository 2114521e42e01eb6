"""``aliasing check``."""

from __future__ import annotations

from aliasing.tools.analysis import reports
from aliasing.tools.analysis.analyse import Analysis
from aliasing.tools.analysis.files import Selection, package_paths
from aliasing.tools.commands.settings import Settings, settle
from aliasing.tools.commands.target import release_of_code, resolver_for
from aliasing.tools.errors import CommandError


def check(
    paths: list[str],
    packages: list[str],
    exclude: list[str],
    vllm: str | None,
    style: str,
    strict: bool,
    written_for: str | None = None,
) -> int:
    if not paths and not packages:
        raise CommandError("check needs a path, or --package NAME")
    vllm, written_for, exclude = settle(paths, Settings(vllm, written_for, exclude))
    if style == "text":
        reports.require("rich", "check without --json or --format github")
    selection = Selection([*paths, *(path for name in packages for path in package_paths(name))], exclude)
    resolver = resolver_for(vllm)
    release = release_of_code(written_for, packages, resolver)
    result = Analysis(selection, resolver, release).run(reports.progress if style == "text" else iter)
    if style == "text":
        reports.print_text(result)
    else:
        print(reports.as_json(result) if style == "json" else "\n".join(reports.as_annotations(result, strict)))
    if any(finding.blocks or (strict and not finding.guarded) for finding in result.findings):
        return 1
    reports.refuse_if_incomplete(result)
    return 0
