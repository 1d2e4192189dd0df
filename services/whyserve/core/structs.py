"""Parameters as protobuf's Struct holds them, in which every number is a float."""

from typing import Any

from google.protobuf import json_format


def read_params(struct: Any) -> dict[str, Any]:
    return {name: _whole(value) for name, value in sorted(json_format.MessageToDict(struct).items())}


def _whole(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_whole, value))
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**63 else value
