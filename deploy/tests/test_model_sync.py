"""The sidecar that copies models from an object store, against a real S3 server."""

import shutil

from sklearn.linear_model import LinearRegression

import whyserve
from api_server import running
from charts import Helm
from pods import machine_for
from servers import X, Y, eventually, fill
from whyserve.serving.launcher import free_port


def test_a_pod_follows_the_bucket_and_never_sees_half_a_version(program, tmp_path):
    source, port = fill(tmp_path / "buckets/whyserve/models"), free_port()
    options = {"PROVIDER": "Rclone", "ENDPOINT": f"http://127.0.0.1:{port}", "REGION": "local"}
    options |= {"ACCESS_KEY_ID": "reader", "SECRET_ACCESS_KEY": "hunter2"}
    variables = {f"RCLONE_S3_{name}": value for name, value in options.items()} | {"RCLONE_LOW_LEVEL_RETRIES": 1}
    store = {"source": ":s3:whyserve/models", "env": variables, "intervalSeconds": 1}
    objects = Helm(program("helm")).render({"models": {"objectStore": store}})
    serve = [program("rclone"), "serve", "s3", tmp_path / "buckets", f"--addr=127.0.0.1:{port}"]
    serve += ["--auth-key=reader,hunter2", "--dir-cache-time=0", "--config=/dev/null"]
    with machine_for(objects, program) as machine:
        sidecar = machine.container("gateway", "models")
        process, copy = sidecar.start(), whyserve.Repository(sidecar.paths["/models"])
        ready = sidecar.paths["/stage"] / "ready"
        eventually(lambda: "connection refused" in (sidecar.root / "log").read_text())
        assert not ready.exists()

        with running(serve, tmp_path / "log"):
            eventually(ready.exists)
            with whyserve.local(copy.root) as client:
                assert client.explain("linear", X[:1]).values.shape == (1, X.shape[1])
            whyserve.add_model(source, "linear", LinearRegression().fit(X, -Y), X)
            whyserve.Repository(source).promote("linear:2")

            def is_promoted():
                for number in copy.versions("linear"):
                    version = copy.open(f"linear:{number}")
                    assert all(map(version.read, version.manifest.files))
                return copy.open("linear").card.version == 2

            eventually(is_promoted)
            shutil.rmtree(source / "loans")
            eventually(lambda: copy.names() == ["linear", "network"])

        (sidecar.root / "log").write_text("")
        eventually(lambda: "connection refused" in (sidecar.root / "log").read_text())
        assert copy.open("linear").card.version == 2  # a store that is down removes nothing
        process.terminate()
        assert process.wait() == 0
