import pytest

from tests.cluster import s3_server
from tests.support import needs


def use(server, monkeypatch):
    monkeypatch.delenv("AWS_PROFILE", raising=False)
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    needs(s3_server.PROGRAM, s3_server.ABSENT)
    with s3_server.S3Server(tmp_path_factory.mktemp("s3")) as running:
        yield running


@pytest.fixture
def bucket(server, monkeypatch):
    use(server, monkeypatch)
    return server.new_bucket()


@pytest.fixture
def own_server(tmp_path, monkeypatch):
    """For a test that stops it, or counts its traffic."""
    needs(s3_server.PROGRAM, s3_server.ABSENT)
    with s3_server.S3Server(tmp_path / "s3") as running:
        use(running, monkeypatch)
        yield running


@pytest.fixture(params=["folder", "bucket"])
def far(request, tmp_path):
    """Somewhere to copy to, of either kind."""
    return str(tmp_path / "far") if request.param == "folder" else request.getfixturevalue("bucket") + "/runs"
