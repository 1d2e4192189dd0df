"""One call, from its headers to its record."""

import asyncio
import os
import re
import time
from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import unquote

from whyserve.core import limits, tracing
from whyserve.core.api import REQUEST_HEADER, SUBJECT_HEADER
from whyserve.core.errors import InvalidArgument, quote
from whyserve.gateway.access.callers import ANYONE
from whyserve.gateway.calls import Call
from whyserve.store.origin import Origin, subject_hash

_ID = re.compile(r"[A-Za-z0-9._:-]{1,64}")
_LARGE = 2**16  # bytes


def require_id(given: str, field: str) -> str:
    if not _ID.fullmatch(given):
        message = f"{field}: expected up to 64 letters, digits, '.', '_', ':' and '-'; got {quote(given)}"
        raise InvalidArgument("INVALID_PARAMETER", message, field)
    return given


class Visit:
    def __init__(self, rpc: str, headers: Iterable[tuple[str, Any]]) -> None:
        self.rpc, self.started, self._pairs = rpc, time.time(), tuple(headers)
        self.headers = dict(self._pairs)
        self.authorization, self.trace = self.headers.get("authorization"), self.headers.get(tracing.HEADER, "")
        self.id, self.caller = os.urandom(16).hex(), ANYONE
        self.subject_hashes: list[str] = []
        self.request: Any = None
        self.large = False
        """Whether reading the request, or writing the response, would hold up the event loop."""
        self.calls: list[Call] = []
        """Those that it was answered through."""
        self.hits = 0
        """Inputs that the cache answered."""
        self.recorded = False

    def read_labels(self) -> None:
        if REQUEST_HEADER in self.headers:
            self.id = require_id(self.headers[REQUEST_HEADER], REQUEST_HEADER)
        if SUBJECT_HEADER in self.headers:
            # A proxy may join repeated headers with commas.
            given = [one.strip() for name, value in self._pairs if name == SUBJECT_HEADER for one in value.split(",")]
            limits.require_at_most(len(given), limits.SUBJECTS, "subjects", "split the batch", SUBJECT_HEADER)
            self.subject_hashes = list({subject_hash(unquote(one)): None for one in given if one})

    def note_size(self, size: int) -> None:
        self.large = self.large or size > _LARGE

    async def run[T](self, function: Callable[[], T]) -> T:
        """Off the event loop, if it would hold that up."""
        return await asyncio.to_thread(function) if self.large else function()

    def through[C: Call](self, call: C) -> C:
        call.caller = self.caller.name
        self.calls.append(call)
        return call

    @property
    def origin(self) -> Origin:
        return Origin(self.id, self.subject_hashes, self.caller.name, "admin" in self.caller.roles)
