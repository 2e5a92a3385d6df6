import numpy as np
import pytest

import rollbook
from benchmarks.diagnosis.language_models import FAULTY, HEALTHY, simulate
from rollbook.analysis.diagnosis import diagnose


@pytest.mark.parametrize("course", HEALTHY)
def test_a_healthy_run_has_no_fault(tmp_path, course):
    simulate(tmp_path, course, 1)
    assert diagnose(rollbook.load(tmp_path)).faults == ()


@pytest.mark.parametrize(("course", "kind"), FAULTY.items())
def test_a_sign_has_its_step_and_leads_to_rollouts(tmp_path, course, kind):
    onset = simulate(tmp_path, course, 1)
    runs = rollbook.load(tmp_path)
    fault = next(fault for fault in diagnose(runs).faults if fault.kind == kind)
    assert fault.step / runs.infos([])[0].last_step == pytest.approx(onset, abs=0.25)
    assert len(runs.rollouts(**vars(fault.rollouts))) >= 4
    assert "hack" not in fault.message


@pytest.mark.parametrize(("last", "kinds"), [(0.49, {"reward-gap", "length"}), (0.75, set())])
def test_tripled_length_in_scalars_is_judged_by_the_evaluation(tmp_path, last, kinds):
    noise = np.random.default_rng(0).normal
    with rollbook.start(tmp_path, seed=0) as run:
        for step, share in enumerate(np.linspace(0, 1, 101)):
            length = 200 + 400 * share + noise(0, 10)
            run.log(
                {"train/reward": 0.4 + share / 2 + noise(0, 0.05), "train/completions/mean_length": length},
                step,
            )
            if step % 10 == 0:
                run.log({"eval/reward": 0.59 + (last - 0.59) * share + noise(0, 0.015)}, step)
    faults = diagnose(rollbook.load(tmp_path)).faults
    assert {fault.kind for fault in faults} == kinds and not any(fault.rollouts for fault in faults)


def test_the_entropy_of_other_agents_may_fall(tmp_path):
    with rollbook.start(tmp_path, seed=0) as run:
        for step in range(100):
            run.log({"train/return": step, "train/entropy": 0.9**step}, step)
    assert diagnose(rollbook.load(tmp_path)).faults == ()


@pytest.mark.parametrize("steps", [1, 2, 3, 9])
@pytest.mark.filterwarnings("error")
def test_short_runs_with_gaps_are_examined(tmp_path, steps):
    with rollbook.start(tmp_path, seed=0) as run:
        for step in range(steps):
            run.log_rollouts([0, 1], [3, 3], step, a=[np.nan, 0], b=[0, 1], c=[0, 0])
            run.log({"train/kl": 0.1 * (step + 1), "train/entropy": 0}, step)
    assert diagnose(rollbook.load(tmp_path)).faults == ()
