"""One question has one answer: in Python, from `table` and `compare`, in the report and on the board."""

import json
import math
from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import rollbook
from rollbook import RollbookWarning, Study
from rollbook.report import write_report
from rollbook.stats.means import mean_interval
from tests.board.helpers import Board
from tests.support import cli, collected

STEPS = (25, 50, 75, 100)


class Log(NamedTuple):
    algo: str
    seed: int
    values: list
    env: str = "e"
    steps: tuple = STEPS
    metric: str = "train/return"
    clock: str = "env_step"
    config: dict | None = None
    failed: bool = False


def flat(algo, scores, **more):
    return [
        Log(algo, seed, [score] * len(more.get("steps", STEPS)), **more) for seed, score in enumerate(scores)
    ]


def record(root, logs):
    for number, log in enumerate(logs):
        labels = {"algo": log.algo, "env": log.env, "seed": log.seed, "config": log.config}
        with suppress(MemoryError), rollbook.start(root, name=f"r{number:02}", **labels) as run:
            if log.values:
                run.log_many({log.metric: log.values}, log.steps[: len(log.values)], clock=log.clock)
            if log.failed:
                raise MemoryError


def expected_scores(logs):
    """The rules of the manual, written out plainly."""
    logs = [log for log in logs if log.values]
    clocks = [log.clock for log in logs]
    clock = "env_step" if "env_step" in clocks else max(clocks, key=clocks.count)
    repeats, reach = defaultdict(list), defaultdict(lambda: defaultdict(int))
    for log in logs:
        if log.clock == clock:
            repeats[log.algo, log.env, log.seed].append(log)
            if math.isfinite(log.values[-1]):
                reach[log.env][log.algo] = max(reach[log.env][log.algo], log.steps[len(log.values) - 1])
    whole = {
        key: [log for log in own if len(log.values) == max(len(one.values) for one in own)]
        for key, own in repeats.items()
    }
    groups = defaultdict(list)
    for (algo, env, _), own in whole.items():
        kept = sum(step <= min(reach[env].values()) for step in own[0].steps)
        score = np.mean([log.values[:kept][-1] for log in own])
        worst = min(
            np.mean([np.nanmin(log.values) for log in each]) for key, each in whole.items() if key[1] == env
        )
        groups[algo, env].append(score if math.isfinite(score) else worst)
    return groups


def random_logs(seed):
    generator, logs = np.random.default_rng(seed), []
    for algo, metric in zip("abc", generator.permutation(NAMES), strict=True):
        for env in ["x", "y", "z"][: generator.integers(2, 4)]:
            for number in [0, 1, 2, *generator.integers(0, 4, generator.integers(0, 3))]:
                values = generator.normal(3 * "abc".index(algo), 1, generator.choice([2, 4, 4, 4]))
                values[-1] = np.nan if number == 2 and generator.random() < 0.2 else values[-1]
                clock = "episode" if number == 3 and generator.random() < 0.5 else "env_step"
                logs.append(Log(algo, int(number), list(values), env, metric=str(metric), clock=clock))
    return logs


NAMES = ["train/return", "charts/episodic_return", "rollout/ep_rew_mean"]
ATARI = {"dqn": (20, 20, 900), "ppo": (10, 40, 800), "a2c": (-15, 200, 700)}
CASES = {
    "atari": (
        [
            log
            for algo, scores in ATARI.items()
            for env, score in zip(["Pong", "Breakout", "Seaquest"], scores, strict=True)
            for log in flat(algo, [score - 1, score, score + 1], env=env)
        ],
        [],
    ),
    "restarted": (
        [
            Log("a", 0, [5, 7], failed=True),
            *flat("a", [400, 402, 406, 410, 412]),
            *flat("b", [1, 2, 3, 4, 5]),
        ],
        ["repeated-seed"],
    ),
    "ranks": (
        [
            Log(algo, seed, [2 * seed + rank / 10] * 4, config={"rank": rank})
            for algo in "ab"
            for seed in (0, 1)
            for rank in range(4)
        ],
        ["repeated-seed"],
    ),
    "names": (
        [
            *(
                log
                for rank, name in enumerate(NAMES)
                for log in flat("abc"[rank], [rank, rank + 1, rank + 3], metric=name)
            ),
            *flat("d", [1, 2, 3], clock="episode"),
            Log("a", 7, [], failed=True),
        ],
        ["other-clock", "unfinished"],
    ),
    "clocks": (
        [
            *flat("a", [1, 1], clock="epoch"),
            *flat("a", [9, 8, 7], clock="update"),
            *flat("b", [1, 2, 3], clock="update"),
        ],
        ["other-clock"],
    ),
    "lengths": (
        [
            Log(algo, seed, [seed + step for step in steps], steps=steps)
            for algo, steps in {"a": (50, 100), "b": (50, 100, 300)}.items()
            for seed in range(3)
        ],
        ["common-budget"],
    ),
    **{f"random{seed}": (random_logs(seed), None) for seed in range(3)},
}


def as_json(*arguments):
    done = cli(*arguments, "--json")
    assert done.status == 0, done.err
    return json.loads(done.out)


def table_of(rows):
    return {
        (row["algo"], row["env"], name): row[name]
        for row in rows
        if row["n"]
        for name in ("score", "low", "high", "n")
        if pd.notna(row[name])
    }


def verdicts_of(rows):
    """Whichever of a pair comes first."""
    found = {}
    for row in rows:
        sign = 1 if row["a"] < row["b"] else -1
        numbers = sorted(sign * row[name] for name in ("difference", "low", "high") if pd.notna(row[name]))
        found[min(row["a"], row["b"]), max(row["a"], row["b"])] = (
            row["better"],
            [round(number, 9) for number in numbers],
        )
    return found


@pytest.mark.parametrize("case", CASES)
def test_every_front_end_gives_the_same_answer(case, tmp_path, monkeypatch):
    logs, codes = CASES[case]
    record(root := tmp_path / "runs", logs)
    expected = {}
    for key, own in expected_scores(logs).items():
        expected |= {(*key, "score"): np.mean(own), (*key, "n"): len(own)}
        if len(own) > 2:
            low, high = mean_interval(np.array(own, float))
            expected |= {(*key, "low"): low, (*key, "high"): high}

    with collected():
        analysis = Study([root]).analyze()
        verdicts, found = verdicts_of(map(vars, analysis.comparison.compare())), analysis.findings
        seeds = analysis.runs.scores(analysis.metric).dropna().groupby(["algo", "env"])["score"]
        curves = analysis.runs.binned(analysis.metric)
    assert table_of(analysis.per_env.to_dict("records")) == pytest.approx(expected)
    assert seeds.mean().to_dict() == pytest.approx(
        {key[:2]: value for key, value in expected.items() if key[2] == "score"}
    )
    assert not curves.duplicated(["algo", "env", "seed", "step"]).any()
    assert codes is None or {one.code for one in found} == set(codes)
    messages = sorted(one.message for one in found)

    table, compared = as_json("table", root), as_json("compare", root)
    board = Board(root).ask("compare", metric=analysis.metric)
    assert table_of(table) == table_of(board["scores"]) == pytest.approx(expected)
    assert verdicts_of(compared) == verdicts_of(board["comparisons"]) == verdicts
    for answer in (table[0], compared[0]):
        assert sorted(one["message"] for one in answer["findings"]) == messages
    # The board gives one of each kind, and none that its table shows.
    unseen = {one.code for one in found if one not in analysis.scored.evident}
    assert {one["code"] for one in board["findings"]} == unseen

    # Drawing takes most of a report's time, and the numbers are all in its tables.
    monkeypatch.setattr("rollbook.report.writer._drawn", lambda *_: defaultdict(list))
    report = write_report(root, tmp_path / "report")
    saved = pd.read_csv(tmp_path / "report/scores.csv").groupby(["algo", "env"])["score"]
    assert saved.mean().to_dict() == pytest.approx(seeds.mean().to_dict()) and saved.size().equals(
        seeds.size()
    )
    assert {one.message for one in report.findings} >= set(messages)  # It has those of the curves too.
    lines = (tmp_path / "report/tables/comparisons.md").read_text(encoding="utf-8").splitlines()[2:-2]
    cells = [line.strip("| ").split(" | ") for line in lines]
    assert {tuple(sorted(row[:2])): {"X": row[0], "Y": row[1]}.get(row[4]) for row in cells} == {
        pair: better for pair, (better, _) in verdicts.items()
    }
    if case == "atari":
        assert [one["normalization"] for one in compared] == ["atari-human"] * 3
        assert "human" in board["scale_sentence"]


def test_every_reader_sees_the_smoothed_values_and_the_methods_say_so(tmp_path):
    record(root := tmp_path / "runs", [Log("a", seed, [100, 0]) for seed in range(3)])
    runs, last = rollbook.load(root).smoothed(0.9), pytest.approx(90 / 1.9)
    assert runs.scores("train/return")["score"][0] == runs.curves("train/return")["value"][1] == last
    assert runs.scalars()["value"][1] == last
    assert runs.sql("select min(value) as v from scalars")["v"][0] == last
    assert "exponential smoothing with weight 0.9" in write_report(runs, tmp_path / "report", reps=20).methods


def test_equal_values_filter_and_label_alike(tmp_path):
    record(
        tmp_path,
        [
            Log("a", seed, [1] * 4, config={"lr": 0.001, "ent_coef": value})
            for seed, value in enumerate([0, 0.0, 0])
        ],
    )
    rows = as_json("table", tmp_path, "-w", "lr=1e-3", "--by", "ent_coef")
    legend = Board(tmp_path).ask("legend", where={"lr": ["1e-3"]}, by=["algo", "ent_coef"])["groups"]
    assert (
        [(row["algo"], row["n"]) for row in rows]
        == [(one["label"], one["seeds"]) for one in legend]
        == [("a ent_coef=0", 3)]
    )


@pytest.mark.parametrize("span", [(205, 615), (502, 508)])
def test_a_zoom_does_not_move_the_mean(tmp_path, span):
    steps = [tuple(range(10 + 30 * seed, 1000, 100)) for seed in range(3)]
    record(tmp_path, [Log("a", seed, [100 * (seed + 1)] * 10, steps=steps[seed]) for seed in range(3)])
    curve = rollbook.load(tmp_path).curves("train/return", span=span)
    (mean,) = Board(tmp_path).curves("train/return", **{"from": span[0], "to": span[1]})["means"]
    assert len(curve) >= 2 and set(curve["value"]) == set(mean["value"]) == {200} and set(curve["n"]) == {3}


def test_a_method_keeps_its_colour(tmp_path):
    record(tmp_path, [*flat("ppo", [1, 2, 3]), *flat("sac", [1, 2, 3], metric="loss")])

    def colours(subject, metric):
        with collected():
            legend = rollbook.plot(subject, metric).legends[0]
        return {
            text.get_text(): line.get_color()
            for text, line in zip(legend.get_texts(), legend.get_lines(), strict=True)
        }

    first = colours(tmp_path, "train/return") | colours(rollbook.load(tmp_path).where(algo="sac"), "loss")
    rollbook.start(tmp_path, algo="a2c", env="e").close()
    assert len(set(first.values())) == 2
    assert colours(tmp_path, "train/return") | colours(tmp_path, "loss") == first
    assert (
        first.items()
        < {one["label"]: one["colour"] for one in Board(tmp_path).ask("legend")["groups"]}.items()
    )


def test_findings_are_data_and_warn_at_the_callers_line(tmp_path):
    record(tmp_path, [*flat("a", [1, 2]), Log("a", 2, [])])
    with pytest.warns(RollbookWarning) as caught:
        scores = rollbook.load(tmp_path).scores("train/return")
    assert (caught[0].filename, caught[0].message.finding.code) == (__file__, "missing-metric")
    scores.to_parquet(tmp_path / "scores.parquet")
    assert [(one["code"], one["runs"]) for one in scores.attrs["findings"]] == [("missing-metric", ("r02",))]


@pytest.mark.parametrize("repeated", [["--how", "last", "--how", "best"], ["-m", "a", "--metric", "b"]])
def test_a_repeated_option_is_refused(tmp_path, repeated):
    done = cli("compare", tmp_path, *repeated)
    assert done.status == 2 and "given 2 times" in done.err
