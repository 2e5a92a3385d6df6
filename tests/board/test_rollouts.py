"""The Rollouts tab. Prompt 0 is never solved, 1 is learnt, and 2 is always solved."""

import pytest
from playwright.sync_api import expect

import rollbook
from rollbook.analysis.diagnosis import diagnose
from tests.board.helpers import HOSTILE, Board, eventually, record, serving

LONG = "word " * 6000 + "the very end"
CALL = {"type": "function", "function": {"name": "calculator", "arguments": '{"sum": "2+2"}'}}
CHAT = [
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "name": "calculator", "content": "4"},
    {"role": "assistant", "content": [{"type": "text", "text": HOSTILE}]},
]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("rollouts")
    record(root, "plain", [1, 2])
    with rollbook.start(root, name="grpo", algo="b", env="e", seed=0) as run:
        for step in range(8):
            learnt = [0, 0, 0, 0] if step < 4 else [0, 1, 1, 1]
            texts = [f"answer {step}.{row}" for row in range(12)]
            if step == 7:
                texts[:2] = LONG, CHAT
            ids = [0] * 4 + [1] * 4 + [2] * 4
            prompts = [f"question {id}" for id in ids]
            rewards = [0] * 4 + learnt + [1] * 4
            run.log_rollouts(rewards, [5] * 12, step, prompt_ids=ids, prompts=prompts, completions=texts)
    return root


@pytest.fixture(scope="module")
def url(root):
    with serving(root) as url:
        yield url


def test_the_map_has_each_prompt_at_each_step(root):
    found = Board(root).ask("prompts")
    assert (found["ids"], found["fates"]) == (["0", "1", "2"], ["never solved", "learnt", "always solved"])
    assert found["values"][1] == [0] * 4 + [0.75] * 4


def test_advantages_are_those_of_the_whole_group_in_a_search_too(root):
    board = Board(root)
    (group,) = board.ask("rollouts", step=5, prompt=1)["groups"]
    assert [one["numbers"][:2] for one in group["rollouts"]] == [[1, 0.25]] * 3 + [[0, -0.75]]
    (group,) = board.ask("rollouts", search="ANSWER 5.4")["groups"]
    assert [one["numbers"][:2] for one in group["rollouts"]] == [[0, -0.75]]
    assert [one["step"] for one in board.ask("rollouts", prompt=2)["groups"]] == list(range(8))
    pages = [board.ask("rollouts", search="answer", page=page)["groups"] for page in range(3)]
    assert sum(len(group["rollouts"]) for page in pages for group in page) == 8 * 12 - 2


def test_the_rollouts_of_a_running_job_appear_as_they_come(tmp_path):
    with rollbook.start(tmp_path, algo="a", env="e", seed=0) as run:
        run.log({"loss": 1}, 0)
        board = Board(tmp_path)
        for step in (1, 2):
            board.get("rollouts")
            run.log_rollouts([0, 1], [1, 1], step, prompts=["Why?"] * 2)
            eventually(lambda step=step: board.get("prompts").json().get("steps", [0])[-1] == step)
        assert [group["step"] for group in board.ask("rollouts")["groups"]] == [2]


def test_what_is_not_there_is_refused_by_name(root):
    board = Board(root)
    assert "log_rollouts" in board.get("rollouts", where={"algo": ["a"]}).text
    assert board.get("turn", row=10**9, name="completion").status_code == 404
    assert board.get("rollouts", step="x").status_code == 400


def test_a_reader_goes_from_the_map_to_a_group_and_its_whole_texts(show):
    page = show(tab="rollouts")
    expect(page.locator(".words", has_text="window.hacked")).to_have_text(HOSTILE)
    expect(call := page.locator(".words", has_text="2+2")).to_be_hidden()
    page.get_by_text("assistant: tool calls").click()
    expect(call).to_be_visible()
    page.get_by_text("Show all 30,012 characters").click()
    expect(page.locator("dialog pre")).to_have_text(LONG)
    page.keyboard.press("Escape")

    cells = page.locator(".prompts .nsewdrag")
    box = cells.bounding_box()
    cells.click(position={"x": box["width"] * 5.5 / 8, "y": box["height"] / 2}, force=True)
    expect(page.locator(".sampled h3")).to_have_text(["Prompt 1 · step 5"])
    page.get_by_label("Search the texts").fill("answer 2.9")
    expect(page.locator(".sampled h3")).to_have_text(["Prompt 2 · step 2"])
    assert page.evaluate("window.hacked") is None


def test_a_fault_leads_to_the_rollouts_that_show_it(visit, tmp_path):
    record(tmp_path, "plain", [1, 2])
    with rollbook.start(tmp_path, name="grpo", algo="b", env="e", seed=3) as run:
        for step in range(100):
            rewards = [0, 1] * 16 if step < 40 else [0] * 32
            ids = [f"p{row // 4}" for row in range(32)]
            run.log_rollouts(rewards, [5] * 32, step, prompt_ids=ids, clock="gradient_step")
    at = next(fault.rollouts for fault in diagnose(rollbook.load(tmp_path)).faults if fault.rollouts)
    with serving(tmp_path) as url:
        page = visit(f"{url}#tab=runs")
        page.locator(".fault").get_by_role("link", name="Rollouts").first.click()
        expect(page.locator(".sampled h3").first).to_contain_text(f"{at.prompt_id or ''} · step {at.step}")
        page.close()
