"""The one way to start Ray.

A starting head asks cloud metadata addresses which cloud it is on, even with usage statistics
off, unless its home folder holds `ray_bootstrap_config.yaml`. So Ray runs in a child process
with a private home. `Head` is the parent's side. The child's is `start_alone` for one instance,
`join` for a cluster that runs already, and `main` for a node of a cluster.
"""

import contextlib
import ctypes
import json
import logging
import os
import random
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import psutil

from whyserve.core import limits

HOME_VARIABLE = "WHYSERVE_USER_HOME"
_BOOTSTRAP = "ray_bootstrap_config.yaml"
_PR_SET_CHILD_SUBREAPER = 36
_MARK = "WHYSERVE_RAY_HOME"
_NO_REPORTS = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9"}
_ONLY_LOOPBACK = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"
_STAY_LOCAL = {**_NO_REPORTS, _ONLY_LOOPBACK: "0"}
_PORTS = range(20_000, 32_000)
_OBJECT_STORE_BYTES = 256 * 2**20
# What every node needs, here and in the chart's pods.
RAY_ENVIRONMENT = {
    **_NO_REPORTS,
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_AUTH_MODE": "token",
    # Else every worker starts at 15 of 19, and the lower priorities of images and of jobs have no room below it.
    "RAY_worker_niceness": "0",
    # Together these halve the cost of a call through Serve.
    "RAY_SERVE_USE_GRPC_BY_DEFAULT": "1",
    "RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD": "0",
    "RAY_SERVE_RUN_ROUTER_IN_SEPARATE_LOOP": "0",
    # Ten times a second, as Serve has them, these are the largest part of an idle server's work.
    "RAY_SERVE_CONTROL_LOOP_INTERVAL_S": "0.25",
    "RAY_SERVE_METRICS_EXPORT_INTERVAL_MS": "5000",
    "RAY_SERVE_REPLICA_GRPC_MAX_MESSAGE_LENGTH": str(limits.MESSAGE_BYTES),
    "RAY_SERVE_GRPC_MAX_MESSAGE_SIZE": str(limits.MESSAGE_BYTES),
}


def free_port() -> int:
    """One that stays free until it is used, being below those that the kernel hands to Ray's many listeners."""
    for port in random.SystemRandom().choices(_PORTS, k=100):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError(f"no port is free from {_PORTS.start} to {_PORTS.stop}")


class Head:
    """A child process that runs `python -m module *arguments`, and all that it starts."""

    def __init__(self, module: str, arguments: Sequence[str], environment: Mapping[str, str]) -> None:
        # Ray's socket paths must stay under 108 bytes, which a long TMPDIR would break.
        self.home = Path(tempfile.mkdtemp(prefix="whyserve-", dir=None if len(tempfile.gettempdir()) < 16 else "/tmp"))
        (self.home / _BOOTSTRAP).write_text("{}\n")
        private = {"HOME": str(self.home), _MARK: str(self.home), HOME_VARIABLE: str(Path.home())}
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
        if sys.platform == "linux":  # adopt Ray's orphans, since a container may have no init to reap them
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        # Its own session, so that Ctrl-C reaches only the parent, which then stops things in order.
        self._process = subprocess.Popen(
            [sys.executable, "-m", module, *arguments],
            env={
                **inherited,
                **RAY_ENVIRONMENT,
                **_STAY_LOCAL,
                "RAY_AUTH_TOKEN": secrets.token_hex(32),
                **environment,
                **private,
            },
            stdin=subprocess.PIPE,
            stdout=2,
            start_new_session=True,
        )
        self._swept = False

    def __enter__(self) -> Head:
        return self

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def kill(self) -> None:
        if not self._swept:  # its session's number may be another's by the second time
            self._process.kill()
            self._process.communicate()
            _sweep(self.home, self._process.pid)
            self._swept = True

    def __exit__(self, *_: object) -> None:
        self.kill()


def _sweep(home: Path, session: int) -> None:
    """Ends every other process of this head, and removes its files. Nothing in them needs saving."""
    for _ in range(10):  # one may start another as it goes
        processes = _processes_of(session)
        if not processes:
            break
        for process in processes:
            with contextlib.suppress(psutil.Error):
                process.kill()
        shutil.rmtree(home, ignore_errors=True)  # early too: a head that sweeps may not outlive its cluster
        psutil.wait_procs(processes, timeout=0.2)
    shutil.rmtree(home, ignore_errors=True)


def _processes_of(session: int) -> list[psutil.Process]:
    """By session, since an orphan has lost its parent and a Ray worker rewrites its environment."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if process.pid != os.getpid() and os.getsid(process.pid) == session:
                found.append(process)
    return found


def _private_home() -> Path:
    """Refuses to go on outside a `Head`, and ends everything when the parent goes."""
    home = Path.home()
    if (
        os.environ.get(_MARK) != str(home)
        or not (home / _BOOTSTRAP).exists()
        or not _STAY_LOCAL.items() <= os.environ.items()
    ):
        raise SystemExit("Ray would call cloud metadata addresses from here; start it with `whyserve serve`")

    def follow_parent() -> None:
        os.read(0, 1)  # returns when the parent's end closes, also if it was killed
        _sweep(home, os.getpid())
        os._exit(0)

    threading.Thread(target=follow_parent, daemon=True).start()
    return home


def start_alone(cpus: int, gpus: int | None) -> None:
    """In a `Head`: starts a Ray of one node, and connects to it."""
    home = _private_home()
    import ray

    ray.init(
        address="local",
        num_cpus=cpus,
        num_gpus=gpus,  # None: as many as it finds
        object_store_memory=_OBJECT_STORE_BYTES,
        include_dashboard=False,
        logging_level=logging.ERROR,
        log_to_driver=False,  # replicas send their failures to the gateway's log
        _temp_dir=str(home),
    )
    logging.disable(logging.INFO)


def join(address: str) -> None:
    """In a `Head`: connects to a running cluster that this machine is a node of. It starts no node."""
    _private_home()
    if not address.startswith(("127.", "localhost:")):  # its workers must be able to answer this process
        del os.environ[_ONLY_LOOPBACK]
    import ray

    ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    logging.disable(logging.INFO)


@contextlib.contextmanager
def serve_on_ray(cpus: int, port: int, servicers: Sequence[str], gpus: int | None = 0) -> Iterator[Any]:
    """In a `Head`: starts Ray and Serve's gRPC ingress, yields `ray.serve`, and then serves until the parent goes."""
    start_alone(cpus, gpus)
    from ray import serve

    quiet = {"log_level": "WARNING", "enable_access_log": False}
    serve.start(
        http_options={"host": "127.0.0.1", "port": free_port()},
        grpc_options={"port": port, "grpc_servicer_functions": list(servicers), "enable_reflection": False},
        logging_config=quiet,
    )
    yield serve
    threading.Event().wait()


def start_node(environment: Mapping[str, str], head: bool, **parameters: Any) -> Head:
    """A node of a cluster on loopback. `parameters` are those of `ray start`, by Ray's names for them in Python."""
    return Head(__name__, [json.dumps({"head": head, **parameters})], environment)


def main() -> None:
    """Makes the node as `ray start` does. That command lets no worker join while Ray is held to loopback."""
    home = _private_home()
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    parameters = json.loads(sys.argv[1])
    head = parameters.pop("head")
    fixed = {"node_ip_address": "127.0.0.1", "temp_dir": str(home), "object_store_memory": _OBJECT_STORE_BYTES}
    node = Node(RayParams(**fixed, dashboard_agent_listen_port=0, **parameters), head=head, spawn_reaper=False)
    while not node.dead_processes():
        time.sleep(1)
    raise SystemExit(f"Ray's {node.dead_processes()[0][0]} stopped")


if __name__ == "__main__":
    main()
