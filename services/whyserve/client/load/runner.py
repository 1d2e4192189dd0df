"""Runs a scenario against a server."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import grpc

from whyserve.client.load.channel import Line
from whyserve.client.load.figures import Point, judge
from whyserve.client.load.generator import Generator, Load
from whyserve.client.load.scenario import Scenario
from whyserve.client.load.search import highest_rate
from whyserve.client.load.traffic import Read, Stream, prepare
from whyserve.core.status import from_rpc_error

_CALLERS = 8  # where a scenario names no load
_START_RATE = 10.0
_SEARCH_ERRORS = 0.01  # or a server that refuses most calls would pass by the latency of the rest
_LEAST_CALLS = 5  # in a search's run
_FIRST_CALL_SECONDS = 120  # it may have to start a replica


@dataclass(frozen=True)
class Report:
    passed: bool
    highest_rate: float | None
    """What a search found."""
    points: list[Point]


def prepare_streams(scenario: Scenario, address: str, read: Read) -> list[Stream]:
    line = Line(grpc, address, retries=True)
    with line.channel:

        def ask(name: str, request: bytes) -> Any:
            try:
                return line.call(name, request, max(scenario.timeout, _FIRST_CALL_SECONDS))
            except grpc.RpcError as failure:
                raise from_rpc_error(failure, address) from None

        return prepare(scenario, ask, read)


def run(scenario: Scenario, address: str, read: Read, tell: Callable[[Point], object] = lambda _: None) -> Report:
    """`tell` is given each point as it is measured."""
    if scenario.search and scenario.thresholds.errors is None:
        thresholds = scenario.thresholds.model_copy(update={"errors": _SEARCH_ERRORS})
        scenario = scenario.model_copy(update={"thresholds": thresholds})
    streams, points = prepare_streams(scenario, address, read), []

    def holds(load: Load) -> bool:
        try:
            samples = asyncio.run(Generator(scenario, streams).run(address, load))
        except grpc.RpcError as failure:
            raise from_rpc_error(failure, address) from None
        points.append(point := judge(scenario, load, samples))
        tell(point)
        return not point.missed

    if scenario.search:
        least = _LEAST_CALLS / scenario.seconds
        start = scenario.rate[0] if scenario.rate else max(_START_RATE, least)
        found = highest_rate(lambda rate: holds(Load(rate)), start, least)
        return Report(found is not None, found, points)
    loads = [Load(rate) for rate in scenario.rate] or [Load(callers=count) for count in scenario.callers or [_CALLERS]]
    held = [holds(load) for load in loads]
    return Report(all(held), None, points)
