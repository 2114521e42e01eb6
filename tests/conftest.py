"""Plain ``pytest`` is the quick suite. ``--engines`` and ``--long`` add the tests that need real vLLM, or time."""

import pytest

from scripts import engines
from tests.support.engine import NAMES, Engine
from tests.support.sandbox import Sandbox


def pytest_addoption(parser):
    parser.addoption("--engines", default="", help=f"run the tests on these engines: {','.join(NAMES)} or all")
    parser.addoption("--long", action="store_true", help="run the tests marked long or sources")


def pytest_configure(config):
    config.addinivalue_line("markers", "engine(*names): runs once on each of these real engines")
    config.addinivalue_line("markers", "sources: downloads source releases")
    config.addinivalue_line("markers", "long: too slow for the quick suite")
    if unknown := chosen_engines(config) - set(NAMES):
        raise pytest.UsageError(f"no such engine: {', '.join(sorted(unknown))}")


def chosen_engines(config):
    option = config.getoption("--engines")
    return set(NAMES) if option == "all" else set(filter(None, option.split(",")))


def pytest_sessionstart(session):
    """Build now, while the progress can be seen."""
    for name in sorted(chosen_engines(session.config)):
        engines.build("clients")
        engines.build(Engine(name).install)


def pytest_generate_tests(metafunc):
    marker = metafunc.definition.get_closest_marker("engine")
    if marker and marker.args:
        metafunc.parametrize("engine", marker.args, indirect=True, scope="session")


def pytest_collection_modifyitems(config, items):
    def is_wanted(item):
        if item.get_closest_marker("engine"):
            return item.callspec.params["engine"] in chosen_engines(config)
        return config.getoption("--long") or not (item.get_closest_marker("long") or item.get_closest_marker("sources"))

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.get_closest_marker("engine"):
        report.outcome, report.longrepr = "failed", f"an engine test may not be skipped: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def engine(request):
    return Engine(request.param)


@pytest.fixture
def sandbox(tmp_path):
    return Sandbox(tmp_path)
