"""The shared server is killed, so this file comes last. The one that follows it is watched from start to end."""

import shutil
import signal
import time
from pathlib import Path

import psutil
import pytest
import torch

import whyserve
from networks import reader, tokenizer
from servers import QUICK, SOME_SECONDS, X, at_work, descendants, eventually, have_ended
from traces import assert_only_loopback, tracer
from whyserve.serving.background import running_server

TELEMETRY_SECONDS = 12  # how long onnxruntime waits before it sends any


def test_jobs_outlive_a_server_and_the_next_stays_on_loopback_and_leaves_nothing(
    cluster, repo, program, tmp_path, monkeypatch
):
    with whyserve.connect(cluster.grpc) as client:
        at_work(cluster, running := client.robustness(**SOME_SECONDS))
        waiting, family = client.robustness(**QUICK), descendants(cluster)
    cluster.process.kill()
    eventually(lambda: have_ended(family))

    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")  # the server must set it itself
    for name in ("network", "linear"):
        shutil.copytree(repo / name, tmp_path / "models" / name)
    # Ray is told of a GPU whether or not there is one. It goes to attribution, so inference has none.
    options = "--store", f"sqlite:///{repo}/.store.sqlite", "--gpus", "1", "--gpu-share", "1", "--max-replicas", "1"
    with (
        (tmp_path / "log").open("w") as log,
        running_server(tmp_path / "models", *options, wrapper=tracer(program, tmp_path / "calls"), log=log) as server,
        whyserve.connect(server.grpc) as client,
    ):
        client.predict("network", X[:1])
        quiet_until = time.monotonic() + TELEMETRY_SECONDS
        assert [client.job(job.id).result(120).check("emr1").passed for job in (waiting, running)] == [True, True]
        client.explain("network", X[:1], engine="reference", verify=True)
        whyserve.add_model(tmp_path / "models", "reader", reader(), preprocessing=tokenizer())
        assert client.predict("reader", "a film").labels
        if torch.cuda.is_available():
            assert client.explain("reader", "a film").tokens == [["a", "film"]]
        else:
            with pytest.raises(whyserve.FailedPrecondition, match=r"can use only cpu.*--gpus 0"):
                client.explain("reader", "a film")
        time.sleep(max(quiet_until - time.monotonic(), 0))
        (traced,) = psutil.Process(server.process.pid).children()
        family, home = traced.children(recursive=True), Path(traced.children()[0].environ()["HOME"])
        traced.send_signal(signal.SIGINT)
        assert server.process.wait(60) == 0
    assert not any(one.is_running() for one in family) and not home.exists()
    assert "Traceback" not in (tmp_path / "log").read_text()
    assert_only_loopback(tmp_path / "calls")
