"""Options and fixtures for every test, the examples in docstrings and docs included."""

import os
import sys

import pytest
from hypothesis import settings

from eigenlens.methods.pca import plan
from tests.datasets import SHARED

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=12)
settings.load_profile("seeded")


os.environ["MPLBACKEND"] = "agg"


def pytest_addoption(parser):
    parser.addoption("--fail-on-skip", action="store_true", help="fail the run if a test skips")
    parser.addoption("--fuzz", type=int, default=1, help="try so many times more random cases")


@pytest.fixture
def rounds(request):
    return request.config.getoption("--fuzz")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--fail-on-skip") and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "data").is_dir():
        pytest.skip("the real data sets and R's answers are not in ../shared or $EIGENLENS_SHARED")
    return SHARED


@pytest.fixture
def no_shortcut(monkeypatch):
    """Plan small problems as if they were large."""
    monkeypatch.setattr(plan, "SMALL_WORK", 0)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")
