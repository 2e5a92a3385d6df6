"""What a report or a supplement gives away, and what a failed report leaves."""

import errno
import shutil
import zipfile
from pathlib import Path

import pytest
from matplotlib.text import Text

import rollbook
from rollbook.core.text import without_roots
from rollbook.report import write_report
from tests.support import cli


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def logs(*folders):
    for number, folder in enumerate(folders):
        Path(folder).mkdir(parents=True)
        Path(folder, "progress.csv").write_text(f"step,eval/return\n1000,0\n2000,{number}\n")


def table(*algos, shift=5):
    rows = (
        f"{algo},E,{seed},{seed + shift * place}\n" for place, algo in enumerate(algos) for seed in range(3)
    )
    Path("scores.csv").write_text("algo,env,seed,score\n" + "".join(rows))
    return "scores.csv"


def packed(*paths):
    done = cli("pack", *paths, "-o", "out/s.zip")
    assert done.status == 0, done.err
    zipfile.ZipFile("out/s.zip").extractall("out")
    Path("out/s.zip").unlink()
    assert not [path.name for path in Path("out").iterdir() if b"alice" in path.read_bytes().lower()]
    return done, rollbook.Study.load("out/study.toml").analyze().scores


@pytest.mark.filterwarnings("ignore::rollbook.RollbookWarning")
@pytest.mark.parametrize(
    "folders",
    [
        ["runs/Oct09_12-00-01_alice-macbook", "runs/Oct09_13-00-01_alice-gpu07"],
        ["runs/alice/ppo/Pong-v5/seed0", "runs/bob/ppo/Pong-v5/seed0"],
        ["runs/home/alice/alice_method/Pong-v5/seed0", "runs/home/alice/ppo/Pong-v5/seed0"],
    ],
)
def test_a_supplement_names_no_one_whom_a_folder_names(folders):
    logs(*folders)
    done, scores = packed("runs", "--how", "final")
    assert "names no path, user or host" in done.err
    assert scores["algo"].nunique() == 2 and sorted(scores["score"]) == [0, 1]


@pytest.mark.filterwarnings("ignore::rollbook.RollbookWarning")
@pytest.mark.parametrize(
    "label", ["/home/alice/sft", r"C:\Users\alice\sft", "../alice/sft", "alice@gpu07:sft"]
)
def test_a_supplement_has_no_path_or_formula_from_a_score_table(label):
    _, scores = packed(table(label, "=1+2"))
    assert scores.groupby("algo")["score"].mean().to_dict() == {"path-1": 1, "=1+2": 6}
    assert "\n=" not in Path("out/scores.csv").read_text()


@pytest.mark.filterwarnings("ignore::rollbook.RollbookWarning")
def test_a_report_has_no_absolute_path(tmp_path):
    logs(*(f"my runs/ppo/E-v0/seed{seed}" for seed in range(2)))
    with open("my runs/ppo/E-v0/seed0/progress.csv", "a") as file:
        file.write("3000,oops\n")
    write_report(tmp_path / "my runs", "one", reps=50)
    assert "my runs/ppo/E-v0/seed0/progress.csv, line 4" in Path("one/index.html").read_text()
    write_report(table("/home/alice/a/final", "/home/alice/b/final"), "two", reps=50)
    assert "…/b/final" in Path("two/scores.csv").read_text()
    for file in filter(Path.is_file, [*Path("one").rglob("*"), *Path("two").rglob("*")]):
        assert b"alice" not in file.read_bytes() and tmp_path.name.encode() not in file.read_bytes()


def test_names_with_slashes_are_no_paths():
    text = "ALE/Pong-v5 1/2 /eval/return a / b https://example.com/a/b/c train/home/x/y"
    assert without_roots(text) == text


def test_a_report_that_fails_half_way_leaves_the_earlier_one(monkeypatch):
    def files():
        return {path: path.read_bytes() for path in Path("report").rglob("*") if path.is_file()}

    write_report(table("a", "b"), "report", reps=50)
    before, room, copy = files(), iter(range(5)), shutil.copyfile

    def copy_while_there_is_room(source, target):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        copy(source, target)

    monkeypatch.setattr(shutil, "copyfile", copy_while_there_is_room)
    with pytest.raises(OSError, match="No space"):
        write_report(table("a", "b", shift=-5), "report", reps=50)
    assert files() == before


def test_a_figure_for_aaai_has_nine_point_times_as_outlines():
    logs(*(f"runs/ppo/{env}-v0/seed{seed}" for env in "ABCDEF" for seed in range(2)))
    figure = rollbook.plot("runs", metric="eval/return", width="aaai-column")
    figure.savefig("figure.pdf")
    texts = [text for text in figure.findobj(Text) if text.get_text() and text.get_visible()]
    assert {(text.get_fontsize(), text.get_fontfamily()[0]) for text in texts} == {(9, "STIXGeneral")}
    assert b"/BaseFont" not in Path("figure.pdf").read_bytes()


@pytest.mark.filterwarnings("ignore::rollbook.RollbookWarning")
def test_a_supplement_judges_forks_reruns_and_early_ends_as_the_runs_do(monkeypatch):
    def train(seed, score, steps=10, commit="alice1", loss=1.0, error=None, **options):
        monkeypatch.setattr("rollbook.record.git.status", lambda _: {"commit": commit, "dirty": False})
        run = rollbook.start("runs", algo="a", env="E", seed=seed, **options)
        for step in range(run.env_step + 1, steps + 1):
            run.log({"eval/return": score, "loss": 1.0 if step < 3 else loss}, step)
        run.close(error=error)
        return run

    parent = train(0, 1, name="alice")
    train(1, 2)
    train(1, 3, commit="alice2")
    train(2, 4, steps=5, error="NaN in /home/alice/x.py")
    train(3, 5, steps=5, loss=float("nan"))
    train(4, 6, fork=parent.path, at=5)
    own = rollbook.Study(paths=["runs"], metric="eval/return").analyze().scores
    columns = ["seed", "score", "diverged"]
    assert sorted(own[columns].values.tolist()) == [
        [1, 3, False],
        [2, 1, True],
        [3, 1, True],
        [4, 3.5, False],
    ]
    assert packed("runs", "-m", "eval/return")[1][columns].equals(own[columns])
