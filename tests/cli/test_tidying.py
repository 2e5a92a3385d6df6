"""`relabel` and `rm`."""

import io

import pytest

import rollbook
from rollbook.cli.app import main


@pytest.fixture
def store(tmp_path):
    for algo, seed in ("pop", 0), ("pop", 1), ("sac", 0):
        with job(tmp_path / "runs", algo, seed) as run:
            run.log({"eval/return": seed}, 10)
    return tmp_path / "runs"


def job(store, algo, seed, lr=1):
    return rollbook.start(store, algo=algo, env="E", seed=seed, config={"opt": {"lr": lr}}, resume=True)


def command(*words):
    return main(list(map(str, words)))


def labels(store):
    return sorted((info.algo, *info.seeds, info.config["opt"]["lr"]) for info in rollbook.load(store).infos())


def test_relabel_corrects_and_keeps_the_old_values(store, tmp_path, capsys):
    before = labels(store)
    rollbook.sync(store, tmp_path / "copy")
    change = "relabel", store, "--where", "algo=pop", "--set", "algo=ppo", "--set", "opt.lr=3e-4", "--yes"
    assert command(*change) == 0
    assert "Relabelled 2 runs" in capsys.readouterr().out and labels(tmp_path / "copy") == before
    rollbook.sync(store, tmp_path / "copy")
    assert labels(store) == labels(tmp_path / "copy") == [("ppo", 0, 3e-4), ("ppo", 1, 3e-4), ("sac", 0, 1)]
    info = rollbook.load(store).where(algo="ppo").infos()[0]
    assert info.corrections == (("algo", "pop", "ppo"), ("config.opt.lr", 1, 3e-4))
    with job(store, "ppo", 0, 3e-4) as corrected, job(store, "pop", 0) as other:
        assert (corrected.previous_status, other.previous_status) == ("finished", None)


def test_relabel_gives_a_run_another_seed(store):
    assert command("relabel", store, "--where", "algo=sac", "--set", "seed=7", "--yes") == 0
    assert rollbook.load(store).where(algo="sac").scalars()["seed"].tolist() == [7]


@pytest.mark.parametrize("setting", ["algo", "algo=", "seed=x", "status=finished", "=1"])
def test_relabel_refuses_a_bad_setting(store, setting):
    assert command("relabel", store, "--all", "--set", setting, "--yes") == 1
    assert not list(store.glob("*/*.remark"))


@pytest.mark.parametrize("words", [["rm"], ["relabel", "--set", "algo=ppo"]])
@pytest.mark.parametrize("answer", ["", "n\n", "y\n"])
def test_both_list_the_runs_and_ask(store, monkeypatch, capsys, words, answer):
    before = labels(store)
    monkeypatch.setattr("sys.stdin", io.StringIO(answer))
    assert command(*words, store, "--where", "algo=pop") == (answer != "y\n")
    assert capsys.readouterr().out.count("pop-E-seed") == 2
    assert (labels(store) == before) == (answer != "y\n")


def test_rm_says_what_it_freed(store, capsys):
    (folder,) = store.glob("sac-*")
    (folder / "model.pt").write_bytes(bytes(3_000_000))
    assert command("rm", store, "--yes") == 1
    assert command("rm", store, "--where", "algo=sac", "--yes") == 0
    assert "Removed 1 run, and freed 3.0 MB" in capsys.readouterr().out
    assert len(list(store.iterdir())) == 2


def test_rm_removes_nothing_if_one_run_is_refused(store, capsys):
    def refuses(words, *choice):
        before = set(store.rglob("*"))
        assert command("rm", store, *(choice or ["--all"]), "--yes") == 1
        assert words in capsys.readouterr().err and set(store.rglob("*")) == before

    with rollbook.start(store, algo="dqn", env="E", seeds=[5, 6]):
        refuses("is live")
    refuses("only some seeds", "--where", "seed=5")
    rollbook.SummaryWriter(store / "shared").close()
    (store / "shared/train.py").write_text("print()")
    refuses("did not write: train.py")
    (store / "other").mkdir()
    (store / "other/progress.csv").write_text("step,return\n1,2\n2,3\n")
    refuses("other tools' logs")
