"""A repository on a real S3-compatible server."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import fsspec
import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

import whyserve
from object_store import running_s3
from servers import FRAME, X, Y, eventually, hop
from whyserve.serving.background import running_gateway

LINEAR = LinearRegression().fit(X, Y)


@pytest.fixture(scope="module")
def s3(program, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        with running_s3(program("weed"), tmp_path_factory.mktemp("s3")) as (process, variables):
            for name, value in variables.items():
                patch.setenv(name, value)
            yield process


@pytest.fixture
def machine(s3, monkeypatch, tmp_path):
    """Each name has a mirror of its own."""

    def move_to(name):
        monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / name))

    move_to("first")
    return move_to


def test_versions_are_added_promoted_and_read_elsewhere(machine):
    url = "s3://models/life cycle"
    whyserve.add_model(url, "m", LINEAR, X)
    whyserve.add_model(url, "m", LinearRegression().fit(X, -Y), X)
    whyserve.Repository(url).promote("m:2")
    machine("second")
    with whyserve.local(url) as client:
        np.testing.assert_allclose(client.predict("m", X).labels, -LINEAR.predict(X), atol=1e-9)
        assert client.robustness("m", X[:20], ["shap"], ["emr1"]).result().checks
    assert whyserve.Repository(url).rollback("m").ref == "m:1"
    machine("first")
    assert whyserve.Repository(url).history("m") == [1]


def test_writers_at_once_lose_no_version(machine):
    with ThreadPoolExecutor(4) as threads:
        cards = list(
            threads.map(lambda count: whyserve.add_model("s3://models/race", "m", LINEAR, X[:count]), range(5, 9))
        )
    machine("second")
    repository = whyserve.Repository("s3://models/race")
    assert sorted(card.version for card in cards) == repository.versions("m") == [1, 2, 3, 4]
    assert [repository.open(card.ref).card.reference_rows for card in cards] == [5, 6, 7, 8]


def test_a_changed_object_is_refused_until_it_is_restored(machine):
    whyserve.add_model(url := "s3://models/damage", "m", LINEAR, X)
    files, path = fsspec.filesystem("s3"), f"{url}/m/1/weights.safetensors"
    content = files.cat_file(path)
    files.pipe_file(path, content + b" ")
    with whyserve.local(url) as client:
        with pytest.raises(whyserve.FailedPrecondition, match="has changed since"):
            client.predict("m", X[:1])
        files.pipe_file(path, content)
        assert len(client.predict("m", X[:1])) == 1


def test_mistakes_are_named_and_no_metadata_address_is_asked(machine):
    with pytest.raises(whyserve.NotFound, match="does not exist"):
        whyserve.add_model("s3://absent/a", "m", LINEAR, X)
    # Should the guard fail, botocore would go to this closed port on loopback, and log that.
    variables = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("AWS_SECRET", "AWS_ACCESS", "AWS_EC2"))
    }
    script = "import logging, whyserve; logging.basicConfig(level=10); whyserve.Repository('s3://models/a').names()"
    variables["AWS_EC2_METADATA_SERVICE_ENDPOINT"] = "http://127.0.0.1:9"
    done = subprocess.run([sys.executable, "-c", script], env=variables, capture_output=True, text=True)
    assert "check its address and credentials" in done.stderr and "127.0.0.1:9/latest" not in done.stderr


def test_a_gateway_follows_a_copied_folder_and_outlasts_an_outage(machine, s3, cluster, served_repo):
    files, url = fsspec.filesystem("s3"), "s3://models/served"
    files.put(str(served_repo / "loans"), f"{url}/loans", recursive=True)
    with running_gateway(url, *hop(cluster)) as server, whyserve.connect(server.grpc) as client:
        assert len(client.explain("loans", FRAME[:1])) == 1
        files.put(str(served_repo / "linear"), f"{url}/linear", recursive=True)
        eventually(lambda: len(client.models()) == 2, 20)
        s3.kill()
        assert len(client.explain("linear", X[:1])) == 1
    with pytest.raises(whyserve.Unavailable, match="cannot be reached"):
        whyserve.Repository(url).names()
