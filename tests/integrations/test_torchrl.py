import pytest
import torch
from tensordict import TensorDict
from torchrl.envs import Compose, GymEnv, RewardSum, SerialEnv, StepCounter, TransformedEnv

import rollbook
from rollbook.integrations.torchrl import RollbookLogger
from tests.integrations.support import assert_one_curve, attached, example, kill_example


def test_episodes_match_a_count_from_the_raw_rewards(tmp_path):
    envs = TransformedEnv(SerialEnv(2, lambda: GymEnv("Pendulum-v1")), Compose(RewardSum(), StepCounter(7)))
    batch = envs.rollout(20, break_when_any_done=False)
    with rollbook.start(tmp_path) as run:
        RollbookLogger(run).log_episodes(batch, 40)
        with pytest.raises(ValueError, match="RewardSum"):
            RollbookLogger(run).log_episodes(batch.exclude(("next", "episode_reward")), 40)
    episodes = rollbook.load(tmp_path).episodes()
    expected = batch["next", "reward"][:, :14].reshape(4, 7).sum(1)
    assert episodes["return"].tolist() == pytest.approx(expected.tolist(), rel=1e-5)
    assert episodes[["step", "length", "truncated"]].values.tolist() == [[40, 7, 1]] * 4


def test_every_method_of_the_logger(tmp_path):
    with rollbook.start(tmp_path) as run:
        logger = RollbookLogger(run)
        logger.log_hparams({"lr": 0.1})
        logger.with_prefix("train").log_scalar("loss", torch.tensor(0.5), step=10)
        logger.log_metrics(TensorDict({"eval": {"return": 2.0}, "values": torch.arange(5.0)}))
        logger.log_metrics({"phase": "warm-up", ("a", "b"): 3}, 20)
        logger.log_video("video", torch.zeros(1, 2, 3, 16, 16, dtype=torch.uint8), step=20)
        logger.close()
        assert not run.closed
    runs = rollbook.load(tmp_path)
    found = sorted(runs.scalars()[["metric", "step", "value"]].values.tolist())
    assert found == [["a/b", 20, 3], ["eval/return", 10, 2], ["train/loss", 10, 0.5]]
    assert [note["kind"] for note in attached(run)] == ["histogram", "text", "video"]
    assert runs.infos()[0].config == {"lr": 0.1}


def test_the_example_survives_a_kill(tmp_path):
    kill_example("torchrl_ppo", 768, "--root", tmp_path)
    example("torchrl_ppo")["train"](tmp_path, 0, 1024)
    runs = rollbook.load(tmp_path)
    assert_one_curve(runs, checkpoint=512, steps=1024, envs=1)
    assert runs.scalars("loss_critic")["step"].tolist() == [256, 512, 768, 1024]
