"""Which calls may join a queue. The others are refused at once, so that those let in are answered in time.

A count alone cannot tell: 500 calls are a tenth of a second of one method, and an hour of another. So a busy queue
measures how fast it drains, and by Little's law holds only what it can answer within a given wait. That wait is half
of the caller's deadline. It drops to a second once more calls have come than gone for a while, which a burst, a fixed
number of callers, or the backlog after an outage never brings about.
"""

import math
import time
from collections import deque
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass

from whyserve.core import limits

patience: ContextVar[float | None] = ContextVar("patience", default=None)
"""The seconds that the current call had left when it arrived."""

_BUSY = limits.REPLICA_CALLS  # with fewer in it, a queue drains as fast as calls come, which says nothing
_ROUND_SECONDS = 0.5
_ROUNDS = 4  # of growth in a row make an overload
_GROWTH = 1.1
_CALM_SECONDS = 3.0  # after which it forgets; the next calls may be of another kind
_DEADLINE_SHARE = 0.5  # the rate varies, and Serve does not keep to the order of arrival
_OVERLOAD_WAIT = 1.0


@dataclass
class _Round:
    """A stretch of a busy queue's time."""

    started: float
    offered: int = 0
    left: int = 0
    answered: int = 0
    computing: float = 0.0
    seconds: float = 0.0


class Queue:
    """Counts one application's calls. They wait in Ray Serve, where its autoscaler sees them."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._calls = self._bytes = 0
        self._round: _Round | None = None
        self._rounds: deque[_Round] = deque(maxlen=_ROUNDS)
        self._busy_at = self._overloaded_until = -math.inf

    @property
    def short(self) -> bool:
        return self._calls < _BUSY

    def _room(self, wait: float, least: int, turns: int) -> float:
        """The calls that are answered within `wait`, but at least `turns` for each that is being computed."""
        rate = max(one.answered / one.seconds for one in self._rounds)  # the best, so that a stall does not count
        computing = max(one.computing / one.seconds for one in self._rounds)
        return max(least, rate * wait, turns * computing)

    def _fits(self, size: int, seconds: float | None, now: float) -> bool:
        if len(self._rounds) > 1:
            growing = len(self._rounds) == _ROUNDS and all(one.offered > _GROWTH * one.left for one in self._rounds)
            overloaded = growing or now < self._overloaded_until
            # Every replica's places stay full, or the autoscaler would see no need for more of them.
            if overloaded and self._calls >= self._room(_OVERLOAD_WAIT, _BUSY, limits.REPLICA_CALLS):
                self._overloaded_until = now + _CALM_SECONDS
                return False
            if seconds is not None and self._calls >= self._room(_DEADLINE_SHARE * seconds, 2, 2):
                return False
        return self._calls < limits.GATEWAY_CALLS and self._bytes + size <= limits.GATEWAY_BYTES

    def enter(self, size: int, seconds: float | None) -> bool:
        """Whether a call of `size` bytes, with so many `seconds` left, has a place. If so it must `leave`."""
        now = self._clock()
        if self._round and self.short and now - self._busy_at > _CALM_SECONDS:
            self._round = None
            self._rounds.clear()
        fits = self._fits(size, seconds, now)
        if fits:
            self._calls += 1
            self._bytes += size
        if not (fits and self.short):
            self._busy_at, self._round = now, self._round or _Round(now)
        if self._round:
            self._round.offered += 1
        return fits

    def computed(self, seconds: float) -> None:
        """Notes the time that a replica spent on one of its calls."""
        if self._round:
            self._round.computing += seconds

    def leave(self, size: int, answered: bool) -> None:
        if current := self._round:
            now = self._clock()
            if not self.short:
                self._busy_at = now
            current.left += 1
            current.answered += answered
            current.seconds = now - current.started
            # Slow calls end in waves, and a shorter round would take a wave for the rate.
            least = max(_ROUND_SECONDS, 2 * current.computing / max(current.answered, 1))
            if current.seconds >= least and current.left >= _BUSY:
                self._rounds.append(current)
                self._round = _Round(now)
        self._calls -= 1
        self._bytes -= size
