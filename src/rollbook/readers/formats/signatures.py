"""Tools that write ordinary tables or event files, and are known by the names of their metrics or files."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import NamedTuple

from rollbook.core.conventions import stated_labels
from rollbook.readers.facts import Facts
from rollbook.readers.formats.tensorboard.config import printed_config
from rollbook.readers.plugin import Clues, Format


class _Signature(NamedTuple):
    tool: str
    marks: tuple[str, ...]  # Each of these patterns matches one of a run's metrics.
    train_returns: tuple[str, ...]
    eval_returns: tuple[str, ...] = ()
    step: str | None = None
    clock: str | None = None


def _baselines(step: str, train: str, *evaluation: str) -> _Signature:
    # Where a run has a table for each split, as in Procgen, the names get its prefix.
    evaluation += (f"test/{train}", f"eval/{train}")
    return _Signature("OpenAI Baselines", (step, train), (train, f"train/{train}"), evaluation, step)


_SIGNATURES = (
    _baselines("misc/total_timesteps", "eprewmean", "eval_eprewmean"),  # PPO2
    _baselines("total_timesteps", "eprewmean", "eval_eprewmean"),  # A2C, ACKTR and the earlier PPO2
    _baselines("total_timesteps", "mean_episode_reward"),  # ACER
    _baselines("TimestepsSoFar", "EpRewMean"),  # TRPO and PPO1
    _baselines("steps", "mean 100 episode reward"),  # DQN
    _baselines("total/steps", "rollout/return", "eval/return"),  # DDPG
    _Signature(
        "garage",
        (".*AverageDiscountedReturn",),
        ("Average/AverageReturn", "AverageReturn"),
        ("MetaTest/Average/AverageReturn", "Evaluation/AverageReturn"),
        "TotalEnvSteps",
    ),
    # Its Value/reward is the critic's estimate.
    _Signature("OmniSafe", ("Metrics/EpRet",), ("Metrics/EpRet",), ("Metrics/TestEpRet",), "TotalEnvSteps"),
    _Signature(
        "Dopamine",
        ("Train/AverageReturns", "Train/NumEpisodes"),
        ("Train/AverageReturns",),
        ("Eval/AverageReturns",),
        clock="iteration",
    ),
)


class Signatures(Format):
    name = "signatures"

    def describe(self, clues: Clues) -> Iterator[Facts]:
        for tool, _, train, evaluation, step, _ in _matching(frozenset(clues.names)):
            step = step if step in clues.names else None
            yield Facts(step=step, eval_returns=evaluation, train_returns=train, origin=tool)
        files = clues.run.data_files
        if {"metrics.jsonl", "scores.jsonl"} <= {path.name for path in files}:
            yield Facts("dreamer", origin="the names of its files", guessed=True)
        if files and files[0].name == "logs.csv" and files[0].parent.parent.name == "logs":
            yield Facts(files[0].parent.name, origin="the label of its Acme logger", guessed=True)
        # Scripts such as rl-starter-files print their arguments there.
        if clues.run.is_folder and not clues.config and os.path.isfile(log := f"{clues.run.place}/log.txt"):
            with open(log, encoding="utf-8", errors="replace") as file:
                line = re.search(r"^Namespace\(.*\)$", file.read(1 << 14), re.MULTILINE)
            algo, env, seed, _ = stated_labels(printed_config(line[0]) if line else {})
            yield Facts(algo, env, seed, origin="the arguments in log.txt", guessed=True)

    def clocks(self, metrics: Collection[str]) -> dict[str, str]:
        return {name: one.clock for one in _matching(frozenset(metrics)) if one.clock for name in metrics}


@lru_cache(maxsize=64)  # The runs of a folder mostly have the same names.
def _matching(names: frozenset[str]) -> list[_Signature]:
    return [one for one in _SIGNATURES if all(any(map(re.compile(m).fullmatch, names)) for m in one.marks)]
