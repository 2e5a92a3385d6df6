"""Answers `import wandb`, and the imports of its submodules, in libraries that make them themselves."""

import sys
from collections.abc import Iterator
from importlib import metadata
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from rollbook.compat.wandb import _sb3
from rollbook.compat.wandb._data_types import Table
from rollbook.compat.wandb._inert import Error, Inert, inert_class, say_once

_SB3 = ("wandb.integration.sb3", "wandb.sb3")


class Submodule(ModuleType):
    """Has what the stand-in has, such as `Run` in `wandb.sdk.wandb_run`. All else in it does nothing."""

    def __init__(self, name: str, stand_in: ModuleType) -> None:
        super().__init__(name)
        self._stand_in = stand_in

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        if self.__name__.startswith("wandb.plot") and arguments and isinstance(arguments[0], Table):
            return arguments[0]  # The chart is not drawn, and its data is kept.
        say_once(self.__name__, f"{self.__name__} does nothing in rollbook")
        return Inert()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        found: Any
        if name == "WandbCallback" and self.__name__.startswith(_SB3):
            found = _sb3.callback_class(self._stand_in)
        elif name == "generate_id" or (name[:1].isupper() and name in self._stand_in.__all__):
            found = getattr(self._stand_in, name)
        elif name.endswith("Error"):
            found = Error
        elif name[:1].isupper():
            found = inert_class(name)
        else:
            found = Submodule(f"{self.__name__}.{name}", self._stand_in)
        setattr(self, name, found)
        return found


class _Distribution(metadata.Distribution):
    """Libraries ask for the package's version before they import it."""

    def __init__(self, version: str) -> None:
        self._text = f"Metadata-Version: 2.1\nName: wandb\nVersion: {version}\n"

    def read_text(self, filename: str) -> str | None:
        return self._text if filename == "METADATA" else None

    def locate_file(self, path: Any) -> Path:
        return Path(path)


class _Finder:
    def __init__(self, stand_in: ModuleType) -> None:
        self._stand_in = stand_in

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name.startswith("wandb.") else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        parent, _, name = spec.name.rpartition(".")
        known = vars(sys.modules[parent]).get(name)
        return known if isinstance(known, Submodule) else Submodule(spec.name, self._stand_in)

    def exec_module(self, module: ModuleType) -> None:
        pass

    def find_distributions(self, context: Any = None) -> Iterator[metadata.Distribution]:
        if getattr(context, "name", None) == "wandb":
            yield _Distribution(self._stand_in.__version__)


def install(stand_in: ModuleType) -> None:
    if sys.modules.get("wandb") is stand_in:
        return
    if sys.modules.get("wandb") is not None:
        say_once(
            "install",
            "the wandb package was imported before install(), and the modules that imported it go on using "
            "it; call install() at the top of the script",
        )
    for name in [name for name in sys.modules if name.startswith("wandb.")]:
        del sys.modules[name]
    sys.modules["wandb"] = stand_in
    sys.meta_path.insert(0, _Finder(stand_in))
