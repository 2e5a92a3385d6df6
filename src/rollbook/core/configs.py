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
    first, keys = flatten_config(configs[0]) if configs else {}, set()
    for flat in (flatten_config(config) for config in configs if config != configs[0]):
        keys |= flat.keys() ^ first.keys()
        keys.update(key for key, value in flat.items() if value != first.get(key, value))
    return sorted(keys)
