import rollbook
from tests.integrations.support import EXAMPLES, example


def test_two_frameworks_share_one_report(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    example("compare_frameworks")["compare"](tmp_path / "runs", tmp_path / "report", 2, 1024)
    runs = rollbook.load(tmp_path / "runs")
    for metric in ("train/return", "eval/return"):
        assert runs.scores(metric).groupby("algo").size().to_dict() == {"sb3-ppo": 2, "tianshou-ppo": 2}
    (page,) = (tmp_path / "report").glob("*.html")
    assert all(algo in page.read_text() for algo in ("sb3-ppo", "tianshou-ppo"))
