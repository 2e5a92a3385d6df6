"""Print the benchmark tables as Markdown: `python -m benchmarks [TOPIC...]`."""

import os
import pkgutil
import platform
import sys
from pathlib import Path

from benchmarks import topics
from benchmarks.runner import run_topics

PROJECT = Path(__file__).parent.parent
# It takes longer than all the others together, and 20 GB of disk.
ONLY_BY_NAME = {"scale_billion"}

every = [module.name for module in pkgutil.iter_modules(topics.__path__)]
names = sys.argv[1:] or [name for name in every if name not in ONLY_BY_NAME]
if unknown := [name for name in names if name not in every]:
    sys.exit(f"There is no topic {unknown[0]!r}. The topics are {', '.join(every)}.")
print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
modules = [f"{topics.__name__}.{name}" for name in names]
failed = run_topics(modules, PROJECT / "build" / "bench", [PROJECT / "src", PROJECT / "benchmarks"])
sys.exit(f"\nNot finished: {', '.join(failed)}. The same command goes on from there." if failed else 0)
