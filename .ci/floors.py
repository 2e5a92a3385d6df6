"""Checks that the lowest version which pyproject.toml allows of each package can be installed.

Prints the extras that are small enough for the wheel's check to install at those versions too.
"""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import tomllib

FOR_DEVELOPERS = ("test", "docs")
# Some frameworks do not exist for the oldest Python.
PYTHONS = ("3.10", "3.11")


def normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def lowest_versions(uv: str, extra: str | None) -> tuple[str, dict[str, str]]:
    """The oldest Python that has the extra, and each package's version there."""
    command = [uv, "pip", "compile", "--quiet", "--resolution", "lowest-direct", "pyproject.toml"]
    # On Linux, torch would bring gigabytes of CUDA packages to look into.
    command += [
        "--python-platform",
        "windows",
        "--only-binary",
        ":all:",
        *(["--extra", extra] if extra else []),
    ]
    for python in PYTHONS:
        done = subprocess.run([*command, "--python-version", python], capture_output=True, text=True)
        if done.returncode == 0:
            return python, dict(re.findall(r"^(\S+)==(\S+)", done.stdout, re.MULTILINE))
    sys.exit(done.stderr)


def untrue_floors(requirements: list[str], versions: dict[str, str]) -> list[str]:
    """A floor of 1.11 is met by 1.11.1, since a first release may have been withdrawn."""
    found = []
    for requirement in requirements:
        name, floor = normal(re.split(r"[^\w.-]", requirement)[0]), re.search(r"[>=]=([\d.]+)", requirement)
        if name in versions and not (floor and f"{versions[name]}.0.0.".startswith(f"{floor[1]}.")):
            found.append(f"{requirement}: the lowest version that can be installed is {versions[name]}")
    return found


if __name__ == "__main__":
    project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
    groups = {None: project["dependencies"], **project["optional-dependencies"]}
    groups = {extra: wanted for extra, wanted in groups.items() if wanted and extra not in FOR_DEVELOPERS}
    faults = []
    with ThreadPoolExecutor(8) as pool:  # Most of the time is spent waiting for the index.
        for extra, (python, versions) in zip(
            groups, pool.map(partial(lowest_versions, sys.argv[1]), groups), strict=True
        ):
            faults += untrue_floors(groups[extra], versions)
            if extra and "torch" not in versions and python == PYTHONS[0]:
                print(extra)
    sys.exit("\n".join(faults) or None)
