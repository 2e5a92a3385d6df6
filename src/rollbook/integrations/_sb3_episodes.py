"""Finds the episodes of a Stable-Baselines3 `VecEnv` as the task defines them, beneath its wrappers."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from gymnasium.wrappers import RecordEpisodeStatistics
from stable_baselines3.common.atari_wrappers import ClipRewardEnv, EpisodicLifeEnv
from stable_baselines3.common.env_util import is_wrapped, unwrap_wrapper
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor, unwrap_vec_normalize, unwrap_vec_wrapper

from rollbook.integrations._common import Columns, episode
from rollbook.model import RollbookWarning

_MONITORS = (Monitor, RecordEpisodeStatistics)
_DISTORTIONS = (EpisodicLifeEnv, ClipRewardEnv)


class Tally:
    """Takes a monitor's word where there is one, since only it sees through lost lives and clipping."""

    def __init__(self, env: Any) -> None:
        outer = unwrap_vec_wrapper(env, VecMonitor)
        inner = outer is None and any(all(env.env_is_wrapped(kind)) for kind in _MONITORS)
        self.monitored = inner or (outer is not None and unwrap_vec_normalize(outer) is None)
        self._returns = np.zeros(env.num_envs)
        self._lengths = np.zeros(env.num_envs, np.int64)
        if _is_distorted(env, inner):
            warnings.warn(
                "the recorded returns are clipped, or of one life, since no Monitor reports from inside the "
                "Atari wrappers; make the env with make_atari_env, or as AtariWrapper(Monitor(env))",
                RollbookWarning,
                stacklevel=2,
            )

    def add(self, env: Any, rewards: np.ndarray, which: Any = Ellipsis) -> None:
        if not self.monitored:
            normalizer = unwrap_vec_normalize(env)
            self._returns[which] += (rewards if normalizer is None else normalizer.get_original_reward())[
                which
            ]
            self._lengths[which] += 1

    def end(self, index: int, info: dict[str, Any]) -> Columns | None:
        """For an env that says it is done. `None` where only a life was lost."""
        if not self.monitored:
            total, length = self._returns[index], self._lengths[index]
            self._returns[index] = self._lengths[index] = 0
        elif "episode" in info:
            total, length = info["episode"]["r"], info["episode"]["l"]
        else:
            return None
        truncated = bool(info.get("TimeLimit.truncated"))
        return episode(total, length, not truncated, truncated, info)


def _is_distorted(env: Any, has_inner_monitor: bool) -> bool:
    if not has_inner_monitor:
        return any(any(env.env_is_wrapped(kind)) for kind in _DISTORTIONS)
    # Given a bare env, SB3 adds a Monitor on the outside. Envs in other processes cannot be looked into.
    base = env.unwrapped
    monitor = unwrap_wrapper(base.envs[0], Monitor) if isinstance(base, DummyVecEnv) else None
    return monitor is not None and any(is_wrapped(monitor, kind) for kind in _DISTORTIONS)
