"""One request's computation: whether it is still wanted, and the threads that it may use."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from whyserve.core.errors import Cancelled, DeadlineExceeded

Tell = Callable[[float, str], None]
"""Takes a job's progress, from 0 to 1, and its stage."""

CORES = os.process_cpu_count() or 1
THREADS = max(1, int(os.environ.get("WHYSERVE_THREADS") or min(CORES, 4)))
_helpers = ThreadPoolExecutor(max(THREADS - 1, 1), "whyserve-helper")
_busy: set[int] = set()  # threads at work in `each`; with every core taken, a helper would only add hand-overs


class Work:
    """Engines call `check` between short steps, so that a caller who leaves stops the work."""

    def __init__(self, timeout: float | None = None) -> None:
        self._deadline = None if timeout is None else time.monotonic() + timeout
        self._cancelled = False
        self.evaluations = 0
        self.seconds_elsewhere = 0.0
        """Spent on a device's threads, which the caller's own processor time does not show."""

    def __enter__(self) -> Work:
        return self

    def __exit__(self, *_: object) -> None:
        """Stops the helper threads too, if the caller leaves early, as on Ctrl-C."""
        self.cancel()

    def cancel(self) -> None:
        self._cancelled = True

    def check(self) -> None:
        if self._cancelled:
            raise Cancelled("CANCELLED", "the call was cancelled")
        if self._deadline is not None and time.monotonic() > self._deadline:
            raise DeadlineExceeded("DEADLINE_EXCEEDED", "the deadline passed before the answer was ready")

    def spend(self, evaluations: int) -> None:
        """Counts inputs that the model is about to be run on."""
        self.check()
        self.evaluations += evaluations

    def each[T](self, step: Callable[[T], object], items: Sequence[T]) -> None:
        """Runs `step` on every item, in this thread and in any helper that is idle.

        It never waits for a busy helper to start, so calls may nest.
        """
        pending = iter(items)

        def drain() -> None:
            nested = (thread := threading.get_ident()) in _busy
            _busy.add(thread)
            try:
                for item in pending:
                    self.check()
                    step(item)
            finally:
                if not nested:
                    _busy.discard(thread)
                for _ in pending:  # after a failure, leave the other threads nothing to take
                    pass

        helpers = [
            _helpers.submit(drain) for _ in range(min(THREADS - len(_busy - {threading.get_ident()}), len(items)) - 1)
        ]
        try:
            drain()
        finally:
            started = [helper for helper in helpers if not helper.cancel()]
        for helper in started:
            helper.result()


def spans(count: int, size: int) -> list[slice]:
    """`range(count)` in nearly equal pieces of at most `size`."""
    pieces = -(-count // max(size, 1))
    return [slice(count * piece // pieces, count * (piece + 1) // pieces) for piece in range(pieces)]
