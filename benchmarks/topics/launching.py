"""What `rollbook launch` costs on top of its jobs, and how many jobs `--until-decided` spares."""

import contextlib
import io
import json
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.harness import Result, duration, seconds
from rollbook.cli import main

STUDIES, SEEDS, ENVS, ALGOS = 20, 10, ["A-v0", "B-v0"], ["base", "ours"]
# The winner's lead on each env, in standard deviations of a seed's score.
LEAD = 2
JOB_SECONDS, SLOTS = 10, 2

_SIMULATED = f"""
import os, random, sys
algo, env, seed = sys.argv[1:]
score = random.Random(os.path.basename(os.getcwd()) + str(sys.argv[1:])).gauss({LEAD} * (algo == "ours"), 1)
os.makedirs("runs", exist_ok=True)
with open(f"runs/{{algo}}_{{env}}_seed{{seed}}.csv", "w") as file:
    file.write("algo,env,seed,step,reward\\n")
    file.writelines(f"{{algo}},{{env}},{{seed}},{{step}},{{score}}\\n" for step in range(3))
"""
_TIMED = f"""
import sys, time
import rollbook
algo, env, seed = sys.argv[1:]
with rollbook.start("runs", algo=algo, env=env, seed=int(seed), git_diff=False) as run:
    for step in range(100):
        time.sleep({JOB_SECONDS} / 100)
        run.log({{"eval/return": step}}, step)
"""


def _study(folder: Path, script: str, seeds: int) -> Path:
    folder.mkdir()
    (folder / "train.py").write_text(script)
    command = json.dumps([sys.executable, "train.py", "{algo}", "{env}", "{seed}"])
    methods = "".join(f'[[methods]]\nlabel = "{algo}"\n' for algo in ALGOS)
    text = f'paths = ["runs"]\nenvs = {json.dumps(ENVS)}\nseeds = {seeds}\n[launch]\ncommand = {command}\n'
    (folder / "study.toml").write_text(text + methods)
    return folder / "study.toml"


def _until_decided(scratch: Path) -> Result:
    jobs = right = 0
    for number in range(STUDIES):
        study = _study(scratch / f"study{number}", _SIMULATED, SEEDS)
        with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()):
            assert main(["launch", str(study), "--until-decided", "--jobs", str(SLOTS)]) == 0
            main(["compare", str(study), "--json"])
        jobs += len(list(study.parent.glob("runs/*.csv")))
        right += '"better": "ours"' in out.getvalue()
    planned = STUDIES * SEEDS * len(ENVS) * len(ALGOS)
    work = (
        f"Jobs that `--until-decided` spares in {STUDIES} studies: 2 envs, {SEEDS} seeds, a lead of {LEAD} sd"
    )
    measured = f"{jobs} of {planned} jobs; {right} studies name the winner"
    return Result(work, measured, 100 * (1 - jobs / planned), "%", at_least=100 / 3)


def _overhead(scratch: Path) -> Result:
    study, bare = (_study(scratch / name, _TIMED, 2) for name in ("launched", "bare"))
    run = partial(subprocess.run, check=True, capture_output=True, cwd=bare.parent)
    commands = [
        [sys.executable, "train.py", algo, env, seed] for algo in ALGOS for env in ENVS for seed in "01"
    ]
    with ThreadPoolExecutor(SLOTS) as pool:
        floor = seconds(lambda: list(pool.map(run, commands)))
    launched = seconds(
        partial(run, [sys.executable, "-m", "rollbook", "launch", study, "--jobs", str(SLOTS)])
    )
    work = f"What `launch` adds to {len(commands)} jobs of {JOB_SECONDS} s, {SLOTS} at a time"
    measured = f"{duration(launched)}; a bare pool {duration(floor)}"
    return Result(work, measured, 100 * (launched / floor - 1), "%", at_most=5)


def measure(scratch: Path) -> Iterator[Result]:
    yield _until_decided(scratch)
    yield _overhead(scratch)
