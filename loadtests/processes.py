"""A server's processes, and what they hold."""

import contextlib
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil

Usage = dict[str, np.ndarray]
"""Megabytes and open files, for each kind of process."""


def family(pid: int, words: str = "") -> list[psutil.Process]:
    """A process and its descendants, as far as their command lines hold the `words`."""
    found = []
    for process in (parent := psutil.Process(pid), *parent.children(recursive=True)):
        try:
            found += [process] * (words in " ".join(process.cmdline()))
        except psutil.NoSuchProcess:
            continue
    return found


def _kind(process: psutil.Process, gateway: int) -> str:
    title = " ".join(process.cmdline())
    if replica := re.search(r"ServeReplica:([\w-]+)", title):
        return f"{replica[1]} replica"
    return "gateway" if process.pid == gateway else "Serve's proxy" if "ProxyActor" in title else "the rest of Ray"


def usage(gateway: int) -> Usage:
    """Memory is the anonymous part, resident or swapped, since the kernel drops and reloads files' pages at will."""
    found: Usage = defaultdict(lambda: np.zeros(2))
    for process in family(gateway):
        with contextlib.suppress(psutil.Error, OSError):
            sizes = re.findall(r"(?:RssAnon|VmSwap):\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            found[_kind(process, gateway)] += sum(map(int, sizes)) * 1024 / 1e6, process.num_fds()
    return found


@contextlib.contextmanager
def apart(gateway: int) -> Iterator[None]:
    """Gives Ray the last core, and the gateway and this process the others, as if they had a machine of their own."""
    cores = sorted(os.sched_getaffinity(0))

    def pin(own: list[int], others: list[int]) -> None:
        for one in family(os.getpid()):
            with contextlib.suppress(psutil.Error, ProcessLookupError):
                for thread in one.threads():
                    os.sched_setaffinity(thread.id, others if one.pid in (gateway, os.getpid()) else own)

    pin(cores[-1:], cores[:-1])
    try:
        yield
    finally:
        pin(cores, cores)
