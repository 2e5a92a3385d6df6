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


@pytest.mark.parametrize(
    ("team", "expected"), [("sum", [[12, 8, 4], [6, 4, 2]]), ("mean", [[4] * 3, [2] * 3])]
)
@pytest.mark.parametrize("has_own_flag", [True, False])
def test_groups_of_agents_give_one_episode_when_all_are_done(tmp_path, team, expected, has_own_flag):
    done = torch.tensor([[0, 0, 0, 1], [0, 1, 0, 0]], dtype=torch.bool)[..., None]
    after = TensorDict({"done": done} if has_own_flag else {}, [2, 4])
    for group, agents in {"red": 2, "blue": 1}.items():
        sums = torch.arange(1.0, 5).reshape(1, 4, 1, 1).repeat(2, 1, agents, 1)
        flags = done[:, :, None].repeat(1, 1, agents, 1)
        after[group] = TensorDict({"episode_reward": sums, "done": flags}, [2, 4, agents])
    after["red", "done"][0, 1:, 0] = True
    with rollbook.start(tmp_path) as run:
        RollbookLogger(run).log_episodes(TensorDict({"next": after}, [2, 4]), 8, team=team)
    episodes = rollbook.load(tmp_path).episodes()
    assert episodes[["return", "return_red", "return_blue"]].values.tolist() == expected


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
