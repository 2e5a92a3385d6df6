import json

import pytest

from rollbook import RollbookWarning, load_scores
from tests.readers.files import told, write

SCORES = [["ppo", "Alien", 0, 3.0], ["ppo", "Pong", 0, 1.5], ["ppo", "Pong", 1, -2.0]]


def rows(paths):
    return sorted(load_scores(paths)[["algo", "env", "seed", "score"]].values.tolist())


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("ppo.json", '{"Pong": [1.5, -2], "Alien": [3, null]}'),
        ("all.json", '{"ppo": {"Pong": [1.5, "-2"], "Alien": 3}}'),
        ("long.csv", "algo,env,seed,score\nppo,Pong,1,-2\nppo,Pong,0,1.5\nppo,Alien,0,3\n"),
        ("ppo.csv", "\ufeffTable 2\r\n\r\nGame ;Score\r\nPong;1,5\r\n Pong ;−2\r\n;\r\nAlien;3\r\n"),
        ("algos.csv", "game,ppo\nPong,1.5\nPong,-2\nAlien,3\n"),
        ("ppo.csv", "env,0,1\nPong,1.5,-2\nAlien,3,\n"),
        ("ppo.csv", ",seed 0,seed 1,mean\nPong,1.5,-2,-0.25\nAlien,3,,3\n"),
        ("ppo.json", '{"Pong": {"1": -2, "0": 1.5}, "Alien": {"seed0": 3}}'),
        (
            "a.json",
            '{"algo": ["ppo", "ppo", "ppo"], "env": ["Pong", "Pong", "Alien"], "score": [1.5, -2, 3]}',
        ),
        ("a.csv", "model,level,run,score\nppo,Pong,seed1,-2\nppo,Pong,seed0,1.5\nppo,Alien,seed0,3\n"),
        ("ppo.csv", "game,seed,mean_reward\nPong,0,1.5\nPong,1,-2\nAlien,0,3\n"),
        ("a.csv", ",Pong,Alien\nppo,1.5,3\nppo,-2,\n"),
        ("envs.tsv", "method\tseed\tPong\tAlien\nppo\t0\t1.5\t3\nppo\t1\t-2\t\n"),
    ],
)
def test_forms(tmp_path, name, content):
    found, said = told(lambda: rows(write(tmp_path / name, content)))
    assert found == SCORES and (not said or "has no score" in said)


def test_bad_cells_and_summary_rows_are_reported(tmp_path):
    path = write(tmp_path / "a.csv", "game,ppo\nPong,1.5\nPong,-2\nPong,\nAlien,3\nAlien,oops\nMedian,1.5\n")
    found, said = told(lambda: rows(path))
    assert found == SCORES
    assert all(part in said for part in ("line 4", "line 6: 'oops'", "line 7: 'Median'"))


def test_spellings_of_one_name(tmp_path):
    path = write(tmp_path / "a.csv", "algo,env,score\nppo,Café,1\nppo,Cafe\u0301,2\nPPO,Café,3\n")
    found, said = told(lambda: rows(path))
    assert found == [["PPO", "Café", 0, 3], ["ppo", "Café", 0, 1], ["ppo", "Café", 1, 2]]
    assert "'ppo' and 'PPO'" in said


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("algo,score\nppo,1\n", "no environment column"),
        ("algo,env,a,b\nppo,Pong,1,2\n", "no score column"),
        ("", "empty"),
    ],
)
def test_refusals(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        load_scores(write(tmp_path / "a.csv", content))


def test_a_folder_without_its_reports_and_hidden_files(tmp_path):
    for name in ("raw/ppo.json", "report/a.json", ".cache/b.json", "report/.rollbook-ignore"):
        write(tmp_path / name, '{"Pong": [1.5, -2], "Alien": [3]}')
    assert rows(tmp_path) == SCORES


def test_published_scores(samples):
    folder = samples / "public/scores/atari100k"
    expected = [
        [path.stem, env, seed, score]
        for path in folder.glob("*.json")
        for env, runs in json.loads(path.read_text()).items()
        for seed, score in enumerate(runs)
    ]
    assert len(expected) == 26 * 505 and rows(folder) == sorted(expected)


@pytest.mark.parametrize(
    ("name", "content", "column"),
    [
        ("a.csv", "game,ppo,ppo_std\nPong,1.5,1\nPong,-2,1\nAlien,3,1\n", "ppo_std"),
        ("a.csv", "algo,steps,Pong,Alien\nppo,100,1.5,3\nppo,100,-2,\n", "steps"),
        ("ppo.json", '{"Pong": [1.5, -2], "Alien": [3], "Mean": [1]}', "Mean"),
        ("ppo.csv", "variant,env,score\na,Pong,1.5\nb,Pong,-2\na,Alien,3\n", "variant"),
    ],
)
def test_what_is_not_understood_is_named(tmp_path, name, content, column):
    found, said = told(lambda: rows(write(tmp_path / name, content)))
    assert found == SCORES and repr(column) in said


@pytest.mark.parametrize(("column", "cells"), [("step", (1, 2)), ("metric", ("return", "length"))])
def test_several_scores_for_one_run_do_not_pass_for_seeds(tmp_path, column, cells):
    lines = "".join(f"ppo,Pong,0,{cell},1\n" for cell in cells)
    with pytest.raises(ValueError, match=f"differ in the column '{column}'"):
        load_scores(write(tmp_path / "a.csv", f"algo,env,seed,{column},value\n{lines}"))


def test_a_reference_table_in_a_folder_is_not_two_algorithms(tmp_path):
    (tmp_path / "ours.json").write_text('{"Alien": [800, 650]}')
    (tmp_path / "reference.csv").write_text("game,random,human\nAlien,228,7128\n")
    with pytest.warns(RollbookWarning, match="reference scores"):
        assert load_scores(tmp_path)["algo"].tolist() == ["ours", "ours"]
