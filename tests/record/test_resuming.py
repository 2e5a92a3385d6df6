import math
import signal
import tempfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rollbook
from tests.faults.model import KINDS, Call, Model, observe, open_run, perform
from tests.support import python


def points(root, metric="x", **options):
    return rollbook.load(root).scalars(metric, **options)[["step", "value"]].values.tolist()


def test_a_killed_job_goes_on_from_its_checkpoint(tmp_path):
    code = """
        import os, sys, rollbook
        run = rollbook.start(sys.argv[1], resume=True)
        for step in range(10, 151, 10):
            run.log({"x": 0}, step)
            run.log({"loss": 0}, step // 10, clock="gradient_step")
            if step == 100:
                run.checkpoint(step, epoch=4, rng=[1, 2])
        os.kill(os.getpid(), 9)
    """
    python(code, tmp_path, status=-signal.SIGKILL)
    with rollbook.start(tmp_path, resume=True) as run:
        assert len(points(tmp_path)) == 15
        assert run.restore() == rollbook.Checkpoint(100, {"epoch": 4, "rng": [1, 2]})
        assert run.env_step == 100
        run.log_many({"x": [1, 1]}, [110, 120])
    assert points(tmp_path) == [[step, int(step > 100)] for step in range(10, 121, 10)]
    assert [step for step, _ in points(tmp_path, "loss")] == list(range(1, 11))
    everything = rollbook.load(tmp_path).scalars("x", superseded=True)
    assert everything.query("superseded")["step"].tolist() == [110, 120, 130, 140, 150]
    assert rollbook.load(tmp_path).infos()[0].last_step == 120


def test_a_rewind_between_two_env_steps_doubles_no_update(tmp_path):
    def train(updates):
        for update in updates:
            run.log({"loss": 0}, update, clock="gradient_step")
            if update % 10 == 0:
                run.log({"x": 0}, update * 100)

    with rollbook.start(tmp_path) as run:
        train(range(1, 41))
        run.rewind(2400)
        assert points(tmp_path, "loss")[-1][0] == 30
        train(range(25, 28))
    assert [step for step, _ in points(tmp_path, "loss")] == list(range(1, 28))


def test_a_restore_reaches_every_writer_whatever_their_clocks(tmp_path):
    code = """
        import os, sys, time
        real = time.time
        time.time = lambda: real() + float(sys.argv[2])
        import rollbook
        rollbook.start(sys.argv[1], name="a", resume=True).log({"x": float(sys.argv[2])}, 1)
    """
    with rollbook.start(tmp_path, name="a") as run:
        python(code, tmp_path, 86400)
        run.checkpoint(1)
        python(code, tmp_path, -86400)
        run.restore()
    assert points(tmp_path) == [[1, 86400]]


@settings(max_examples=40)
@given(st.lists(st.tuples(st.sampled_from([*KINDS, "reopen"]), st.integers(0, 30)), min_size=8, max_size=25))
def test_any_calls_agree_with_a_plain_model(calls):
    with tempfile.TemporaryDirectory() as root:
        run, model = open_run(root), Model()
        source = rollbook.load(root).members[0].source
        for serial, (kind, step) in enumerate(calls):
            if kind == "reopen":
                run.close()
                run = open_run(root)
            else:
                call = Call(kind, step, serial)
                restored = perform(run, call)
                model = model.after(call)
                if kind == "restore":
                    assert (restored and restored.counters["serial"]) == model.last_checkpoint
            assert observe(source) == model.state
            assert sum(count.points for count in source.metrics()) == len(model.in_view)
            assert run.env_step == max(model.reached, 0)
        run.close()
        assert observe(source) == model.state
        assert not source.problems


def test_counters_come_back_as_the_numbers_that_they_were(tmp_path):
    import jax.numpy as jnp

    with rollbook.start(tmp_path, name="a") as run:
        run.checkpoint(1, best=-math.inf, word="-inf", task=np.str_("a"), stats={"mean": jnp.array([0.5])})
        run.checkpoint(2, loss=np.float32("nan"))
        assert math.isnan(run.restore().counters["loss"])
        run.rewind(1)
    with rollbook.start(tmp_path, name="a", resume=True) as run:
        assert run.restore().counters == {
            "best": -math.inf,
            "word": "-inf",
            "task": "a",
            "stats": {"mean": [0.5]},
        }


def test_the_name_that_a_warning_suggests_continues_the_run(tmp_path):
    rollbook.start(tmp_path, name="ppo/0", config={"out": "a"}).close(failed=True)
    with pytest.warns(rollbook.RollbookWarning, match="name='ppo/0'"):
        rollbook.start(tmp_path, config={"out": "b"}, resume=True).close()
