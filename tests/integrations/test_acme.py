import json
import os

import numpy as np
import pytest

import rollbook
from rollbook.integrations.acme import RollbookLogger
from tests.integrations.support import EXAMPLES, assert_one_curve, kill_example
from tests.support import PROJECT, needs, python


@pytest.fixture
def with_acme():
    """Acme is installed apart from the other packages, without the requirements that it pins."""
    folder = PROJECT / ".tools" / "acme"
    needs((folder / "acme").is_dir(), "Acme is not in .tools/acme; see acme-requirements.txt")
    return {"env": {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, [folder, EXAMPLES, PROJECT]))}}


SEVERAL_PROCESSES = """
    import json, multiprocessing, sys
    from multiprocessing.managers import BaseManager
    import acme, numpy as np, rollbook
    from acme.utils import counting, loggers
    from acme_q_learning import Agent, Lake
    from rollbook.integrations.acme import RollbookLogger
    from tests.integrations.envs import Witness

    def work(label, seed, logger):
        lake, random = Lake(seed), np.random.default_rng(seed)
        lake.env = Witness(lake.env)
        agent = Agent(random.random((16, 4)), random, counting.Counter(), loggers.NoOpLogger())
        logger = loggers.NoneFilter(loggers.Dispatcher([logger], loggers.to_numpy))
        acme.EnvironmentLoop(lake, agent, counting.Counter(shared, label, -1), logger).run(num_episodes=20)
        logger.close()
        return lake.env.seen

    context = multiprocessing.get_context("fork")
    BaseManager.register("Counter", counting.Counter)
    with BaseManager(ctx=context) as manager, rollbook.start(sys.argv[1]) as run:
        shared = manager.Counter()
        with context.Pool(2) as pool:
            actors = pool.starmap(work, [("actor", seed, RollbookLogger(run, "actor")) for seed in (0, 1)])
            tests = pool.apply(work, ("evaluator", 2, RollbookLogger(run, "evaluator")))
        counts = counting.Counter(shared, "learner").increment(steps=3)
        RollbookLogger(run, "learner").write({"loss": 1, **counts})
    print(json.dumps({"train": sum(actors, []), "eval": tests}))
"""


def test_environment_loops_in_several_processes_agree_with_a_count_at_each_env(tmp_path, with_acme):
    seen = json.loads(python(SEVERAL_PROCESSES, tmp_path, **with_acme))
    runs = rollbook.load(tmp_path)
    for split, episodes in seen.items():
        found = runs.episodes(split)[["return", "length"]].values.tolist()
        assert sorted(found) == sorted(episode[:2] for episode in episodes)
    steps = sum(episode[1] for episode in seen["train"])
    assert runs.episodes("train")["step"].max() == steps
    assert set(runs.episodes("eval")["step"]) == {steps}
    assert runs.scalars("learner/loss")[["clock", "step"]].values.tolist() == [["gradient_step", 3]]
    assert list(runs.runs()["status"]) == ["finished"]


def test_the_example_goes_on_after_a_kill(tmp_path, with_acme):
    kill_example("acme_q_learning", 800, "--root", tmp_path, **with_acme)
    python("import sys, acme_q_learning; acme_q_learning.train(sys.argv[1], 0, 1500)", tmp_path, **with_acme)
    runs = rollbook.load(tmp_path)
    train, tests = runs.episodes("train"), runs.episodes("eval")["step"]
    assert_one_curve(runs, checkpoint=tests.min(), steps=tests.max(), envs=1)
    assert list(train["step"]) == list(train["length"].cumsum())
    assert list(runs.scalars("learner/td_error")["step"]) == list(range(1, tests.max() + 1))
    assert list(tests.value_counts()) == [2, 2, 2]


COUNTS = {"actor_steps": 100, "learner_steps": 20, "evaluator_steps": 7, "critic_steps": 3}


@pytest.mark.parametrize(
    ("label", "steps_key", "counts", "place"),
    [
        ("actor", None, COUNTS, ["env_step", 100]),
        ("learner", None, COUNTS, ["gradient_step", 20]),
        ("evaluator", None, COUNTS, ["env_step", 100]),
        ("critic", None, COUNTS, ["critic_step", 3]),
        ("evaluator", "learner_steps", COUNTS, ["gradient_step", 20]),
        ("evaluator", "actor_steps", {"evaluator_steps": 7}, ["env_step", 0]),
        ("evaluator", "evaluator_steps", COUNTS, ["evaluator_step", 7]),
        ("test_loop", None, {"steps": 9}, ["env_step", 50]),
        ("actor", "frames", {"frames": 400}, ["env_step", 400]),
        ("actor", None, {"steps": 9}, ["env_step", 9]),
        ("learner", None, {"steps": 9}, ["gradient_step", 9]),
        ("evaluator", None, {"steps": 9}, ["env_step", 50]),
        ("learner", None, {}, ["learner_write", 1]),
    ],
)
def test_each_label_has_its_step(run, label, steps_key, counts, place):
    run.log({"other": 0}, 50)
    RollbookLogger(run, label, steps_key).write({"value": np.float32(2), **counts})
    assert rollbook.load(run.path).scalars(f"{label}/value")[["clock", "step"]].values.tolist() == [place]


def test_episodes_with_no_counter_and_with_rewards_in_parts(run, episodes):
    logger = RollbookLogger(run, "environment_loop")
    for total in (np.array(1.0), np.array([2.0, 4.0]), {"red": 1, "blue": np.array(7.0)}):
        logger.write({"episode_return": total, "episode_length": 5})
    found = episodes()
    assert found[["step", "return"]].values.tolist() == [[5, 1], [10, 3], [15, 4]]
    assert (found["return_1"][1], found["return_blue"][2]) == (4, 7)


def test_a_count_that_starts_over_in_a_resumed_run_is_reported(tmp_path):
    result = {"episode_return": 1, "episode_length": 5, "actor_steps": 5}
    with rollbook.start(tmp_path, resume=True) as run:
        RollbookLogger(run, "actor").write({**result, "actor_steps": 100})
    with rollbook.start(tmp_path, resume=True) as run:
        warned, restored = RollbookLogger(run, "actor"), RollbookLogger(run, "actor")
        with pytest.warns(rollbook.RollbookWarning, match="double back"):
            warned.write(result)
        run.restore()
        restored.write(result)


def test_what_cannot_be_recorded_is_named(run):
    logger = RollbookLogger(run, "learner")
    with pytest.warns(rollbook.RollbookWarning, match="host, weights"):
        logger.write({"steps": 1, "loss": 0.5, "host": "a", "weights": np.ones(3)})
    logger.close()
    logger.write({"steps": 2, "loss": 0.25, "host": "a"})
    assert list(rollbook.load(run.path).scalars("learner/loss")["value"]) == [0.5, 0.25]
    with pytest.raises(KeyError, match="'frames' is not among"):
        RollbookLogger(run, "actor", "frames").write({"steps": 1})
