"""The routes, parameters and JSON fields of version 0.1, which scripts may rely on. More may be added."""

import pytest

import rollbook
from tests.board.helpers import Board

LOOK = "label colour dash"
LINE = f"{LOOK} run seed x value"
CURVES = {
    "": "warnings clock points whole means lines spikes superseded",
    "means": f"{LOOK} seeds x value low high n raw nonfinite",
    "lines": f"{LINE} whole smooth",
    "lines.smooth": "x value",
    "superseded": f"{LINE} whole",
}
CARD = f"{LOOK} key run env seeds step clock superseded"
SELECTION = {"by": ["algo", "lr"], "where": '{"env": ["e"]}', "hide": "nothing", "off": "nobody"}
PANEL = {"metric": "loss", "env": "e", "clock": "env_step", "x": "step", "band": "sem", "bins": 50}
PANEL |= {"show": "both", "smooth": 0.5, "spikes": 1, "superseded": 1, "from": 0, "to": 500} | SELECTION
MEDIA = {"name": "note", "step": 500, "page": 0, "superseded": 0} | SELECTION


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    root = tmp_path_factory.mktemp("released")
    for number in range(6):
        labels = {"name": f"run{number}", "algo": "ab"[number % 2], "env": "e", "seed": number // 2}
        with rollbook.start(root, **labels, config={"lr": 0.1}) as run:
            run.log_many({"loss": [number + 99 * (step == 200) for step in range(400)]}, range(400))
            run.attach("note", "text", 399)
            run.attach("note", [1, 2], 399)
            run.checkpoint(399, updates=1)
            run.log({"loss": 0}, 400)
            run.restore()
    with rollbook.start(root, name="run0", resume=True, config={"lr": 0.1}) as run:
        run.log({"late": 1}, 399)
    return Board(root)


@pytest.mark.parametrize(
    ("route", "parameters", "fields"),
    [
        (
            "runs",
            {"since": "0-0"},
            {
                "": "warnings mark now overview rows unscanned",
                "overview": "paths keys columns constants contents featured by pooled",
                "overview.contents": "metrics attachments",
                "rows": "key values contents data attached step planned seen nonfinite damaged excluded",
            },
        ),
        (
            "run",
            {"run": "run0"},
            {
                "": "warnings path format started notes config provenance resumes checkpoints metrics",
                "provenance": "command packages python host",
                "resumes": "time previous_status provenance config",
                "checkpoints": "step time counters",
                "metrics": "metric clock points from_episodes",
            },
        ),
        ("legend", SELECTION, {"": "warnings groups", "groups": f"{LOOK} seeds off"}),
        ("curves", PANEL, CURVES),
        ("curves", {"metric": "loss", "env": "e"}, {"spikes": LINE}),
        (
            "episodes",
            {"metric": "loss", "env": "e", "x": "step", "clock": "env_step"} | SELECTION,
            {
                "": "warnings clock groups",
                "groups": f"{LOOK} seeds x_edges value_edges counts shares quantiles",
            },
        ),
        (
            "compare",
            {"metric": "loss", "how": "last", "scale": "none", "baseline": "b lr=0.1"} | SELECTION,
            {
                "": "warnings definition envs scale baseline groups aggregates improvements scores",
                "groups": LOOK,
                "aggregates": "algo statistic value low high seeds",
                "improvements": "a b value low high",
                "scores": "algo env score low high n",
            },
        ),
        (
            "media",
            MEDIA | {"kind": "text"},
            {"": "warnings steps page pages", "cards": f"{CARD} text cut file"},
        ),
        (
            "media",
            MEDIA | {"kind": "histogram"},
            {"cards": CARD, "cards.histogram": "counts low high nonfinite"},
        ),
    ],
)
def test_every_field_is_still_there(board, route, parameters, fields):
    answer = board.ask(route, **parameters)
    for path, names in fields.items():
        part = answer
        for name in filter(None, path.split(".")):
            part = part[name][0] if isinstance(part[name], list) else part[name]
        assert set(names.split()) <= set(part), path


def test_the_page_and_the_downloads_are_where_they_were(board):
    for path in ("/", "/plotly.js", "/static/main.js"):
        assert board.client.head(path).status_code == 200
    headers = [
        board.get(route, **PANEL).text.split()[0].replace('"', "") for route in ("means.csv", "points.csv")
    ]
    assert headers == [
        "metric,env,group,step,value,low,high,raw,n,nonfinite",
        "metric,env,group,run,seed,step,value,smoothed",
    ]
    (card,) = board.ask("media", name="note", kind="text", only=board.rows()["run1"]["key"])["cards"]
    assert board.get("file", run=card["key"], name=card["file"]).text == "text"
    assert set(board.get("run").json()) == {"error"}
