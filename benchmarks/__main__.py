"""Print the benchmark tables as Markdown: `python -m benchmarks [TOPIC...]`."""

import os
import pkgutil
import platform
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks import topics

# A repeat must not be answered from the disk cache. The rows about that name a folder of their own.
os.environ["ROLLBOOK_CACHE"] = "off"

# It takes longer than all the others together, and 20 GB of disk.
ONLY_BY_NAME = {"scale_billion"}

every = (module.name for module in pkgutil.iter_modules(topics.__path__))
names = sys.argv[1:] or [name for name in every if name not in ONLY_BY_NAME]
print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
for name in names:
    print(f"\n## {name}\n\n| Work | Measured | Result | Target |\n|---|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory(prefix="rollbook-bench-") as scratch:
        for result in import_module(f"benchmarks.topics.{name}").measure(Path(scratch)):
            print(result.row(), flush=True)
