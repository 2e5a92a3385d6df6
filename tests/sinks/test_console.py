import io
import re
import sys

import pyte
import pytest
from tqdm import tqdm

import rollbook
from rollbook.sinks import Console


class Screen(io.StringIO):
    now = 0.0
    terminal = False

    def isatty(self):
        return self.terminal

    def start(self, root, total=None, metrics=None, **labels):
        console = Console(total, metrics=metrics, interval=10, file=self, timer=lambda: self.now)
        return rollbook.start(root, name="run", resume=True, sinks=[console], **labels)

    def lines(self):
        return self.getvalue().splitlines()


@pytest.fixture
def screen():
    return Screen()


def test_a_log_gets_a_plain_line_per_interval_and_one_at_the_end(tmp_path, screen):
    with screen.start(tmp_path, 10_000, algo="ppo", env="Pong", seed=0) as run:
        for second in range(1, 16):
            screen.now = second
            run.log_episodes(second, 20, second * 100, terminated=True)
            run.log({"loss": 1 / second}, second * 100)
    assert screen.lines() == [
        f"[ppo Pong seed 0] recording to {run.path}",
        "[ppo Pong seed 0] step 1,000/10,000 (10%) | 100 steps/s | 0:00:10 elapsed | 0:01:30 left"
        " | train/return 5.5 | train/length 20 | loss 0.1111",
        "[ppo Pong seed 0] step 1,500/10,000 (15%) | 100 steps/s | 0:00:15 elapsed | 0:01:25 left"
        " | train/return 8 | train/length 20 | loss 0.06667",
    ]


def test_speed_counts_only_the_steps_since_a_restore(tmp_path, screen):
    with screen.start(tmp_path) as run:
        run.checkpoint(5000)
        run.log({"stale": 1}, 9000)
    with screen.start(tmp_path, 6000) as run:
        run.restore()
        screen.now = 10
        run.log({"loss": 1}, 5500)
        run.log({"critic": 2}, 10**6, clock="gradient_step")
    assert screen.lines()[-1] == (
        "[run] step 5,500/6,000 (91%) | 50 steps/s | 0:00:10 elapsed | 0:00:10 left | loss 1 | critic 2"
    )


def test_progress_follows_a_resumed_job_that_starts_over(tmp_path, screen):
    for steps in ([9000], [100, 200]):
        with screen.start(tmp_path) as run:
            for step in steps:
                screen.now += 1
                run.log({"loss": 1}, step)
    assert screen.lines()[-1].startswith("[run] step 200 | 100 steps/s")


def test_speed_follows_a_slowdown(tmp_path, screen):
    with screen.start(tmp_path) as run:
        for second in range(1, 101):
            screen.now = second
            run.log({"loss": 1}, 10**6 + 20 * second)
    assert "| 20 steps/s |" in screen.lines()[-1]


def test_returns_are_recent_training_and_the_latest_evaluation_with_seeds_weighed_alike(tmp_path, screen):
    with screen.start(tmp_path, seeds=[0, 1]) as run:
        run.log_episodes([[1000] * 50 + [2] * 100, [4] * 150], None, 1, mask=[[1] * 150, [1] + [0] * 149])
        run.log_episodes([[9], [9]], None, 1, split="eval")
        run.log_episodes([[1], [2]], None, 2, split="eval")
        run.log_episodes([[3], [4]], None, 2, split="eval")
        run.log({"loss": [1, 2]}, 2)
    assert screen.lines()[-1].endswith("train/return 3 | eval/return 2.5 | loss 1.5")


def test_metrics_can_be_chosen_and_a_flood_is_cut(tmp_path, screen):
    metrics = {f"losses/{number}": number for number in range(30)} | {"a[0]": 1}
    with screen.start(tmp_path, metrics=["losses/2?", "a[0]"]) as run:
        run.log(metrics, 1)
    assert screen.lines()[-1].count("losses/") == 10
    assert screen.lines()[-1].endswith("a[0] 1")
    with screen.start(tmp_path) as run:
        run.log(metrics, 1)
    assert screen.lines()[-1].endswith("losses/23 23 | not shown 7 more")


def test_a_terminal_gets_a_bar_and_names_stay_text(tmp_path, screen, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "100")
    screen.terminal = True
    with screen.start(tmp_path, 1000) as run:
        screen.now = 5
        run.log({"[bold]loss": 0.25, "wipe\x1b[2J": 1}, 500)
        shown = screen.getvalue()
    for part in ("━", "500/1,000 (50%)", "100 steps/s", "0:00:05 left", "[bold]loss", "0.25", r"wipe\x1b[2J"):
        assert part in shown
    assert shown.rfind("\x1b[?25h") > shown.rfind("\x1b[?25l")  # The cursor shows, should the job be killed.


def test_the_speed_on_another_clock_counts_from_where_the_job_went_on(tmp_path):
    now, log = [0], io.StringIO()
    console = Console(2000, clock="update", file=log, interval=1, timer=lambda: now[0])
    with rollbook.start(tmp_path, sinks=[console]) as run:
        for update in (1000, 1010):
            now[0] += 1
            run.log({"loss": 1}, update, clock="update")
    assert "| 10 steps/s | 0:00:02 elapsed | 0:01:39 left" in log.getvalue()


@pytest.mark.parametrize("bar_comes", ["first", "second", "midway", "never"])
def test_a_terminal_keeps_no_stale_bar(tmp_path, screen, monkeypatch, bar_comes):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "100")
    for stream in ("stdout", "stderr"):
        monkeypatch.setattr(sys, stream, screen)
    screen.terminal, bars = True, []

    def open_bar(moment):
        if moment == bar_comes:
            bars.append(tqdm(total=30, desc="training", mininterval=0, ncols=80))

    open_bar("first")
    with screen.start(tmp_path, 30) as run:
        open_bar("second")
        for step in range(1, 31):
            screen.now += 1
            run.log({"loss": step}, step)
            if step == 5:
                open_bar("midway")
            if step == 3 and not bars:
                print("a print")
            for bar in bars:
                bar.update(step - bar.n)
        for bar in bars:
            bar.close()
    assert sys.stderr is screen

    terminal = pyte.Screen(100, 60)
    pyte.Stream(terminal).feed(screen.getvalue().replace("\n", "\r\n"))
    shown = "\n".join(terminal.display)
    assert shown.count("training:") == shown.count("training: 100%") == len(bars)
    assert shown.count("━ step 30/30") == len(re.findall("━ +step", shown)) == 1
    assert ("a print" in shown) == (bar_comes in ("midway", "never"))
    assert ("| loss " in shown) == bool(bars)
