import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.gateways", "tests.manual"]

ROOT = Path(__file__).parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings. They are other people's, so they are not part of the project."""
    folder = Path(os.environ.get("FLEETSIFT_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no recordings in {folder}; set FLEETSIFT_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def fleetsift():
    """Runs the command as a user does. It must succeed unless `ok=False`, and may never show a traceback."""

    def run(*args, ok=True, env=None, **options):
        command = [sys.executable, "-m", "fleetsift", *map(str, args)]
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | (env or {}), **options)
        assert "Traceback" not in done.stderr, done.stderr
        assert "fleetsift: unexpected" not in done.stderr, done.stderr
        assert (done.returncode == 0) == ok, done.stdout + done.stderr
        return done

    return run


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI has every server and all the data, so a skip there hides a fault."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
    return report
