"""Errors as gRPC statuses with rich details, and back."""

import random
from typing import Any

import grpc
from google.rpc import error_details_pb2, status_pb2
from grpc_status import rpc_status

from whyserve.core.api import REQUEST_HEADER
from whyserve.core.errors import WhyserveError

RECOVERING = "RECOVERING"
"""The reason for which gRPC clients are told to wait for some seconds before they try again."""
_RECOVERY_MS = 2000, 4000
_DOMAIN = "whyserve"
_MESSAGE_BYTES = 1000  # it travels three times, in trailers that gRPC limits to 8 KiB


async def abort(context: Any, error: WhyserveError, request_id: str) -> None:
    message = error.message.encode()[:_MESSAGE_BYTES].decode(errors="ignore")
    details: list[Any] = [error_details_pb2.ErrorInfo(reason=error.reason, domain=_DOMAIN)]
    if error.field:
        details.append(error_details_pb2.BadRequest(field_violations=[{"field": error.field, "description": message}]))
    status = status_pb2.Status(code=error.number, message=message)
    for detail in details:
        status.details.add().Pack(detail)
    sent = rpc_status.to_status(status)
    trailers = [*sent.trailing_metadata, (REQUEST_HEADER, request_id)]
    if error.reason == RECOVERING:  # varied, or all would come back at once
        trailers.append(("grpc-retry-pushback-ms", str(random.randint(*_RECOVERY_MS))))
    await context.abort(sent.code, sent.details, tuple(trailers))


def request_id_in(metadata: Any) -> str | None:
    return next((value for key, value in metadata or () if key == REQUEST_HEADER), None)


def from_rpc_error(failure: Any, address: str) -> WhyserveError:
    code, message = failure.code(), failure.details() or ""
    info, request = error_details_pb2.ErrorInfo(reason=code.name), error_details_pb2.BadRequest()
    for key, value in failure.trailing_metadata() or ():
        if key == "grpc-status-details-bin":
            for detail in status_pb2.Status.FromString(value).details:
                detail.Unpack(info if detail.Is(info.DESCRIPTOR) else request)
    if info.domain != _DOMAIN and code == grpc.StatusCode.UNAVAILABLE:
        advice = "start one with `whyserve serve`, or check that both sides use TLS, and their certificates"
        message = f"no whyserve server answers at {address}; {advice} ({message})"
    field = request.field_violations[0].field if request.field_violations else ""
    error = WhyserveError.of(code.value[0], info.reason, message, field)
    error.request_id = request_id_in(failure.trailing_metadata())
    return error
