"""Errors as gRPC statuses with rich details, and back."""

from typing import Any

import grpc
from google.rpc import error_details_pb2, status_pb2
from grpc_status import rpc_status

from whyserve.core.errors import WhyserveError

_DOMAIN = "whyserve"
_MESSAGE_BYTES = 1000  # it travels three times, in trailers that gRPC limits to 8 KiB


def to_status(error: WhyserveError) -> grpc.Status:
    message = error.message.encode()[:_MESSAGE_BYTES].decode(errors="ignore")
    details: list[Any] = [error_details_pb2.ErrorInfo(reason=error.reason, domain=_DOMAIN)]
    if error.field:
        details.append(error_details_pb2.BadRequest(field_violations=[{"field": error.field, "description": message}]))
    status = status_pb2.Status(code=error.number, message=message)
    for detail in details:
        status.details.add().Pack(detail)
    return rpc_status.to_status(status)


def from_rpc_error(failure: Any, address: str) -> WhyserveError:
    code, message = failure.code(), failure.details() or ""
    info, request = error_details_pb2.ErrorInfo(reason=code.name), error_details_pb2.BadRequest()
    for key, value in failure.trailing_metadata() or ():
        if key == "grpc-status-details-bin":
            for detail in status_pb2.Status.FromString(value).details:
                detail.Unpack(info if detail.Is(info.DESCRIPTOR) else request)
    if info.domain != _DOMAIN and code == grpc.StatusCode.UNAVAILABLE:
        message = f"no whyserve server answers at {address}; start one with `whyserve serve` ({message})"
    field = request.field_violations[0].field if request.field_violations else ""
    return WhyserveError.of(code.value[0], info.reason, message, field)
