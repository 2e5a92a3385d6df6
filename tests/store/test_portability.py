"""What Windows, macOS and other object stores do differently, imitated on Linux."""

import errno
import fcntl
import os

import pytest

import rollbook
from rollbook.store.io import s3


@pytest.mark.parametrize("refusals", [2, 10**6])
def test_a_reader_that_holds_run_json_open_does_not_spoil_the_end(tmp_path, monkeypatch, refusals):
    real, left = os.replace, iter(range(refusals))

    def replace(draft, path):
        if path.endswith("run.json") and next(left, None) is not None:
            raise PermissionError(errno.EACCES, "Access is denied", path)
        real(draft, path)

    monkeypatch.setattr("rollbook.store.io.local._PAUSES_AFTER_REFUSAL", (0, 0, 0))
    with rollbook.start(tmp_path) as run:
        monkeypatch.setattr(os, "replace", replace)
        run.update_config({"lr": 1})
        run.log({"x": 1}, 7)
    (info,) = rollbook.load(tmp_path).infos()
    assert (info.status, info.last_step, info.config) == ("finished", 7, {"lr": 1})
    assert ('"finished"' in (run.path / "run.json").read_text()) == (refusals == 2)


@pytest.mark.parametrize("supported", [True, False])
def test_macos_flushes_past_the_drives_cache(tmp_path, monkeypatch, supported):
    full, plain = [], []

    def control(descriptor, command):
        assert command == 51
        if not supported:
            raise OSError(errno.ENOTSUP, "Operation not supported")
        full.append(os.readlink(f"/proc/self/fd/{descriptor}"))

    with rollbook.start(tmp_path) as run, monkeypatch.context() as patch:
        patch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
        patch.setattr(fcntl, "fcntl", control)
        patch.setattr(
            os, "fsync", lambda descriptor: plain.append(os.readlink(f"/proc/self/fd/{descriptor}"))
        )
        run.log({"x": 1}, 1)
        run.checkpoint(1)
    used, unused = (full, plain) if supported else (plain, full)
    assert {".journal", ".notes"} <= {os.path.splitext(path)[1] for path in used} and not unused


@pytest.mark.parametrize(
    ("lines", "endpoint", "virtual"),
    [
        ("endpoint_url = http://127.0.0.1:1\ns3 =\n  addressing_style = virtual", "http://127.0.0.1:1", True),
        ("endpoint_url = http://127.0.0.1:1", "http://127.0.0.1:1", False),
        ("s3 =\n  addressing_style = path", "https://s3.eu-west-1.amazonaws.com", False),
    ],
)
def test_the_profiles_addressing_style(tmp_path, monkeypatch, lines, endpoint, virtual):
    """Nothing connects: the settings that pyarrow would get are caught."""
    (tmp_path / "config").write_text(f"[default]\n{lines}\n")
    for name in s3._VARIABLES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setattr("pyarrow.fs.S3FileSystem", dict)
    monkeypatch.setattr("pyarrow.fs.resolve_s3_region", lambda bucket: "eu-west-1")
    given = s3._connect.__wrapped__("bucket", 0)
    assert (given["endpoint_override"], given["force_virtual_addressing"]) == (endpoint, virtual)
