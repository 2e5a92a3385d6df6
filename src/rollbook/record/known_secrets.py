"""Masks the secrets of this process where nothing but their value gives them away, as in `-t $HF_TOKEN`."""

from __future__ import annotations

import os
from typing import Any

from rollbook.core.masking import MASK, mask

# A shorter one, such as the password "postgres", is likely to occur in other senses.
_SHORTEST_IN_TEXT = 12
_SHORTEST_ALONE = 4
_from_configs: set[str] = set()


def learn(plain: Any, masked: Any) -> None:
    """Remembers the values of a config that masking replaced."""
    if isinstance(plain, dict):
        for key, value in plain.items():
            learn(value, masked[key])
    elif isinstance(plain, list):
        for pair in zip(plain, masked, strict=True):
            learn(*pair)
    elif masked == MASK and isinstance(plain, str) and len(plain) >= _SHORTEST_ALONE:
        _from_configs.add(plain)


def hide(text: str) -> str:
    """The text without the secrets of the environment, and of the configs so far."""
    if text in _from_configs:
        return MASK
    found = [value for name, value in os.environ.items() if value in text and mask(value, name) == MASK]
    for secret in sorted([*found, *_from_configs], key=len, reverse=True):
        if len(secret) >= _SHORTEST_IN_TEXT:
            text = text.replace(secret, MASK)
    return text
