"""Papers spell one env in several ways. dog-run, dog_run and dmc_dog_run are joined where that is safe."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from rollbook.core import findings
from rollbook.core.model import OWN_FORMAT
from rollbook.core.text import some_of
from rollbook.query.run_view import RunView

_SUITE = re.compile(r"(dmc|dm_control|atari|procgen)[_/-](.+)")
_ALIASES = {"ballincupcatch": "cupcatch"}


def with_one_spelling(
    members: list[RunView],
    others: Iterable[tuple[str, str]] = (),
    preferred: Collection[str] = (),
    sources: Sequence[str] = (),
) -> tuple[list[RunView], dict[str, str]]:
    """The runs with one name for each env, and the new name of each old one.

    Args:
        members: The runs. The spelling of those that rollbook recorded wins, and else the most common.
        others: Further pairs of an algo and an env, as in a table of scores.
        preferred: Spellings that win over all.
        sources: Where each run was found, if runs of different sources will be kept apart. Two papers may
            then spell the env of one method differently.
    """
    infos = [member.info for member in members]
    others = [*others, *(("the study", env) for env in preferred)]
    if not others and all(info.format == OWN_FORMAT for info in infos):
        return members, {}
    pairs = [
        (" ".join(filter(None, [info.algo, info.variant, source and f"in {source}"])), info.env)
        for info, source in zip(infos, sources or [""] * len(infos), strict=True)
        if info.env
    ]
    own = {info.env for info in infos if info.format == OWN_FORMAT}
    alike: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for algo, env in (*pairs, *others):
        alike[_parsed(env)[1]].append((algo, env))
    names: dict[str, str] = {}
    joined = []
    for group in alike.values():
        uses = Counter(env for _, env in group)
        if len(uses) < 2:
            continue
        if doubt := _doubt(group):
            message = f"{' and '.join(sorted(uses))} may be one env, but count as several, because {doubt}"
            findings.add("similar-envs", message, [info.id for info in infos if info.env in uses])
            continue
        name = min(uses, key=lambda env: (env not in preferred, env not in own, -uses[env], len(env), env))
        names |= dict.fromkeys(uses.keys() - {name}, name)
        joined.append(f"{name} (also {', '.join(sorted(uses.keys() - {name}))})")
    if joined:
        message = f"Envs that differ only in spelling are joined: {some_of(joined)}"
        findings.add("joined-envs", message, [info.id for info in infos if info.env in names])
    renamed = list(members)
    for index, info in enumerate(infos):
        if info.env in names:
            origin = f"{info.origins.get('env', 'the run')}, in another spelling"
            labels = {"env": names[info.env], "origins": info.origins | {"env": origin}}
            renamed[index] = replace(members[index], labels=members[index].labels | labels)
    return renamed, names


def _parsed(env: str) -> tuple[str | None, str]:
    """The suite, and the name without case and separators. A version stays, as it changes the env."""
    suite, name = None, env.casefold()
    if found := _SUITE.fullmatch(name):
        suite, name = found.groups()
    if suite == "dm_control":  # Gymnasium's ids for this suite all end in -v0.
        suite, name = "dmc", name.removesuffix("-v0")
    name = re.sub(r"(?<!\d)[\s_-]+|[\s_-]+(?!\d)", "", name).replace("_", "-")
    return suite, _ALIASES.get(name, name)


def _doubt(pairs: list[tuple[str, str]]) -> str | None:
    if len({_parsed(env)[0] for _, env in pairs} - {None}) > 1:
        return "they name different suites"
    spelt: dict[str, str] = {}
    for algo, env in pairs:
        if spelt.setdefault(algo, env) != env:
            return f"{algo or 'one method'} has results under more than one of these names"
    return None
