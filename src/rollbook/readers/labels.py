"""A run's algorithm, environment and seed, from its path and its config."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from rollbook.readers import names
from rollbook.readers.rows.cells import find, key, whole

ENV_ID = re.compile(r"[A-Za-z][A-Za-z0-9]*(?:-[A-Za-z0-9]+)*?-(?:v\d+|bsuite|misc|MinAtar)(?![A-Za-z0-9])")
SB3_EVENTS = re.compile(r"[A-Z][A-Za-z0-9]*_\d+")  # Stable-Baselines3 numbers its folders: PPO_1, PPO_2.
_SEED = re.compile(r"(?<![a-z])seed[ _=-]?(\d{1,18})(?!\d)", re.IGNORECASE)
_ALGOS = (
    "a2c|a3c|acer|acktr|apex|appo|ars|bc|c51|cpo|cql|crossq|d4pg|ddpg|ddqn|dqn|dreamer(?:v\\d)?|drq(?:v2)?|fqf|"
    "impala|iql|iqn|mappo|mpo|ppg|ppo2?|pqn|qmix|qr-?dqn|r2d2|rainbow|reinforce|sac|td3|tqc|trpo|vpg"
)
_KNOWN_ALGO = re.compile(rf"(?<![a-z0-9])(?:recurrent|maskable)?(?:{_ALGOS})(?![a-z0-9])", re.IGNORECASE)
_NAMED_ENV = re.compile(r"(?<![A-Za-z])env(?:_id|_name)?[=_](?P<env>[^,]+?)(?=,|_seed|_number|_\d{4}-\d\d|$)")
_DATE = r"\d{4}-\d\d-\d\d|\d\d-\d\d-\d{4}|\d{6,8}[-_]\d{6}|\d{4}-\d{6}|\d{10}"
_NOISE = re.compile(
    rf"(?:{_DATE}).*|(?<![A-Za-z])(?:logs?|runs?|results?|data|progress|tb|tensorboard|version)(?:_?\d+)?$"
)
_DMC_RUN = re.compile(r"(cheetah|walker|quadruped|humanoid|dog|hopper)[_-]run", re.IGNORECASE)  # No noise.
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
_SHORT_SEED = re.compile(r"(?P<algo>.+)_s(?P<seed>\d{1,18})")  # Spinning Up
_DQN_FOLDER = re.compile(r"(?P<env>.+)_\d\d-\d\d-\d{4}_\d\d-\d\d-\d\d(?:\D.*)?")


@dataclass(frozen=True)
class Labels:
    algo: str | None = None
    env: str | None = None
    seed: int | None = None
    config: dict[str, Any] = field(default_factory=dict)

    def __or__(self, weaker: Labels) -> Labels:
        seed = weaker.seed if self.seed is None else self.seed
        return Labels(self.algo or weaker.algo, self.env or weaker.env, seed, weaker.config | self.config)

    @classmethod
    def of(cls, fields: dict[str, Any]) -> Labels:
        """Fields other than algo, env and seed become config."""
        rest = {name: value for name, value in fields.items() if value is not None}
        return cls(rest.pop("algo", None), rest.pop("env", None), _seed(rest.pop("seed", None)), rest)


def _seed(value: Any) -> int | None:
    seed = whole(value)
    return seed if seed is not None and abs(seed) < 2**63 else None


def names_algorithm(name: str) -> bool:
    return bool(_KNOWN_ALGO.search(name))


def seed_in(name: str) -> int | None:
    found = _SEED.search(name)
    return int(found[1]) if found else int(short["seed"]) if (short := _SHORT_SEED.fullmatch(name)) else None


def from_config(config: dict[str, Any]) -> Labels:
    settings = {key(name): value for name, value in config.items()}

    def name(keys: Sequence[str]) -> str | None:
        for value in map(settings.get, keys):
            if isinstance(value, dict):
                value = value.get(find(value, ("name", "id", "env_id", "env_name")) or "")
            # Dreamer's default method is "name", and objects print as <...>.
            if isinstance(value, str) and value not in ("", "name") and not value.startswith("<"):
                return value
        return None

    return Labels(name(names.ALGO), name(names.ENV), _seed(config.get(find(config, names.SEED) or "")))


def from_layout(parts: Sequence[str]) -> Labels:
    """What a tool's own naming says, in the run's name or its folder's."""
    for part in reversed(_with_namespaces(parts)[-2:]):
        for layout in _LAYOUTS:
            if found := layout.fullmatch(part):
                return Labels.of(found.groupdict())
        if found := _DQN_FOLDER.fullmatch(part):
            return Labels("dqn", found["env"])
    return Labels()


def _with_namespaces(parts: Sequence[str]) -> list[str]:
    joined: list[str] = []
    for part in parts:
        joined.append(
            f"{joined.pop()}/{part}" if joined and joined[-1] in _NAMESPACES and ENV_ID.match(part) else part
        )
    return joined


def _without_noise(piece: str) -> str:
    return (piece if _DMC_RUN.search(piece) else _NOISE.sub("", piece)).strip(" _-,.=")


def from_words(parts: Sequence[str], above: Sequence[str]) -> Labels:
    """What people's names say: seed3, an id such as CartPole-v1, an algorithm, and what remains.

    `parts` lie in the folder that the user named. Of those `above`, only a whole name counts.
    """
    whole_names = (_SEED, ENV_ID, _KNOWN_ALGO)
    parts = [*(part for part in above[-3:] if any(form.fullmatch(part) for form in whole_names)), *parts]
    seed = env = None
    remains = []  # The nearest first.
    for part in reversed(_with_namespaces(parts)):
        seed = seed_in(part) if seed is None else seed
        if short := _SHORT_SEED.fullmatch(part):
            part = short["algo"]
        found = _env_in(part)
        env = env or (found and found[0])
        pieces = _SEED.sub("\0", part.replace(found[1], "\0") if found else part).split("\0")
        words = [word for piece in pieces if (word := _without_noise(piece))]
        remains += [word for word in words if not word.isdecimal()][:1]
    # In ppo_wide/PPO_1, the user's own name says more than the class's.
    if remains and SB3_EVENTS.fullmatch(remains[0]) and any(map(names_algorithm, remains[1:])):
        del remains[0]
    algo = next(filter(names_algorithm, remains), None)
    last = next((part for part in reversed(parts) if _without_noise(part)), "")
    if seed is None and (algo or env) and last.isdecimal():
        seed = _seed(last)
    others = [word for word in dict.fromkeys(remains) if word != algo and not _SETTING.fullmatch(word)]
    if algo is None and others and (env is not None or (seed is not None and len(others) == 1)):
        algo = others[0]
    elif (
        algo and env is None and seed is not None and len(others) == 1 and not re.search(r"[=\d]", others[0])
    ):
        env = others[0]
    return Labels(algo.rpartition("_")[0] if algo and SB3_EVENTS.fullmatch(algo) else algo, env, seed)


def _env_in(part: str) -> tuple[str, str] | None:
    """An environment, and the text that names it."""
    if named := _NAMED_ENV.search(part):
        inner = ENV_ID.search(named["env"])
        env = named["env"][: inner.end()] if inner else named["env"]
        return env, part[named.start() : named.start("env")] + env
    if part.partition("/")[0] in _NAMESPACES and (spaced := ENV_ID.search(part)):
        return part[: spaced.end()], part[: spaced.end()]
    start = (
        algo.end()
        if (algo := _KNOWN_ALGO.match(part)) and not ENV_ID.fullmatch(part[: algo.end() + 3])
        else 0
    )
    found = ENV_ID.search(part, start)
    if found is None:
        return None
    # An id may have an underscore, as AntMaze_UMaze-v4 does.
    capitalised = (
        not start and found.end() == len(part) and re.fullmatch(r"([A-Z][a-z]\w*_)+", part[: found.start()])
    )
    return (part, part) if capitalised else (found[0], found[0])
