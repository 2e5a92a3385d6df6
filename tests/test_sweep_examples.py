"""Real sweeps of a tabular agent, whose corrected score is held against many fresh seeds."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import scipy.stats

import rollbook
from examples.sweep import agent
from rollbook.report.writer import write_analysis
from tests.support import collected

GRID = ["agent.lr=0.1,0.5", "agent.epsilon=0.6,0.9", "env=corridor-9", "seed=range(5)"]


@pytest.mark.parametrize(
    ("command", "settings"), [(["with_hydra.py", "-m", *GRID], 4), (["with_optuna.py", "8"], 8)]
)
def test_a_sweep_goes_to_a_report_that_fresh_seeds_bear_out(tmp_path, command, settings):
    shutil.copytree(Path(agent.__file__).parent, tmp_path, dirs_exist_ok=True)
    subprocess.run([sys.executable, *command], cwd=tmp_path, check=True, capture_output=True)
    with collected():
        analysis = rollbook.Study.load(tmp_path / "study.toml").changed(reps=500).analyze()
        found = analysis.aggregates.set_index("statistic").loc["iqm"]
        if "with_hydra.py" in command:
            assert f"with {settings} settings" in write_analysis(analysis, tmp_path / "report").methods
    assert analysis.dataset.tuning.methods["Q-learning"].tried == settings
    chosen = analysis.runs.infos()[0].config["agent"]
    fresh = [
        list(agent.train(env, seed, **chosen))[-1][1]
        for env in analysis.comparison.envs
        for seed in range(100, 160)
    ]
    assert found.low <= scipy.stats.trim_mean(fresh, 0.25) <= found.high
