"""The CSV of the DQN logger: rows of index, split, environment, episode and reward under ",0,1,2,3"."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rollbook.model import EpisodeSeries
from rollbook.readers.part import Data
from rollbook.readers.rows.cells import Block, Faults, is_number, whole
from rollbook.readers.rows.delimited import delimited_blocks

_HEADER = ("", "0", "1", "2", "3")
_Rows = list[tuple[int, float]]


def is_dqn_log(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.readline(100).strip() == ",".join(_HEADER)


@dataclass(frozen=True)
class DqnLog:
    """The nth training on an environment, with the nth log of each other split."""

    path: Path
    env: str
    attempt: int
    format = "dqn"

    @property
    def files(self) -> tuple[Path, ...]:
        return (self.path,)

    def read(self, earlier: Data) -> Data:
        faults = Faults(self.path)
        data = Data()
        for (env, split), logs in _logs(self.path, faults).items():
            if env == self.env and self.attempt < len(logs):
                episode, reward = map(np.array, zip(*logs[self.attempt], strict=True))
                unknown = np.full(len(episode), np.nan)
                data.episodes.append(EpisodeSeries(split, "episode", 0, episode, unknown, {"return": reward}))
        data.problems = faults.messages()
        return data


def dqn_logs(path: Path) -> list[DqnLog]:
    logs = _logs(path, Faults(path))
    return list(
        dict.fromkeys(DqnLog(path, env, n) for (env, _), found in logs.items() for n in range(len(found)))
    )


def _logs(path: Path, faults: Faults) -> dict[tuple[str, str], list[_Rows]]:
    """Each save repeats all earlier rows, and loggers share the file, so a save may extend any log."""
    saves: dict[tuple[str, str], list[_Rows]] = {}
    for block in delimited_blocks(path, faults, lambda name: False, names=_HEADER):
        _add_rows(block, saves, faults)
    logs: dict[tuple[str, str], list[_Rows]] = {}
    for name, found in saves.items():
        known = logs.setdefault(name, [])
        for save in found:
            extended = next((log for log in reversed(known) if _extends(save, log)), None)
            if extended is None:
                known.append(save)
            else:
                extended[:] = sorted((dict(extended) | dict(save)).items())
    return logs


def _add_rows(block: Block, saves: dict[tuple[str, str], list[_Rows]], faults: Faults) -> None:
    for line, _, split, env, number, reward in zip(block.lines, *block.columns.values(), strict=True):
        episode = whole(number)
        if (split, env, number, reward) == _HEADER[1:]:
            continue
        if episode is None or not 0 <= episode < 2**63 or not is_number(reward):
            faults.add([line], "has no episode number or no reward, and is left out")
            continue
        found = saves.setdefault((env, split), [])
        if not found or episode <= found[-1][-1][0]:
            found.append([])
        found[-1].append((episode, float(reward)))


def _extends(save: _Rows, log: _Rows) -> bool:
    rewards = dict(log)
    return all(repr(rewards.get(episode, reward)) == repr(reward) for episode, reward in save)
