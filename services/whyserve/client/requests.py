"""Python arguments as requests."""

import os
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from whyserve.core import limits
from whyserve.core.card import ModelCard
from whyserve.core.errors import InvalidArgument, quote
from whyserve.core.media import as_array, pack_images, read_texts
from whyserve.core.params import BASELINES
from whyserve.core.table_files import pack_file
from whyserve.core.tables import is_frame, pack_table
from whyserve.v1 import attribution_pb2, common_pb2, inference_pb2

CardSource = Callable[[], ModelCard]
"""Asked only for inputs that cannot be packed without knowing the model."""


def _modality(inputs: Any, card: CardSource) -> str:
    """Numbers tell by their shape. A string may be a text, a picture's path or a table's, so then the model decides."""
    first = inputs[0] if isinstance(inputs, list | tuple) and inputs else inputs
    if getattr(getattr(inputs, "dtype", None), "kind", "O") in "fiub":
        plain = "image" if inputs.ndim == 4 else "table" if inputs.ndim < 3 and inputs.dtype != np.uint8 else None
    elif is_frame(inputs) or isinstance(first, Mapping):
        names = inputs.columns.tolist() if is_frame(inputs) else list(first)
        plain = None if len(names) == 1 or any("text" in str(name).lower() for name in names[:64]) else "table"
    elif isinstance(first, bytes):
        plain = "image"
    else:
        plain = "table" if first is not inputs and isinstance(first, list | tuple | Real) else None
    return plain or card().modality


def _pack(inputs: Any, into: common_pb2.Inputs, card: CardSource) -> None:
    inputs = as_array(inputs)
    try:
        modality = _modality(inputs, card)
        if modality == "image":
            pack_images(inputs, into.images)
        elif modality == "text":
            into.texts.SetInParent()
            into.texts.texts.extend(read_texts(inputs)[0])
        elif isinstance(inputs, str | os.PathLike):
            into.table.SetInParent()
            pack_file(os.fspath(inputs), card().columns, into.table)
        else:
            into.table.SetInParent()
            pack_table(inputs, into.table, lambda: [column.name for column in card().columns])
    except (OverflowError, ValueError, OSError) as error:  # past float64, no Unicode, or a Pillow image cut short
        raise InvalidArgument("MALFORMED_INPUTS", f"inputs: {error}", "inputs") from None


def _whole(name: str, value: object, bits: int) -> int:
    if not isinstance(value, Integral) or not 0 <= int(value) < 2**bits:
        raise InvalidArgument(
            "INVALID_PARAMETER",
            f"{name}: expected a whole number from 0 to 2**{bits} - 1; got {quote(value)}",
            name,
        )
    return int(value)


def _is_input(baseline: Any) -> bool:
    """Whether a baseline is a row, an image or their file, and no name or number."""
    if isinstance(baseline, str):
        return baseline not in BASELINES and os.path.isfile(baseline)  # noqa: PTH113 (it takes a string of any length)
    return baseline is not None and not isinstance(baseline, Real)


def predict_request(model: object, inputs: Any, card: CardSource) -> inference_pb2.PredictRequest:
    request = inference_pb2.PredictRequest(model=str(model))
    _pack(inputs, request.inputs, card)
    return request


def explain_request(
    model: object, inputs: Any, card: CardSource, options: Mapping[str, Any]
) -> attribution_pb2.ExplainRequest:
    """`options` are the keywords of `Client.explain`; those that are not its own are the method's parameters."""
    params = dict(options)
    method, target, target_index, output = (
        params.pop(name, None) for name in ("method", "target", "target_index", "output")
    )
    seed, cache = params.pop("seed", 0), params.pop("cache", True)
    request = attribution_pb2.ExplainRequest(
        model=str(model),
        method=str(method or ""),
        output=str(output or ""),
        seed=_whole("seed", seed, 64),
        skip_cache=not cache,
    )
    if target is not None and target_index is not None:
        raise InvalidArgument("INVALID_PARAMETER", "target: give either it or target_index, not both", "target")
    if target is not None:
        request.target = str(target)
    if target_index is not None:
        request.target_index = _whole("target_index", target_index, 31)
    if _is_input(params.get("baseline")):
        _pack(params.pop("baseline"), request.baseline, card)
    for name, value in params.items():
        try:
            if value is not None:
                request.params[name] = (
                    np.asarray(value).tolist()
                    if isinstance(value, np.generic | np.ndarray | tuple | list | range)
                    else value
                )
        except (ValueError, TypeError, OverflowError):
            raise InvalidArgument(
                "INVALID_PARAMETER", f"parameter {name}: cannot send {quote(value)}", f"params.{name}"
            ) from None
    if inputs is not None:
        _pack(inputs, request.inputs, card)
    return request


def serialize(request: Any) -> bytes:
    """Refuses here what gRPC would refuse only after sending, and as an overload."""
    data = request.SerializeToString()
    limits.require_at_most(len(data), limits.MESSAGE_BYTES, "bytes", "split the batch")
    return data
