"""Spares a small request that keeps coming its decoding and the building of its response.

The cache is still asked every time: a response is reused only for the very same records.
"""

from dataclasses import dataclass

import numpy as np
from cachetools import FIFOCache

from whyserve.gateway.calls import ExplainCall
from whyserve.v1.attribution_pb2 import ExplainResponse

_REQUESTS = 2048
_BYTES = 4096  # of a request and its records together


@dataclass(frozen=True)
class Repeat:
    call: ExplainCall
    engine: str
    records: bytes
    response: ExplainResponse

    def answers(self, records: np.ndarray, hits: list[bool], engine: str) -> bool:
        return all(hits) and engine == self.engine and records.tobytes() == self.records


class Repeats:
    """Requests that the cache answered whole, by their serialized form."""

    def __init__(self) -> None:
        self._known: FIFOCache[bytes, Repeat] = FIFOCache(_REQUESTS)

    def find(self, request: bytes) -> Repeat | None:
        return self._known.get(request)

    def remember(self, request: bytes, call: ExplainCall, records: np.ndarray, response: ExplainResponse) -> None:
        if len(request) + records.nbytes < _BYTES:
            self._known[request] = Repeat(call, response.provenance.engine_version, records.tobytes(), response)
