"""Study files: budgets, directions, tasks within a run, published baselines, status and the supplement."""

import getpass
import gzip
import json
import shutil
import socket
import zipfile

import numpy as np
import pandas as pd
import pytest

import rollbook
from rollbook import RollbookWarning, Study
from tests.report.stores import STEPS, ramp
from tests.support import cli, collected

STUDY = """\
paths = ["runs"]
metric = "eval/return"
how = "last"
until = 500
envs = ["walk", "run"]
seeds = 3

[[sources]]
path = "published.csv"

[[methods]]
label = "Ours"
where = { algo = "ours", net.aux = true }
color = "#d55e00"
highlight = true

[[methods]]
label = "Base"
where = { algo = "ours", net.aux = false }

[[methods]]
label = "Paper"
where = { algo = "old" }
"""


def rows(*arguments):
    done = cli(*arguments, "--json")
    assert done.status == 0, done.err
    return json.loads(done.out)


def scores(*arguments):
    return [(row["env"], row["algo"], round(row["score"], 9), row["n"]) for row in rows("table", *arguments)]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    root = tmp_path_factory.mktemp("paper")
    for env, size in {"run": 1, "walk": 10, "unused": 5}.items():
        for aux, finals in {True: [18, 20, 22], False: [8, 10, 12]}.items():
            config = {"net": {"aux": aux}, "out": str(root / getpass.getuser())}
            ramp(root / "runs", "ours", env, size * np.array(finals), config=config)
    table = [
        f"old,{env},{seed},{size * (seed + 1)}"
        for env, size in {"run": 1, "walk": 10}.items()
        for seed in range(3)
    ]
    (root / "published.csv").write_text("\n".join(["algo,env,seed,score", *table]))
    (root / "study.toml").write_text(STUDY)
    return root


@pytest.fixture
def paper(made, tmp_path):
    return shutil.copytree(made, tmp_path / "paper")


# Each ramp is at half its final value at step 500.
EXPECTED = [
    (env, algo, size * score, 3)
    for env, size in {"walk": 10, "run": 1}.items()
    for algo, score in {"Ours": 10, "Base": 5, "Paper": 2}.items()
]


def test_methods_and_envs_come_in_the_files_order_at_its_budget(made):
    assert scores(made / "study.toml") == EXPECTED
    with collected():
        analysis = Study.load(made / "study.toml").analyze()
        assert analysis.dataset.styles["Ours"] == ("#d55e00", "solid", True)
        assert len({style.colour.lower() for style in analysis.dataset.styles.values()}) == 3
        assert [one.code for one in analysis.findings] == ["published-scores"]
        assert analysis.comparisons[0].max_seeds == 3


def test_a_flag_overrides_the_file(made):
    file = made / "study.toml"
    assert scores(file, "--until", 1000, "-w", "env=run", "-w", "algo=Ours") == [("run", "Ours", 20, 3)]
    assert {row["algo"] for row in rows("ls", file)} == {"Ours", "Base"}


def test_a_file_saved_on_windows_and_one_written_back_are_the_same_study(paper):
    study = Study.load(paper / "study.toml")
    (paper / "windows.toml").write_bytes(("\ufeff" + STUDY.replace("\n", "\r\n")).encode())
    (paper / "again.toml").write_text(study.to_toml())
    assert Study.load(paper / "windows.toml") == study == Study.load(paper / "again.toml")


@pytest.mark.parametrize(
    ("right", "wrong", "line", "advice"),
    [
        ("metric =", "metrc =", 2, "did you mean 'metric'"),
        ('"eval/return"', '"eval/retrun"', 2, "did you mean 'eval/return'"),
        ('"last"', '"lats"', 3, "did you mean 'last'"),
        ("500", '"1M"', 4, "until cannot be '1M'"),
        ("500", "-1", 4, "until cannot be -1"),
        ('"walk",', '"wlak",', 5, "did you mean 'walk'"),
        ("published.csv", "publishd.csv", 9, "did you mean 'published.csv'"),
        ("net.aux = true", "net.ax = true", 13, "did you mean 'net.aux'"),
        ('algo = "ours", net.aux = false', 'algo = "our"', 19, "did you mean 'ours'"),
        ("#d55e00", "oragne", 14, "did you mean 'orange'"),
        ("highlight", "hilight", 15, "did you mean 'highlight'"),
        ("highlight = true", "seeds = 4", 15, "belongs above"),
        ('label = "Base"', "", 17, "needs a label"),
        ('"Base"', '"Ours"', 17, "two methods"),
        ("seeds = 3", 'normalize = "minmx"', 6, "did you mean 'minmax'"),
    ],
)
def test_a_mistake_is_named_with_its_line(made, right, wrong, line, advice):
    (file := made / "wrong.toml").write_text(STUDY.replace(right, wrong, 1))
    done = cli("table", file)
    assert done.status == 1 and f"wrong.toml, line {line}: " in done.err and advice in done.err, done.err


def test_init_writes_a_study_that_gives_the_same_table(tmp_path):
    for algo in ("ppo", 'a "$b$"\n#c'):
        ramp(tmp_path / "runs", algo, "Cart", [1, 2, 3 + len(algo)])
    file = tmp_path / "paper/study.toml"
    assert cli("init", tmp_path / "runs", "-o", file).status == 0
    assert '"../runs"' in file.read_text() and "# until = 1000" in file.read_text()
    assert scores(file) == scores(tmp_path / "runs")
    assert "exists already" in cli("init", tmp_path / "runs", "-o", file).err


def test_a_run_that_did_not_reach_the_budget_has_no_score(tmp_path):
    ramp(tmp_path, "a", "e", [10, 20])
    ramp(tmp_path, "a", "e", [999], steps=STEPS[:7], first_seed=2)
    # Its episodes end freely, so the last lies a little before the budget.
    ramp(tmp_path, "a", "e", [30], steps=np.arange(5, 800, 10), first_seed=3)
    runs = rollbook.load(tmp_path)
    with pytest.warns(RollbookWarning, match="1 of 4 seeds did not reach step 800"):
        assert runs.scores("eval/return", how="last", until=800)["score"].tolist() == [8, 16, 30]
    with collected(), pytest.raises(ValueError, match="no run reaches step 5,000"):
        runs.scores("eval/return", until=5000)


def test_lower_is_better(tmp_path):
    for algo, finals in {"good": [1, 2, 3], "bad": [101, 102, 103]}.items():
        for env in "xy":
            ramp(tmp_path, algo, env, finals, metric="eval/loss")
    assert cli("compare", tmp_path, "--reps", 50).out.startswith("good is better than bad")
    for scale in ("minmax", "none"):
        done = cli("compare", tmp_path, "--better", "lower", "--normalize", scale, "--reps", 200, "--json")
        assert json.loads(done.out)[0]["better"] == "good" and "warning" not in done.err
        analysis = Study([tmp_path], better="lower", normalize=scale).analyze()
        assert analysis.comparison.algos == ["good", "bad"]
    best = rollbook.load(tmp_path).where(algo="good", env="x").scores("eval/loss", how="best", better="lower")
    assert best["score"].tolist() == pytest.approx([0.1, 0.2, 0.3])


def test_one_table_holds_several_metrics(tmp_path):
    with rollbook.start(tmp_path, algo="a", env="e", seeds=range(3)) as run:
        run.log_many({"return": np.array([[1, 5.0]] * 3), "cost": np.array([[2, 7.0]] * 3)}, [1, 2])
    flags = ["-m", "return", "-m", "cost", "--better", "higher", "--better", "lower", "--how", "best"]
    assert [(row["metric"], row["score"]) for row in rows("table", tmp_path, *flags)] == [
        ("return", 5),
        ("cost", 2),
    ]
    assert cli("table", tmp_path, *flags).out.split()[:9] == [
        "env",
        "algo",
        "return",
        "95%",
        "interval",
        "seeds",
        "cost",
        "95%",
        "interval",
    ]


def test_fields_of_a_name_and_extras_of_episodes_become_labels(tmp_path):
    for seed in range(3):
        with rollbook.start(tmp_path, algo="mt", env="suite", seed=seed) as run:
            run.log({"eval/reach/success": seed, "eval/push/success": 10 + seed, "eval/mean/success": 5}, 1)
            run.log({"train/red/return": 1, "train/blue/return": 3}, 1)
            run.log_episodes([1, 3], None, 1, split="eval", task="reach", level=1)
            run.log_episodes([20], None, 1, split="eval", task="push", level=2)
    assert scores(tmp_path, "-m", "eval/{env}/success") == [("push", "mt", 11, 3), ("reach", "mt", 1, 3)]
    by_agent = [("suite", "mt agent=blue", 3, 3), ("suite", "mt agent=red", 1, 3)]
    assert scores(tmp_path, "-m", "train/{agent}/return", "--by", "agent") == by_agent
    assert scores(tmp_path, "-m", "train/{agent}/return") == [("suite", "mt", 2, 3)]
    assert scores(tmp_path, "-m", "eval/return", "-w", "task=push") == [("suite", "mt", 20, 3)]
    runs = rollbook.load(tmp_path)
    by_task = runs.scores("eval/return", by=("algo", "env", "task")).groupby("task")["score"].mean()
    assert by_task.to_dict() == {"push": 20, "reach": 2}
    assert runs.curves("eval/return", by="level")[["level", "value"]].values.tolist() == [[1, 2], [2, 20]]


def test_any_metric_is_an_x_axis(tmp_path):
    with rollbook.start(tmp_path) as run:
        run.log_many({"reward": [1, 2, 3, 4]}, [10, 20, 30, 40])
        run.log_many({"kl": [0, 8]}, [10, 30])
    curves = rollbook.load(tmp_path).curves("reward", x="kl")
    assert curves[["kl", "value"]].values.tolist() == [[0, 1], [4, 2], [8, 3]]


def test_status_lists_what_is_left_to_run(paper):
    with (
        pytest.raises(RuntimeError),
        rollbook.start(paper / "runs", algo="ours", env="run", seed=3, config={"net": {"aux": True}}),
    ):
        raise RuntimeError
    (paper / "study.toml").write_text(
        STUDY.replace("seeds = 3", "seeds = 5") + '[[methods]]\nlabel = "New"\n'
    )
    with rollbook.start(paper / "runs", algo="ours", env="run", seed=3, config={"net": {"aux": False}}):
        cells = {(row["algo"], row["env"]): row for row in rows("status", paper / "study.toml")}
        assert "18 of 36 planned seeds" in cli("status", paper / "study.toml").out

    def states(*key):
        return [cells[key][state] for state in ("finished", "running", "crashed", "missing")]

    assert states("Ours", "run") == [[0, 1, 2], [], [3], [4]]
    assert states("Base", "run") == [[0, 1, 2], [3], [], [4]]
    assert states("Ours", "walk") == [[0, 1, 2], [], [], [3, 4]]
    assert states("Paper", "run") == [[0, 1, 2], [], [], []]
    assert states("New", "walk") == [[], [], [], [0, 1, 2, 3, 4]]


def test_status_before_the_first_run(tmp_path):
    (file := tmp_path / "study.toml").write_text(
        'paths = ["runs"]\nenvs = ["e"]\nseeds = 2\n[[methods]]\nlabel = "a"'
    )
    assert [(row["algo"], row["env"], row["missing"]) for row in rows("status", file)] == [("a", "e", [0, 1])]


def test_a_supplement_gives_the_same_numbers_and_names_nobody(paper, tmp_path):
    ramp(paper / "runs", "ours", "run", [999], steps=STEPS[:2], config={"net": {"aux": True}})
    file, archive = paper / "study.toml", tmp_path / "supplement.zip"
    assert cli("pack", file, "-o", archive).status == cli("pack", file, "-o", tmp_path / "b.zip").status == 0
    assert archive.read_bytes() == (tmp_path / "b.zip").read_bytes()
    before = rows("compare", file, "--reps", 100)
    shutil.rmtree(paper)
    zipfile.ZipFile(archive).extractall(there := tmp_path / "there")
    assert scores(there / "study.toml") == EXPECTED
    for ours, theirs in zip(before, rows("compare", there / "study.toml", "--reps", 100), strict=True):
        assert ours | {"findings": None} == theirs | {"findings": None}
    assert pd.read_parquet(there / "runs.points.parquet")["step"].max() == 600
    content = b"".join(path.read_bytes() for path in there.iterdir())
    for secret in (socket.gethostname(), getpass.getuser(), tmp_path.name, "pytest", "unused"):
        assert secret.encode() not in content


def test_runs_stand_beside_published_curves_at_one_budget(shared, tmp_path):
    tdmpc2, dreamer = (
        shared / "wild/tdmpc2/results",
        shared / "wild/dreamerv3/scores/dmc_proprio-dreamerv3.json.gz",
    )
    envs, budget = ["cheetah-run", "walker-walk"], 400_000
    expected = {}
    for env in envs:
        ramp(tmp_path / "runs", "ours", env, [900, 1000, 1100], steps=STEPS * 1000)
        expected[env, "Ours"] = 400
        expected[env, "TD-MPC2"] = (
            pd.read_csv(tdmpc2 / f"tdmpc2/{env}.csv").query("step == @budget")["reward"].mean()
        )
        records = [
            one
            for one in json.loads(gzip.decompress(dreamer.read_bytes()))
            if one["task"] == "dmc_" + env.replace("-", "_")
        ]
        expected[env, "DreamerV3"] = np.mean(
            [[y for x, y in zip(one["xs"], one["ys"], strict=True) if x <= budget][-1] for one in records]
        )
    with collected():
        (name,) = rollbook.load(dreamer).metrics()["metric"]
    sources = [
        {"path": str(tdmpc2), "pattern": "{algo}/{env}", "rename": {"reward": "eval/return"}},
        {"path": str(dreamer), "rename": {name: "eval/return"}, "algo": "dreamer"},
    ]
    methods = [
        {"label": label, "where": {"algo": algo}}
        for label, algo in {"Ours": "ours", "TD-MPC2": "tdmpc2", "DreamerV3": "dreamer"}.items()
    ]
    study = Study(
        [tmp_path / "runs"],
        metric="eval/return",
        how="last",
        until=budget,
        envs=envs,
        sources=sources,
        methods=methods,
    )
    (tmp_path / "study.toml").write_text(study.to_toml())
    assert {(env, algo): score for env, algo, score, _ in scores(tmp_path / "study.toml")} == pytest.approx(
        expected
    )


def test_frames_become_steps(tmp_path):
    (tmp_path / "log.csv").write_text("step,reward\n400,1\n800,2\n1200,3\n")
    study = Study(sources=[{"path": str(tmp_path / "log.csv"), "step_scale": 0.25}], until=200, how="last")
    assert study.analyze().scores[["score", "last_step"]].values.tolist() == [[2, 200]]
