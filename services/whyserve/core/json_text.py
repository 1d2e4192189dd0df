"""JSON between servers."""

import codecs
from typing import Any

import orjson
from pydantic_core import from_json

from whyserve.core.errors import InvalidArgument, quote


def malformed(field: str, problem: str) -> InvalidArgument:
    return InvalidArgument("MALFORMED_REQUEST", f"{field}: {problem}", field)


def require[T](kind: type[T], value: Any, field: str) -> T:
    if not isinstance(value, kind):
        wanted = {dict: "an object", list: "a list", str: "a text", int: "a whole number"}[kind]
        raise malformed(field, f"expected {wanted}; got {quote(value)}")
    return value


def parse(content: bytes) -> dict[str, Any]:
    """It takes the NaN that Python writes for a missing value, as orjson does not."""
    try:
        return require(dict, from_json(content.removeprefix(codecs.BOM_UTF8)), "body")
    except ValueError as error:
        raise malformed("body", f"it is not valid JSON ({error})") from None


def dump(value: Any) -> bytes:
    """NaN becomes null."""
    return orjson.dumps(value, lambda array: array.tolist(), orjson.OPT_SERIALIZE_NUMPY)
