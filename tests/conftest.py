import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from rollbook.core import masking
from tests.support import needs

SHARED = Path(__file__).parents[2] / "shared"

# No test may look for a cloud's metadata service, and two workers share the cores.
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true", MPLBACKEND="Agg", JAX_PLATFORMS="cpu", OMP_NUM_THREADS="1"
)
# What a run holds must not depend on the state of this checkout.
os.environ["ROLLBOOK_GIT_DIFF"] = "0"
# The cache is on, as it is for users, but in a folder of its own. A slow moment must not start helpers.
_CACHE = tempfile.TemporaryDirectory(prefix="rollbook-test-cache-", ignore_cleanup_errors=True)
os.environ.update(ROLLBOOK_CACHE=_CACHE.name, ROLLBOOK_WORKERS="1")

os.environ.update(WANDB_MODE="offline", WANDB_ERROR_REPORTING="false", HF_HUB_OFFLINE="1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_known_secrets(monkeypatch):
    monkeypatch.setattr(masking, "_known", [])
    monkeypatch.setattr(masking, "_known_whole", set())


@pytest.fixture(scope="session")
def shared():
    needs(SHARED.is_dir(), "../shared is absent")
    return SHARED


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
    # A lone clone has no ../shared, and nothing that CI could install stands in for it.
    excused = report.skipped and not SHARED.is_dir() and "../shared" in str(report.longrepr)
    if report.skipped and os.environ.get("CI") and not excused:
        report.outcome = "failed"
        report.longrepr = f"Skipped in CI: {report.longrepr[-1]}"
    return report
