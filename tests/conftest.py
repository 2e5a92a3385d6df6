import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support import needs

# No test may look for a cloud's metadata service, and two workers share the cores.
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true", MPLBACKEND="Agg", JAX_PLATFORMS="cpu", OMP_NUM_THREADS="1"
)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared"
    needs(folder.is_dir(), "../shared is absent")
    return folder


@pytest.fixture(scope="session")
def samples(shared):
    return shared / "samples"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_skips_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_skips_in_ci((yield))


def _fail_skips_in_ci(report):
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"Skipped in CI: {report.longrepr[-1]}"
    return report
