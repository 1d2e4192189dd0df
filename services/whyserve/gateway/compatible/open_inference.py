"""The Open Inference Protocol's calls, apart from how they travel. It has no explain call, so outputs stand in."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from whyserve.core.api import release
from whyserve.core.card import ModelCard
from whyserve.core.errors import choices, quote
from whyserve.core.json_text import dump, malformed
from whyserve.core.open_inference import DTYPES, Tensors
from whyserve.core.tensors import unpack
from whyserve.gateway.compatible import answers
from whyserve.gateway.door import Door
from whyserve.gateway.visits import Visit

_LABELS = {"str": "BYTES", "int": "INT64", "float": "FP64", "bool": "BOOL"}
_COLUMNS = {"text": "BYTES", "boolean": "BOOL", "integer": "INT64"}
_OF_PREDICTION = ("predictions", "scores", "errors")
# These speak to a server, and are no method's parameters.
_NOT_OURS = ("binary_data_output", "content_type", "headers", "priority", "timeout")


def server_metadata() -> dict[str, Any]:
    return {"name": "whyserve", "version": release(), "extensions": ["binary_tensor_data"]}


def _inputs(card: ModelCard) -> dict[str, tuple[str, list[int]]]:
    if card.image and not card.image.preprocessing:
        return {"images": ("FP32", list(card.image.shape))}
    if card.modality != "table":
        return {"images" if card.image else "texts": ("BYTES", [])}
    if all(column.kind != "text" for column in card.columns):
        return {"rows": ("FP64", [len(card.columns)])}
    return {column.name: (_COLUMNS.get(column.kind, "FP64"), []) for column in card.columns if column.kind != "unused"}


def _outputs(card: ModelCard) -> dict[str, tuple[str, list[int]]]:
    """Each one's datatype, and its shape after the first axis."""
    label, width = _LABELS[card.label_type], [len(card.labels)]
    values = ("FP32", list(card.image.shape[1:]) if card.image else [-1])
    values = ("FP64", [len(card.features)]) if card.modality == "table" else values
    outputs = {
        "predictions": ("FP64", width * (width != [1])) if card.task == "regression" else (label, []),
        "scores": ("FP64", width),
        "errors": ("BYTES", []),
        "attributions": values,
        "std_errors": values,
        "base_values": ("FP64", []),
        "targets": (label, []),
        "explanations": ("BYTES", []),
    }
    return {name: kind for name, kind in outputs.items() if card.modality != "facts" or name in _OF_PREDICTION}


def model_metadata(door: Door, visit: Visit, model: str) -> dict[str, Any]:
    card = door.card(visit, model)
    sections = {
        section: [{"name": name, "datatype": kind, "shape": [-1, *shape]} for name, (kind, shape) in tensors.items()]
        for section, tensors in (("inputs", _inputs(card)), ("outputs", _outputs(card)))
    }
    versions = list(map(str, door.repository.versions(card.name)))
    return {"name": card.name, "versions": versions, "platform": f"whyserve_{card.family}", **sections}


def _as_texts(name: str, array: np.ndarray) -> np.ndarray:
    try:
        texts = [cell if isinstance(cell, str) else cell.decode() for cell in array.flat]
    except UnicodeDecodeError:
        raise malformed(f"tensor {quote(name)}", "it holds bytes that are no UTF-8 text") from None
    return np.array(texts, object).reshape(array.shape)


def _batch(card: ModelCard, tensors: Tensors) -> Any:
    """One tensor under any name, or one a column."""
    if not card.image:
        tensors = {name: _as_texts(name, one) if one.dtype == object else one for name, one in tensors.items()}
    if len(tensors) == 1:
        return next(iter(tensors.values()))
    if card.modality != "table":
        raise malformed("inputs", f"{card.ref} takes one tensor; got {len(tensors)}")
    for name, array in tensors.items():
        if array.size != len(array):
            raise malformed(f"tensor {quote(name)}", f"a column has one value a row; got shape {list(array.shape)}")
    return {name: array.ravel() for name, array in tensors.items()}


def _filled(labels: Sequence[Any], dtype: np.dtype) -> list[Any]:
    return [("" if dtype.kind == "O" else -1) if label is None else label for label in labels]


def _tensors(answer: answers.Answer, wanted: Sequence[str]) -> Tensors:
    card, explanation, kinds = answer.card, answer.explanation, _outputs(answer.card)
    dtypes = {name: DTYPES[kinds[name][0]] for name in wanted}

    def spread() -> np.ndarray:
        """A method that samples nothing sends none for an image."""
        return unpack(explanation.std_errors) if explanation.HasField("std_errors") else unpack(explanation.values) * 0

    def failures() -> list[str]:
        errors = answer.errors
        return [errors[at].message if at in errors else "" for at in range(len(answer.predictions))]

    makers: dict[str, Callable[[], Any]] = {
        "predictions": lambda: _filled(answer.predictions, dtypes["predictions"]),
        "scores": lambda: answer.scores,
        "errors": failures,
        "attributions": lambda: unpack(explanation.values),
        "std_errors": spread,
        "base_values": lambda: explanation.base_values[:],
        "targets": lambda: _filled(list(map(card.classes.get, explanation.targets)), dtypes["targets"]),
        "explanations": lambda: [dump(one).decode() for one in answer.explanations],
    }
    return {name: np.asarray(makers[name](), dtypes[name]) for name in wanted}


async def infer(
    door: Door, visit: Visit, model: str, tensors: Tensors, parameters: Mapping[str, Any], wanted: Sequence[str]
) -> tuple[dict[str, Any], Tensors]:
    """The response's fields and its outputs. Inputs fail alone only if the caller asks for "errors"."""
    card = door.card(visit, model)
    wanted = wanted or ["predictions", *(("attributions", "base_values") if "method" in parameters else ["scores"])]
    known = list(_outputs(card))
    for name in set(wanted).difference(known):
        raise malformed("outputs", f"{card.ref} has no output {quote(name)}; {choices(name, known)}")
    asked, facts = (door, visit, card, await visit.run(partial(_batch, card, tensors))), {"digest": card.digest}
    if set(wanted).issubset(_OF_PREDICTION):
        answer = await answers.predict(*asked)
    else:
        ours = {name: value for name, value in parameters.items() if name not in _NOT_OURS}
        answer = await answers.explain(*asked, ours, "scores" in wanted)
        facts |= {name: getattr(answer.explanation.provenance, name) for name in ("method", "output", "scale")}
    if "errors" not in wanted:
        answer.require_whole()
    fields = {"model_name": card.name, "model_version": str(card.version), "parameters": facts}
    return fields, await visit.run(partial(_tensors, answer, wanted))
