import pytest

from rollbook.core.progress import planned_steps


@pytest.mark.parametrize(
    ("config", "steps"),
    [
        ({"lr_schedule": {"total_steps": 2000}, "total_timesteps": 1_000_000}, 1_000_000),
        ({"lr_schedule.total_steps": 2000, "train": {"total_steps": 5e5}}, 500_000),
        ({"agent": {"total_timesteps": 10}, "total_steps": 300}, 300),
        ({"total_steps": 40, "TOTAL_TIMESTEPS": "1e6"}, 1_000_000),
        ({"optimizer": {"total_steps": 2000}, "eval": {"n_timesteps": 1000}}, None),
        ({"total_steps": True, "n_timesteps": -1, "total_timesteps": "inf", "num_timesteps": [5]}, None),
    ],
)
def test_the_plan_is_the_trainings_own(config, steps):
    assert planned_steps(config) == steps
