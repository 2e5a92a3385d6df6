import numpy as np
import pytest

import rollbook
from rollbook.record import limits


def circular():
    loop = {}
    loop["again"] = loop
    return loop


def exploding():
    value = [0]
    for _ in range(30):
        value = [value, value]
    return {"bomb": value}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"config": circular()}, "depth limit of 32"),
        ({"config": exploding()}, "size limit of 4 MiB at 'bomb'"),
        ({"config": {"text": "x" * 5_000_000}}, "size limit"),
        ({"config": {"weights": np.zeros(10**7, np.int8)}}, "size limit"),
        ({"name": "x" * 241}, "limit of 240 bytes"),
        ({"algo": "x" * 1001}, "limit is 1,000"),
        ({"seeds": range(10**12)}, "limit is 100,000"),
    ],
)
def test_start_refuses_before_it_makes_anything(tmp_path, arguments, words):
    with pytest.raises(ValueError, match=words):
        rollbook.start(tmp_path / "runs", **arguments)
    assert not (tmp_path / "runs").exists()


def test_a_refusal_costs_no_data(tmp_path):
    with rollbook.start(tmp_path) as run:
        run.log({"x" * limits.NAME_CHARACTERS: 1}, 0)
        with pytest.raises(ValueError, match="1,001 characters; the limit is 1,000"):
            run.log({"x" * 1001: 1}, 1)
        with pytest.raises(ValueError, match="depth limit"):
            run.log(circular(), 1)
        with pytest.raises(ValueError, match="100,000 metrics"):
            run.log(dict.fromkeys(map(str, range(limits.METRICS)), 1.0), 1)
        column = np.zeros(2**20)
        with pytest.raises(ValueError, match="2 GiB"):
            run.log_many({str(number): column for number in range(256)}, np.arange(2**20))
        endless = np.broadcast_to(np.float32(0), (10**11,))
        with pytest.raises(ValueError, match="2 GiB"):
            run.log_episodes(endless, None, 1)
        with pytest.raises(ValueError, match="2 GiB"):
            run.log_many({"x": endless}, range(10**11))
        run.log({"y": 2}, 2)
    assert rollbook.load(tmp_path).scalars()["value"].tolist() == [1, 2]
