"""Load whose every answer is compared with that of a quiet run, while something is done to the server."""

import asyncio
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import grpc
import numpy as np

from whyserve.cli.inputs import read_inputs
from whyserve.client.load.channel import Line
from whyserve.client.load.figures import Point, judge
from whyserve.client.load.generator import Generator, Load
from whyserve.client.load.runner import prepare_streams
from whyserve.client.load.scenario import make_scenario
from whyserve.client.load.traffic import Stream
from whyserve.core.tensors import unpack
from whyserve.v1.inference_pb2 import PredictRequest

_REQUESTS = 24  # different ones in a workload


def _gist(response: Any) -> tuple[str, np.ndarray]:
    """The version that answered, and the numbers."""
    if "values" not in response.DESCRIPTOR.fields_by_name:
        return response.model, unpack(response.scores).ravel()
    return response.provenance.model, np.r_[unpack(response.values).ravel(), response.base_values, response.outputs]


class Traffic:
    """A scenario's explanations and predictions. Making one is the quiet run."""

    def __init__(self, address: str, **fields: Any) -> None:
        self.address, self.scenario = address, make_scenario({"warmup": 0, "seconds": 86_400, **fields})
        self.streams = prepare_streams(self.scenario, address, lambda card, names: read_inputs(card, names)[0])
        for stream in self.streams:
            del stream.requests[_REQUESTS:]
        self._quiet: dict[tuple[str, int, str], np.ndarray] = {}
        self.learn()

    def learn(self, version: str = "", twin: str = "") -> None:
        """Notes the answers, one call at a time and without the cache. A `twin` answers in place of a `version`."""
        line = Line(grpc, self.address, retries=True)
        with line.channel:
            for stream in self.streams:
                if version and not version.startswith(f"{stream.workload.model}:"):
                    continue
                for place in range(len(stream.requests)):
                    request = stream.missing(place) + PredictRequest(model=twin).SerializeToString()  # as all name it
                    served, numbers = _gist(line.call(stream.rpc, request, 120))
                    self._quiet[stream.workload.title, place, version or served] = numbers

    def vary_seeds(self, title: str) -> None:
        """Makes a workload's misses go through the cache and fill it. Its method must ignore the seed."""
        self.streams = [replace(one, new_seeds=True) if one.workload.title == title else one for one in self.streams]

    def is_right(self, stream: Stream, place: int, version: str, numbers: np.ndarray) -> bool:
        quiet = self._quiet.get((stream.workload.title, place, version))
        return quiet is not None and np.abs(numbers - quiet).max() <= 1e-5 * max(1, np.abs(quiet).max())

    @contextmanager
    def flowing(self, load: Load, address: str | None = None, **changes: Any) -> Iterator[Run]:
        """Runs during the block. On leaving it waits for the last call, and fails if any answer was wrong."""
        run = Run(self, changes)
        with ThreadPoolExecutor(1) as thread:
            samples = thread.submit(asyncio.run, run.generator.run(address or self.address, load))
            try:
                while not run.answered.wait(0.1) and not samples.done():
                    pass
                yield run
            finally:
                seconds = run.generator.now()
                run.generator.stop.set()
        run.samples = samples.result()
        run.point = judge(run.scenario.model_copy(update={"seconds": seconds}), load, run.samples)
        assert not run.wrong, f"these answers differ from the quiet run's: {dict(run.wrong)}"

    def measure(self, load: Load, seconds: float, warmup: float = 2, **changes: Any) -> Point:
        with self.flowing(load, warmup=warmup, **changes) as run:
            time.sleep(warmup + seconds)
        return run.point


class Run:
    point: Point
    samples: np.ndarray

    def __init__(self, traffic: Traffic, changes: dict[str, Any]) -> None:
        self._traffic, self.scenario = traffic, traffic.scenario.model_copy(update=changes)
        self.generator = Generator(self.scenario, traffic.streams, self._witness)
        self.answered = threading.Event()
        self.ids: list[str] = []
        self.versions: Counter[str] = Counter()
        self.wrong: Counter[str] = Counter()

    def _witness(self, stream: Stream, place: int, response: Any, request_id: str) -> None:
        version, numbers = _gist(response)
        self.ids.append(request_id)
        self.versions[version] += 1
        if not self._traffic.is_right(stream, place, version, numbers):
            self.wrong[stream.workload.title] += 1
        self.answered.set()

    def go_on(self, answers: int, seconds: float = 120) -> None:
        """Waits for so many more."""
        wanted, deadline = len(self.ids) + answers, time.monotonic() + seconds
        while len(self.ids) < wanted:
            assert time.monotonic() < deadline, "the server has stopped answering"
            time.sleep(0.02)
