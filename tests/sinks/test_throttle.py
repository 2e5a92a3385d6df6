import math
import tracemalloc

import numpy as np
import pytest

import rollbook
from rollbook.record.events import Checkpoint, Episodes, Scalars
from rollbook.sinks import TensorBoard, Throttle
from tests.sinks.reading import board_scalars


class Listener:
    def __init__(self):
        self.events, self.closed = [], False

    def write(self, event):
        self.events.append(event)

    def close(self):
        self.closed = True

    def points(self, name, seed_index=0):
        scalars = [event for event in self.events if isinstance(event, Scalars) and name in event.values]
        return [(int(e.steps[seed_index, 0]), float(e.values[name][seed_index, 0])) for e in scalars]


@pytest.fixture
def heard():
    return Listener()


@pytest.mark.parametrize("at_once", [False, True])
def test_what_is_held_back_arrives_as_a_mean(tmp_path, heard, at_once):
    steps = np.arange(0, 30, 3)
    with rollbook.start(tmp_path, seeds=[0, 1], sinks=[Throttle(heard, steps=10)]) as run:
        if at_once:
            run.log_many({"x": [steps, -steps]}, steps)
        else:
            reused = np.zeros(2)
            for step in steps:
                reused[:] = step, -step
                run.log({"x": reused}, step)
    assert heard.points("x") == [(0, 0), (12, 7.5), (24, 19.5), (27, 27)]
    assert heard.points("x", 1)[1] == (12, -7.5)
    assert heard.closed
    assert len(rollbook.load(tmp_path).scalars("x")) == 20


def test_each_clock_has_its_own_interval(tmp_path, heard):
    with rollbook.start(tmp_path, sinks=[Throttle(heard, steps={"env_step": 4, "update": 2})]) as run:
        for step in range(5):
            for clock in ("env_step", "update", "epoch"):
                run.log({clock: step}, step, clock=clock)
    assert heard.points("env_step") == [(0, 0), (4, 2.5)]
    assert heard.points("update") == [(0, 0), (2, 1.5), (4, 3.5)]
    assert heard.points("epoch") == [(step, step) for step in range(5)]


def test_seconds(tmp_path, heard):
    with rollbook.start(tmp_path, sinks=[Throttle(heard, seconds=10, timer=lambda: now)]) as run:
        for step, now in enumerate([0, 4, 9, 10, 19, 50]):
            run.log({"x": now, "y": 1}, step)
    assert heard.points("x") == [(0, 0), (3, 23 / 3), (5, 34.5)]
    assert len(heard.events) == 4  # The start, and three rows that each hold both metrics.


def test_nan_hides_no_number_and_a_rare_metric_is_not_delayed(tmp_path, heard):
    with rollbook.start(tmp_path, sinks=[Throttle(heard, steps=2)]) as run:
        run.log_many({"x": [1, math.nan, 4, math.nan, math.nan, math.inf, 1]}, range(7))
        run.log({"rare": 9}, 7)
        assert heard.points("rare") == [(7, 9)]
    np.testing.assert_equal(heard.points("x"), [(0, 1), (2, 4), (4, math.nan), (6, math.inf)])


def test_every_episode_is_counted_and_an_evaluation_stays_whole(tmp_path, heard):
    with rollbook.start(tmp_path, sinks=[Throttle(heard, steps=100)]) as run:
        run.log_episodes([1, 2, 6], None, 0, split="eval")
        for step, result in [(10, 1), (50, 2), (110, 4), (120, 8)]:
            run.log_episodes(result, 10, step)
    episodes = [event for event in heard.events if isinstance(event, Episodes)]
    assert [(e.split, *e.steps, *e.columns["return"], *e.columns["episodes"]) for e in episodes] == [
        ("eval", 0, 3, 3),
        ("train", 10, 1, 1),
        ("train", 110, 3, 2),
        ("train", 120, 8, 1),
    ]


def test_no_mean_spans_a_checkpoint_or_a_rewind(tmp_path, heard):
    sinks = [Throttle(TensorBoard(), steps=100), Throttle(heard, steps=100)]
    with rollbook.start(tmp_path, sinks=sinks) as run:
        run.log_many({"x": [1, 2, 4]}, [0, 1, 2])
        run.checkpoint(2)
        assert [type(event) for event in heard.events[-2:]] == [Scalars, Checkpoint]
        run.log({"x": 100}, 3)
        run.restore()
        run.log({"x": 5}, 3)
    assert board_scalars(run.path) == {"x": [(0, 1), (2, 3), (3, 5)]}


def test_a_long_interval_holds_little(heard):
    throttle = Throttle(heard, steps=10**9)
    tracemalloc.start()
    for step in range(5001):
        throttle.write(Scalars("env_step", np.array([[step]]), {"x": np.array([[float(step)]])}, 0))
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    throttle.close()
    assert heard.points("x") == [(0, 0), (5000, 2500.5)]
    assert held < 100_000


@pytest.mark.parametrize(
    "intervals", [{}, {"steps": 0}, {"seconds": {"env_step": -1}}, {"seconds": math.nan}]
)
def test_a_senseless_interval_is_refused(heard, intervals):
    with pytest.raises(ValueError, match=r"steps|seconds"):
        Throttle(heard, **intervals)


def test_what_is_no_sink_is_refused_at_once():
    with pytest.raises(TypeError, match="a sink is an object"):
        Throttle(Throttle, steps=10)
