"""Run code beside the old projects, which cannot share an interpreter with their successors."""

import os

from tests.support import PROJECT, needs, python

FOLDER = PROJECT / ".tools" / "legacy"


def legacy_python(code, *arguments, **options):
    needs((FOLDER / "tianshou").is_dir(), "the packages of tests/compat/legacy-requirements.txt are absent")
    # Tianshou would spend most of its test compiling.
    environment = os.environ | {"PYTHONPATH": str(FOLDER), "NUMBA_DISABLE_JIT": "1"}
    return python(code, *arguments, env=environment, **options)
