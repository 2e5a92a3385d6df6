"""A run's algorithm, environment and seed, from its path and its config."""

from __future__ import annotations

import re
from collections.abc import Sequence

from rollbook.labels.vocabulary import (
    _SEED,
    _SHORT_SEED,
    ENV_ID,
    KNOWN_ALGO,
    KNOWN_ENV,
    SB3_EVENTS,
    names_algorithm,
    seed_in,
    spellings,
)
from rollbook.readers.facts import Facts, as_seed
from rollbook.readers.names import SPLITS

PATH = "the path"
LEFTOVER = "the only other name in the path"
_NAMED_ENV = re.compile(r"(?<![A-Za-z])env(?:_id|_name)?[=_](?P<env>[^,]+?)(?=,|_seed|_number|_\d{4}-\d\d|$)")
_DATE = r"\d{4}-\d\d-\d\d|\d\d-\d\d-\d{4}|\d{6,8}[-_]\d{6}|\d{4}-\d{6}|\d{10}"
_NOISE = re.compile(
    rf"(?:{_DATE}).*|(?<![A-Za-z])(?:logs?|runs?|results?|data|progress|tb|tensorboard|version|summaries|curves?|metrics|outputs?|exps?|experiments?)(?:_?\d+)?$"
    rf"|^(?:{SPLITS})$"
)
_SETTING = re.compile(r".*=.*|[A-Za-z_]+[_-]?\d+(\.\d+|e-\d+).*")  # lr=1, lr0.01, lr_3e-4
# An id such as ALE/Pong-v5 makes two folders.
_NAMESPACES = ("ALE", "dm_control", "MinAtar")

# Folder names that a tool makes, with what they say.
_LAYOUTS = [
    re.compile(form)
    for form in (
        r"(?P<env>.+?)__(?P<algo>.+)__(?P<seed>\d{1,18})__\d{9,10}",  # CleanRL
        r"(?:(?P<mdp_parameters>prms_\d+)-)?(?P<env>.+)____"  # Colosseum
        r"(?:(?P<agent_parameters>prms_\d+)-)?(?P<algo>.+)",
        r"(?P<algo>[A-Za-z0-9]+)_(?:.*_)?\d+_.*\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d\w*",  # Ray Tune
    )
]


def from_layout(parts: Sequence[str]) -> Facts:
    """What a tool's own naming says, in the run's name or its folder's."""
    for part in reversed(_with_namespaces(parts)[-2:]):
        for layout in _LAYOUTS:
            if found := layout.fullmatch(part):
                return Facts.of(found.groupdict(), "the folder's name, in a tool's own form")
    return Facts()


def _with_namespaces(parts: Sequence[str]) -> list[str]:
    joined: list[str] = []
    for part in parts:
        joined.append(
            f"{joined.pop()}/{part}" if joined and joined[-1] in _NAMESPACES and ENV_ID.match(part) else part
        )
    return joined


def _without_noise(piece: str) -> str:
    return _NOISE.sub("", piece.strip(" _-,.=")).strip(" _-,.=")


def from_words(
    parts: Sequence[str], above: Sequence[str], *, name: str = "", known_env: str | None = None
) -> Facts:
    """What people's names say: seed3, an id such as CartPole-v1, an algorithm, and what remains.

    `parts` lie in the folder that the user named, and `name` tells apart the runs of one file. Of the parts
    `above`, only a whole name counts. An env that is known from elsewhere is no other label.
    """
    parts = _with_namespaces([*filter(_is_label, above[-3:]), *parts, *filter(None, name.split(","))])
    seed = next((own for own in map(seed_in, reversed(parts)) if own is not None), None)
    parts = [short["algo"] if (short := _SHORT_SEED.fullmatch(part)) else part for part in parts]
    ids = [_env_in(part) for part in parts]
    env = next((found[0] for found in reversed(ids) if found), None) or known_env or _known_env(parts)
    if env and not any(ids) and not any(map(spellings(env).search, parts)):
        env = None
    remains = []  # The nearest first.
    for part, found in zip(reversed(parts), reversed(ids), strict=True):
        rest = part.replace(found[1], "\0") if found else part
        pieces = _SEED.sub("\0", spellings(env).sub("\0", rest) if env else rest).split("\0")
        words = [word for piece in pieces if (word := _without_noise(piece)) and not word.isdecimal()]
        remains += sorted(words, key=lambda word: not names_algorithm(word))[:1]
    # In ppo_wide/PPO_1, the user's own name says more than the class's.
    if remains and SB3_EVENTS.fullmatch(remains[0]) and any(map(names_algorithm, remains[1:])):
        del remains[0]
    algo = next(filter(names_algorithm, remains), None)
    last = next((part for part in reversed(parts) if _without_noise(part)), "")
    if seed is None and (algo or env) and last.isdecimal() and not name:
        seed = as_seed(last)
    others = [word for word in dict.fromkeys(remains) if word != algo and not _SETTING.fullmatch(word)]
    origins = {}
    if algo is None and others and (env is not None or (seed is not None and len(others) == 1)):
        algo, origins["algo"] = others[0], LEFTOVER
    elif (
        algo and env is None and seed is not None and len(others) == 1 and not re.search(r"[=\d]", others[0])
    ):
        env, origins["env"] = others[0], LEFTOVER
    algo = algo.rpartition("_")[0] if algo and SB3_EVENTS.fullmatch(algo) else algo
    return Facts(algo, env, seed, origin=PATH, origins=origins)


def _is_label(folder: str) -> bool:
    """A project's folder such as proj-v1 has the form of an env's id, but not its capitals or its name."""
    is_env = ENV_ID.fullmatch(folder) and (KNOWN_ENV.match(folder) or re.match(r"[A-Z]\w*[a-z][A-Z]", folder))
    return bool(is_env or any(form.fullmatch(folder) for form in (_SEED, KNOWN_ALGO, KNOWN_ENV)))


def _known_env(parts: Sequence[str]) -> str | None:
    return next((found[0] for part in reversed(parts) if (found := KNOWN_ENV.search(part))), None)


def _env_in(part: str) -> tuple[str, str] | None:
    """An environment, and the text that names it."""
    if named := _NAMED_ENV.search(part):
        inner = ENV_ID.search(named["env"])
        env = named["env"][: inner.end()] if inner else named["env"]
        return env, part[named.start() : named.start("env")] + env
    if part.partition("/")[0] in _NAMESPACES and (spaced := ENV_ID.search(part)):
        return part[: spaced.end()], part[: spaced.end()]
    start = (
        algo.end() if (algo := KNOWN_ALGO.match(part)) and not ENV_ID.fullmatch(part[: algo.end() + 3]) else 0
    )
    found = ENV_ID.search(part, start)
    if found is None:
        return None
    # An id may have an underscore, as AntMaze_UMaze-v4 does.
    capitalised = (
        not start and found.end() == len(part) and re.fullmatch(r"([A-Z][a-z]\w*_)+", part[: found.start()])
    )
    return (part, part) if capitalised else (found[0], found[0])
