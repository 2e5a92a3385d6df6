import ale_py
import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
import torch
from matplotlib.figure import Figure
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common import logger as sb3_logger
from stable_baselines3.common.atari_wrappers import ClipRewardEnv, EpisodicLifeEnv
from stable_baselines3.common.callbacks import BaseCallback, EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor, VecNormalize

import rollbook
from rollbook.integrations import sb3
from rollbook.integrations.gymnasium import RecordEpisodes, evaluate
from rollbook.integrations.sb3 import RollbookCallback
from tests.integrations.envs import Corridor, Witness, as_witnessed, witnessed_cartpole
from tests.integrations.support import assert_one_curve, attached, example, kill_example

gym.register_envs(ale_py)
SMALL = {"policy_kwargs": {"net_arch": [8]}, "seed": 0}


def ppo(env, **options):
    return PPO("MlpPolicy", env, n_steps=32, batch_size=32, n_epochs=1, **SMALL, **options)


def dqn(env):
    return DQN("MlpPolicy", env, learning_starts=20, buffer_size=500, **SMALL)


def seen_by(env):
    # SB3 calls an episode that meets both endings at once terminated.
    episodes = [episode for seen in env.get_attr("seen") for episode in seen]
    return sorted((total, length, terminated, not terminated) for total, length, terminated, _ in episodes)


def scalars(run, metric):
    return rollbook.load(run.path).scalars(metric)


def bare():
    return DummyVecEnv([witnessed_cartpole] * 3)


def monitored():
    return make_vec_env(witnessed_cartpole, 3)


STACKS = {
    "monitor": monitored,
    "no monitor": bare,
    "normalised": lambda: VecNormalize(monitored()),
    "normalised, no monitor": lambda: VecNormalize(bare()),
    "monitor of normalised rewards": lambda: VecMonitor(VecNormalize(bare())),
}


@pytest.mark.parametrize(
    ("make", "stack"), [*((ppo, name) for name in STACKS), (dqn, "normalised, no monitor")]
)
def test_episodes_agree_with_a_count_at_each_env(run, episodes, make, stack):
    env, eval_env = STACKS[stack](), STACKS[stack]()
    evaluation = EvalCallback(eval_env, eval_freq=32, n_eval_episodes=3, warn=False, verbose=0)
    model = make(env).learn(192, [RollbookCallback(run), evaluation])
    assert as_witnessed(episodes("train")) == seen_by(env)
    assert len(seen_by(env)) > 5
    if stack == "monitor":
        model.learn(96, evaluation)  # This training is not recorded.
    tested = episodes("eval")
    assert list(tested["step"]) == [96] * 3 + [192] * 3
    assert set(as_witnessed(tested)) <= set(seen_by(eval_env))


def test_a_time_limit_outside_the_monitor(run, episodes):
    limited = make_vec_env(lambda: Corridor(50), 2, wrapper_class=lambda env: gym.wrappers.TimeLimit(env, 10))
    ppo(VecNormalize(limited)).learn(64, RollbookCallback(run))
    assert as_witnessed(episodes()) == [(10, 10, False, True)] * 6


@pytest.mark.parametrize("wrapped", [True, False])
def test_evaluations_are_at_the_models_step_and_wrappers_double_nothing(run, episodes, wrapped):
    class Tester(BaseCallback):
        def _on_step(self):
            if self.num_timesteps == 25:
                evaluate(lambda _: 0, Corridor(), 1, run, split="own")
            return True

    env = RecordEpisodes(Corridor(10), run) if wrapped else Corridor(10)
    evaluation = EvalCallback(
        RecordEpisodes(Corridor(), run, "eval"), None, None, 2, 16, warn=False, verbose=0
    )
    ppo(env).learn(32, [evaluation, Tester(), RollbookCallback(run)])
    steps = episodes().groupby("split", observed=True)["step"].agg(list).to_dict()
    assert steps == {"train": [10, 20, 30], "eval": [16, 16, 32, 32], "own": [25]}


def test_a_monitor_of_normalised_rewards_is_reported(run):
    with pytest.warns(rollbook.RollbookWarning, match="normalised"):
        dqn(gym.wrappers.NormalizeReward(Corridor())).learn(1, RollbookCallback(run))


def space_invaders():
    return Witness(gym.make("ALE/SpaceInvaders-v5", obs_type="ram"))


def by_life_and_clipped(env):
    """The parts of AtariWrapper that change episodes. The rest needs OpenCV."""
    return ClipRewardEnv(EpisodicLifeEnv(env))


def test_atari_episodes_are_whole_games_with_their_scores(run, episodes):
    env = make_vec_env(space_invaders, seed=0, wrapper_class=by_life_and_clipped)
    model = DQN("MlpPolicy", env, learning_starts=10_000, buffer_size=10, **SMALL)
    model.learn(1000, RollbookCallback(run))
    assert as_witnessed(episodes()) == seen_by(env)
    assert model._episode_num >= 3 * len(episodes()) > 0  # SB3 counts each of a game's three lives.


def test_a_monitor_outside_the_atari_wrappers_is_reported(run):
    with pytest.warns(rollbook.RollbookWarning, match="make_atari_env"):
        dqn(by_life_and_clipped(space_invaders())).learn(1, RollbookCallback(run))


def test_every_logger_value_is_kept_and_each_update_is_at_its_own_step(run, tmp_path):
    model = ppo(Corridor(5, {"is_success": True}))
    model.set_logger(sb3_logger.configure(str(tmp_path), ["csv"]))
    model.learn(128, RollbookCallback(run))
    theirs = pd.read_csv(tmp_path / "progress.csv")
    for name in theirs:
        ours, dumped = scalars(run, name), theirs[name].dropna()
        assert list(ours["step"]) == [32, 64, 96, 128]
        assert list(ours["value"][: len(dumped)]) == pytest.approx(list(dumped), rel=1e-6)
    assert theirs["train/loss"].count() == 3
    assert scalars(run, "train/loss")["value"].iloc[-1] == model.logger.name_to_value["train/loss"]
    assert set(rollbook.load(run.path).episodes()["success"]) == {1}


def test_an_off_policy_loss_is_kept_for_every_update(run):
    dqn(Corridor(50)).learn(60, RollbookCallback(run))
    assert list(scalars(run, "train/loss")["step"]) == list(range(24, 61, 4))


def test_a_users_own_values(run):
    class Chatty(BaseCallback):
        def _on_step(self):
            self.logger.record_mean("mean_step", self.num_timesteps)
            if self.num_timesteps == 40:
                for name, value in {
                    "tensor": torch.tensor(2.5),
                    "note": "hello",
                    "weights": np.arange(5.0),
                    "video": sb3_logger.Video(torch.zeros(1, 2, 3, 16, 16), fps=5),
                    "image": sb3_logger.Image(np.zeros((3, 8, 8)), "CHW"),
                    "figure": sb3_logger.Figure(Figure((1, 1)), close=True),
                    "settings": sb3_logger.HParam({"width": 8}, {"loss": 0}),
                    "thing": object(),
                }.items():
                    self.logger.record(name, value)
            return True

    with pytest.warns(rollbook.RollbookWarning, match="leaving out 'thing'"):
        ppo(Corridor()).learn(128, [Chatty(), RollbookCallback(run)], log_interval=2)
    assert list(scalars(run, "mean_step")["value"]) == pytest.approx([32.5, 96.5])
    assert list(scalars(run, "tensor")["value"]) == [2.5]
    kinds = {"note": "text", "weights": "histogram", "video": "video", "image": "image", "figure": "image"}
    assert {note["name"]: note["kind"] for note in attached(run)} == kinds
    assert rollbook.load(run.path).infos()[0].config["width"] == 8


def test_hyperparameters_join_the_config_and_the_run_is_still_found(tmp_path):
    for seed in (0, 1):
        with rollbook.start(tmp_path, seed=seed, config={"gamma": "mine"}, resume=True) as run:
            ppo(Corridor(), learning_rate=lambda left: 0.5 * left).learn(1, RollbookCallback(run))
    first, second = (info.config for info in rollbook.load(tmp_path).infos())
    assert first == second
    assert (first["gamma"], first["n_steps"], first["clip_range"], first["n_envs"]) == ("mine", 32, 0.2, 1)
    assert first["learning_rate"] == {"start": 0.5, "middle": 0.25, "end": 0.0}
    with rollbook.start(tmp_path, seed=1, config={"gamma": "mine"}, resume=True) as again:
        assert again.id == run.id


@pytest.mark.parametrize("reset", [False, True])
def test_a_second_learn_goes_on_along_the_curve(run, episodes, reset):
    model = ppo(DummyVecEnv([lambda: Corridor(20)]))
    for _ in range(2):
        model.learn(32, RollbookCallback(run), reset_num_timesteps=reset)
    assert list(episodes()["step"]) == ([20, 52] if reset else [20, 40, 60])
    assert set(episodes()["length"]) == {20}
    assert list(scalars(run, "train/loss")["step"]) == [32, 64]


def test_a_model_from_the_users_own_file_rewinds_the_run(run, tmp_path):
    model = ppo(Corridor()).learn(32, RollbookCallback(run))
    model.save(tmp_path / "mine")
    model.learn(64, RollbookCallback(run), reset_num_timesteps=False)
    PPO.load(tmp_path / "mine", Corridor()).learn(32, RollbookCallback(run), reset_num_timesteps=False)
    assert list(scalars(run, "train/loss")["step"]) == [32, 64]


def test_a_new_model_in_an_old_run_is_reported(run, episodes):
    run.log_episodes(3, 3, 100)
    with pytest.warns(rollbook.RollbookWarning, match=r"sb3\.restore"):
        A2C("MlpPolicy", Corridor(), **SMALL).learn(5, RollbookCallback(run))
    assert list(episodes()["step"]) == [100, 103]


def test_a_checkpoint_brings_back_weights_statistics_and_replay_buffer(run):
    trained = sb3.learn(run, dqn(VecNormalize(monitored())), 240, checkpoint_every=100)
    restored = sb3.restore(run, dqn(VecNormalize(monitored())))
    assert restored.num_timesteps == 240
    torch.testing.assert_close(restored.policy.state_dict(), trained.policy.state_dict())
    np.testing.assert_array_equal(restored.env.obs_rms.mean, trained.env.obs_rms.mean)
    np.testing.assert_array_equal(restored.replay_buffer.observations, trained.replay_buffer.observations)
    assert sorted(int(file.parent.name) for file in run.path.rglob("model.zip")) == [108, 204, 240]
    assert len(list(run.path.rglob("replay_buffer.pkl"))) == 1
    assert sb3.learn(run, restored, 240, checkpoint_every=100).num_timesteps == 240


def test_what_is_logged_before_and_between_calls_of_learn_stays(tmp_path):
    for totals in [(32, 64), (96,)]:
        with rollbook.start(tmp_path, resume=True) as run:
            model = ppo(Corridor())
            if run.previous_status:
                sb3.restore(run, model)
            for total in totals:
                run.log({"probe": 1}, model.num_timesteps)
                sb3.learn(run, model, total, checkpoint_every=32)
    assert list(scalars(run, "probe")["step"]) == [0, 32, 64]
    assert list(scalars(run, "train/loss")["step"]) == [32, 64, 96]


def test_mistakes_are_named(run):
    with pytest.raises(TypeError, match="leave out reset_num_timesteps"):
        sb3.learn(run, None, 1, checkpoint_every=1, reset_num_timesteps=True)
    with pytest.raises(ValueError, match="checkpoint_every"):
        RollbookCallback(run, checkpoint_every=0)
    run.checkpoint(5)
    with pytest.raises(ValueError, match="not saved by RollbookCallback"):
        sb3.restore(run, ppo(Corridor()))


def test_the_example_goes_on_after_a_kill(tmp_path):
    kill_example("sb3_ppo", 1600, "--root", tmp_path, "--steps", 2048)
    example("sb3_ppo")["train"](tmp_path, 0, 2048)
    runs = rollbook.load(tmp_path)
    assert_one_curve(runs, checkpoint=1024, steps=2048, envs=4)
    assert list(runs.scalars("train/loss")["step"]) == list(range(256, 2049, 256))
    assert list(runs.scalars("train/n_updates")["value"]) == list(range(4, 33, 4))
    assert list(runs.episodes("eval")["step"]) == [1024] * 5 + [2048] * 5


def test_ars_records_every_candidates_episode_and_resumes(tmp_path):
    from sb3_contrib import ARS

    seen = []
    for total in (100, 600):
        env = DummyVecEnv([witnessed_cartpole])
        with rollbook.start(tmp_path, name="ars", resume=True) as run:
            model = sb3.learn(run, ARS("LinearPolicy", env, n_delta=2, seed=0), total, checkpoint_every=50)
        seen += [episode[:2] for episode in seen_by(env)]
        assert rollbook.load(tmp_path).infos()[0].config["total_timesteps"] == total
    episodes = rollbook.load(tmp_path).episodes("train")
    assert sorted(zip(episodes["return"], episodes["length"], strict=True)) == sorted(seen)
    assert episodes["step"].max() == episodes["length"].sum() == model.num_timesteps
