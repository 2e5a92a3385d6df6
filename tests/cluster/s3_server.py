"""A real S3 server on 127.0.0.1, which can be killed and started again with its objects.

MinIO also opens the same port on ::1, and has no setting against that.
"""

import os
import shutil
import socket
import subprocess
import time
from http.client import HTTPConnection
from pathlib import Path

from pyarrow import fs

from tests.support import PROJECT

PROGRAM = shutil.which("minio") or shutil.which("minio", path=PROJECT / ".tools/s3/bin")
ABSENT = "no S3 server: run `micromamba create -y -p .tools/s3 -c conda-forge minio-server`"
_KEY, _SECRET, _REGION = "rollbook-test", "rollbook-test-secret", "us-east-1"


class S3Server:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.endpoint = f"http://127.0.0.1:{self.port}"
        self._process = None

    @property
    def environment(self):
        """The variables that point an AWS client at this server, and at none of the user's own settings."""
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ENDPOINT_URL_S3": self.endpoint,
            "AWS_REGION": _REGION,
            "AWS_ACCESS_KEY_ID": _KEY,
            "AWS_SECRET_ACCESS_KEY": _SECRET,
            "AWS_SESSION_TOKEN": "",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def start(self):
        settings = {
            "HOME": str(self.folder),
            "MINIO_ROOT_USER": _KEY,
            "MINIO_ROOT_PASSWORD": _SECRET,
            "MINIO_SITE_REGION": _REGION,
            "MINIO_UPDATE": "off",
            "MINIO_CALLHOME_ENABLE": "off",
            "MINIO_BROWSER": "off",  # Its console would be a second listener.
            "MINIO_PROMETHEUS_AUTH_TYPE": "public",
        }
        address = f"127.0.0.1:{self.port}"
        command = [PROGRAM, "server", "--quiet", "--address", address, self.folder / "objects"]
        log = self.folder / "server.log"
        with log.open("ab") as output:
            self._process = subprocess.Popen(command, env=settings, stdout=output, stderr=output)
        deadline = time.monotonic() + 120
        while self._get("/minio/health/cluster") is None:
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise RuntimeError(f"the S3 server did not start: {log.read_text()}")
            time.sleep(0.05)
        return self

    def stop(self):
        """With SIGKILL, as if its machine had gone."""
        if self._process is not None:
            self._process.kill()
            self._process.wait()
            self._process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def _get(self, path):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=30)
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.read().decode() if response.status == 200 else None
        except OSError:
            return None
        finally:
            connection.close()

    def client(self):
        """A way to the objects that does not go through rollbook."""
        keys = {"access_key": _KEY, "secret_key": _SECRET, "region": _REGION}
        return fs.S3FileSystem(**keys, endpoint_override=self.endpoint, allow_bucket_creation=True)

    def new_bucket(self):
        name = f"bucket-{os.urandom(4).hex()}"
        self.client().create_dir(name)
        return f"s3://{name}"

    def bytes_sent(self):
        """In answer to S3 requests since the start, by the server's own count."""
        lines = self._get("/minio/metrics/v3/api/requests").splitlines()
        return int(sum(float(line.split()[-1]) for line in lines if "traffic_sent_bytes{" in line))
