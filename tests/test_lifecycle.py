"""Starting and stopping the server."""

import os
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

import psutil
import pytest

import whyserve
from networks import reader, tokenizer
from servers import X, eventually, fill
from traces import assert_only_loopback, tracer
from whyserve.serving.background import running_server, serve_command


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    return fill(tmp_path_factory.mktemp("models"))


def test_the_server_connects_to_nothing_but_loopback(program, tmp_path, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")  # the server must set it itself
    repo = fill(tmp_path / "models")
    whyserve.add_model(repo, "reader", reader(), preprocessing=tokenizer())
    log = tmp_path / "calls"
    with running_server(repo, wrapper=tracer(program, log)) as server, whyserve.connect(server.grpc) as client:
        client.predict("network", X[:1]), client.explain("network", X[:1], engine="reference")
        client.predict("reader", "a film"), client.explain("reader", "a film", engine="reference")
        client.explain("network", X[:1], verify=True), client.robustness("network", X[:10], checks=["emr1"]).result()
        time.sleep(12)  # as long as onnxruntime waits before it sends its telemetry
        psutil.Process(server.process.pid).children()[0].terminate()
        server.process.wait()
    assert_only_loopback(log)


@pytest.mark.parametrize("how", ["Ctrl-C", "Ctrl-C while starting", "killed while starting"])
def test_no_process_or_file_is_left(repo, how):
    command = serve_command(repo)
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        parent = psutil.Process(process.pid)
        if "starting" in how:
            eventually(lambda: len(parent.children(recursive=True)) > 3)
        else:
            assert "ready" in process.stdout.readline()
        family, home = parent.children(recursive=True), Path(parent.children()[0].environ()["HOME"])
        assert (home / "ray_bootstrap_config.yaml").exists()
        os.killpg(process.pid, signal.SIGKILL if "killed" in how else signal.SIGINT)
        _, messages = process.communicate(timeout=60)
    if "killed" in how:  # tests/test_batch.py kills a Ray that has started
        eventually(lambda: all(not child.is_running() or child.status() == "zombie" for child in family))
    else:
        assert (process.returncode, messages) == (0, "") and not any(child.is_running() for child in family)
    assert not home.exists()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--grpc", "0.0.0.0:0"], "not on loopback"),
        (["--http", "[::]:0"], "not on loopback"),
        (["--grpc", "50051"], "HOST:PORT"),
        (["--grpc", "127.0.0.1:{taken}"], "cannot listen"),
        (["--http", "127.0.0.1:{taken}"], "cannot listen"),
        (["--redis", "127.0.0.1:6379"], "redis://"),
        (["--store", "jobs.db"], "sqlite:///PATH"),
        (["--repo", "nowhere"], "no repository"),
    ],
)
def test_bad_options_are_refused_before_ray_starts(repo, options, words):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        options = [option.format(taken=taken.getsockname()[1]) for option in options]
        command = serve_command(repo)
        done = subprocess.run([*command, *options], capture_output=True, text=True, timeout=60)
    assert done.returncode == 1 and words in done.stderr and "Traceback" not in done.stderr


def test_only_the_launcher_starts_ray():
    root = Path(__file__).parents[1]
    starters = [
        file.name
        for folder in ("services", "tests", "loadtests", "deploy")
        for file in (root / folder).rglob("*.py")
        if re.search(
            r'^\s*(ray\.init|serve\.start)\(|\bRayParams\(|"ray",\s+"start"|ray\.cluster_utils\b',
            file.read_text(),
            re.MULTILINE,
        )
    ]
    assert starters == ["launcher.py"]
