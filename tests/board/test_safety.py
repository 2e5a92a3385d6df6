"""Who may ask, what is served, and what a bad request or a damaged run costs."""

import signal
import socket

import httpx
import pytest

import rollbook
from rollbook.board.server.auth import Access
from rollbook.store.reader import StoredRun
from tests.board.helpers import HOSTILE, Board, launched, record
from tests.support import cli


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("safety") / "runs"
    record(root, "run", [1, 2, 3])
    (root.parent / "secret.txt").write_text("confidential")
    return root


@pytest.mark.parametrize(
    ("host", "status"),
    [
        *(
            (host, 200)
            for host in ("127.0.0.1:6060", "localhost:9000", "LOCALHOST", "[::1]:1", "proxy.test:443")
        ),
        *(
            (host, 400)
            for host in ("other.test", "localhost.other.test", "a@localhost", "192.0.2.1", "[", "")
        ),
    ],
)
def test_the_host_header_is_checked(root, host, status):
    client = Board(root, access=Access.at("127.0.0.1", more_hosts=["Proxy.test"])).client
    assert {client.get(path, headers={"host": host}).status_code for path in ("/", "/api/runs")} == {status}


def test_any_other_address_gets_a_token_that_every_request_needs(root):
    assert Access.at("127.0.0.1").token is None
    access = Access.at("0.0.0.0")
    assert len(access.token) >= 32 and access.token != Access.at("0.0.0.0").token
    client = Board(root, access=access).client
    for path in ("/", "/api/runs", "/plotly.js", "/static/main.js", "/?token=", "/?token=wrong", "/?token=é"):
        assert client.get(path).status_code == 401
    bearer = {"authorization": f"Bearer {access.token}"}
    assert client.get("/api/runs", headers=bearer | {"host": "192.0.2.1:6060"}).status_code == 200
    assert client.get("/api/runs", headers=bearer | {"host": "other.test"}).status_code == 400
    assert "HttpOnly" in client.get("/", params={"token": access.token}).headers["set-cookie"]
    assert client.get("/api/runs").status_code == 200


def test_nothing_is_written(root):
    def state():
        return {path: path.stat().st_mtime_ns for path in root.rglob("*")}

    before, board = state(), Board(root)
    assert board.rows() and board.curves()["means"] and board.ask("compare", metric="loss")["aggregates"]
    assert {board.client.request(verb, "/api/runs").status_code for verb in ("POST", "PUT", "DELETE")} == {
        405
    }
    assert state() == before


@pytest.mark.parametrize(
    "path",
    [
        "/static/%2e%2e/app.py",
        "/static/..%2f..%2f__init__.py",
        "/static/%00",
        "/api/file?run=run&name=../run.json",
        "/api/file?run=run&name=../../../secret.txt",
        "/api/file?run=..&name=secret.txt",
        "/api/file?run=run&name=" + "0" * 24 + ".txt",
        "/api/sql?query=select+1",
    ],
)
def test_no_other_file_is_served(root, path):
    response = Board(root).client.get(path)
    assert response.status_code == 404 and response.json()["error"]


@pytest.mark.parametrize("link_folder", [False, True])
def test_a_link_out_of_a_run_is_not_followed(tmp_path, link_folder):
    with rollbook.start(tmp_path / "runs", name="run") as run:
        run.attach("note", "confidential", 0)
    (file,) = (run.path / "attachments").iterdir()
    moved = file.parent if link_folder else file
    moved.symlink_to(moved.rename(tmp_path / "outside"))
    board = Board(tmp_path / "runs")
    assert board.get("file", run="run", name=file.name).status_code == 403
    response = board.get("media", name="note", kind="text")
    assert "is a link" in response.text and "confidential" not in response.text


@pytest.mark.parametrize(
    ("route", "changes", "status", "reason"),
    [
        ("curves", {"metric": "los"}, 404, "did you mean 'loss'"),
        ("curves", {"metric": HOSTILE}, 404, "no metric"),
        ("curves", {"metric": None}, 400, "metric is missing"),
        ("curves", {"by": "lr"}, 404, "no run has the label or config key 'lr'"),
        ("curves", {"clock": "update"}, 404, "not on the clock"),
        ("curves", {"x": "y"}, 400, "x must be"),
        ("curves", {"bins": "1e9"}, 400, "bins"),
        ("curves", {"smooth": "nan"}, 400, "smooth cannot be"),
        ("curves", {"from": "5", "to": "1"}, 400, "from must be below to"),
        ("curves", {"where": "[" * 5000}, 400, "where cannot be"),
        ("curves", {"where": '{"algo": 1}'}, 400, "where cannot be"),
        ("curves", {"where": '{"\\ud800": []}'}, 404, "no run has"),
        ("points.csv", {"superseded": "yes"}, 400, "superseded cannot be"),
        ("episodes", {"env": None}, 400, "env is missing"),
        ("compare", {"how": "median"}, 400, "how"),
        ("compare", {"normalize": "atari-human"}, 400, "is one of returns"),
        ("compare", {"only": ""}, 400, "none of the selected runs"),
        ("media", {"name": "a", "kind": "text", "page": "-1"}, 400, "page cannot be"),
        ("run", {"run": "gone"}, 404, "no run 'gone'"),
    ],
)
def test_a_bad_request_gets_a_reason(root, route, changes, status, reason):
    asked = {
        name: value for name, value in ({"metric": "loss", "env": "e"} | changes).items() if value is not None
    }
    response = Board(root).get(route, **asked)
    assert response.status_code == status and reason in response.json()["error"]


def test_a_damaged_run_is_a_warning_and_the_rest_works(tmp_path, monkeypatch):
    for seed, name in enumerate(("sound", "cut", "surprising")):
        record(tmp_path, name, [seed + 1], seed=seed)
    (segment,) = (tmp_path / "cut").glob("*.scalars.parquet")
    segment.write_bytes(segment.read_bytes()[:100])
    scalars = StoredRun.scalars
    monkeypatch.setattr(
        StoredRun, "scalars", lambda run, names: scalars(run, names) if run.id != "surprising" else 1 / 0
    )
    board = Board(tmp_path)
    assert {run: row["damaged"] for run, row in board.rows().items()} == {
        "cut": True,
        "sound": False,
        "surprising": True,
    }
    assert [("is damaged" in text, "ZeroDivisionError" in text) for text in board.messages()] == [
        (True, False),
        (False, True),
    ]
    assert board.curves()["means"][0]["value"] == [1]


def test_the_command_binds_the_loopback_serves_under_a_prefix_and_stops_cleanly(root):
    with (
        launched(root, "--prefix", "user/me/board/") as (url, server),
        httpx.Client(trust_env=False) as client,
    ):
        assert url.startswith("http://127.0.0.1:") and url.endswith("/user/me/board/")
        assert "rollbook" in client.get(url.rstrip("/"), follow_redirects=True).text
        assert "default-src 'none'" in client.get(url).headers["content-security-policy"]
        assert len(client.get(f"{url}api/runs").json()["rows"]) == 1
        server.send_signal(signal.SIGINT)
        assert server.wait(20) == 0


def test_the_command_names_what_keeps_it_from_starting(root):
    assert "nowhere does not exist" in cli("board", root / "nowhere").err
    assert "a token may hold only" in cli("board", root, "--token", "a b").err
    assert "--prefix is a path" in cli("board", root, "--prefix", "{x}").err
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port} is in use" in cli("board", root, "--port", port).err
