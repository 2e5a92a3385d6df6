import subprocess
import sys

import rollbook
from tests.support import PROJECT


def test_the_demo_trains_and_ends_with_a_table_a_figure_and_a_report(tmp_path):
    command = [sys.executable, PROJECT / "examples" / "demo.py", tmp_path, "--seeds", "2", "--share", "0.05"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    runs = rollbook.load(tmp_path / "runs")
    assert runs.runs().groupby(["algo", "env"]).size().tolist() == [2] * 9
    assert (
        runs.episodes().groupby("run")["length"].sum() == runs.episodes().groupby("run")["step"].max()
    ).all()
    assert "95% interval" in printed
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")
    (figure,) = rollbook.Study.load(tmp_path / "study.toml").figures
    assert (tmp_path / "report" / "figures" / f"{figure.name}.pdf").exists()
    assert "Expected SARSA" in (tmp_path / "report" / "index.html").read_text()
