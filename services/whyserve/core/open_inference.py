"""The Open Inference Protocol's tensors, for the gateway that speaks it and for models that are reached by it.

A BYTES tensor is an array of objects: `str` where it came as JSON, and `bytes` where it came as binary data.
"""

import math
import struct
from collections.abc import Container, Mapping
from typing import Any

import numpy as np

from whyserve.core import limits
from whyserve.core.errors import choices, quote
from whyserve.core.json_text import dump, malformed, parse, require

LENGTH_HEADER = "inference-header-content-length"
DTYPES = {
    "BOOL": np.dtype(bool),
    "BYTES": np.dtype(object),
    **{f"{name}{8 * size}": np.dtype(f"<{name[0].lower()}{size}") for name in ("INT", "UINT") for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
}
DATATYPES = {dtype: name for name, dtype in DTYPES.items()}
_LENGTH = struct.Struct("<I")
type Tensors = dict[str, np.ndarray]


def to_bytes(array: np.ndarray) -> bytes:
    if array.dtype != object:
        return array.tobytes()
    items = [item.encode() if isinstance(item, str) else item for item in array.ravel().tolist()]
    return b"".join([_LENGTH.pack(len(item)) + item for item in items])


def _items(raw: bytes, count: int) -> list[bytes]:
    items, end = list[bytes](), 0
    while end < len(raw) and len(items) < count:
        start = end + _LENGTH.size
        end = start + _LENGTH.unpack_from(raw, end)[0]
        items.append(raw[start:end])
    if end != len(raw):
        raise ValueError("its lengths do not add up")
    return items


def to_array(name: str, datatype: Any, shape: Any, data: Any) -> np.ndarray:
    """`data` is binary, or a flat or nested list."""
    field = f"tensor {quote(name)}"
    if (dtype := DTYPES.get(str(datatype))) is None:
        raise malformed(field, f"there is no datatype {quote(datatype)}; {choices(str(datatype), list(DTYPES), 13)}")
    if not 0 < len(require(list, shape, f"{field}, shape")) <= 8 or any(type(n) is not int or n < 0 for n in shape):
        raise malformed(field, f"its shape must be 1 to 8 lengths from 0 up; got {quote(shape)}")
    most = limits.CELLS if datatype == "BYTES" else limits.IMAGE_CELLS
    limits.require_at_most(math.prod(length or 1 for length in shape), most, "elements", "split the batch", field)
    try:
        if isinstance(data, bytes) and datatype != "BYTES":
            return np.frombuffer(data, dtype).reshape(shape)
        given = _items(data, math.prod(shape)) if isinstance(data, bytes) else require(list, data, f"{field}, data")
        array = np.array(given, dtype)
        if dtype.kind in "iub" and (array != np.array(given, float)).any():
            raise ValueError("it would be rounded")
        if datatype == "BYTES" and not {str, bytes}.issuperset(map(type, array.flat)):
            raise ValueError("it holds more than texts")
        return array.reshape(shape)
    except (ValueError, TypeError, OverflowError, struct.error) as error:
        raise malformed(field, f"its data is no {datatype} of shape {shape}: {str(error)[:100]}") from None


def add(tensors: Tensors, name: str, array: np.ndarray) -> None:
    if tensors.setdefault(name, array) is not array:
        raise malformed(f"tensor {quote(name)}", "it comes twice")


def parameters_of(fields: Mapping[str, Any], field: str = "parameters") -> dict[str, Any]:
    return require(dict, fields.get("parameters") or {}, field)


def read(body: bytes, headers: Mapping[str, str], section: str) -> tuple[dict[str, Any], Tensors]:
    """A message's fields, and the tensors that its `section` lists."""
    stated = headers.get(LENGTH_HEADER, str(len(body)))
    if not stated.isdecimal() or len(stated) > 12 or (end := int(stated)) > len(body):
        raise malformed(LENGTH_HEADER, f"expected up to the body's {len(body):,} bytes; got {quote(stated)}")
    limits.require_at_most(end, limits.JSON_BYTES, "bytes of JSON", "split the batch, or send binary data", "request")
    fields, tensors = parse(body[:end]), dict[str, np.ndarray]()
    listed = require(list, fields.get(section), section)
    limits.require_at_most(len(listed), limits.SENT_COLUMNS, "tensors", "send only the model's columns")
    for one in listed:
        name, data = require(str, require(dict, one, section).get("name"), f"{section}.name"), one.get("data")
        if (size := parameters_of(one, f"{section}.parameters").get("binary_data_size")) is not None:
            data = body[end : (end := end + max(require(int, size, "binary_data_size"), 0))]
        add(tensors, name, to_array(name, one.get("datatype"), one.get("shape"), data))
    return fields, tensors


def describe(name: str, array: np.ndarray) -> dict[str, Any]:
    return {"name": name, "datatype": DATATYPES[array.dtype], "shape": array.shape}


def write(
    fields: Mapping[str, Any], section: str, tensors: Tensors, binary: Container[str]
) -> tuple[bytes, dict[str, str]]:
    """A body and its headers. The tensors named in `binary` follow the JSON."""
    raw = {name: to_bytes(array) for name, array in tensors.items() if name in binary}
    listed = [
        describe(name, array)
        | ({"parameters": {"binary_data_size": len(raw[name])}} if name in raw else {"data": array.ravel()})
        for name, array in tensors.items()
    ]
    head = dump({**fields, section: listed})
    if not raw:
        return head, {"content-type": "application/json"}
    return b"".join([head, *raw.values()]), {"content-type": "application/octet-stream", LENGTH_HEADER: str(len(head))}
