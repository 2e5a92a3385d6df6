import ale_py
import gymnasium as gym
import numpy as np
import pytest

import rollbook
from rollbook.integrations.gymnasium import RecordEpisodes, RecordVectorEpisodes, evaluate

gym.register_envs(ale_py)


def invaders(**settings):
    return gym.make_vec("ALE/SpaceInvaders-v5", 1, max_num_frames_per_episode=1200, **settings)


def fire(observations):
    return np.ones(1, np.int64)


def test_the_setting_that_the_warning_names_gives_the_games_score():
    with pytest.warns(rollbook.RollbookWarning, match="reward_clipping=False"):
        (hits,) = evaluate(fire, invaders(), 1, seed=0)
    (score,) = evaluate(fire, invaders(reward_clipping=False), 1, seed=0)
    assert score >= 5 * hits > 0  # An invader is worth 5 to 30 points.


@pytest.mark.parametrize("setting", ["episodic_life", "life_loss_info"])
def test_single_lives_are_named(tmp_path, setting):
    with rollbook.start(tmp_path) as run, pytest.warns(rollbook.RollbookWarning, match=f"{setting}=False"):
        RecordVectorEpisodes(invaders(reward_clipping=False, **{setting: True}), run)


def test_a_wrapper_that_changes_rewards_is_named_only_beneath_the_recorder(tmp_path):
    with rollbook.start(tmp_path) as run:
        gym.wrappers.NormalizeReward(RecordEpisodes(gym.make("CartPole-v1"), run))
        with pytest.warns(rollbook.RollbookWarning, match="NormalizeReward"):
            RecordEpisodes(gym.wrappers.NormalizeReward(gym.make("CartPole-v1")), run)
