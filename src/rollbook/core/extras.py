"""Import an optional package, or say which extra brings it."""

import re
from importlib import import_module
from types import ModuleType


def _advice(extra: str, package: str) -> str:
    """It names the extra's own packages, which works for a wheel as for a checkout."""
    from importlib import metadata

    try:
        declared = metadata.requires("rollbook") or []
    except metadata.PackageNotFoundError:
        declared = []
    wanted = [
        line.partition(";")[0].strip() for line in declared if re.search(rf"extra == .{extra}['\"]", line)
    ]
    if not wanted:
        return f"Install the package that provides {package}."
    return "Run: pip install " + " ".join(f'"{requirement}"' for requirement in wanted)


def require(module: str, extra: str, minimum: tuple[int, ...] = ()) -> ModuleType:
    """`minimum` is compared with the `__version__` of the module's top-level package."""
    package = module.partition(".")[0]
    try:
        version = getattr(import_module(package), "__version__", "")
    except ModuleNotFoundError as error:
        lack = f"This needs {error.name}, which the extra rollbook[{extra}] lists."
        raise ImportError(f"{lack} {_advice(extra, package)}") from error
    if version and tuple(map(int, re.findall(r"\d+", version)[:3])) < minimum:
        lack = f"This needs {package} {'.'.join(map(str, minimum))} or later, and {version} is installed."
        raise ImportError(f"{lack} {_advice(extra, package)}")
    return import_module(module)
