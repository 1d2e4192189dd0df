"""Settings that follow their files, so that keys and certificates change without a restart."""

import logging
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from whyserve.core.errors import WhyserveError, cannot_read

_FRESH = 1.0  # seconds
log = logging.getLogger(__name__)


def read(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise cannot_read(file, error) from None


class Watched[T]:
    """`load` gets the files' contents. If a change cannot be loaded, what was last loaded stays."""

    def __init__(self, files: Sequence[Path], load: Callable[..., T]) -> None:
        self._files, self._load = files, load
        self._contents = list(map(read, files))
        self._value, self._checked, self._problem = load(*self._contents), time.monotonic(), ""

    def get(self) -> T:
        if (now := time.monotonic()) - self._checked > _FRESH:
            self._checked = now
            try:
                if (contents := list(map(read, self._files))) != self._contents:
                    self._value, self._contents = self._load(*contents), contents
                self._problem = ""
            except WhyserveError as error:
                if error.message != self._problem:
                    log.error("%s; the earlier settings stay in force", error.message)
                self._problem = error.message
        return self._value
