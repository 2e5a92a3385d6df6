import pytest

from rollbook.core.conventions import axis_of, clock_of, stated_labels


@pytest.mark.parametrize(
    ("config", "labels"),
    [
        ({"exp_name": "ppo", "env_id": "Pong-v5", "seed": 1}, ("ppo", "Pong-v5", 1)),
        ({"exp_name": "try2", "ALG": "pqn", "ENV_NAME": "Ant", "SEED": "0"}, ("pqn", "Ant", 0)),
        ({"algorithm_name": "mappo", "env_name": "MPE", "scenario_name": "tag"}, ("mappo", "tag", None)),
        (
            {"name": "qmix", "agent": "rnn", "learner": "q", "runner": "episode", "env": "sc2", "seed": 5}
            | {"env_args": {"map_name": "3m", "seed": 4444}},
            ("qmix", "3m", 5),
        ),
        ({"algo": {"name": "sac"}, "env": {"id": "Ant-v4"}, "train": {"seed": 2}}, ("sac", "Ant-v4", 2)),
        ({"agent": "drq", "domain_name": "walker", "task_name": "run"}, ("drq", "walker-run", None)),
        ({"optimizer": {"method": "adam"}, "eval": {"seed": 1}, "env": "<Env>", "seed": True}, (None,) * 3),
    ],
)
def test_labels(config, labels):
    assert stated_labels(config)[:3] == labels


@pytest.mark.parametrize(
    ("names", "given", "known", "axis"),
    [
        (["return", "global_step", "episode"], True, False, ("global_step", "env_step")),
        (["return", "episode"], True, False, ("_step", "env_step")),
        (["return", "episode", "steps"], False, False, ("episode", "episode")),
        (["return", "episode"], False, True, (None, "env_step")),
        (["return"], False, False, ("_step", "log_call")),
        (["train/reward", "train/global_step"], False, False, ("train/global_step", "gradient_step")),
        (["eval/total_steps", "train/total_steps"], False, False, ("train/total_steps", "env_step")),
    ],
)
def test_axis(names, given, known, axis):
    assert axis_of(names, step_given=given, env_steps_known=known) == axis


def test_the_clock_of_a_step_metric():
    assert list(map(clock_of, ["eval/step", "val/epoch", "tokens"])) == ["env_step", "epoch", "tokens"]
