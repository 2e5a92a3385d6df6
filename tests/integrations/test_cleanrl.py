import gymnasium as gym

import rollbook
from tests.integrations.envs import Witness, as_witnessed
from tests.integrations.support import assert_one_curve, example, kill_example


def test_the_example_goes_on_after_a_kill_and_agrees_with_a_count_at_each_env(tmp_path, monkeypatch):
    options = {"steps": 1200, "num_envs": 8, "learning_starts": 200, "checkpoint_every": 400}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    kill_example("cleanrl_dqn", 700, "--root", tmp_path, *flags)

    made, make_vec = [], gym.make_vec

    def make_witnessed(*arguments, **options):
        made.append(make_vec(*arguments, **options, wrappers=[Witness]))
        return made[-1]

    monkeypatch.setattr(gym, "make_vec", make_witnessed)
    dqn = example("cleanrl_dqn")
    dqn["train"](tmp_path, 0, dqn["Settings"](**options))

    runs = rollbook.load(tmp_path)
    assert_one_curve(runs, checkpoint=400, steps=1200, envs=8)
    resumed = runs.episodes("train").query("step > 400")
    assert as_witnessed(resumed) == sorted(episode for seen in made[0].get_attr("seen") for episode in seen)
    assert resumed["step"].duplicated().any()  # Episodes that end on one step are all kept.
    assert list(runs.scalars("losses/td")["step"]) == list(range(1, 126))
    assert list(runs.scalars("q/mean_max")["step"]) == [400, 800, 1200]
    assert list(runs.episodes("eval")["step"]) == [400] * 10 + [800] * 10 + [1200] * 10
