import json

import pytest

import rollbook
from tests.support import cli


@pytest.mark.parametrize("points", [2, 3000])  # Arrow parses the larger file.
@pytest.mark.parametrize("label", ["+aux", "=1+2", "'=x", "'t", "007", "1e-3", "None", "true", "-1"])
def test_an_export_reads_back_its_labels(tmp_path, label, points):
    with rollbook.start(tmp_path / "runs", algo=label, env=label, seed=0) as run:
        run.log_many({label: [1.0] * points}, range(points))
    for options in ([], ["--wide"]):
        file = tmp_path / f"{len(options)}.csv"
        assert cli("export", run.path, "-o", file, *options).status == 0
        assert '"=' not in file.read_text() and '"+' not in file.read_text()
        rows = rollbook.load(file).scalars()
        assert rows[["algo", "env", "metric"]].values.tolist() == [[label] * 3] * points


def test_a_json_document_on_one_long_line_is_refused_by_its_limit(tmp_path):
    (tmp_path / "log.json").write_text(json.dumps([{"step": 1, "text": "x" * 2**24}]))
    with pytest.raises(ValueError, match="limit of 16 MB"):
        rollbook.load(tmp_path / "log.json").scalars()
