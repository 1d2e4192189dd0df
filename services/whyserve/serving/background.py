"""`whyserve serve` as a child process, for the demo, the tests and the benchmarks."""

import re
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike

from whyserve.core.errors import Unavailable


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[str]
    grpc: str
    http: str


def serve_command(repo: str | PathLike[str]) -> list[str]:
    ports = ["--grpc", "127.0.0.1:0", "--http", "127.0.0.1:0"]
    return [sys.executable, "-m", "whyserve", "serve", "--repo", str(repo), *ports]


@contextmanager
def running_server(repo: str | PathLike[str], *options: str, wrapper: Sequence[str] = ()) -> Iterator[Server]:
    """A ready server on free loopback ports. `wrapper` is a command to run it under."""
    with subprocess.Popen([*wrapper, *serve_command(repo), *options], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout is not None
            addresses = re.search(r"gRPC on (\S+), HTTP on (\S+)", process.stdout.readline())
            if addresses is None:
                raise Unavailable("SERVER_FAILED", "the server did not start; its messages are above")
            yield Server(process, *addresses.groups())
        finally:
            process.send_signal(signal.SIGTERM)
            process.wait()
