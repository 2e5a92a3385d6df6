from collections import defaultdict

import numpy as np
import pytest
from pettingzoo.test import api_test, parallel_api_test
from pettingzoo.test.example_envs import generated_agents_env_v0, generated_agents_parallel_v0
from pettingzoo.utils import parallel_to_aec

import rollbook
from rollbook.integrations.pettingzoo import RecordEpisodes, RecordParallelEpisodes
from tests.integrations.support import assert_one_curve, example, kill_example

Roads = example("pettingzoo_bandits")["Roads"]


class Shifts(Roads):
    """Each agent is paid its own wage from the day after it comes to the day it goes."""

    def __init__(self, *shifts):
        self.shifts = dict(enumerate(shifts))
        self.possible_agents, self.metadata, self.render_mode = list(self.shifts), {}, None

    def reset(self, seed=None, options=None):
        self.day, self.agents = 0, [agent for agent, (first, _) in self.shifts.items() if first == 0]
        return dict.fromkeys(self.agents, 0), {agent: {} for agent in self.agents}

    def step(self, actions):
        self.day += 1
        there = [agent for agent, (first, last) in self.shifts.items() if first <= self.day <= last]
        gone = {agent: self.day == self.shifts[agent][1] for agent in there}
        self.agents = [agent for agent in there if not gone[agent]]
        rewards = {agent: 10**agent * (agent in actions) for agent in there}
        return dict.fromkeys(there, 0), rewards, gone, dict.fromkeys(there, False), {a: {} for a in there}


def play_parallel(env, seed):
    """Counts the returns from what `step` gives, as a training loop would."""
    totals, length = defaultdict(float), 0
    env.reset(seed=seed)
    while env.agents:
        length += 1
        env.unwrapped.num_steps = length  # PettingZoo's example never advances the count that ends it.
        for agent, reward in env.step(dict.fromkeys(env.agents, 0))[1].items():
            totals[agent] += reward
    return totals, length


def play_in_turns(env, seed):
    """Counts the returns from `last`, which the wrapper does not use."""
    totals = defaultdict(float)
    env.reset(seed=seed)
    for agent in env.agent_iter(5000):
        _, reward, terminated, truncated, _ = env.last()
        totals[agent] += reward
        env.step(None if terminated or truncated else 0)
    return totals, None


@pytest.mark.parametrize("in_turns", [False, True])
@pytest.mark.parametrize("shifts", [[(0, 2), (0, 5), (3, 4)], [(0, 2), (2, 7), (6, 7)]])
def test_both_apis_give_the_episode_worked_out_by_hand(tmp_path, in_turns, shifts):
    with rollbook.start(tmp_path) as run:
        for team in ("sum", "mean"):
            if in_turns:
                play_in_turns(RecordEpisodes(parallel_to_aec(Shifts(*shifts)), run, team=team), 0)
            else:
                play_parallel(RecordParallelEpisodes(Shifts(*shifts), run, team=team), 0)
    days = shifts[1][1]
    columns = ["step", "length", "return", "return_0", "return_1", "return_2", "agents", "terminated"]
    assert rollbook.load(tmp_path).episodes()[columns].values.tolist() == [
        [days, days, 152, 2, 50, 100, 3, 1],
        [2 * days, days, 152 / 3, 2, 50, 100, 3, 1],
    ]


@pytest.mark.parametrize(
    ("wrapper", "make", "play", "check"),
    [
        (RecordEpisodes, generated_agents_env_v0.raw_env, play_in_turns, api_test),
        (RecordParallelEpisodes, generated_agents_parallel_v0.parallel_env, play_parallel, parallel_api_test),
    ],
)
@pytest.mark.filterwarnings("ignore:.*(agent|Observation|render|Environment).*:UserWarning")
def test_pettingzoos_own_envs_in_which_agents_come_and_go(tmp_path, wrapper, make, play, check):
    with rollbook.start(tmp_path) as run:
        env = wrapper(make(max_cycles=40), run)
        counted = [play(env, seed) for seed in range(4)]
        check(wrapper(make(max_cycles=5), run, "checks"), num_cycles=10)
    episodes = rollbook.load(tmp_path).episodes("train")
    assert len({frozenset(totals) for totals, _ in counted}) > 1
    for (_, episode), (totals, length) in zip(episodes.iterrows(), counted, strict=True):
        assert episode.filter(like="return_").dropna().to_dict() == {
            f"return_{a}": r for a, r in totals.items()
        }
        assert episode["return"] == pytest.approx(sum(totals.values()))
        assert length in (None, episode["length"])
    assert episodes["step"].tolist() == np.cumsum(episodes["length"]).tolist()


def test_the_wrong_api_is_named(tmp_path):
    with rollbook.start(tmp_path) as run, pytest.raises(TypeError, match="use RecordParallelEpisodes"):
        RecordEpisodes(Roads(), run)


def test_the_example_survives_a_kill_and_learns(tmp_path):
    kill_example("pettingzoo_bandits", 500, "--root", tmp_path)
    example("pettingzoo_bandits")["train"](tmp_path, 0, 1000)
    runs = rollbook.load(tmp_path)
    assert_one_curve(runs, checkpoint=400, steps=1000, envs=1)
    assert runs.episodes()["return"].tail(10).mean() > 23  # With a road each, they earn 6 + 8 + 10.
