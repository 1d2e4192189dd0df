"""Values that are built on first use."""

import threading
from collections.abc import Callable, Hashable
from typing import Any


class Once:
    """Builds each value once, however many threads ask, and never makes one wait for another's value."""

    def __init__(self, values: Any = None) -> None:
        self._values = {} if values is None else values
        self._building: dict[Hashable, threading.Lock] = {}
        self._lock = threading.Lock()

    def get[T](self, key: Hashable, build: Callable[[], T], keep: bool = True) -> T:
        if not keep:
            return build()
        with self._lock:
            if key in self._values:
                return self._values[key]
            building = self._building.setdefault(key, threading.Lock())
        with building:
            try:
                with self._lock:
                    if key in self._values:
                        return self._values[key]
                value = build()
                with self._lock:
                    self._values[key] = value
                return value
            finally:
                self._building.pop(key, None)
