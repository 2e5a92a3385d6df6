"""How scripts that log to a tracker such as W&B or MLflow name their algo, env, seed and step counter.

Reading a tracker's files and recording in its place follow these same rules, so both give one result.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from rollbook.core.configs import flatten_config
from rollbook.core.model import ENV_STEP

WANDB_STEP = "_step"
# The clock of W&B's own step where the script gave none, and it merely numbers the calls of `log`.
LOG_CALL = "log_call"
# In the output folder of a Hugging Face Trainer: the relative path of the run that recorded the training.
RUN_POINTER = "rollbook-run.txt"

# Each is a setting's dotted name in lower case, the most telling first. A scenario comes before the
# env, which then names a whole suite. "agent" comes late because it often names a network.
_ALGO = (
    r"(rl_)?alg(o|orithm)?([_.]?name|_id|_type)?",
    r"(agent|method|system)[_.](system_)?name|method",
    r"agent(_type|_class)?",
    r"exp_name",
)
_ENV = (
    r"(env_(args|kwargs)\.)?(map_name|scenario(_name)?)|env_args\.(key|task|map)|scenario\.task_name",
    r"(env|environment|gym)[_.]?id",
    r"(env|environment)([_.]?name)?",
    r"(task|game)([_.]name|_id)?",
)
_SEED = (r"seed", r"(random|rng|run|train|training)_seed")
_NO_NAME = re.compile(r"|none|null|default|name|<.*", re.IGNORECASE | re.DOTALL)
_NETWORK = re.compile(r"(?<![a-z])(rnn|gru|lstm|mlp|ff|cnn|gnn|transformer)(?![a-z])", re.IGNORECASE)
# Settings of these parts of a config say nothing about the run as a whole.
_ASIDE = re.compile(r"(eval|test|optim|logg|wandb|schedul|search|sweep|encoder|network|buffer|replay|_)")

_ENV_STEPS = (
    r"(total_|num_|n_)?(env|environment|agent)_?(steps?|interacts|interactions)(_sampled(_lifetime)?|_total)?"
    r"|(total|num)_?time_?steps?|timesteps_(total|so_far)|num_steps_total|t_env"
)
_TOTAL_STEPS = r"(global|total)_?steps?"
_TRAINING = r"((train(ing)?|charts|time|global|general|misc|counters?|info|metrics)/)?"
# The most telling first. Those before `WANDB_STEP` are preferred to a step that the script passed.
_COUNTERS = (
    (rf"{_TRAINING}({_ENV_STEPS})", ENV_STEP),
    (r"train(er)?/global_step", "gradient_step"),  # As Hugging Face and Lightning log it.
    (rf"{_TRAINING}({_TOTAL_STEPS})", ENV_STEP),
    (r"(test|eval)/(env_step|global_step)", ENV_STEP),
    (WANDB_STEP, ENV_STEP),
    (rf"{_TRAINING}(step|time_?steps?)", ENV_STEP),
    (rf"{_TRAINING}(total_|num_)?frames?", "frame"),
    (rf"{_TRAINING}(num_|n_)?((gradient|grad|learner|update)_steps?|updates?)", "gradient_step"),
    (rf"{_TRAINING}(i_|num_|total_)?episodes?(_num|_number)?", "episode"),
    (rf"{_TRAINING}(training_)?(iteration|iter|itr)", "iteration"),
    (rf"{_TRAINING}epoch", "epoch"),
    (rf"{_TRAINING}generation", "generation"),
    (rf"{_TRAINING}(num_)?steps", ENV_STEP),  # Beside another counter, it is often an episode's length.
)


class Stated(NamedTuple):
    """What a config says of its run. `keys` gives, for "algo", "env" and "seed", the setting that said it."""

    algo: str | None
    env: str | None
    seed: int | None
    keys: dict[str, str]


class Axis(NamedTuple):
    """The key that holds a row's step, and what it counts. A key of None means the latest env step."""

    key: str | None
    clock: str


def stated_labels(config: Mapping[str, Any]) -> Stated:
    """Finds the algo, env and seed in a config, which may be nested or have dotted keys."""
    flat = flatten_config(config)
    names = {key: value for key, value in flat.items() if _is_name(value)}
    seeds = {key: int(str(value)) for key, value in flat.items() if re.fullmatch(r"-?\d{1,18}", str(value))}
    algo = _setting(names, _ALGO)
    # PyMARL and its forks call the algorithm "name", and its network "agent".
    is_network = algo == "agent" and _NETWORK.search(names[algo])
    if "name" in names and (is_network or {"learner", "runner"} <= flat.keys()):
        algo = "name"
    env, seed = _setting(names, _ENV), _setting(seeds, _SEED)
    env_name = names.get(env or "")
    # The DeepMind Control Suite names an env by a domain and a task, as in "walker" and "run".
    domain, task = _setting(names, (r"domain(_name)?",)), _setting(names, (r"task(_name)?",))
    if domain and task and env == task:
        env_name = f"{names[domain]}-{names[task]}"
    keys = {role: key for role, key in (("algo", algo), ("env", env), ("seed", seed)) if key}
    return Stated(names.get(algo or ""), env_name, seeds.get(seed or ""), keys)


def _is_name(value: Any) -> bool:
    return isinstance(value, str) and not _NO_NAME.fullmatch(value) and "${" not in value


def _setting(values: Mapping[str, Any], forms: Iterable[str]) -> str | None:
    """The key that ends in the most telling form, and of those the least deeply nested."""
    paths = {key: _spelling(key).replace("/", ".").split(".") for key in values}
    for form in map(re.compile, forms):
        found = [
            (depth, key)
            for key, path in paths.items()
            for depth in range(min(len(path), 3))
            if form.fullmatch(".".join(path[depth:])) and not any(map(_ASIDE.match, path[:depth]))
        ]
        if found:
            return min(found)[1]
    return None


def _spelling(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().casefold())


@lru_cache(maxsize=4096)
def _rank(name: str) -> int | None:
    spelt = _spelling(name)
    return next((rank for rank, (form, _) in enumerate(_COUNTERS) if re.fullmatch(form, spelt)), None)


def is_counter(name: str) -> bool:
    return _rank(name) is not None


def clock_of(counter: str) -> str:
    """What a counter, such as a `step_metric`, counts. An unknown one is its own clock."""
    rank = _rank(counter)
    if rank is None:
        rank = _rank(counter.rpartition("/")[2])
    return counter if rank is None else _COUNTERS[rank][1]


def axis_of(names: Iterable[str], *, step_given: bool, env_steps_known: bool) -> Axis:
    """Where the metrics of one row of history lie.

    Args:
        names: The row's keys that hold numbers, without W&B's own.
        step_given: Whether the script passed `step=`.
        env_steps_known: Whether an earlier row lay on env steps.
    """
    keys = [*names, WANDB_STEP] if step_given else names
    ranked = [(rank, key) for key in keys if (rank := _rank(key)) is not None]
    if ranked:
        rank, key = min(ranked)
        if _COUNTERS[rank][1] == ENV_STEP or not env_steps_known:
            return Axis(key, _COUNTERS[rank][1])
    return Axis(None, ENV_STEP) if env_steps_known else Axis(WANDB_STEP, LOG_CALL)


def best_axis(axes: Iterable[Axis]) -> Axis:
    """The one axis of a metric whose rows lie on these."""
    return min(
        axes, key=lambda axis: (axis.clock != ENV_STEP, axis.clock == LOG_CALL, _rank(axis.key or "") or 0)
    )


def counts(values: np.ndarray) -> bool:
    """Whether a key that is named like a counter is one. "timesteps" may hold each episode's length."""
    if (values[abs(values) < 1000] % 1).any():  # Such as a Trainer's epoch. Large steps may be computed.
        return False
    rises, falls = np.count_nonzero(values[1:] > values[:-1]), np.count_nonzero(values[1:] < values[:-1])
    return bool(falls <= 1 + rises / 5 and (rises or len(values) < 10))


def step_was_given(own_steps: np.ndarray, counters: Iterable[np.ndarray]) -> bool:
    """Whether W&B's step says more than the number of the row. Each array has an entry for each row.

    A step that goes up one by one may be an epoch, and one that repeats a counter counts what that does.
    """
    gaps = np.diff(own_steps[np.isfinite(own_steps)]) > 1
    # A rare gap is where rows were lost, or not read.
    return bool(gaps.sum() > len(gaps) / 10) and not any(np.array_equal(own_steps, c) for c in counters)


def step_metric_of(name: str, defined: Mapping[str, str]) -> str | None:
    """By `define_metric`'s names and their step metrics. Of the globs that match, the longest wins."""
    globs = [glob for glob, of in defined.items() if of and glob.endswith("*") and name.startswith(glob[:-1])]
    counter = defined.get(name) or (defined[max(globs, key=len)] if globs else None)
    return None if counter is None or counter.startswith("_") else counter
