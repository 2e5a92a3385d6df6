"""Metrics that are expressions, against pandas on the same numbers."""

import json
import zipfile
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

import rollbook
from rollbook import Study
from rollbook.core.metric_names import direction_of, names_a_rate
from tests.board.helpers import Board
from tests.support import cli

pytestmark = pytest.mark.filterwarnings("ignore::rollbook.RollbookWarning")
STEPS, EVALUATED = np.arange(10, 1000, 10), np.repeat(np.arange(125, 1000, 125), 4)
NAMES = {"q": "loss/q", "mc": "mc_return", "avg": "Average Return", "odd": "a, (b)", "won": "q + 1"}


def scalars(seed):
    values = np.random.default_rng(seed).uniform(1, 2, (len(STEPS), len(NAMES)))
    return pd.DataFrame(values, STEPS, list(NAMES))


def episodes(seed):
    values = np.random.default_rng(seed).uniform(1, 9, (len(EVALUATED), 2))
    return pd.DataFrame(values, EVALUATED, ["returns", "cost"])


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    root = tmp_path_factory.mktemp("expressions")
    for seed in range(6):
        config = {"net": {"scale": seed + 1}, "lr": "1e-3", "mc_return": 7, "name": "x"}
        with rollbook.start(
            root, name=f"r{seed}", algo="ab"[seed % 2], env="e", seed=seed, config=config
        ) as run:
            run.log_many({NAMES[name]: own.to_numpy() for name, own in scalars(seed).items()}, STEPS)
            own = episodes(seed)
            run.log_episodes(
                own["returns"].to_numpy(), 5, EVALUATED, split="eval", cost=own["cost"].to_numpy()
            )
            run.log({"expert": 4.0}, 0)
    return root


def means(column):
    return column.groupby(level=0).mean()


def interpolated(column, steps):
    return column.reindex(column.index.union(steps)).interpolate("index").loc[steps]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("loss/q / mc_return + 1", lambda s, e: s.q / s.mc + 1),
        ("loss/q - mc_return - 2 * -loss/q ** 2 ** 0.5", lambda s, e: s.q - s.mc - 2 * -(s.q**2**0.5)),
        ("(loss/q + 1e-1) / (2 - 3)", lambda s, e: -(s.q + 0.1)),
        ("-log(loss/q) + exp(sqrt(mc_return))", lambda s, e: -np.log(s.q) + np.exp(s.mc**0.5)),
        ("abs(diff(loss/q))", lambda s, e: s.q.diff().abs().dropna()),
        ("max(loss/q, mc_return, 1.5)", lambda s, e: s[["q", "mc"]].max(axis=1).clip(1.5)),
        ("loss/q / min(loss/q)", lambda s, e: s.q / s.q.min()),
        ("Average Return * 'a, (b)'", lambda s, e: s.avg * s.odd),
        ('"loss/q"', lambda s, e: s.q),
        ("q + 1", lambda s, e: s.won),
        ("2 * (q + 1)", lambda s, e: 2 * s.won),
        ("loss/q * net.scale * lr * config.mc_return", lambda s, e: s.q * 3 * 1e-3 * 7),
        ("eval/return / eval/cost", lambda s, e: e.returns / e.cost),
        ("eval/return / expert", lambda s, e: means(e.returns) / 4),
        ("cummax(eval/return)", lambda s, e: means(e.returns).cummax()),
        ("cummin(loss/q)", lambda s, e: s.q.cummin()),
        ("cumsum(eval/cost)", lambda s, e: e.cost.groupby(level=0).sum().cumsum()),
        ("loss/q - eval/return", lambda s, e: interpolated(s.q, e.index.unique()) - means(e.returns)),
    ],
)
def test_points_are_those_of_pandas(store, text, expected):
    found, wanted = rollbook.load(store).where(seed=2).scalars(text), expected(scalars(2), episodes(2))
    assert found["step"].tolist() == wanted.index.tolist()
    assert found["value"].tolist() == pytest.approx(wanted.tolist())


def test_gaps_ends_clocks_and_resumes(tmp_path):
    with rollbook.start(tmp_path, seeds=[0, 1]) as run:
        run.log_many({"dense": [[1, 2, np.nan, 4, 5], [0, 0, 0, 0, 0]]}, [10, 20, 30, 40, 50])
        run.log_many({"sparse": [[1, 1, 1], [2, 2, 2]]}, [20, 55, 90])
        run.log({"other": [1, 1]}, 20, clock="update")
    runs = rollbook.load(tmp_path)
    assert runs.scalars("dense + sparse").sort_values(["seed", "step"])["value"].tolist() == [3, 6, 2, 2]
    expected = pd.Series([1, 2, np.nan, 4, 5]).cumsum().tolist()
    assert runs.where(seed=0).scalars("cumsum(dense)")["value"].tolist() == pytest.approx(
        expected, nan_ok=True
    )
    said = [one["message"] for one in runs.scores("dense + sparse").attrs["findings"]]
    assert "'dense' is interpolated at the steps of 'sparse'" in said
    with pytest.raises(KeyError, match="on one clock"):
        runs.scores("dense + other")


def test_smoothing_is_of_the_result(store):
    found = rollbook.load(store).where(seed=0).smoothed(0.9).scalars("abs(diff(loss/q))")["value"]
    assert found.tolist() == pytest.approx(scalars(0).q.diff().abs().dropna().ewm(alpha=0.1).mean().tolist())


def test_a_changed_config_changes_the_answer(tmp_path):
    with rollbook.start(tmp_path, config={"a": 1}) as run:
        run.log({"x": 3}, 1)
        runs = rollbook.load(tmp_path)
        with pytest.raises(KeyError, match="'k', at column 5"):
            runs.scores("x * k")
        run.update_config({"k": 2})
    assert runs.scores("x * k")["score"].tolist() == [6]


def test_fields_and_renamed_metrics(tmp_path):
    with rollbook.start(tmp_path, algo="a") as run:
        run.log(
            {"eval/push/won": 1, "eval/push/tried": 4, "eval/lift/won": 3, "eval/lift/tried": 6, "k": 2}, 1
        )
    scores = rollbook.load(tmp_path, rename={"k": "c"}).scores("c * eval/{env}/won / eval/{env}/tried")
    assert dict(zip(scores["env"], scores["score"], strict=True)) == {"lift": 1, "push": 0.5}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("loss/q + * 2", "a metric or a number at column 10, where it has '* 2'"),
        ("log(loss/q", "')' at column 11, its end"),
        ("log(loss/q, 2)", "')' at column 11"),
        ("(loss/q + 1)/2", "a space on each side at column 13"),
        ("loss/q+1", "a space on each side"),
        ("1 + los/q", "'los/q', at column 5, is no metric or numeric config key; did you mean 'loss/q'"),
        ("loss/q * name", "'name', at column 10"),
        ("cummx(loss/q)", "did you mean 'cummax'"),
        ("'loss/q + 1", "closing quote"),
        ("lr * 2", "needs a logged metric"),
        ("__import__('os').getcwd()", "is no function"),
        ("(" * 40 + "loss/q" + ")" * 40, "at most 32 deep"),
        ("-" * 900 + "1", "at most 32 deep"),
        (" + ".join("1" * 150), "at most 200 terms"),
        ("loss/q + " * 9000, "at most 1,000 characters"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_is_shown_at_its_place(store, text, said):
    done = cli("table", store, f"--metric={text}")
    assert done.status == 1 and said in done.err and len(done.err) < 600, done.err


@pytest.mark.parametrize(
    ("named", "said"),
    [
        ({"a": "b + 1", "b": "a"}, "defined by itself"),
        ({"a": "1 +"}, "the expression a cannot be read"),
        ({f"a{n}": f"a{n + 1} + a{n + 1}" for n in range(12)}, "at most 200 terms"),
    ],
)
def test_a_study_refuses_a_wrong_definition(named, said):
    with pytest.raises(ValueError, match=said):
        Study(expressions=named)


def test_a_named_expression_works_in_every_command(store, tmp_path):
    study = Study(
        store,
        expressions={"ratio": "loss/q / mc_return", "twice": "2 * ratio"},
        metric="twice",
        how="last",
        where="ratio>0",
        by="algo",
        reps=50,
        metrics=[{"name": "cumsum(eval/cost)"}],
        figures=[{"name": "spent", "metrics": ["ratio"], "x": "cumsum(mc_return)"}],
    )
    (file := tmp_path / "study.toml").write_text(study.to_toml())
    last = pd.Series([2 * scalars(seed).eval("q / mc").iloc[-1] for seed in range(6)])
    spent = pd.Series([episodes(seed).cost.sum() for seed in range(6)])
    expected = pytest.approx([own[start::2].mean() for own in (last, spent) for start in (0, 1)])
    assert [row["score"] for row in json.loads(cli("table", file, "--json").out)] == expected
    listed = json.loads(cli("ls", file, "-m", "twice", "--json").out)
    assert [row["metrics"]["twice"] for row in listed] == pytest.approx(last.tolist())
    cli("export", file, "-m", "twice", "--wide", "-o", tmp_path / "wide.csv")
    exported = pd.read_csv(tmp_path / "wide.csv")
    assert exported.groupby("seed")["twice"].last().tolist() == pytest.approx(last.tolist())
    for command in (["diagnose", "-m", "twice"], ["watch", "--once"], ["report", "-o", tmp_path / "report"]):
        done = cli(command[0], file, *command[1:])
        assert done.status == 0, done.err
    drawn = pd.read_csv(tmp_path / "report/figures/spent.csv")
    assert drawn.select_dtypes("number").max().max() > 100
    assert cli("pack", file, "-o", tmp_path / "packed.zip").status == 0
    zipfile.ZipFile(tmp_path / "packed.zip").extractall(tmp_path / "packed")
    again = json.loads(cli("table", tmp_path / "packed/study.toml", "--json").out)
    assert [row["score"] for row in again] == expected


def test_an_expression_takes_the_direction_of_the_metric_that_leads_it():
    lower = ["cumsum(cost)", "100 * loss", "q/loss / mc_return + 1", "cost - return", "Train / Loss"]
    higher = ["-loss", "1 - error", "eval/return - eval/cost", "eval/return / cost"]
    assert [direction_of(one) for one in lower + higher] == ["lower"] * 5 + ["higher"] * 4
    assert names_a_rate("eval/success") and not names_a_rate("train/success - eval/success")


def test_any_text_gives_points_or_a_clear_error(store):
    parts = ["loss/q", "eval/cost", "expert", "lr", "2", " + ", " / ", " ** ", "-", "(", ")", ", ", "'", " "]
    parts += [f"{name}(" for name in ("max", "diff", "cumsum", "log")] + [")", ">", "=", " and "]
    runs, random, answered = rollbook.load(store).where(seed=0), np.random.default_rng(0), 0
    for _ in range(300):
        text = "".join(random.choice(parts, random.integers(1, 6)))
        for ask in (runs.scalars, runs.where):
            with suppress(KeyError, ValueError):
                answered += len(ask(text)) > 0
    assert answered >= 5


def test_the_board_draws_an_expression(store):
    board = Board(store)
    (drawn,) = board.curves(metric="loss/q / mc_return", bins=200, where={"seed": ["2"]})["means"]
    assert drawn["value"] == pytest.approx(scalars(2).eval("q / mc").tolist())
    assert "at column 9" in board.get("curves", metric="loss/q +", env="e").text
