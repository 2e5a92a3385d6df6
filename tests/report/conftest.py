import pytest

from tests.report.stores import ramp


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """Min–max spans 0 to 100 on Cart and -10 to 10 on Lake."""
    root = tmp_path_factory.mktemp("store")
    ramp(root, "ppo", "Cart", [80, 90, 100, 90])
    ramp(root, "a2c", "Cart", [0, 10, 20, 10])
    ramp(root, "ppo", "Lake", [6, 8, 10, 8])
    ramp(root, "a2c", "Lake", [-10, -6, -2, -6])
    return root
