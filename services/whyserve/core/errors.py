"""The errors that callers see."""

import difflib
from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import Any, ClassVar

from pydantic import ValidationError


class WhyserveError(Exception):
    """An error with a gRPC status (`code`), a stable `reason` and, if one is at fault, a `field`."""

    number: ClassVar[int] = 2
    request_id: str | None = None
    """By which a server's logs know the call."""

    def __init__(self, reason: str, message: str, field: str = "") -> None:
        super().__init__(reason, message, field)
        self.reason, self.message, self.field = reason, message, field

    def __str__(self) -> str:
        return self.message

    @property
    def code(self) -> Any:
        """The `grpc.StatusCode`. It is looked up late, so that engines run without gRPC."""
        return next(code for code in import_module("grpc").StatusCode if code.value[0] == self.number)

    @staticmethod
    def of(number: int, reason: str, message: str, field: str = "") -> WhyserveError:
        """The error of the class that stands for a status code."""
        kind = next((kind for kind in WhyserveError.__subclasses__() if kind.number == number), Internal)
        return kind(reason, message, field)


class Cancelled(WhyserveError):
    number = 1


class InvalidArgument(WhyserveError):
    number = 3


class DeadlineExceeded(WhyserveError):
    number = 4


class NotFound(WhyserveError):
    number = 5


class PermissionDenied(WhyserveError):
    number = 7


class ResourceExhausted(WhyserveError):
    number = 8


class FailedPrecondition(WhyserveError):
    number = 9


class Internal(WhyserveError):
    number = 13


class Unavailable(WhyserveError):
    number = 14


class Unauthenticated(WhyserveError):
    number = 16


def cannot_read(path: object, error: OSError, field: str = "") -> NotFound:
    return NotFound("FILE_NOT_FOUND", f"cannot read {path}: {error.strerror}", field)


def cannot_write(path: object, error: OSError) -> FailedPrecondition:
    return FailedPrecondition("CANNOT_WRITE", f"cannot write {path}: {error.strerror or error}")


def malformed(problem: str, field: str) -> InvalidArgument:
    return InvalidArgument("MALFORMED_INPUTS", f"{field}: {problem}", field)


def quote(value: object) -> str:
    """A caller's value, short enough for a message."""
    text = repr(value)
    return text if len(text) <= 60 else text[:57] + "..."


def listing(values: Iterable[object], most: int = 12) -> str:
    """The first few values, and how many more there are."""
    items = list(values)
    shown = ", ".join(quote(item) for item in items[:most]) or "none"
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def choices(given: str, allowed: Sequence[str], most: int = 12) -> str:
    """What is allowed in place of `given`, with the likely one first."""
    close = difflib.get_close_matches(given[:60], allowed[:1000], n=1)
    hint = f"did you mean {quote(close[0])}? " if close else ""
    return f"{hint}Choose from: {listing(allowed, most)}"


def describe_invalid(error: ValidationError, allowed: Iterable[str]) -> tuple[str, str]:
    """The first field that pydantic refused, and a message about it."""
    first = error.errors()[0]
    field = ".".join(str(part)[:60] for part in first["loc"])
    if first["type"] == "extra_forbidden":
        return field, f"{quote(field)} is unknown; {choices(field.rpartition('.')[2], list(allowed))}"
    message = first["msg"].removeprefix("Value error, ")
    if not field:
        return field, message
    return field, f"{field}: {message}" + ("" if first["type"] == "missing" else f"; got {quote(first['input'])}")
