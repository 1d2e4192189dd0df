"""Python arguments as requests."""

import os
from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any

import numpy as np

from whyserve.core import limits
from whyserve.core.card import ModelCard
from whyserve.core.errors import InvalidArgument, quote
from whyserve.core.table_files import pack_file
from whyserve.core.tables import pack_table
from whyserve.v1 import attribution_pb2, common_pb2, inference_pb2

CardSource = Callable[[], ModelCard]
"""Asked only for inputs that cannot be packed without the model's columns."""


def _pack(inputs: Any, into: common_pb2.Inputs, card: CardSource) -> None:
    into.table.SetInParent()
    try:
        if isinstance(inputs, str | os.PathLike):
            pack_file(os.fspath(inputs), card().columns, into.table)
        else:
            pack_table(inputs, into.table, lambda: [column.name for column in card().columns])
    except (OverflowError, ValueError) as error:  # a number past float64, or text that is no Unicode
        raise InvalidArgument("MALFORMED_INPUTS", f"inputs: {error}", "inputs") from None


def _whole(name: str, value: object, bits: int) -> int:
    if not isinstance(value, Integral) or not 0 <= int(value) < 2**bits:
        raise InvalidArgument(
            "INVALID_PARAMETER",
            f"{name}: expected a whole number from 0 to 2**{bits} - 1; got {quote(value)}",
            name,
        )
    return int(value)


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
    for name, value in params.items():
        try:
            if value is not None:
                request.params[name] = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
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
