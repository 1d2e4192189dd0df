"""A start that is refused or interrupted. served/test_whole_restart.py stops a server that runs."""

import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import psutil
import pytest

from servers import eventually, fill, have_ended
from whyserve.serving.background import serve_command


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    return fill(tmp_path_factory.mktemp("models"))


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "killed"])
def test_an_interrupted_start_leaves_no_process_or_file(repo, postgres, how):
    command = [*serve_command(repo), "--store", postgres.new_database()]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        parent = psutil.Process(process.pid)
        eventually(lambda: len(parent.children(recursive=True)) > 3)
        family, home = parent.children(recursive=True), Path(parent.children()[0].environ()["HOME"])
        assert (home / "ray_bootstrap_config.yaml").exists() and "hunter2" not in str(family[0].cmdline())
        os.killpg(process.pid, how)
        _, messages = process.communicate(timeout=60)
    if how == signal.SIGKILL:
        eventually(lambda: have_ended(family))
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
        (["--redis", "redis://127.0.0.1:6379?ssl_cert_reqs=none"], "ssl_cert_reqs"),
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
