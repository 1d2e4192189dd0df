"""Python arguments as requests."""

import os
import uuid
from collections.abc import Callable, Collection, Mapping, Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from whyserve.client.results import collects
from whyserve.core import limits
from whyserve.core.card import ModelCard
from whyserve.core.errors import InvalidArgument, quote
from whyserve.core.media import as_array, pack_images, read_texts
from whyserve.core.params import BASELINES
from whyserve.core.prolog_files import is_prolog_file
from whyserve.core.table_files import pack_file
from whyserve.core.tables import is_frame, pack_table
from whyserve.v1 import attribution_pb2, common_pb2, inference_pb2, robustness_pb2

CardSource = Callable[[], ModelCard]
"""Asked only for inputs that cannot be packed without knowing the model."""


def modality_of(inputs: Any, card: CardSource) -> str:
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


def pack_inputs(inputs: Any, into: common_pb2.Inputs, card: CardSource | None) -> None:
    """Without a `card` they are images."""
    inputs = as_array(inputs)
    try:
        if card is None or (modality := modality_of(inputs, card)) == "image":
            pack_images(inputs, into.images)
        elif modality in ("text", "facts"):
            into.texts.SetInParent()
            into.texts.texts.extend(
                read_texts(Path(inputs) if modality == "facts" and is_prolog_file(inputs) else inputs)[0]
            )
        elif isinstance(inputs, str | os.PathLike):
            into.table.SetInParent()
            pack_file(os.fspath(inputs), card().columns, into.table)
        else:
            into.table.SetInParent()
            pack_table(inputs, into.table, lambda: [column.name for column in card().columns])
    except (OverflowError, ValueError, OSError) as error:  # past float64, no Unicode, or a Pillow image cut short
        raise InvalidArgument("MALFORMED_INPUTS", f"inputs: {error}", "inputs") from None


def read_subjects(given: Sequence[object]) -> tuple[str, ...]:
    limits.require_at_most(len(given), limits.SUBJECTS, "subjects", "split the batch", "subject")
    for one in given:
        if not isinstance(one, str | Integral) or not 0 < len(str(one).encode(errors="ignore")) <= limits.SUBJECT_BYTES:
            wanted = f"a whole number, or a text of up to {limits.SUBJECT_BYTES} bytes"
            raise InvalidArgument("INVALID_PARAMETER", f"subject: expected {wanted}; got {quote(one)}", "subject")
    return tuple(map(str, given))


def whole(name: str, value: object, bits: int) -> int:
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
    pack_inputs(inputs, request.inputs, card)
    return request


def fill(struct: Any, values: Mapping[str, Any], field: str) -> None:
    for name, value in values.items():
        try:
            if value is not None:
                is_array = isinstance(value, np.generic | np.ndarray | tuple | list | range)
                struct[name] = np.asarray(value).tolist() if is_array else value
        except ValueError, TypeError, OverflowError:
            raise InvalidArgument(
                "INVALID_PARAMETER", f"parameter {name}: cannot send {quote(value)}", f"{field}.{name}"
            ) from None


def _take_question(options: dict[str, Any], request: Any) -> None:
    """Moves what is explained, and the seed, from `options` into the request."""
    request.output, request.seed = str(options.pop("output", None) or ""), whole("seed", options.pop("seed", 0), 64)
    take_target(options, request)


def job_key(options: dict[str, Any]) -> str:
    return str(options.pop("idempotency_key", None) or uuid.uuid4())


def take_target(options: dict[str, Any], request: Any) -> None:
    target, target_index = options.pop("target", None), options.pop("target_index", None)
    if target is not None and target_index is not None:
        raise InvalidArgument("INVALID_PARAMETER", "target: give either it or target_index, not both", "target")
    if target is not None:
        request.target = str(target)
    if target_index is not None:
        request.target_index = whole("target_index", target_index, 31)


def _give_params(params: dict[str, Any], into: Any, card: CardSource) -> None:
    if _is_input(params.get("baseline")):
        pack_inputs(params.pop("baseline"), into.baseline, card)
    fill(into.params, params, "params")


def explain_request(
    model: object, inputs: Any, card: CardSource, options: Mapping[str, Any]
) -> attribution_pb2.ExplainRequest:
    """`options` are the keywords of `Client.explain`; those that are not its own are the method's parameters."""
    params = dict(options)
    request = attribution_pb2.ExplainRequest(
        model=str(model),
        method=str(params.pop("method", None) or ""),
        skip_cache=not params.pop("cache", True),
        verify=bool(params.pop("verify", False)),
    )
    _take_question(params, request)
    _give_params(params, request, card)
    if inputs is not None:
        pack_inputs(inputs, request.inputs, card)
    return request


def several(given: Any) -> list[Any]:
    """One name by itself is a list of one."""
    if isinstance(given, Mapping):
        return list(given.items())
    return (
        []
        if given is None
        else list(given)
        if isinstance(given, Collection) and not isinstance(given, str)
        else [given]
    )


def robustness_request(
    model: object, inputs: Any, card: CardSource, options: Mapping[str, Any]
) -> robustness_pb2.AssessRobustnessRequest:
    """`options` are the keywords of `Client.robustness`; those that are not its own are settings."""
    settings = dict(options)
    request = robustness_pb2.AssessRobustnessRequest(
        model=str(model),
        checks=map(str, several(settings.pop("checks"))),
        other_models=map(str, several(settings.pop("other_models"))),
        skip_bad_inputs=collects(settings.pop("errors")),
        idempotency_key=job_key(settings),
    )
    for method in several(settings.pop("methods")):
        name, params = method if isinstance(method, tuple) and len(method) == 2 else (method, None)
        if not isinstance(name, str) or not isinstance(params, Mapping | None):
            problem = f"methods: expected a list of names, or {{name: parameters}}; got {quote(method)}"
            raise InvalidArgument("INVALID_PARAMETER", problem, "methods")
        _give_params(dict(params or {}), request.methods.add(name=name), card)
    _take_question(settings, request)
    fill(request.settings, settings, "settings")
    pack_inputs(inputs, request.inputs, card)
    return request


def serialize(request: Any) -> bytes:
    """Refuses here what gRPC would refuse only after sending, and as an overload."""
    data = request.SerializeToString()
    limits.require_at_most(len(data), limits.MESSAGE_BYTES, "bytes", "split the batch")
    return data
