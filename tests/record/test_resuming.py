import os
import shutil
import signal
import tempfile

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

import rollbook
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


class AgainstAModel(RuleBasedStateMachine):
    """The model is a list of what was recorded, each entry with a flag that hides it."""

    def __init__(self):
        super().__init__()
        self.root = tempfile.mkdtemp()
        self.run = rollbook.start(self.root, name="a", seeds=[4, 2])
        self.runs = rollbook.load(self.root)
        self.rows, self.checkpoints = [], []
        self.reached, self.updates = -1, 0

    def teardown(self):
        self.run.close()
        shutil.rmtree(self.root)

    def note(self, name, seed, step, clock="env_step"):
        if clock == "env_step":
            self.reached = max(self.reached, step)
        at = step if clock == "env_step" else self.reached
        self.rows.append({"key": (name, seed, step, len(self.rows)), "at": at, "hidden": False})
        return len(self.rows) - 1

    @rule(name=st.sampled_from("ab"), step=st.integers(0, 30))
    def log(self, name, step):
        self.run.log({name: np.array([self.note(name, seed, step) for seed in (4, 2)])}, step)

    @rule(steps=st.lists(st.integers(0, 30), max_size=3))
    def log_many(self, steps):
        self.run.log_many({"a": [[self.note("a", seed, step) for step in steps] for seed in (4, 2)]}, steps)

    @rule()
    def update(self):
        self.updates += 1
        values = [self.note("loss", seed, self.updates, "update") for seed in (4, 2)]
        self.run.log({"loss": values}, self.updates, clock="update")

    @rule(step=st.integers(0, 30))
    def episodes(self, step):
        self.run.log_episodes([[self.note("train", seed, step)] for seed in (4, 2)], None, step)

    @rule(step=st.integers(0, 30))
    def checkpoint(self, step):
        self.run.checkpoint(step, rows=len(self.rows))
        self.checkpoints.append(rollbook.Checkpoint(step, {"rows": len(self.rows)}))
        self.reached = max(self.reached, step)

    @rule()
    def restore(self):
        last = self.checkpoints[-1] if self.checkpoints else None
        assert self.run.restore() == last
        for row in self.rows[last.counters["rows"] if last else 0 :]:
            row["hidden"] = True
        self.reached = last.step if last else -1

    @rule(step=st.integers(0, 30))
    def rewind(self, step):
        self.run.rewind(step)
        for row in self.rows:
            row["hidden"] |= row["at"] > step
        self.checkpoints = [kept for kept in self.checkpoints if kept.step <= step]
        self.reached = step

    @rule()
    def close_and_resume(self):
        self.run.close()
        self.run = rollbook.start(self.root, name="a", resume=True)

    @invariant()
    def agrees(self):
        source = self.runs.members[0].source
        found = []
        for name, stretch, values in [
            *((series.metric, series, series.value) for series in source.scalars()),
            *((series.split, series, series.columns["return"]) for series in source.episodes()),
        ]:
            hidden = np.zeros(len(values), bool) if stretch.superseded is None else stretch.superseded
            seed = (4, 2)[stretch.seed_index]
            found += [
                ((name, seed, *row[:2]), row[2]) for row in zip(stretch.step, values, hidden, strict=True)
            ]
        assert sorted(found) == sorted((row["key"], row["hidden"]) for row in self.rows)
        assert sum(count.points for count in source.metrics()) == sum(not row["hidden"] for row in self.rows)
        assert self.run.env_step == max(self.reached, 0)
        assert not source.problems


TestAgainstAModel = AgainstAModel.TestCase
TestAgainstAModel.settings = settings(
    max_examples=int(os.environ.get("MODEL_EXAMPLES", 25)), stateful_step_count=25
)
