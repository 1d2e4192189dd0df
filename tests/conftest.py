import gc
import itertools
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings

import whyserve
from loadtests.kserve_server import PEERS
from postgres import running_postgres

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
# A shell starts a background run with Ctrl-C ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
ROOT = Path(__file__).parents[1]
_names = itertools.count()


def missing(reason):
    """Outside CI, a test whose outside part is absent skips."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def program():
    def find(name):
        folders = ROOT / ".tools/bin", os.environ["PATH"], *Path("/usr/lib/postgresql").glob("*/bin")
        path = shutil.which(name, path=os.pathsep.join(map(str, folders)))
        return path or missing(f"{name} is not installed")

    return find


@pytest.fixture(scope="session")
def peers():
    """The Python that has KServe and Triton's client."""
    return PEERS if PEERS.exists() else missing("the peers are not installed; run `make peers`")


@pytest.fixture
def swipl(program, tmp_path):
    """Loads some Prolog text into SWI-Prolog, which must find no fault in it, and gives what a goal prints."""

    def run(text, goal):
        (file := tmp_path / "loaded.pl").write_text(text)
        command = [program("swipl"), "-q", "-g", goal, "-t", "halt", str(file)]
        done = subprocess.run(
            command,
            capture_output=True,
            text=True,
            cwd=tmp_path,
            stdin=subprocess.DEVNULL,
            env=os.environ | {"LC_ALL": "C.UTF-8"},
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.splitlines()

    return run


@pytest.fixture(scope="session")
def postgres(program):
    with running_postgres(program("initdb")) as server:
        yield server


@pytest.fixture(scope="session")
def public_data():
    folder = Path(os.environ.get("WHYSERVE_TEST_DATA", ROOT.parent / "shared/data"))
    return folder if folder.is_dir() else missing(f"the public test data is not in {folder}; set WHYSERVE_TEST_DATA")


@pytest.fixture
def page(program):
    """A page of Chromium that can reach only loopback. An error in its scripts fails the test."""
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=180_000)  # a first call may have to start a replica
    only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with (
        sync_playwright() as driver,
        driver.chromium.launch(executable_path=program("chromium"), args=[only_loopback]) as browser,
    ):
        opened, errors = browser.new_page(viewport={"width": 1440, "height": 860}), []
        opened.on("pageerror", lambda error: errors.append(error))
        yield opened
    assert not errors


@pytest.fixture
def repo(tmp_path):
    return tmp_path / "models"


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    """That of a new store."""
    sqlite = f"sqlite:///{tmp_path}/new folder/jobs.db"
    return sqlite if request.param == "sqlite" else request.getfixturevalue("postgres").new_database()


@pytest.fixture
def client(repo):
    with whyserve.local(repo) as opened:
        yield opened


@pytest.fixture
def add(repo):
    """Adds a model under a fresh name, and gives that name."""
    return lambda *arguments, **keywords: whyserve.add_model(repo, f"m{next(_names)}", *arguments, **keywords).name


def pytest_collection_finish():
    """Each full collection would walk all that the libraries hold, for a third of a second."""
    gc.freeze()
    gc.set_threshold(50_000)


def pytest_sessionfinish():
    gc.unfreeze()  # or extensions report their objects as leaks


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    """A folder's tests stay in one process, as a file's do, so that they can share a server."""
    from xdist.scheduler import LoadFileScheduling

    class ByFileOrFolder(LoadFileScheduling):
        def _split_scope(self, nodeid):
            return "/".join(super()._split_scope(nodeid).split("/")[:2])

    return ByFileOrFolder(config, log)


def pytest_generate_tests(metafunc):
    """A test that asks for `device` runs on the CPU with and without its own kernels, and on a GPU if there is one."""
    if "device" in metafunc.fixturenames:
        import torch

        metafunc.parametrize("device", ["cpu", "cpu-portable", *["cuda"] * torch.cuda.is_available()], indirect=True)


@pytest.fixture
def device(request, monkeypatch):
    """The portable path is the one that a GPU takes."""
    import torch

    monkeypatch.setenv("WHYSERVE_DEVICE", request.param.partition("-")[0])
    with torch.backends.mkldnn.flags(enabled=request.param != "cpu-portable", allow_tf32=None):
        yield request.param
