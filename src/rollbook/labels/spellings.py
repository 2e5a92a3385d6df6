"""Papers spell one env in several ways. dog-run, dog_run and dmc_dog_run are joined where that is safe."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

from rollbook.core.findings import finding
from rollbook.core.model import Finding
from rollbook.core.text import some_of

_SUITE = re.compile(r"(dmc|dm_control|atari|procgen)[_/-](.+)")
_VERSION = re.compile(r"(?<=.)-?v\d+$")
_ALIASES = {"ballincupcatch": "cupcatch"}


class EnvUse(NamedTuple):
    env: str
    method: str
    run: str | None = None
    is_recorded: bool = False
    source: str = ""  # Two papers may spell the env of one method differently.


def one_spelling(
    uses: Sequence[EnvUse], preferred: Collection[str] = ()
) -> tuple[dict[str, str], list[Finding]]:
    """Gives each other spelling a name: the `preferred`, else the recorded, else the most common."""
    counts = Counter(use.env for use in uses)
    alike: dict[str, list[str]] = defaultdict(list)
    for env in dict.fromkeys([*counts, *preferred]):
        alike[_parsed(env)[1]].append(env)
    # A version changes the env. A name without one is joined to the only version that there is.
    versions = Counter(_VERSION.sub("", key) for key in alike if _VERSION.search(key))
    for key in list(alike):
        if (bare := _VERSION.sub("", key)) != key and bare in alike and versions[bare] == 1:
            alike[bare] += alike.pop(key)
    names: dict[str, str] = {}
    found, joined = [], []
    for envs in (envs for envs in alike.values() if len(envs) > 1):
        own = [use for use in uses if use.env in envs]
        if doubt := _doubt(envs, own):
            message = f"{' and '.join(sorted(envs))} may be one env, but count as several, because {doubt}"
            found.append(finding("similar-envs", message, filter(None, (use.run for use in own))))
            continue
        recorded = {use.env for use in own if use.is_recorded}
        name = min(
            envs, key=lambda env: (env not in preferred, env not in recorded, -counts[env], len(env), env)
        )
        names |= dict.fromkeys(set(envs) - {name}, name)
        joined.append(f"{name} (also {', '.join(sorted(set(envs) - {name}))})")
    if joined:
        message = f"Envs that differ only in spelling are joined: {some_of(joined)}"
        found.append(
            finding("joined-envs", message, (use.run for use in uses if use.run and use.env in names))
        )
    return names, found


@lru_cache(maxsize=4096)
def _parsed(env: str) -> tuple[str | None, str]:
    """The suite, and the name without case and separators."""
    suite, name = None, env.casefold()
    if found := _SUITE.fullmatch(name):
        suite, name = found.groups()
    if suite == "dm_control":  # Gymnasium's ids for this suite all end in -v0.
        suite, name = "dmc", name.removesuffix("-v0")
    name = re.sub(r"(?<!\d)[\s_-]+|[\s_-]+(?!\d)", "", name).replace("_", "-")
    return suite, _ALIASES.get(name, name)


def _doubt(envs: list[str], uses: list[EnvUse]) -> str | None:
    if len({_parsed(env)[0] for env in envs} - {None}) > 1:
        return "they name different suites"
    spelt: dict[tuple[str, str], str] = {}
    for use in uses:
        if spelt.setdefault((use.source, use.method), use.env) != use.env:
            return f"{use.method or 'one method'} has results under more than one of these names"
    return None
