import json

import pytest

import rollbook
from tests.support import cli

# Whether each prompt is solved at steps 0, 10, 20 and 30.
COURSES = {
    "a": {"easy": [1, 1, 1, 1], "hard": [0, 0, 0, 0], 7: [0, 0, 1, 1], "lost\x1b": [1, 1, 0, 0]},
    "b": {"easy": [1, 1, 1, 1], "hard": [0, 0, 0, 1], 7: [0, 0, 1, 1], "lost\x1b": [1, 1, 0, 0]},
}


@pytest.fixture
def store(tmp_path):
    for algo, courses in COURSES.items():
        with rollbook.start(tmp_path, algo=algo, env="sums", seed=0) as run:
            for step, rewards in enumerate(zip(*courses.values(), strict=True)):
                run.log_rollouts(rewards, [1] * 4, 10 * step, prompt_ids=list(courses), split="eval")
    return tmp_path


def test_it_gives_fates_and_the_largest_differences(store):
    found = json.loads(cli("prompts", store, "--json").out)
    assert [(row["prompt_id"], row["fate"], row["values"]) for row in found["methods"][0]["prompts"]] == [
        ("hard", "never solved", [0, 0, 0, 0]),
        ("lost\x1b", "forgotten", [1, 1, 0, 0]),
        (7, "learnt", [0, 0, 1, 1]),
        ("easy", "always solved", [1, 1, 1, 1]),
    ]
    assert found["differences"][0]["prompts"][0] == {"prompt_id": "hard", "a": 0, "b": 1, "difference": -1}
    text = cli("prompts", store).out
    assert "1 never solved, 1 forgotten, 1 learnt, 1 always solved" in text and "\x1b" not in text


def test_checkpoints_are_compared(store):
    (found,) = json.loads(cli("prompts", store, "--where", "algo=a", "--at", 0, "--at", 30, "--json").out)[
        "differences"
    ]
    assert {row["prompt_id"] for row in found["prompts"] if row["difference"]} == {7, "lost\x1b"}


def test_what_is_missing_is_named(store):
    assert "at step 5, but at 0, 10" in cli("prompts", store, "--at", 5).err
    with rollbook.start(store / "plain", seed=0) as run:
        run.log({"eval/return": 1}, 0)
    assert "No run has 'eval' rollouts" in cli("prompts", store / "plain").err


def test_an_id_is_the_same_as_a_number_and_as_text(tmp_path):
    rewards = [0.0, 1.0, 5.0, 9.0]
    for algo, kind, gain in (("a", int, 1), ("b", str, 0)):
        with rollbook.start(tmp_path, algo=algo, env="sums", seed=0) as run:
            own = [reward + gain * (1 + reward / 100) for reward in rewards]
            run.log_rollouts(own, [1] * 4, 10, prompt_ids=list(map(kind, range(4))), split="eval")
    (found,) = json.loads(cli("prompts", tmp_path, "--json").out)["differences"]
    assert [row["prompt_id"] for row in found["prompts"]] == [3, 2, 1, 0]
    assert "a is better than b" in cli("compare", tmp_path).out


def test_methods_that_share_no_prompt(tmp_path):
    for algo in "ab":
        with rollbook.start(tmp_path, algo=algo, env="sums", seed=0) as run:
            run.log_rollouts([0, 1, 1], [1] * 3, 10, prompt_ids=[algo + id for id in "xyz"], split="eval")
    assert "a and b share no prompt on sums" in cli("prompts", tmp_path).out
    assert "are not paired" in cli("compare", tmp_path).err
