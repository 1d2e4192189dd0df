"""`whyserve serve` or `whyserve gateway` as a child process, for the demo, the tests and the benchmarks."""

import os
import re
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from os import PathLike
from typing import IO, Any

from whyserve.core.defaults import SECRET_VARIABLE
from whyserve.core.errors import Unavailable


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[str]
    grpc: str
    http: str


def serve_command(repo: str | PathLike[str], command: str = "serve") -> list[str]:
    ports = ["--grpc", "127.0.0.1:0", "--http", "127.0.0.1:0"]
    return [sys.executable, "-m", "whyserve", command, "--repo", str(repo), *ports]


@contextmanager
def _running(
    command: Sequence[str], environment: Mapping[str, str] = {}, log: IO[Any] | None = None
) -> Iterator[Server]:
    variables = {**os.environ, **environment}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True, env=variables) as process:
        try:
            assert process.stdout is not None
            addresses = re.search(r"gRPC on (\S+), HTTP on (\S+)", process.stdout.readline())
            if addresses is None:
                raise Unavailable("SERVER_FAILED", "the server did not start; its messages are above")
            yield Server(process, *addresses.groups())
        finally:
            process.send_signal(signal.SIGTERM)
            process.wait()


def running_server(
    repo: str | PathLike[str], *options: str, wrapper: Sequence[str] = (), **more: Any
) -> AbstractContextManager[Server]:
    """A ready server on free loopback ports. `wrapper` is a command to run it under.

    Further keywords are more variables, as `environment`, and an open file for its `log`.
    """
    return _running([*wrapper, *serve_command(repo), *options], **more)


def running_gateway(
    repo: str | PathLike[str],
    backend: str,
    secret: str,
    *options: Any,
    environment: Mapping[str, str] = {},
    **more: Any,
) -> AbstractContextManager[Server]:
    """The same for a gateway alone, in front of running services."""
    command = [*serve_command(repo, "gateway"), "--backend", backend, *map(str, options)]
    return _running(command, {SECRET_VARIABLE: secret, **environment}, **more)
