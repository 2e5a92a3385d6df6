"""Masks secrets, both before a run is written and when any run is read.

Patterns find a secret once. The process then knows its value, and masks that wherever else it turns up.
Masking twice changes nothing, so a config compares equal whether or not it was stored masked.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from typing import Any

from rollbook.core import secret_patterns as patterns
from rollbook.core.secret_patterns import MASK as MASK
from rollbook.core.secret_patterns import is_secret, kind_of

# Most settings are of these types, in which only the name can show a secret.
_NO_TEXT = {int, float, bool, type(None)}
# Longest first, as one may contain another. It is replaced and never changed, for the sake of threads.
_known: list[str] = []
# Also those too short to be sought within a text.
_known_whole: set[str] = set()


def mask(value: Any, name: str = "") -> Any:
    """A copy of plain data, such as a config, with each secret replaced by `***`.

    Args:
        value: Nested dicts, lists, text and numbers. Anything else is returned as it is.
        name: The name of the setting that holds `value`.
    """
    masked = _by_patterns(value, name)
    own = _distinctive(_replaced(value, masked)) if isinstance(value, dict | list) and masked != value else []
    return hide(hide(masked, own))


def mask_command(words: Iterable[str]) -> list[str]:
    learn_environment()
    return mask([MASK if word in _known_whole else word for word in words])


def mask_text(text: str, *, is_prose: bool = False) -> str:
    """Text with each secret replaced by `***`, and as many lines as before.

    Args:
        text: A command, a URL, a printed config, an error or the like.
        is_prose: Whether it may be a model's output, in which ordinary words after `password:` stay.
    """
    learn_environment()
    return hide(patterns.without_named(patterns.without_known_forms(text), is_prose=is_prose))


def mask_source(text: str, *, is_code: bool = False) -> str:
    """As `mask_text`, and long random literals too. It is for diffs and jobs' output, and never for settings,
    where such a literal may be all that tells two runs apart."""
    masked = patterns.without_named(patterns.without_known_forms(text), is_code=is_code)
    remember(_replaced(text, masked))
    learn_environment()
    return hide(hide(masked), _distinctive(patterns.random_literals(masked)))


def hide(value: Any, secrets: Collection[str] | None = None) -> Any:
    """Text or plain data without these values, by default the known secrets. It uses no patterns."""
    secrets = _known if secrets is None else secrets
    if not secrets:
        return value
    if isinstance(value, str):
        for secret in secrets:
            value = value.replace(secret, MASK)
    elif isinstance(value, dict):
        return {hide(key, secrets): hide(item, secrets) for key, item in value.items()}
    elif type(value) in (list, tuple):
        return type(value)(hide(item, secrets) for item in value)
    return value


def remember(secrets: Iterable[str]) -> None:
    """From now on, this process masks these values in every text."""
    global _known
    if new := {secret for secret in secrets if len(secret) >= 4} - _known_whole:
        _known_whole.update(new)
        _known = _distinctive(_known_whole.copy())


def known_secrets() -> list[str]:
    return _known


def learn(value: Any) -> None:
    """Remembers the secrets that patterns find in plain data, such as a config or a command line."""
    remember(_replaced(value, _by_patterns(value, "")))


def learn_environment() -> None:
    remember(_in_environment(tuple(os.environ.items())))


def could_be(stored: Any, given: Any) -> bool:
    """Whether two masked values are equal, or differ only where an earlier release masked more."""
    if isinstance(stored, dict) and isinstance(given, dict):
        return stored.keys() == given.keys() and all(could_be(stored[key], given[key]) for key in stored)
    if isinstance(stored, list) and isinstance(given, list):
        return len(stored) == len(given) and all(map(could_be, stored, given))
    return bool(stored == given or any(_replaced(given, stored)))


@lru_cache(maxsize=1)
def _in_environment(variables: tuple[tuple[str, str], ...]) -> list[str]:
    whole = [value for name, value in variables if patterns.is_secret_variable(name, value)]
    parts = (part for _, value in variables for part in _replaced(value, patterns.without_known_forms(value)))
    return [*whole, *parts]


def _distinctive(secrets: Iterable[str]) -> list[str]:
    """One such as the password "postgres" is likely to occur in other senses, and is left out."""
    long = {one for one in secrets if len(one) >= 8 and MASK not in one}
    kept = [one for one in long if len(one) >= 12 or not re.fullmatch(r"[A-Za-z_ -]+|[\d.]+", one)]
    return sorted(kept, key=lambda one: (-len(one), one))


def _replaced(plain: Any, masked: Any) -> Iterator[str]:
    """The texts of `plain` in whose places `masked` has `***`."""
    if isinstance(plain, dict) and isinstance(masked, dict):
        for key, item in plain.items():
            yield from _replaced(item, masked.get(key))
    elif isinstance(plain, list | tuple) and isinstance(masked, list | tuple):
        for pair in zip(plain, masked, strict=False):
            yield from _replaced(*pair)
    elif isinstance(plain, str) and isinstance(masked, str) and MASK in masked:
        first, *middle, last = masked.split(MASK)
        if not plain.startswith(first) or not plain.endswith(last):
            return
        found, at, end = [], len(first), len(plain) - len(last)
        for piece in middle:
            if (start := plain.find(piece, at + 1, end)) < 0:
                return
            found.append(plain[at:start])
            at = start + len(piece)
        yield from [*found, plain[at:end]]


def _by_patterns(value: Any, name: str) -> Any:
    if isinstance(value, dict):
        inherits = patterns.holds_secrets(name)
        # Kubernetes and its like list variables as `{"name": "HF_TOKEN", "value": ...}`.
        if isinstance(label := value.get("name"), str) and is_secret(label, value.get("value")):
            value = value | {"value": MASK}
        return {
            key: item
            if type(item) in _NO_TEXT and not inherits and not kind_of(str(key))
            else _by_patterns(item, name if inherits and not kind_of(str(key)) else str(key))
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        pairs = zip([None, *value], value, strict=False)
        items = [_by_patterns(item, _flag(before, item) or name) for before, item in pairs]
        return items if isinstance(value, list) else tuple(items)
    if is_secret(name, value):
        return MASK
    if not isinstance(value, str):
        return value
    return _mask_word(value) if len(value) < 1000 else _mask_word.__wrapped__(value)


def _flag(before: Any, item: Any) -> str:
    """In what may be a command line, the flag whose value the item is."""
    if not isinstance(before, str) or "=" in before or (isinstance(item, str) and item.startswith("-")):
        return ""
    # A name without dashes, as in a list of pairs or of overrides, may as well be one of a list of names.
    return before if before.startswith("-") or (kind_of(before) and patterns.looks_random(item)) else ""


@lru_cache(maxsize=4096)
def _mask_word(text: str) -> str:
    # The shell has taken the quotes off an argument, so its value runs to its end.
    name, equals, value = text.partition("=")
    if equals and re.fullmatch(r"[-+][\w.+-]+", name) and is_secret(name, value):
        return f"{name}={MASK}"
    return patterns.without_named(patterns.without_known_forms(text))
