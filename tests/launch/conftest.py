import json
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support import cli

# It logs a table, which spares each job the import of numpy.
SCRIPT = """
import json, os, pathlib, signal, sys, time
given = dict(argument[2:].split("=", 1) for argument in sys.argv[1:])
with open("starts", "a") as file:
    file.write(json.dumps(given | {"gpu": os.environ.get("CUDA_VISIBLE_DEVICES")}) + "\\n")
algo, seed, lr = given["algo"], int(given["seed"]), float(given.get("lr", 0))
attempt = open("starts").read().count(json.dumps(given)[:-1] + ",")

def record(score, steps=3, **config):
    folder = pathlib.Path("runs", algo, given["env"], f"lr{lr}", f"seed{seed}")
    folder.mkdir(parents=True, exist_ok=True)
    config = {"algo": algo, "env": given["env"], "seed": seed, "lr": lr} | config
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "progress.csv").write_text("step,reward\\n" + "".join(f"{n},{score}\\n" for n in range(steps)))

def wait_for(name):
    for _ in range(3000):
        if os.path.exists(name):
            return
        time.sleep(0.01)
"""


@dataclass
class Project:
    folder: Path

    def write(self, body, methods='[[methods]]\nlabel = "ppo"', seeds=2, fields=(), more=""):
        (self.folder / "train.py").write_text(SCRIPT + textwrap.dedent(body))
        names = ("algo", "env", "seed", *fields)
        command = json.dumps([sys.executable, "train.py", *(f"--{name}={{{name}}}" for name in names)])
        text = f'paths = ["runs"]\nenvs = ["Maze-v0"]\nseeds = {seeds}\nreps = 500'
        self.study.write_text(f"{text}\n[launch]\ncommand = {command}\n{more}\n{methods}\n")

    @property
    def study(self):
        return self.folder / "study.toml"

    def launch(self, *options):
        return cli("launch", self.study, *options)

    @property
    def starts(self):
        path = self.folder / "starts"
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    (tmp_path / "my project").mkdir()
    return Project(tmp_path / "my project")
