import importlib
import sys
from types import SimpleNamespace

import pytest

from tests.support import python

FRAMEWORKS = [
    ("gymnasium", "gymnasium", "0.29.1", "1.1"),
    ("sb3", "stable_baselines3", "1.8.0", "2.6"),
    ("tianshou", "tianshou", "1.2.0", "2"),
    ("jax", "jax", "0.4.20", "0.4.35"),
]


@pytest.mark.parametrize(("name", "package", "old", "needed"), FRAMEWORKS)
def test_a_missing_or_old_framework_is_named(monkeypatch, name, package, old, needed):
    module = f"rollbook.integrations.{name}"
    monkeypatch.delitem(sys.modules, module, raising=False)
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(
        ImportError, match=rf"""rollbook\[{name}\].*pip install .*"{package.replace("_", "-")}[<>]"""
    ):
        importlib.import_module(module)
    monkeypatch.setitem(sys.modules, package, SimpleNamespace(__version__=old))
    with pytest.raises(ImportError, match=f"{package} {needed} or later, and {old} is installed"):
        importlib.import_module(module)


def test_an_integration_loads_no_other_framework():
    code = "import sys, rollbook.integrations.acme, rollbook.integrations.gymnasium; print(*sys.modules)"
    assert not {"acme", "jax", "pandas", "torch"} & set(python(code).split())
