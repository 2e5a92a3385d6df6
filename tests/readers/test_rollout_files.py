"""The files are as `RayPPOTrainer._dump_generations` writes them."""

import json

import pytest

import rollbook
from tests.support import cli


def dump(folder, step, scores, *, validation=False):
    rows = [
        {
            "input": f"user\n{row % 2} + é?",
            "output": f"{step}.{row}\u2028",
            "gts": "2",
            "score": score,
            "step": step,
        }
        | {"acc": score > 0}
        | ({"reward": score} if validation else {})
        for row, score in enumerate(scores)
    ]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{step}.jsonl").write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))


@pytest.mark.parametrize(
    ("training", "validation"),
    [
        ("{}/rollout_data", "{}/validation_data"),
        ("rollouts/{}", "val/{}"),
        ("{}_train", "{}_val_generations"),
        ("{}", "{}/val"),
    ],
)
def test_a_trainings_two_folders_are_one_run(tmp_path, training, validation):
    for name in ("seed1", "seed2"):
        for step in (1, 2, 10):
            dump(tmp_path / training.format(name), step, [0.1, 1, 0.1, 0])
        dump(tmp_path / validation.format(name), 10, [1.1, 0, 0, 0], validation=True)
    runs = rollbook.load(tmp_path)
    assert sorted(info.seeds for info in runs.infos()) == [(1,), (2,)]
    rows = runs.where(seed=1).rollouts("train")
    assert rows["completion"].tolist() == [f"{step}.{row}\u2028" for step in (1, 2, 10) for row in range(4)]
    assert rows.groupby("prompt_id")["prompt"].nunique().tolist() == [1, 1] and set(rows["gts"]) == {"2"}
    assert runs.scalars("eval/pass@2")[["clock", "value"]].values.tolist() == [["gradient_step", 0.5]] * 2
    assert runs.scalars("train/no_advantage")["value"].tolist() == [0.5] * 6


def test_a_file_that_is_cut_short_costs_its_step_and_new_ones_are_seen(tmp_path):
    for step in (1, 2):
        dump(tmp_path, step, [0, 1], validation=True)
    (tmp_path / "2.jsonl").write_bytes((tmp_path / "2.jsonl").read_bytes()[:-9])
    runs = rollbook.load(tmp_path)
    with pytest.warns(rollbook.RollbookWarning, match="2.jsonl is cut short"):
        assert runs.rollouts("eval")["step"].tolist() == [1, 1]
    for step in (2, 3):
        dump(tmp_path, step, [0, 1], validation=True)
    assert runs.rollouts("eval")["step"].tolist() == [1, 1, 2, 2, 3, 3]


def test_an_import_keeps_the_texts_and_adds_only_what_is_new(tmp_path):
    for step in (1, 2):
        dump(tmp_path / "logs/rollouts", step, [0, 1, 1, 1])
        assert cli("import", tmp_path / "logs", tmp_path / "store").status == 0
    theirs, ours = (rollbook.load(tmp_path / name) for name in ("logs", "store"))
    columns = ["step", "return", "acc", "prompt_id", "prompt", "completion", "gts"]
    assert ours.rollouts()[columns].values.tolist() == theirs.rollouts()[columns].values.tolist()
    assert ours.metrics().equals(theirs.metrics())
