"""SeaweedFS's S3 server on loopback."""

import json
import subprocess
from contextlib import contextmanager

import s3fs

from servers import eventually
from whyserve.serving.launcher import free_port

KEY, SECRET = "tester", "not-a-real-secret"


@contextmanager
def running_s3(weed, folder):
    """Gives its process, and the variables that reach it. It has the bucket `models`."""
    identity = {"name": KEY, "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = {
        f"{part}.port{kind}": free_port() for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
    }
    options = {"ip": "127.0.0.1", "ip.bind": "127.0.0.1", "dir": folder, "s3.config": folder / "s3.json", **ports}
    options |= {"s3.port.iceberg": 0, "master.telemetry": "false", "master.volumeSizeLimitMB": 16, "volume.max": 20}
    command = [weed, "server", "-s3", "-master.peers=none", *(f"-{name}={value}" for name, value in options.items())]
    url = f"http://127.0.0.1:{ports['s3.port']}"

    def has_bucket():
        try:
            once = {"retries": {"max_attempts": 0}}
            s3fs.S3FileSystem(key=KEY, secret=SECRET, endpoint_url=url, config_kwargs=once).call_s3(
                "create_bucket", Bucket="models"
            )
        except Exception:
            assert process.poll() is None, (folder / "log").read_text()
            return False
        return True

    with (folder / "log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log, cwd=folder) as process:
        try:
            eventually(has_bucket)
            yield process, {"AWS_ENDPOINT_URL": url, "AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}
        finally:
            process.kill()
