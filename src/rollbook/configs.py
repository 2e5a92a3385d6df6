"""Nested configs as flat, dotted keys."""

import json
from collections.abc import Mapping, Sequence
from typing import Any


def flatten_config(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in config.items():
        if isinstance(value, dict) and value:
            flat.update(flatten_config(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def config_text(value: Any) -> str:
    """A config value as it appears in a label."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def differing_keys(configs: Sequence[Mapping[str, Any]]) -> list[str]:
    """The dotted keys that not all of these nested configs have with the same value."""
    flat = [flatten_config(config) for config in configs]
    absent = object()
    keys = {key for config in flat for key in config}
    return sorted(
        key for key in keys if any(config.get(key, absent) != flat[0].get(key, absent) for config in flat)
    )
