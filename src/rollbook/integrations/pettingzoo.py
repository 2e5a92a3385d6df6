"""Wrappers that record every episode of a PettingZoo env, with the team's return and each agent's."""

# ruff: noqa: E402
from collections.abc import Iterable, Mapping
from typing import Any

from rollbook.core.extras import require

require("pettingzoo", "pettingzoo")

from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils.wrappers import BaseParallelWrapper, BaseWrapper

from rollbook.integrations._common import shared_return
from rollbook.integrations.gymnasium import _one_reward, _Recorder
from rollbook.record import Run

__all__ = ["RecordEpisodes", "RecordParallelEpisodes"]


class _Team(_Recorder):
    def __init__(self, run: Run, split: str, training: bool | None, team: str) -> None:
        if team not in ("sum", "mean"):
            raise ValueError(f"team must be 'sum' or 'mean', not {team!r}")
        _Recorder.__init__(self, run, split, training)
        self._team = team
        self._begin_episode(())

    def _begin_episode(self, agents: Iterable[Any]) -> None:
        self._returns = dict.fromkeys(agents, 0.0)
        self._length, self._ended = 0, False
        self._acted: set[Any] = set()

    def _add(
        self,
        steps: int,
        rewards: Mapping[Any, Any],
        terminated: Mapping[Any, Any],
        truncated: Mapping[Any, Any],
    ) -> None:
        """The episode ends with the step after which no agent is left that is not done."""
        if self._ended:
            return
        agents = self.env.agents  # type: ignore[attr-defined]
        for agent in dict.fromkeys([*agents, *rewards]):
            self._returns[agent] = self._returns.get(agent, 0.0) + _one_reward(rewards.get(agent, 0.0))
        self._length += steps
        self._ended = all(terminated.get(agent) or truncated.get(agent) for agent in agents)
        episode = None
        if self._ended and self._returns:
            episode = shared_return(self._returns) | {"lengths": self._length, "agents": len(self._returns)}
            if self._team == "sum":
                episode["returns"] = sum(self._returns.values())
            cut_short = any(flag and not terminated.get(agent) for agent, flag in truncated.items())
            episode |= {"terminated": not cut_short, "truncated": any(truncated.values())}
        self._record(steps, episode)


class RecordParallelEpisodes(_Team, BaseParallelWrapper):
    """Records each episode of a `ParallelEnv`. One call of `step` is one env step, however many agents act.

    An episode's `return` is the team's, `return_<agent>` is that of each agent that was there at any time,
    and `agents` counts them.

    Args:
        env: The env to wrap.
        run: A run with one seed.
        split: The steps of "train" move the run's env step on. Other splits' episodes are put at that step.
        training: Whether this env's steps count, if the split's name does not say so.
        team: Whether the team's return is the "sum" or the "mean" of its agents'. Where all agents are paid
            one shared reward, the mean is that reward.

    Raises:
        TypeError: The env has the other API.
    """

    def __init__(
        self,
        env: ParallelEnv,
        run: Run,
        split: str = "train",
        *,
        training: bool | None = None,
        team: str = "sum",
    ) -> None:
        if isinstance(env, AECEnv):
            raise TypeError("RecordParallelEpisodes wraps a ParallelEnv; for an AECEnv, use RecordEpisodes")
        BaseParallelWrapper.__init__(self, env)
        _Team.__init__(self, run, split, training, team)

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        result = self.env.reset(seed=seed, options=options)
        self._begin_episode(self.env.agents)
        return result

    def step(self, actions: Any) -> Any:
        result = self.env.step(actions)
        self._add(1, *result[1:4])
        return result


class RecordEpisodes(_Team, BaseWrapper):
    """`RecordParallelEpisodes` for an `AECEnv`, in which the agents take turns.

    One round of turns is one env step, so that an env has the same steps under both APIs.

    Args:
        env: The env to wrap.
        run: A run with one seed.
        split: As for `RecordParallelEpisodes`.
        training: As for `RecordParallelEpisodes`.
        team: As for `RecordParallelEpisodes`.

    Raises:
        TypeError: The env has the other API.
    """

    def __init__(
        self, env: AECEnv, run: Run, split: str = "train", *, training: bool | None = None, team: str = "sum"
    ) -> None:
        if isinstance(env, ParallelEnv):
            raise TypeError("RecordEpisodes wraps an AECEnv; for a ParallelEnv, use RecordParallelEpisodes")
        BaseWrapper.__init__(self, env)
        _Team.__init__(self, run, split, training, team)

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        self.env.reset(seed=seed, options=options)
        self._begin_episode(self.env.agents)

    def step(self, action: Any) -> None:
        env, agent = self.env, self.env.agent_selection
        leaves = agent not in env.agents or env.terminations[agent] or env.truncations[agent]
        env.step(action)
        if leaves:  # This call only removes the agent, and pays nothing.
            self._acted &= set(env.agents)
            self._add(0, {}, env.terminations, env.truncations)
            return
        new_round = agent in self._acted or not self._acted
        self._acted = {agent} if new_round else self._acted | {agent}
        self._add(int(new_round), env.rewards, env.terminations, env.truncations)
