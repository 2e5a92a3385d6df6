"""A config of any usual kind, as plain JSON that is the same each time the job starts."""

from __future__ import annotations

import argparse
import dataclasses
import enum
import math
import re
import sys
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np

from rollbook.record import limits

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def _fields(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, type):
        return None
    if isinstance(value, argparse.Namespace | SimpleNamespace):
        return vars(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    # Named tuples, pydantic and ml_collections.
    for method in ("_asdict", "model_dump", "to_dict"):
        if hasattr(type(value), method) and isinstance(fields := getattr(value, method)(), Mapping):
            return fields
    return None


def _without_omegaconf(value: Any) -> Any:
    omegaconf = sys.modules.get("omegaconf")
    if omegaconf is None or not omegaconf.OmegaConf.is_config(value):
        return value
    try:
        return omegaconf.OmegaConf.to_container(value, resolve=True)
    except omegaconf.errors.OmegaConfBaseException:
        return omegaconf.OmegaConf.to_container(value, resolve=False)


def _as_text(value: Any) -> str:
    if isinstance(value, enum.Enum):
        return f"{type(value).__name__}.{value.name}"
    if hasattr(value, "__qualname__") and hasattr(value, "__module__"):
        return f"{value.__module__}.{value.__qualname__}"
    # An address differs in each process, and would keep a requeued job from finding its run.
    return _ADDRESS.sub("", str(value))


class _Converter:
    """Counts as it goes, so that an enormous or circular config is refused before it is built."""

    def __init__(self, what: str, keep_nonfinite: bool) -> None:
        self._what = what
        self._keep_nonfinite = keep_nonfinite
        self._room = limits.CONFIG_BYTES

    def _spend(self, size: int, path: tuple[str, ...]) -> None:
        self._room -= size
        if self._room < 0:
            raise ValueError(
                f"{self._what} passes the size limit of {limits.CONFIG_BYTES // 2**20} MiB at "
                f"{limits.shorten('.'.join(path))}; keep large data in a file and give its path"
            )

    def convert(self, value: Any, path: tuple[str, ...] = (), depth: int = 0) -> Any:
        if depth > limits.DEPTH:
            raise ValueError(
                f"{self._what} is nested past the depth limit of {limits.DEPTH} at "
                f"{limits.shorten('.'.join(path))}; does it contain itself?"
            )
        self._spend(8, path)
        if type(value) in (int, bool):
            return value
        if type(value) is list:
            return [self.convert(item, path, depth + 1) for item in value]
        value = _without_omegaconf(value)
        if isinstance(value, np.generic | np.ndarray) and value.dtype.kind in "biufU":
            self._spend(value.size, path)
            value = value.tolist()
        elif hasattr(type(value), "__dlpack__") and hasattr(value, "tolist"):  # torch and JAX
            self._spend(math.prod(value.shape), path)
            value = value.tolist()
        if isinstance(value, enum.Enum):
            value = value.value if isinstance(value, str | int) else _as_text(value)
        if value is None or isinstance(value, int):
            return value
        if isinstance(value, float) and (self._keep_nonfinite or math.isfinite(value)):
            return value
        if isinstance(value, set | frozenset):
            value = sorted(value, key=repr)
        if (fields := _fields(value)) is not None:
            named = ((self._text(key, path), item) for key, item in fields.items())
            return {key: self.convert(item, (*path, key), depth + 1) for key, item in named}
        if isinstance(value, list | tuple):
            return [self.convert(item, path, depth + 1) for item in value]
        return self._text(value, path)

    def _text(self, value: Any, path: tuple[str, ...]) -> str:
        text = value if isinstance(value, str) else _as_text(value)
        self._spend(len(text), path)
        return text.encode(errors="backslashreplace").decode()


def plain_config(config: Any, what: str = "config", *, keep_nonfinite: bool = False) -> dict[str, Any]:
    plain = {} if config is None else _Converter(what, keep_nonfinite).convert(config)
    if not isinstance(plain, dict):
        raise TypeError(
            f"{what} must be a mapping, a dataclass, an argparse.Namespace or an OmegaConf object, "
            f"not {type(config).__name__}"
        )
    return plain
