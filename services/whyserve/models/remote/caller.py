"""A remote model as a function from named arrays to scores, by either protocol."""

import base64
import re
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from whyserve.core import open_inference
from whyserve.core.errors import FailedPrecondition, InvalidArgument, listing
from whyserve.core.json_text import dump, parse
from whyserve.core.open_inference import Tensors
from whyserve.core.work import spans
from whyserve.models.remote.endpoint import Endpoint
from whyserve.models.remote.settings import RemoteSettings

MALFORMED = "REMOTE_MALFORMED"


def _pick(names: list[str], wanted: str | None) -> str:
    found = [wanted] if wanted else [name for name in names if re.search("prob|score|logit", name.lower())][:1] or names
    if len(found) != 1 or found[0] not in names:
        raise ValueError(f"set `output` to the one of {listing(names)} that holds the scores")
    return found[0]


class Caller:
    def __init__(self, settings: RemoteSettings) -> None:
        self.settings, self._endpoint = settings, Endpoint(settings)
        self._threads = ThreadPoolExecutor(settings.concurrency, "whyserve-remote")
        self.rows_at_once = (settings.batch or 1) * settings.concurrency

    def _instances(self, tensors: Tensors) -> Any:
        layout, name, first = self.settings.layout, self.settings.input, next(iter(tensors.values()))
        if layout == "columns":
            return [tensors]
        if layout == "records" or len(tensors) > 1:
            rows = zip(*(cells.tolist() for cells in tensors.values()), strict=True)
            return [dict(zip(tensors, row, strict=True)) for row in rows]
        items: Any = [{"b64": _as_base64(file)} for file in first] if layout == "files" else first
        return [{name: item} for item in items] if name else items

    def _by_v1(self, tensors: Tensors) -> tuple[np.ndarray, list[str]]:
        body = dump({"instances": self._instances(tensors)})
        rows = parse(self._endpoint.ask(":predict", body, {"content-type": "application/json"})[0])["predictions"]
        if not isinstance(rows[0], dict):
            return np.array(rows), []
        if not self.settings.output and all(isinstance(score, int | float) for score in rows[0].values()):
            classes = list(self.settings.classes or rows[0])
            return np.array([[row[label] for label in classes] for row in rows], float), classes
        key = _pick(list(rows[0]), self.settings.output)
        return np.array([row[key] for row in rows]), []

    def _by_v2(self, tensors: Tensors) -> tuple[np.ndarray, list[str]]:
        settings, fields = self.settings, dict[str, Any]()
        if settings.output:
            fields["outputs"] = [{"name": settings.output, "parameters": {"binary_data": bool(settings.binary)}}]
        if settings.layout == "columns":
            fields["parameters"] = {"content_type": "pd"}  # KServe and MLServer then make a DataFrame of them
        if settings.layout == "files" and not settings.binary:
            tensors = {name: np.vectorize(_as_base64, [object])(files) for name, files in tensors.items()}
        request = open_inference.write(fields, "inputs", tensors, tensors if settings.binary else ())
        outputs = open_inference.read(*self._endpoint.ask("/infer", *request), "outputs")[1]
        return outputs[_pick(list(outputs), settings.output)], []

    def _one_batch(self, tensors: Tensors) -> tuple[np.ndarray, list[str]]:
        count = len(next(iter(tensors.values())))
        try:
            answers, names = (self._by_v2 if self.settings.is_v2 else self._by_v1)(tensors)
            if len(answers) != count:
                raise ValueError(f"it has {len(answers)} predictions for {count} inputs")
            answers = answers.reshape(count, -1)
            if answers.dtype.kind == "O":
                cells = [cell.decode() if isinstance(cell, bytes) else cell for cell in answers.flat]
                answers = np.array(cells, None if isinstance(cells[0], str) else float).reshape(count, -1)
            return answers, names
        except (InvalidArgument, ValueError, LookupError, TypeError) as problem:
            error = FailedPrecondition(MALFORMED, "the answer of the model's server holds no usable predictions")
            error.add_note(f"{type(problem).__name__}: {problem}")
            raise error from None

    def answers(self, tensors: Tensors) -> tuple[np.ndarray, list[str]]:
        """A row of numbers or a label for each input; and the numbers' names, if they came with any."""
        parts = spans(len(next(iter(tensors.values()))), self.settings.batch or 1)
        batches = [{name: np.ascontiguousarray(array[part]) for name, array in tensors.items()} for part in parts]
        answers, names = zip(*self._threads.map(self._one_batch, batches), strict=True)
        return np.concatenate(answers), names[0]

    def __call__(self, tensors: Tensors) -> np.ndarray:
        """A label counts as a probability of 1."""
        answers, names = self.answers(tensors)
        if names or not self.settings.classes:
            return answers.astype(float)
        hot = as_labels(answers)[:, None] == np.array(self.settings.classes)
        if not hot.any(axis=1).all():
            message = "the model's server gave a label that it never gave for the data; add it again with `labels`"
            raise FailedPrecondition(MALFORMED, message)
        return hot.astype(float)


def _as_base64(file: bytes) -> str:
    return base64.b64encode(file).decode()


def as_labels(answers: np.ndarray) -> np.ndarray:
    return answers[:, 0].astype(str)
