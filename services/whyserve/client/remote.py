"""The clients' gRPC channel."""

from collections.abc import Generator, Sequence
from typing import Any
from urllib.parse import quote

import grpc
from google.protobuf import message_factory

from whyserve.client.access import Access
from whyserve.client.requests import serialize
from whyserve.client.retries import RETRY_OPTIONS
from whyserve.client.sync import Client, Reply
from whyserve.core import limits
from whyserve.core.api import DESCRIPTORS, SUBJECT_HEADER
from whyserve.core.defaults import GRPC_ADDRESS
from whyserve.core.status import from_rpc_error, request_id_in

CHANNEL_OPTIONS = (*limits.GRPC_OPTIONS, *RETRY_OPTIONS, ("grpc.enable_http_proxy", 0))


def callables(channel: Any) -> dict[str, Any]:
    """Each call by name. It takes a serialized request."""
    return {
        method.name: (channel.unary_stream if method.server_streaming else channel.unary_unary)(
            f"/{service.full_name}/{method.name}",
            response_deserializer=message_factory.GetMessageClass(method.output_type).FromString,
        )
        for service in DESCRIPTORS.values()
        for method in service.methods
    }


def headers(access: Access, subjects: Sequence[str]) -> tuple[tuple[str, str], ...]:
    return (*access.metadata, *((SUBJECT_HEADER, quote(subject, safe="")) for subject in subjects))


class _Channel:
    def __init__(self, address: str, access: Access) -> None:
        self._address, self._access, self._channel = address, access, access.channel(grpc, address, CHANNEL_OPTIONS)
        self._calls = callables(self._channel)

    def call(self, name: str, request: Any, timeout: float | None, subjects: Sequence[str] = ()) -> Reply:
        try:
            response, call = self._calls[name].with_call(serialize(request), timeout, headers(self._access, subjects))
        except grpc.RpcError as failure:
            raise from_rpc_error(failure, self._address) from None
        return response, request_id_in(call.trailing_metadata())

    def stream(self, name: str, request: Any, timeout: float | None, subjects: Sequence[str]) -> Generator[Reply]:
        call = self._calls[name](serialize(request), timeout, headers(self._access, subjects))
        try:
            for message in call:
                yield message, request_id_in(call.initial_metadata())
        except grpc.RpcError as failure:
            raise from_rpc_error(failure, self._address) from None
        finally:
            call.cancel()

    def close(self) -> None:
        self._channel.close()


def connect(address: str = GRPC_ADDRESS, timeout: float | None = None, **access: Any) -> Client:
    """A client of the gateway at "host:port". `timeout` is each call's default deadline.

    Further keywords are `api_key`, `tls`, and the files `ca`, `cert` and `cert_key`.
    """
    return Client(_Channel(address, Access(**access)), timeout)
