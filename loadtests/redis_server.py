"""A real Redis on loopback, for the tests and the benchmarks."""

import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import redis

from whyserve.serving.launcher import free_port


@contextmanager
def running_redis(
    program: str = "redis-server", port: int | None = None, options: Sequence[object] = ()
) -> Iterator[tuple[str, subprocess.Popen[bytes]]]:
    """Its URL and its process."""
    port = port or free_port()
    command = [program, "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--appendonly", "no"]
    with subprocess.Popen([*command, *map(str, options)], stdout=subprocess.DEVNULL) as process:
        try:
            for _ in range(100):
                try:
                    redis.Redis("127.0.0.1", port).ping()
                    break
                except redis.ConnectionError:
                    time.sleep(0.05)
            yield f"redis://127.0.0.1:{port}", process
        finally:
            process.kill()
