"""A key is declared once, and so is checked alike in Python, in a file, as a flag and in a request."""

import pickle
import subprocess
import sys
from dataclasses import replace
from urllib.parse import urlencode

import numpy as np
import pytest
from starlette.requests import Request

import rollbook
from rollbook import Study
from rollbook.analysis.study.study_file import line
from rollbook.board.api.params import Params
from tests.support import cli


def requested(*parameters):
    request = Request({"type": "http", "query_string": urlencode(parameters).encode(), "headers": []})
    return Study().changed(**Params(request).study_keys())


@pytest.mark.parametrize(
    ("name", "value", "flag", "advice"),
    [
        ("seeds", -1, "--max-seeds", ">= 1"),
        ("level", 7.0, "--level", "such as 0.95"),
        ("level", float("nan"), "--level", "such as 0.95"),
        ("bins", 0, "--bins", ">= 1"),
        ("how", "lats", "--how", "did you mean 'last'"),
        ("band", "quartile", "--band", "did you mean 'quartiles'"),
    ],
)
def test_every_way_in_refuses_alike(tmp_path, name, value, flag, advice):
    with pytest.raises(ValueError, match=f"^{name} cannot be .*{advice}") as error:
        Study(**{name: value})
    (file := tmp_path / "study.toml").write_text(f'paths = ["runs"]\n{line(name, value)}\n')
    assert cli("report", file).err == f"error: {file}, line 2: {error.value}\n"
    assert cli("report", tmp_path, flag, value).err == f"error: {error.value}\n"
    with pytest.raises(ValueError) as from_request:
        requested((name, value))
    assert str(from_request.value) == str(error.value)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            {"methods": [{"label": "a"}, {"label": "a"}]},
            "two methods are called 'a'; give each its own label",
        ),
        ({"methods": [{"label": "a"}, {"label": "b", "colour": "red"}]}, "'color'.*entry 2 of methods"),
        ({"methods": [{"where": {"algo": "a"}}]}, "needs a label"),
        ({"methods": ["a"]}, "methods cannot be .*keys such as label"),
        ({"methods": {"label": "a"}}, "list of tables"),
        ({"figures": [{"name": "a", "lines": [{"y": "high"}]}]}, "y cannot be 'high'"),
        ({"envs": {"a": 1}}, "envs cannot be"),
        ({"normalize": {"a": [1]}}, "normalize cannot be"),
    ],
)
def test_python_refuses_a_wrong_entry(keys, message):
    with pytest.raises(ValueError, match=message):
        Study(**keys)


def test_python_takes_paths_ranges_and_numpys_values(tmp_path):
    loose = Study(
        tmp_path,
        envs=np.array(["a", "b"]),
        seeds=np.int64(3),
        normalize={"a": np.array([0, 1])},
        methods=[{"label": "x", "tune": "lr", "fresh_seeds": range(2), "color": "red"}],
    )
    method = {"label": "x", "tune": ["lr"], "fresh_seeds": [0, 1], "color": "#ff0000"}
    assert loose == Study(
        [str(tmp_path)], envs=["a", "b"], seeds=3, normalize={"a": (0, 1)}, methods=[method]
    )
    (file := tmp_path / "study.toml").write_text(loose.to_toml())
    assert Study.load(file) == loose == Study(**loose.to_dict())


def test_a_study_remembers_that_it_was_told_how_to_group(tmp_path):
    for study, was_told in ((Study(tmp_path), False), (Study(tmp_path, by="algo"), True)):
        (file := tmp_path / "study.toml").write_text(study.to_toml())
        for copy in (study.changed(bins=5), Study.load(file), replace(pickle.loads(pickle.dumps(study)))):
            assert (copy.by, copy.pools_settings) == (("algo", "env"), was_told)


def test_a_request_sets_no_key_that_names_a_file(tmp_path):
    figures = '[{"name": "a", "ylim": [0, null]}]'
    study = requested(("paths", "x"), ("by", "algo"), ("by", "lr"), ("how", ""), ("figures", figures))
    assert study == Study(by=["algo", "lr"], figures=[{"name": "a", "ylim": [0, np.inf]}])
    (file := tmp_path / "reference.csv").write_text("env,low,high\na,0,1\n")
    with pytest.raises(ValueError, match="normalize must be one of"):
        requested(("normalize", file))


def test_help_and_completion_load_no_analysis():
    program = """
import sys, typer
from rollbook.cli import app
app.main(["--help"])
assert all(command.params for command in typer.main.get_command(app.build_app()).commands.values())
sys.exit(", ".join({"numpy", "pandas", "pyarrow"} & set(sys.modules)) or None)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stderr == "", "a module of cli/commands imports this outside its functions"


def test_findings_get_a_line_a_kind_unless_verbose(tmp_path):
    for seed in range(4):
        with rollbook.start(tmp_path, name=f"run{seed}", algo="a", env="e", seed=seed) as run:
            run.log({"eval/return": seed}, 1)
    for seed in range(2):
        rollbook.exclude(tmp_path / f"run{seed}", reason=f"reason {seed}")
    (brief,) = (one for one in cli("table", tmp_path).err.splitlines() if "excluded" in one)
    assert "reason 0" in brief and "1 more" in brief
    assert "(reason 1)\n  run1\n" in cli("table", tmp_path, "--verbose").err
    assert "--scheduler" not in cli("table", "--help").out
