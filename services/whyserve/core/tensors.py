"""Arrays on the wire."""

import math
from collections.abc import Sequence

import numpy as np

from whyserve.core.errors import malformed, quote
from whyserve.v1 import common_pb2 as pb

_DTYPES: dict[int, np.dtype] = {pb.DATA_TYPE_FLOAT32: np.dtype("<f4"), pb.DATA_TYPE_FLOAT64: np.dtype("<f8")}


def pack(array: np.ndarray, tensor: pb.Tensor) -> None:
    """Writes `array` into `tensor`, in place because protobuf copies a message that is assigned."""
    dtype = pb.DATA_TYPE_FLOAT32 if array.dtype == np.float32 else pb.DATA_TYPE_FLOAT64
    tensor.dtype = dtype
    tensor.shape.extend(array.shape)
    tensor.data = array.astype(_DTYPES[dtype], copy=False).tobytes()


def unpack(tensor: pb.Tensor, axes: Sequence[str] | None = None, field: str = "") -> np.ndarray:
    """A read-only view of a tensor, which must have the named `axes` if they are given."""
    dtype, shape, data = _DTYPES.get(tensor.dtype), tuple(tensor.shape), tensor.data
    if dtype is None:
        problem = "dtype must be DATA_TYPE_FLOAT32 or DATA_TYPE_FLOAT64"
    elif len(shape) != len(axes or shape) or not all(0 <= length < 2**31 for length in shape):
        problem = f"shape must be [{', '.join(axes or ())}]; got {quote(list(shape))}"
    elif math.prod(shape) * dtype.itemsize != len(data):
        problem = f"shape {list(shape)} needs {math.prod(shape) * dtype.itemsize} bytes; got {len(data)}"
    else:
        return np.frombuffer(data, dtype).reshape(shape)
    raise malformed(problem, field)


def as_row(content: bytes) -> np.ndarray:
    """How a message of no fixed size travels to a replica and back."""
    return np.frombuffer(content, np.uint8)[None]
