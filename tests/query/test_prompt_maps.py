import numpy as np
import pytest

import rollbook
from rollbook.query.prompt_maps import prompt_map

COURSES = {
    "never": [0, 0, 0, 0, 0, 0, 0, 0],
    "always": [1, 1, 1, 1, 1, 1, 1, 1],
    "learnt": [0, 0, 0, 1, 0, 1, 1, 1],
    "lost": [1, 1, 1, 0, 1, 0, 0, 0],
    "briefly": [0, 0, 1, 1, 1, 1, 0, 0],
    "flaky": [0, 1, 0, 1, 0, 1, 0, 1],
}


def parts_of(root):
    return [part for view in rollbook.load(root).members for part in view.rollouts()]


@pytest.mark.parametrize(("low", "high"), [(0, 1), (-2, 5)])
def test_fates_and_merged_columns(tmp_path, low, high):
    with rollbook.start(tmp_path, seed=0) as run:
        for step, rewards in enumerate(zip(*COURSES.values(), strict=True)):
            run.log_rollouts(np.where(rewards, high, low), [1] * 6, 10 * step, prompt_ids=list(COURSES))
    found = prompt_map(parts_of(tmp_path), 2)
    ids = found.ids(slice(None))
    assert dict(zip(ids, found.fates, strict=True)) == {
        "never": "never solved",
        "always": "always solved",
        "learnt": "learnt",
        "lost": "forgotten",
        "briefly": "forgotten",
        "flaky": "mixed",
    }
    assert (list(found.steps), list(found.last_steps), found.is_success) == ([0, 40], [30, 70], high == 1)
    assert (found.values[ids.index("learnt")] - low) / (high - low) == pytest.approx([0.25, 0.75])
    assert found.ids(found.order[[0, -1]]) == ["never", "always"]


def test_a_seed_counts_once_however_many_samples_it_has(tmp_path):
    for seed, rewards in enumerate([[1] * 9, [0]]):
        with rollbook.start(tmp_path, seed=seed) as run:
            run.log_rollouts(rewards, [1] * len(rewards), 0, prompt_ids=[7] * len(rewards))
    found = prompt_map(parts_of(tmp_path))
    assert (found.values.tolist(), found.samples.tolist(), found.last.tolist()) == ([[0.5]], [[10]], [0.5])


def test_rollouts_without_prompts_give_an_empty_map(tmp_path):
    with rollbook.start(tmp_path, seed=0) as run:
        run.log_rollouts([0, 1], [1, 1], 0)
    found = prompt_map(parts_of(tmp_path), 8)
    assert found.values.shape == (0, 0) and found.ids(found.order) == []
