"""Wrappers that record every episode of a Gymnasium env, and evaluation without a bias to short episodes."""

# ruff: noqa: E402
from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from rollbook.extras import require
from rollbook.integrations import _step_count
from rollbook.integrations._common import SUCCESS_KEYS, Columns, episode, single_seed, stack, success_in
from rollbook.model import RollbookWarning
from rollbook.record import Run, limits
from rollbook.record.values import as_array, as_step

require("gymnasium", "gymnasium", (1, 1))

from gymnasium import Env, Wrapper
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv, VectorWrapper
from gymnasium.wrappers import Autoreset

__all__ = ["RecordEpisodes", "RecordVectorEpisodes", "evaluate"]

_VIDEO_FRAMES = 1000


class _Recorder:
    """Puts episodes in a run, at the training's step."""

    def __init__(self, run: Run, split: str, training: bool | None) -> None:
        self.run = single_seed(run, type(self).__name__)
        self.split = limits.check_name(split, "the split's name")
        self._training = split == "train" if training is None else training
        self._paused = False
        if self._training:
            _step_count.begin(run)

    @property
    def env_step(self) -> int:
        """The steps that the training has taken, over all its envs: the step to log and checkpoint at."""
        return _step_count.advance(self.run, 0) if self._training else _step_count.training_step(self.run)

    def _records(self, path: Path, split: str) -> bool:
        """Asked by a framework's callback, perhaps from another process, so that it records nothing twice."""
        return (self.run.path, self.split) == (path, split)

    def _record(self, steps: int, ended: Columns | None) -> None:
        if self._paused:
            return
        if self._training:
            _step_count.advance(self.run, steps)
        if ended is not None:
            self.run.log_episodes(step=self.env_step, split=self.split, **ended)


class RecordEpisodes(Wrapper, _Recorder):
    """Records each episode's return and length, and whether it was terminated or truncated.

    The steps of the split "train" move the run's env step on. The episodes of other splits are put
    at the step that the training has reached, unless `training=True`.
    """

    def __init__(self, env: Env, run: Run, split: str = "train", *, training: bool | None = None) -> None:
        if not isinstance(env, Env):
            advice = "; use RecordVectorEpisodes" * isinstance(env, VectorEnv)
            raise TypeError(f"RecordEpisodes wraps one Gymnasium env, not {type(env).__name__}{advice}")
        Wrapper.__init__(self, env)
        _Recorder.__init__(self, run, split, training)
        self._resets_itself = any(isinstance(layer, Autoreset) for layer in _layers(env))
        self._begin_episode()

    def _begin_episode(self) -> None:
        self._return, self._length, self._ended = 0.0, 0, False

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self._begin_episode()
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        _, reward, terminated, truncated, info = result = self.env.step(action)
        if self._ended and self._resets_itself:
            self._begin_episode()
        elif self._ended:
            message = "the env was stepped after its episode ended; nothing is recorded until reset()"
            warnings.warn(message, RollbookWarning, stacklevel=2)
        else:
            self._return += _one_reward(reward)
            self._length += 1
            self._ended = bool(terminated or truncated)
            ended = episode(self._return, self._length, terminated, truncated, info) if self._ended else None
            self._record(1, ended)
        return result


class RecordVectorEpisodes(VectorWrapper, _Recorder):
    """`RecordEpisodes` for a vector env, under any autoreset mode. A step that only resets is not counted."""

    def __init__(
        self, envs: VectorEnv, run: Run, split: str = "train", *, training: bool | None = None
    ) -> None:
        if not isinstance(envs, VectorEnv):
            advice = "; use RecordEpisodes" * isinstance(envs, Env)
            raise TypeError(
                f"RecordVectorEpisodes wraps a Gymnasium vector env, not {type(envs).__name__}{advice}"
            )
        VectorWrapper.__init__(self, envs)
        _Recorder.__init__(self, run, split, training)
        self._tally = _Tally(envs)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        chosen = (options or {}).get("reset_mask", slice(None))  # Read first: the env takes it out.
        result = self.env.reset(seed=seed, options=options)
        self._tally.restart(chosen)
        return result

    def step(self, actions: Any) -> Any:
        result = self.env.step(actions)
        steps, _, ended = self._tally.add(*result[1:])
        self._record(steps, ended)
        return result


def _layers(env: Any) -> Iterator[Any]:
    while isinstance(env, Wrapper | VectorWrapper):
        yield env
        env = env.env
    if isinstance(env, SyncVectorEnv):
        for part in env.envs:
            yield from _layers(part)


def _rewards(rewards: Any, envs: int) -> np.ndarray:
    array = as_array(rewards, "the reward")
    if array.size != envs:
        raise ValueError(
            f"the reward has shape {array.shape}, and an episode's return needs one number for each env; "
            "wrap the env in one that weighs the objectives first"
        )
    return array.reshape(envs)


def _one_reward(reward: Any) -> float:
    return float(reward if isinstance(reward, float | int | np.number) else _rewards(reward, 1)[0])


class _Tally:
    """The episode under way in each part of a vector env."""

    def __init__(self, envs: VectorEnv) -> None:
        # The metadata is a dict that all envs of a class share, so it names the mode of the newest.
        mode = getattr(envs.unwrapped, "autoreset_mode", None) or envs.metadata.get("autoreset_mode")
        if mode is None:
            raise ValueError(
                f"{envs.unwrapped} does not say when it resets; set its metadata['autoreset_mode'] "
                "to a gymnasium.vector.AutoresetMode"
            )
        self.mode = AutoresetMode(mode)
        self._returns = np.zeros(envs.num_envs)
        self._lengths = np.zeros(envs.num_envs, np.int64)
        self._playing = np.ones(envs.num_envs, bool)

    def restart(self, chosen: Any) -> None:
        self._returns[chosen], self._lengths[chosen], self._playing[chosen] = 0, 0, True

    def add(
        self, rewards: Any, terminated: Any, truncated: Any, infos: Any
    ) -> tuple[int, np.ndarray, Columns | None]:
        """Returns how many envs took a step, which of them ended an episode, and those episodes."""
        playing = self._playing
        np.add(self._returns, _rewards(rewards, len(playing)), out=self._returns, where=playing)
        self._lengths += playing
        terminated, truncated = as_array(terminated, "terminated"), as_array(truncated, "truncated")
        done = np.logical_or(terminated, truncated) & playing
        if self.mode is not AutoresetMode.SAME_STEP:
            self._playing = ~done if self.mode is AutoresetMode.NEXT_STEP else playing & ~done
        ended = None
        if done.any():
            ended = {
                "returns": self._returns[done],
                "lengths": self._lengths[done],
                "terminated": terminated[done],
                "truncated": truncated[done],
                "success": self._successes(infos, done),
            }
            self._returns[done], self._lengths[done] = 0, 0
        return int(np.count_nonzero(playing)), done, ended

    def _successes(self, infos: Any, done: np.ndarray) -> np.ndarray | None:
        found = [success_in(self._last_info(infos, index)) for index in np.flatnonzero(done)]
        return None if found.count(None) == len(found) else np.array(found, float)

    def _last_info(self, infos: Any, index: np.intp) -> Any:
        """One env's info at the end of its episode, from a list of infos or a dict of arrays."""
        listed = not isinstance(infos, dict)
        info = infos[index] if listed else infos
        if self.mode is AutoresetMode.SAME_STEP:
            info = info.get("final_info", info)
        if listed or not isinstance(info, dict):
            return info if listed else info[index]
        given = [key for key in SUCCESS_KEYS if np.ndim(info.get(key, 0))]
        return {key: info[key][index] for key in given if f"_{key}" not in info or info[f"_{key}"][index]}


def evaluate(
    policy: Callable[[Any], Any],
    envs: Env | VectorEnv,
    episodes: int,
    run: Run | None = None,
    step: int | None = None,
    *,
    split: str | None = None,
    seed: int | None = None,
    video: bool | int = False,
) -> np.ndarray:
    """Reset `envs`, play `episodes` episodes with `policy`, and give their returns.

    Each env's share is fixed beforehand, since the first episodes to finish are the short ones.
    `policy` maps observations to actions, in batches for a vector env. With `run`, the episodes are
    recorded at `step`, by default the training's. `video` also attaches the first episode's frames:
    up to 1,000, or as many as it says.
    """
    if as_step(episodes, "episodes") < 1:
        raise ValueError("episodes must be at least 1")
    if not isinstance(envs, Env | VectorEnv):
        raise TypeError(f"evaluate takes a Gymnasium env or vector env, not {type(envs).__name__}")
    recorders = [layer for layer in _layers(envs) if isinstance(layer, _Recorder)]
    if run is None and recorders and not recorders[0]._training:
        run, split = recorders[0].run, recorders[0].split if split is None else split
    split = limits.check_name("eval" if split is None else split, "the split's name")
    if run is not None:
        step = _step_count.training_step(single_seed(run, "evaluate")) if step is None else as_step(step)
    if video and (run is None or envs.render_mode != "rgb_array"):
        raise ValueError("video= needs run=, and envs that were made with render_mode='rgb_array'")

    frames: list[np.ndarray] = []

    def film() -> None:
        if len(frames) < (_VIDEO_FRAMES if video is True else video):
            picture: Any = envs.render()
            frames.append(np.array(picture[0] if isinstance(envs, VectorEnv) else picture))

    with ExitStack() as undo:
        for recorder in recorders:  # They would record the surplus episodes too, and the rest twice.
            undo.callback(setattr, recorder, "_paused", recorder._paused)
            recorder._paused = True
        play = _play_together if isinstance(envs, VectorEnv) else _play_in_turn
        columns = stack(list(play(policy, envs, int(episodes), seed, film)))

    if run is not None:
        run.log_episodes(step=step, split=split, **columns)
        if frames:
            run.attach(f"{split}/video", np.stack(frames), step, fps=envs.metadata.get("render_fps") or 30)
    return columns["returns"]


def _play_in_turn(
    policy: Callable[[Any], Any], env: Any, episodes: int, seed: int | None, film: Callable[[], None]
) -> Iterator[Columns]:
    for number in range(episodes):
        observation, info = env.reset(seed=None if number else seed)
        total, length, terminated, truncated = 0.0, 0, False, False
        while not (terminated or truncated):
            if not number:
                film()
            observation, reward, terminated, truncated, info = env.step(policy(observation))
            total, length = total + _one_reward(reward), length + 1
        if not number:
            film()
        yield episode(total, length, terminated, truncated, info)


def _play_together(
    policy: Callable[[Any], Any], envs: Any, episodes: int, seed: int | None, film: Callable[[], None]
) -> Iterator[Columns]:
    tally = _Tally(envs)
    owed = episodes // envs.num_envs + (np.arange(envs.num_envs) < episodes % envs.num_envs)
    observations, _ = envs.reset(seed=seed)
    filming = True
    film()
    while owed.any():
        observations, *outcome = envs.step(policy(observations))
        _, done, ended = tally.add(*outcome)
        # After a same-step reset the picture is already of the next episode.
        if filming and not (done[0] and tally.mode is AutoresetMode.SAME_STEP):
            film()
        if ended is None:
            continue
        filming = filming and not done[0]
        for place, index in enumerate(np.flatnonzero(done)):
            if owed[index]:
                owed[index] -= 1
                yield {name: None if column is None else column[place] for name, column in ended.items()}
        if tally.mode is AutoresetMode.DISABLED:
            observations, _ = envs.reset(options={"reset_mask": done})
            tally.restart(done)
