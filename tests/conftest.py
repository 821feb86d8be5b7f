import compileall
import os
import signal

import pytest
from running import GPU
from support import ROOT, Workspace


@pytest.fixture(autouse=True)
def own_environment(tmp_path, monkeypatch):
    """Each test has its own cache and working folder, and none of the developer's settings."""
    for name in [name for name in os.environ if name.startswith(("ROCDL_BUILD_", "AWS_"))]:
        if not (GPU and name == "ROCDL_BUILD_HIP_LIBRARY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("ROCDL_BUILD_CACHE", str(tmp_path / "cache"))
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")


@pytest.fixture
def space(tmp_path):
    return Workspace(tmp_path / "project")


def pytest_sessionstart():
    # Thousands of processes import the package. Under PYTHONDONTWRITEBYTECODE each would compile it again.
    compileall.compile_dir(ROOT / "rocdl_build", quiet=1)
    # A shell's background job ignores Ctrl-C, and so would the builds that tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_sessionfinish(session):
    """CI installs every tool, so there a skipped test means that the set-up is broken."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("ROCDL_TESTS_NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
