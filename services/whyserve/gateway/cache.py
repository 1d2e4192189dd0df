"""Explanations' records by key, in this process."""

import threading
from collections.abc import Sequence

import numpy as np
from cachetools import FIFOCache

_OVERHEAD = 300  # bytes that Python spends on an entry


class MemoryCache:
    """The oldest entries go first; unlike least-recently-used order, that costs a hit no bookkeeping."""

    def __init__(self, megabytes: int) -> None:
        self._entries: FIFOCache[bytes, bytes] = FIFOCache(megabytes * 2**20, lambda record: len(record) + _OVERHEAD)
        self._lock = threading.Lock()

    def read(self, keys: Sequence[bytes]) -> list[bytes | None]:
        with self._lock:
            return [self._entries.get(key) for key in keys]

    def clear(self) -> None:
        with self._lock:
            self._entries = FIFOCache(self._entries.maxsize, self._entries.getsizeof)

    def write(self, keys: Sequence[bytes], records: np.ndarray) -> None:
        if records.shape[1] * records.itemsize + _OVERHEAD <= self._entries.maxsize:
            with self._lock:
                self._entries.update(zip(keys, map(np.ndarray.tobytes, records), strict=True))


def assemble(found: Sequence[bytes | None], width: int, dtype: np.dtype) -> tuple[np.ndarray, list[bool]]:
    """Records with the hits filled in, and which rows those are. An entry of the wrong size is a miss."""
    blank = bytes(dtype.itemsize * width)
    hits = [entry is not None and len(entry) == len(blank) for entry in found]
    data = bytearray().join([entry if entry and hit else blank for entry, hit in zip(found, hits, strict=True)])
    return np.frombuffer(data, dtype).reshape(-1, width), hits
