"""Spares a small request that keeps coming its decoding and the building of its response.

The cache is still asked every time: a response is reused only for the very same records.
"""

from dataclasses import dataclass
from itertools import count

import numpy as np
from cachetools import FIFOCache

from whyserve.gateway.calls import ExplainCall
from whyserve.v1.attribution_pb2 import ExplainResponse

_REQUESTS = 2048
_BYTES = 4096  # of a request and its records together
_ADMIT_ONE_IN = 16  # once it is full; else requests that never come again would pay for evicting each other


@dataclass(frozen=True)
class Repeat:
    call: ExplainCall
    engine: str
    records: bytes
    response: ExplainResponse

    def answers(self, records: np.ndarray, hits: list[bool], engine: str) -> bool:
        return all(hits) and engine == self.engine and records.tobytes() == self.records


class Repeats:
    """Requests that the cache answered whole, by their caller and their serialized form."""

    def __init__(self) -> None:
        self._known: FIFOCache[bytes, Repeat] = FIFOCache(_REQUESTS)
        self._offers = count()

    def clear(self) -> None:
        self._known = FIFOCache(_REQUESTS)

    def find(self, request: bytes) -> Repeat | None:
        return self._known.get(request)

    def remember(self, request: bytes, call: ExplainCall, records: np.ndarray, response: ExplainResponse) -> None:
        has_room = len(self._known) < _REQUESTS or not next(self._offers) % _ADMIT_ONE_IN
        if has_room and len(request) + records.nbytes < _BYTES:
            self._known[request] = Repeat(call, response.provenance.engine_version, records.tobytes(), response)
