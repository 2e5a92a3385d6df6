import functools
import json
import os
import random
import threading
from argparse import Namespace
from collections import deque
from dataclasses import dataclass

import numpy as np
import pytest
from omegaconf import OmegaConf

import rollbook
from rollbook.record.config import plain_config
from tests.support import PROJECT, python


def linear(start):
    def schedule(remaining):
        return start * remaining

    return schedule


def scaled(factor):
    return functools.wraps(linear)(lambda start: linear(factor * start))


def from_arguments(rate, seed=0):
    arguments, table = Namespace(rate=rate, seed=seed), {"rate": rate, "seed": seed}
    return [lambda remaining: arguments.rate * remaining, lambda remaining: table["rate"] * remaining]


class Decay:
    def __init__(self, rate):
        self._rate, self.lock, self._process = rate, threading.Lock(), os.getpid()
        self.itself = self

    def value(self):
        return self._rate


class Slotted:
    __slots__ = ("rate",)

    def __init__(self, rate):
        self.rate = rate


class Printing(Decay):
    def __repr__(self):
        return f"Printing({self._rate})"


class Terse(Decay):
    def __repr__(self):
        return "a schedule"


@dataclass
class Adam:
    rate: float = 1


@dataclass
class Sgd:
    rate: float = 1


@dataclass
class Training:
    optimizer: Adam | Sgd
    critic: Adam | None = None


def local_class(rate):
    class Schedule:
        def __call__(self):
            return rate

    return Schedule


MAKERS = [
    local_class,
    lambda rate: Terse([rate]),
    lambda rate: deque([linear(rate)]),
    lambda rate: np.random.default_rng(int(1 / rate)),
    lambda rate: np.random.default_rng(0).spawn(2)[rate > 1e-4].normal,
    lambda rate: linear(np.random.PCG64(int(1 / rate))),
    lambda rate: np.random.RandomState(int(1 / rate)),
    random.Random,
    Terse,
    lambda rate: Training(Adam() if rate > 1e-4 else Sgd()),
    linear,
    scaled,
    Decay,
    Slotted,
    lambda rate: from_arguments(rate)[0],
    lambda rate: from_arguments(rate)[1],
    lambda rate: Decay(rate).value,
    lambda rate: Printing(linear(rate)),
    lambda rate: functools.partial(max, linear(rate)),
    lambda rate: functools.cache(linear(rate)),
    lambda rate: lambda remaining, rate=rate: rate,
    lambda rate: eval(f"lambda remaining: {rate} * remaining"),
    lambda rate: eval("lambda remaining: rate * remaining", {"rate": rate}),
    lambda rate: (lambda x: x + 2) if rate > 1e-4 else (lambda x: x * 2),
    lambda rate: linear(np.insert(np.zeros(5000), 2500, rate)),
    lambda rate: linear([*range(500), rate]),
    lambda rate: {linear(rate), linear(1), frozenset("abcdef")},
    lambda rate: lambda name: name in {"a", "b", "c", "d"} and rate,
]


def recorded(rate):
    return plain_config({"values": [make(rate) for make in MAKERS]})["values"]


def test_settings_that_differ_are_recorded_differently():
    assert [
        first for first, second in zip(recorded(1e-3), recorded(1e-5), strict=True) if first == second
    ] == []
    assert "schedule(start=0.001)" in recorded(1e-3)[MAKERS.index(linear)]


def test_equal_settings_are_recorded_equally_in_another_process():
    code = f"import json, {__name__} as here; print(json.dumps(here.recorded(1e-3)))"
    other = python(code, cwd=PROJECT, env=os.environ | {"PYTHONHASHSEED": "7"})
    assert json.loads(other) == recorded(1e-3)


def test_generators_without_a_seed_are_equal_settings():
    first, second = ({"a": [np.random.default_rng(), np.random.RandomState()]} for _ in range(2))
    assert plain_config(first) == plain_config(second)


def test_a_closure_does_not_take_in_the_seed_beside_what_it_reads():
    assert plain_config({"a": from_arguments(1, seed=0)}) == plain_config({"a": from_arguments(1, seed=1)})


def test_a_dataclass_is_named_only_where_there_was_a_choice():
    assert plain_config(Training(Sgd(), Adam())) == {
        "optimizer": {"_class": "Sgd", "rate": 1},
        "critic": {"rate": 1},
    }


def test_one_awkward_value_spoils_no_other():
    class Broken:
        def to_dict(self):
            raise RuntimeError

        def __repr__(self):
            raise RuntimeError

    hydra = OmegaConf.create({"lr": 1, "inner": {"same": "${lr}", "absent": "???", "wrong": ["${nowhere}"]}})
    found = plain_config({"broken": Broken(), "hydra": hydra})
    assert found["broken"].endswith("Broken>")
    assert found["hydra"] == {"lr": 1, "inner": {"same": 1, "absent": "???", "wrong": ["${nowhere}"]}}


def begin(root, rate):
    with rollbook.start(root, config={"schedule": linear(rate)}, resume=True) as run:
        return run.id


def test_another_closure_is_another_run(tmp_path):
    assert begin(tmp_path, 1e-3) == begin(tmp_path, 1e-3) != begin(tmp_path, 1e-5)


@pytest.mark.parametrize("failed", [True, False])
def test_a_run_that_has_only_the_closures_name_goes_to_the_first_job_that_asks(tmp_path, failed):
    old = rollbook.start(tmp_path, config={"schedule": f"{__name__}.linear.<locals>.schedule"})
    old.close(failed=failed)
    if failed:
        assert begin(tmp_path, 1e-3) == begin(tmp_path, 1e-3) == old.id != begin(tmp_path, 1e-5)
    else:
        with pytest.warns(rollbook.RollbookWarning, match="too little of schedule"):
            assert begin(tmp_path, 1e-3) == old.id
