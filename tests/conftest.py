import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from pipelines.cli import main

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=15, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """CI has all that the tests need, so there a skip is a failure."""
    report = yield
    if report.skipped and os.environ.get("MIXDIAG_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"This test was skipped: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def data():
    """The folder of real test data, which may not be redistributed."""
    folder = Path(os.environ.get("MIXDIAG_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the real test data is absent; set MIXDIAG_TEST_DATA")
    return folder.resolve()


@pytest.fixture(scope="session")
def reference(data):
    """The folder of other programs' results on that data."""
    if not (folder := data.parent / "reference").is_dir():
        pytest.skip("the reference results are not beside the test data")
    return folder


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run `mixdiag` in an empty folder, and check its exit code."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, exit_code=0):
        outcome = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
        assert outcome.exit_code == exit_code, outcome.output
        return outcome

    return run


@pytest.fixture(scope="session")
def study():
    """The demo's simulated study, with its true values."""
    from corpora import simulated_study

    return simulated_study()
