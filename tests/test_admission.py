"""The gateway's queue in front of simulated replicas, on a simulated clock."""

import heapq
from collections import deque
from dataclasses import dataclass, field
from random import Random

import numpy as np
import pytest

from whyserve.core import limits
from whyserve.gateway.admission import Queue


@dataclass
class Simulation:
    """Each replica works on one call at a time, oldest first, and drops it when its deadline passes."""

    cost: float = 0.02
    replicas: int = 1
    deadline: float | None = None
    down: tuple[float, float] = (0, 0)
    now: float = 0.0
    answers: list = field(default_factory=list)
    refusals: list = field(default_factory=list)

    def __post_init__(self):
        self.queue, self._free, self._leaving = Queue(lambda: self.now), [0.0] * self.replicas, []

    def _arrive(self):
        if not self.queue.enter(1, self.deadline):
            self.refusals.append(self.now)
            return
        start, expiry = max(self.now, heapq.heappop(self._free)), self.now + (self.deadline or np.inf)
        end = (self.down[1] if self.down[0] <= start < self.down[1] else start) + self.cost
        heapq.heappush(self._free, max(start, min(end, expiry)))
        heapq.heappush(self._leaving, (min(end, expiry), end <= expiry, self.now))

    def run(self, arrivals, again_until=0):
        """Until `again_until`, each call that leaves is followed by another."""
        arrivals = deque(arrivals)
        while arrivals or self._leaving:
            if arrivals and (not self._leaving or arrivals[0] < self._leaving[0][0]):
                self.now = arrivals.popleft()
                self._arrive()
                continue
            self.now, answered, came = heapq.heappop(self._leaving)
            if answered:
                self.queue.computed(self.cost)
                self.answers.append((self.now, self.now - came))
            self.queue.leave(1, answered)
            if self.now < again_until:
                self._arrive()
        return self

    def latencies(self, start, stop):
        return np.array([latency for at, latency in self.answers if start <= at < stop])


def poisson(rate, seconds):
    random = Random(0)
    return sorted(random.uniform(0, seconds) for _ in range(int(rate * seconds)))


@pytest.mark.parametrize("deadline", [None, 0.2, 1, 5, 30])
@pytest.mark.parametrize("times", [1.5, 10])
def test_under_overload_goodput_holds_and_the_wait_is_short(deadline, times):
    latencies = Simulation(deadline=deadline).run(poisson(50 * times, 40)).latencies(20, 40)
    assert len(latencies) > 0.95 * 50 * 20 and latencies.max() < 1.2


@pytest.mark.parametrize("deadline", [None, 12])
def test_slow_calls_keep_many_replicas_busy(deadline):
    simulation = Simulation(cost=5, replicas=40, deadline=deadline).run(poisson(80, 200))
    assert len(simulation.latencies(100, 200)) > 0.9 * 8 * 100


def test_calls_that_use_most_of_their_deadline_are_not_refused_while_replicas_are_free():
    assert not Simulation(cost=0.9, replicas=100, deadline=1).run(poisson(60, 30)).refusals


def test_a_burst_and_a_fixed_number_of_callers_are_not_refused():
    assert not Simulation().run(np.linspace(0, 1, 500)).refusals
    assert not Simulation(deadline=30).run([0] * 300, again_until=60).refusals


def test_the_backlog_of_an_outage_is_not_refused():
    simulation = Simulation(deadline=30, down=(5, 15)).run(poisson(35, 60))
    assert not simulation.refusals and len(simulation.answers) == 35 * 60


def test_an_overload_is_forgotten():
    simulation = Simulation().run([*poisson(500, 20), *[30] * 400])
    assert simulation.refusals and max(simulation.refusals) < 20


def test_calls_and_bytes_are_bounded():
    queue = Queue()
    assert sum(queue.enter(1, None) for _ in range(1000)) == limits.GATEWAY_CALLS
    queue, third = Queue(), limits.GATEWAY_BYTES // 3
    assert [queue.enter(third, None) for _ in range(4)] == [True, True, True, False]
    queue.leave(third, True)
    assert queue.enter(third, None)
