"""Real files of other projects, against their own tools' readers."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rollbook
from tests.readers.files import labels, told

pytestmark = pytest.mark.filterwarnings("ignore::rollbook.RollbookWarning")


def found_in(root, name):
    paths = sorted(root.rglob(name))
    assert paths
    return paths


def assert_columns(runs, table, step, *, skip=(), rtol=0.0):
    frame = dict(list(runs.scalars().groupby("metric", observed=True)))
    numeric = (
        table.select_dtypes("number").drop(columns=[step, *skip], errors="ignore").dropna(axis=1, how="all")
    )
    assert len(numeric.columns)
    for name in numeric:
        theirs = table[[step, name]].dropna().sort_values(step, kind="stable")
        ours = frame[name].dropna(subset="value")
        assert ours.step.tolist() == theirs[step].tolist(), name
        np.testing.assert_allclose(ours.value, theirs[name], rtol=rtol, err_msg=name)


def read_csv(source, **options):
    return pd.read_csv(source, float_precision="round_trip", **options)


def test_event_files_agree_with_tensorboard(samples):
    for folder in {path.parent for path in found_in(samples, "*tfevents*")}:
        theirs = EventAccumulator(str(folder), {"scalars": 0}, purge_orphaned_data=False).Reload()
        ours = {series.metric: series for series in rollbook.load(folder).members[0].source.scalars()}
        assert set(ours) >= set(theirs.Tags()["scalars"])
        for tag in theirs.Tags()["scalars"]:
            expected = [(event.step, event.wall_time, event.value) for event in theirs.Scalars(tag)]
            np.testing.assert_array_equal(
                np.stack([ours[tag].step, ours[tag].time, ours[tag].value], 1), expected
            )


def test_monitors_agree_with_sb3(samples):
    from stable_baselines3.common.monitor import load_results

    for folder in {path.parent for path in found_in(samples, "0.monitor.csv") if path.parent.name != "eval"}:
        theirs, ours = load_results(str(folder)), rollbook.load(folder).episodes("train")
        assert sorted(zip(ours["return"], ours.length, strict=True)) == sorted(
            zip(theirs.r, theirs.l, strict=True)
        )
        if folder.name != "resumed-monitor-append":  # There SB3 shuffles the two attempts together.
            np.testing.assert_allclose(ours.time - ours.time.iloc[0], theirs.t - theirs.t.iloc[0], atol=1e-5)
            assert ours.step.tolist() == theirs.l.cumsum().tolist()


def test_evaluations_agree_with_numpy(samples):
    for path in found_in(samples, "evaluations.npz"):
        ours = rollbook.load(path.parent).episodes("eval")
        with np.load(path) as theirs:
            assert ours["return"].tolist() == theirs["results"].ravel().tolist()
            assert ours.length.tolist() == theirs["ep_lengths"].ravel().tolist()
            assert ours.step.tolist() == np.repeat(theirs["timesteps"], theirs["results"].shape[1]).tolist()


@pytest.mark.parametrize("folder", ["generated/sb3/ppo/CartPole-v1/seed0", "public/sb3/job-shop"])
def test_sb3_progress_counts_once(samples, folder):
    table = read_csv(samples / folder / "progress.csv")
    assert_columns(rollbook.load(samples / folder), table, "time/total_timesteps", rtol=1e-6)


def test_resumed_sb3_run(samples):
    runs = rollbook.load(samples / "generated/sb3-resumed/resumed")
    assert runs.scalars("rollout/ep_rew_mean").step.tolist() == list(range(512, 8193, 512))
    assert runs.scalars("eval/mean_reward").step.tolist() == [1000, 2000, 3000, 4000, 5096, 6096, 7096, 8096]


@pytest.mark.parametrize(
    ("files", "step"),
    [
        ("colosseum/logs/*PSRL*/seed[03]_logs.csv", "steps"),
        ("spinningup/[op]*/**/progress.txt", "TotalEnvInteracts"),
        ("spinningup/cpo*/*/progress.txt", "Epoch"),
        ("rllib/*/progress.csv", "timesteps_total"),
        ("wandb-history/*.csv", "_step"),
        ("acme/logs/evaluator/logs.csv", "actor_steps"),
    ],
)
def test_tables_agree_with_pandas(samples, files, step):
    for path in found_in(samples / "public/tables", files):
        table = read_csv(
            io.StringIO(path.read_text().rstrip("\0")), sep="\t" if path.suffix == ".txt" else ","
        )
        table = table[table[step] != step].apply(
            lambda column: column.map(float) if "acme" in files else column
        )
        assert_columns(rollbook.load(path), table, step, skip=("timestamp", "_timestamp"))


def test_torn_rllib_table(samples):
    (path,) = found_in(samples / "public/tables/rllib-torn", "progress.csv")
    assert_columns(
        rollbook.load(path.parent), read_csv(path, nrows=261), "timesteps_total", skip=["timestamp"]
    )
    assert "line 263" in told(rollbook.load(path.parent).metrics)[1]


def test_acme_rows_of_two_widths(samples):
    path = samples / "public/tables/acme/logs/actor/logs.csv"
    rows = list(csv.reader(path.read_text().splitlines()))
    headers = {len(row): row for row in rows if row[0] == "actor_episodes"}
    records = [dict(zip(headers[len(row)], map(float, row), strict=True)) for row in rows if row[0].isdigit()]
    assert_columns(rollbook.load(path), pd.DataFrame(records), "actor_steps")


def test_dreamer_scores_count_once(samples):
    folder = samples / "public/tables/dreamer/crafter_debug"
    table = pd.DataFrame(map(json.loads, (folder / "metrics.jsonl").read_text().splitlines()))
    assert_columns(rollbook.load(folder), table, "step")


def test_memorax_files(samples):
    folder = samples / "generated/memorax/file"
    assert list(labels(folder).values()) == [("pqn", "CartPole-v1", seed) for seed in range(3)]
    for path in found_in(folder, "2/**/*.csv"):
        assert_columns(rollbook.load(folder).where(seed=2), read_csv(path), "step")


def test_a_table_that_only_counts_episodes(samples):
    folder = samples / "public/tables/no-step-column"
    table = read_csv(folder / "ppo/progress.csv").reset_index()
    assert_columns(rollbook.load(folder / "ppo", step="row"), table, "index")
    assert set(rollbook.load(folder / "ppo").metrics()["clock"]) == {"episode"}


@pytest.mark.parametrize(
    ("folder", "algos", "envs", "seeds"),
    [
        ("generated/sb3", "a2c ppo", "Acrobot-v1 CartPole-v1", (0, 1, 2)),
        (
            "public/tensorboard/reinforce",
            "REINFORCE REINFORCE_baseline",
            "CartPole-v0 CartPole-v1",
            (0, 10, 100),
        ),
        (
            "public/tables/colosseum",
            "PSRLContinuous QLearningContinuous UCRL2Continuous",
            "DeepSeaContinuous RiverSwimContinuous",
            range(5),
        ),
    ],
)
def test_grids_are_labelled_without_a_pattern(samples, folder, algos, envs, seeds):
    expected = [(algo, env, seed) for algo in algos.split() for env in envs.split() for seed in seeds]
    assert sorted(labels(samples / folder).values()) == expected


def test_only_breakout_has_lengths_that_disagree(samples):
    _, said = told(rollbook.load(samples / "public/sb3/zoo").episodes)
    (line,) = said.splitlines()
    assert "Breakout" in line and "40,498,527" in line and "10,000,000" in line
