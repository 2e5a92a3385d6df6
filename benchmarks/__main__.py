"""Print the benchmark tables as Markdown: `python -m benchmarks [TOPIC...]`."""

import os
import pkgutil
import platform
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks import topics

names = sys.argv[1:] or [module.name for module in pkgutil.iter_modules(topics.__path__)]
print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
for name in names:
    print(f"\n## {name}\n\n| Work | Measured | Result | Target |\n|---|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory(prefix="rollbook-bench-") as scratch:
        for result in import_module(f"benchmarks.topics.{name}").measure(Path(scratch)):
            print(result.row(), flush=True)
