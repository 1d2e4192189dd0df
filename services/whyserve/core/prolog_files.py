"""Prolog that a user gives as text or as a file."""

import os

from whyserve.core.errors import InvalidArgument, quote
from whyserve.core.table_files import decode_text, read_bytes


def is_prolog_file(given: object) -> bool:
    return (
        isinstance(given, str | os.PathLike)
        and os.fspath(given).lower().endswith(".pl")
        and "\n" not in os.fspath(given)
    )


def read_prolog(given: object, field: str) -> str:
    if isinstance(given, os.PathLike) or is_prolog_file(given):
        return decode_text(str(given), read_bytes(str(given)))
    if not isinstance(given, str | None):
        raise InvalidArgument("MALFORMED_INPUTS", f"{field}: expected Prolog text or a file; got {quote(given)}", field)
    return given or ""
