"""Import an optional package, or say which extra brings it."""

import re
from importlib import import_module
from types import ModuleType


def require(module: str, extra: str, minimum: tuple[int, ...] = ()) -> ModuleType:
    """`minimum` is compared with the `__version__` of the module's top-level package."""
    package = module.partition(".")[0]
    advice = f'In the rollbook folder, run: pip install ".[{extra}]"'
    try:
        version = getattr(import_module(package), "__version__", "")
    except ModuleNotFoundError as error:
        raise ImportError(f"This needs {error.name}, from rollbook[{extra}]. {advice}") from error
    if version and tuple(map(int, re.findall(r"\d+", version)[:3])) < minimum:
        wanted = ".".join(map(str, minimum))
        raise ImportError(f"This needs {package} {wanted} or later, and {version} is installed. {advice}")
    return import_module(module)
