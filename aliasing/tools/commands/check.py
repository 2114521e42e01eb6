"""``aliasing check``."""

from __future__ import annotations

from aliasing.tools.analysis import reports
from aliasing.tools.analysis.analyse import Analysis
from aliasing.tools.analysis.baseline import Baseline
from aliasing.tools.analysis.files import Selection, package_paths
from aliasing.tools.analysis.sarif import as_sarif
from aliasing.tools.commands.settings import Settings, settle
from aliasing.tools.commands.target import dates_for, resolver_for
from aliasing.tools.errors import CommandError


def check(
    paths: list[str],
    packages: list[str],
    exclude: list[str],
    vllm: str | None,
    style: str,
    strict: bool,
    written_for: str | None = None,
    baseline: str | None = None,
    update_baseline: bool = False,
) -> int:
    if not paths and not packages:
        raise CommandError("check needs a path, or --package NAME")
    settings = settle(paths, Settings(vllm, written_for, exclude, baseline))
    if update_baseline and not settings.baseline:
        raise CommandError("--update-baseline needs --baseline FILE")
    if style == "text":
        reports.require("rich", "check without --json or --format")
    installed = [path for name in packages for path in package_paths(name)]
    selection = Selection([*paths, *installed], settings.exclude)
    resolver = resolver_for(settings.vllm)
    analysis = Analysis(selection, resolver, dates_for(settings.written_for, resolver))
    result = analysis.run(reports.progress if style == "text" else iter)

    if settings.baseline:
        known, unread = Baseline(settings.baseline, installed), {each.path for each in result.unread}
        checked = [path for path in (*selection.files, *selection.launch) if path not in unread]
        if update_baseline:
            known.write(result.findings, checked)
        result.findings, result.gone_from_baseline = known.apply(result.findings, checked)

    if style == "text":
        reports.print_text(result)
    elif style == "github":
        print("\n".join(reports.as_annotations(result, strict)))
    else:
        print(as_sarif(result, strict) if style == "sarif" else reports.as_json(result))
    if any(reports.level(finding, strict) == "error" for finding in result.findings):
        return 1
    reports.refuse_if_incomplete(result)
    return 0
