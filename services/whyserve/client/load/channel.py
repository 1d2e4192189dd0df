"""Calls with requests that are already serialized, so that the generator spends little on each."""

from typing import Any

from whyserve.client.access import Access
from whyserve.client.remote import CHANNEL_OPTIONS, callables
from whyserve.core.api import REQUEST_HEADER


class Line:
    """`module` is `grpc` or `grpc.aio`."""

    def __init__(self, module: Any, address: str, retries: bool) -> None:
        access = Access()
        self.channel = access.channel(module, address, (*CHANNEL_OPTIONS, ("grpc.enable_retries", int(retries))))
        self._calls, self._metadata = callables(self.channel), access.metadata

    def call(self, name: str, request: bytes, timeout: float, request_id: str = "") -> Any:
        metadata = (*self._metadata, (REQUEST_HEADER, request_id)) if request_id else self._metadata
        return self._calls[name](request, timeout=timeout, metadata=metadata)
