import dataclasses
import json
import re
from pathlib import Path
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import rollbook
from rollbook.compat.memorax import BaseLogger, FileLogger, Logger
from tests.compat.legacy import legacy_python
from tests.sinks.reading import csv_rows

CFG = {"num_seeds": 2, "algorithm": {"torso": {"_target_": "nets.MLP"}}, "environment": {}}


@pytest.fixture
def logger(tmp_path):
    return FileLogger("ppo", "TMaze", str(tmp_path / "logs"))


def test_finish_writes_what_is_buffered(logger):
    state = logger.log(logger.init(CFG), {"loss": jnp.array([1.5, 2.5])}, jnp.int32(7))
    logger.finish(state)
    logger.finish(state)
    assert (state.paths[1] / "loss.csv").read_text() == "step,loss\n7,2.5\n"


@pytest.mark.parametrize("bad", [jnp.ones(1), np.ones(3), jnp.ones((2, 2)), "text", None, {"a": 1}])
def test_a_bad_value_is_named_and_nothing_of_its_call_is_kept(logger, bad):
    state = logger.log(logger.init(CFG), {"good": 1}, 1)
    with pytest.raises((TypeError, ValueError), match="'culprit'"):
        logger.log(state, {"good": 2, "culprit": bad}, 2)
    logger.emit(state)
    assert [path.read_text() for path in state.base.rglob("*.csv")] == ["step,good\n1,1\n"] * 2


def test_runs_in_one_second_get_folders_of_their_own(logger):
    folders = {logger.init(CFG).base.name for _ in range(5)}
    assert len(folders) == 5
    assert all(re.fullmatch(r"\d{8}-\d{6}", name) for name in folders)


@pytest.mark.parametrize("metric", ["../x", "a/../../../x", "/x", "a,b", 'a"b\n'])
def test_any_name_stays_inside_the_run_with_a_sound_header(logger, tmp_path, metric):
    state = logger.init({**CFG, "num_seeds": 1})
    logger.emit(logger.log(state, {metric: 3}, 1))
    (path,) = tmp_path.rglob("*.csv")
    assert state.paths[0] in path.parents
    assert csv_rows(path) == [{"step": "1", metric: "3"}]


def test_parameters_stay_inside_the_directory(logger, tmp_path):
    state = logger.init({**CFG, "environment": {"parameters": {"map": "/maps/a", "up": ".."}}})
    assert state.base.parent == tmp_path / "logs/TMaze/maps/a/%2E%2E/ppo/MLP"


def test_emit_opens_each_file_once(logger, monkeypatch):
    state = logger.init(CFG)
    for step in range(50):
        logger.log(state, {"a": step, "b/c": np.array([step, -step])}, step)
    opened, real_open = [], Path.open
    monkeypatch.setattr(Path, "open", lambda path, *a, **k: opened.append(path) or real_open(path, *a, **k))
    logger.emit(state)
    assert sorted(opened) == sorted(state.base.rglob("*.csv"))
    assert len(opened) == 4


def test_a_reused_array_is_logged_as_it_was(logger):
    state, values = logger.init(CFG), np.zeros(2)
    logger.log(state, {"a": values}, 1)
    values += 1
    logger.emit(state)
    assert (state.paths[0] / "a.csv").read_text() == "step,a\n1,0.0\n"


def test_nested_loggers_each_get_every_call():
    finished = []

    @dataclasses.dataclass(frozen=True)
    class Counting(BaseLogger):
        stride: int

        def init(self, **kwargs):
            return kwargs["start"]

        def log(self, state, data, step):
            return state + self.stride

        def emit(self, state):
            return -state

        def finish(self, state):
            finished.append(state)

    logger = Logger({"a": Counting(1), "b": [Counting(2), {"c": Counting(3)}]})
    state = logger.emit(logger.log(logger.init(start=10), {}, 0))
    logger.finish(state)
    assert state.logger_states == {"a": -11, "b": [-12, {"c": -13}]}
    assert finished == [-11, -12, -13]
    with pytest.raises(dataclasses.FrozenInstanceError):
        logger.loggers = []


def test_episode_statistics_under_jit_and_vmap():
    def statistics(returns):
        transitions = SimpleNamespace(num_episodes=9, episode_returns=returns, episode_lengths=2 * returns)
        return Logger.get_episode_statistics(transitions, "eval")

    found = jax.jit(jax.vmap(statistics))(jnp.array([[1, jnp.nan, 3], [jnp.nan, 5, jnp.nan]]))
    assert {name: value.tolist() for name, value in found.items()} == {
        "eval/num_episodes": [9, 9],
        "eval/mean_episode_returns": [2, 5],
        "eval/std_episode_returns": [1, 0],
        "eval/mean_episode_lengths": [4, 10],
        "eval/std_episode_lengths": [2, 0],
    }


@pytest.mark.parametrize(("inner", "outer"), [(True, False), (False, True), (True, True)])
def test_a_run_gets_each_value_once_on_its_seed_axis(logger, tmp_path, inner, outer):
    with rollbook.start(tmp_path / "runs", seeds=[10, 11]) as run:
        both = Logger([logger.replace(run=run if inner else None)], run=run if outer else None)
        both.log(both.init(cfg=CFG), {"loss": jnp.array([1.0, 2.0]), "lr": 0.1}, 5)
        with pytest.raises(ValueError, match=r"seeds=range\(3\)"):
            both.init(cfg={**CFG, "num_seeds": 3})
    found = rollbook.load(tmp_path / "runs").scalars()[["metric", "seed", "step", "value"]]
    assert sorted(found.to_numpy().tolist()) == [
        ["loss", 10, 5, 1],
        ["loss", 11, 5, 2],
        ["lr", 10, 5, 0.1],
        ["lr", 11, 5, 0.1],
    ]


def test_ours_and_memoraxs_own_work_inside_each_other(tmp_path):
    code = """
        import importlib.util, json, pathlib, sys
        import jax.numpy as jnp
        from rollbook.compat import memorax as ours

        # The packages' __init__ files import wandb, neptune and every algorithm; the loggers need none.
        for name in ("memorax", "memorax.loggers", "memorax.utils"):
            sys.modules[name] = importlib.util.module_from_spec(importlib.util.find_spec(name))
        from memorax.loggers.file import FileLogger
        from memorax.loggers.logger import Logger

        root = pathlib.Path(sys.argv[1])
        for name, outer in {"theirs": Logger, "ours": ours.Logger}.items():
            logger = outer({
                "theirs": FileLogger("ppo", "TMaze", str(root / name / "theirs")),
                "nested": [ours.FileLogger("ppo", "TMaze", str(root / name / "ours"))],
            })
            state = logger.init(cfg=json.loads(sys.argv[2]))
            for step in (1, 2):
                state = logger.log(state, {"losses/q": jnp.array([0.5, 0.1]) * step, "done": True}, step)
                logger.emit(state)
            logger.finish(state)
    """
    legacy_python(code, tmp_path, json.dumps(CFG))
    folders = list(tmp_path.glob("*/*/TMaze/ppo/MLP/*"))
    written = [
        {path.relative_to(f).as_posix(): path.read_bytes() for path in f.rglob("*.csv")} for f in folders
    ]
    assert written == [written[0]] * 4
    assert written[0]["0/losses/q.csv"] == b"step,losses/q\n1,0.5\n2,1.0\n"


def test_null_sections_of_a_config_count_as_absent(tmp_path):
    cfg = {"num_seeds": 1, "environment": None, "algorithm": {"actor": None, "torso": {"_target_": "a.MLP"}}}
    assert FileLogger("dqn", "TMaze", str(tmp_path)).init(cfg).base.parent == tmp_path / "TMaze/dqn/MLP"
