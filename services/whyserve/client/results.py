"""What the clients return."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from os import PathLike
from typing import Any, Literal

import numpy as np

from whyserve.core.card import Label, ModelCard
from whyserve.core.decoding import at_row
from whyserve.core.errors import InvalidArgument, WhyserveError, quote
from whyserve.core.task import EXACT_ALGORITHMS
from whyserve.core.tensors import unpack_matrix
from whyserve.core.wording import Account, Reason
from whyserve.v1 import attribution_pb2, common_pb2, inference_pb2

OnErrors = Literal["raise", "collect"]
File = str | PathLike[str] | None


def _plots() -> Any:
    return import_module("whyserve.client.plots")  # matplotlib takes half a second to load


def plain(value: Any) -> Any:
    """A value as JSON can hold it, with None for NaN."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value


class _Result:
    _FIELDS: tuple[str, ...]

    def __init__(self, card: ModelCard, failed: Sequence[common_pb2.InputError], errors: OnErrors) -> None:
        if errors not in ("raise", "collect"):
            raise InvalidArgument(
                "INVALID_PARAMETER", f"errors: choose 'raise' or 'collect'; got {quote(errors)}", "errors"
            )
        self.card, self.model, self.digest = card, card.ref, card.digest
        self.errors = {
            error.index: at_row(error.index, WhyserveError.of(error.code, error.reason, error.message))
            for error in (failed if errors == "collect" else failed[:1])
        }
        """With `errors="collect"`, the inputs that failed, by position."""
        if self.errors and errors == "raise":
            raise next(iter(self.errors.values()))

    def to_dict(self) -> dict[str, Any]:
        """The fields as JSON can hold them."""
        errors = [
            {"index": at, "code": e.code.name, "reason": e.reason, "message": e.message}
            for at, e in self.errors.items()
        ]
        return {name: plain(getattr(self, name)) for name in ("model", "digest", *self._FIELDS)} | {"errors": errors}


class Predictions(_Result):
    """`scores` has one column for each of `classes`. A regressor's `labels` are its values."""

    _FIELDS = ("classes", "scale", "labels", "scores")

    def __init__(self, card: ModelCard, response: inference_pb2.PredictResponse, errors: OnErrors) -> None:
        super().__init__(card, response.errors, errors)
        self.classes, self.scale = list(card.classes.values()), response.scale
        self.scores = unpack_matrix(response.scores).copy()
        self.labels: list[Any]
        if card.task == "regression":
            self.labels = (self.scores[:, 0] if len(self.classes) == 1 else self.scores).tolist()
        else:
            self.labels = list(map([*self.classes, None].__getitem__, response.label_indices))

    def __len__(self) -> int:
        return len(self.scores)

    def __repr__(self) -> str:
        return f"<Predictions of {self.model} for {len(self)} inputs>"


class _Explained(_Result):
    """A result that says how it was made."""

    _FIELDS: tuple[str, ...] = (
        "method",
        "params",
        "seed",
        "output",
        "scale",
        "engine_version",
        "feature_names",
    )

    def __init__(self, card: ModelCard, response: Any, errors: OnErrors) -> None:
        super().__init__(card, response.errors, errors)
        self._response, made = response, response.provenance
        self.method, self.seed, self.engine_version = made.method, made.seed, made.engine_version
        self.output, self.scale = made.output, made.scale
        self.values = unpack_matrix(response.values).copy()

    @cached_property
    def feature_names(self) -> list[str]:
        return list(self._response.feature_names)

    @cached_property
    def params(self) -> dict[str, Any]:
        """The method's parameters, defaults included. Passing them back gives the same answer."""
        given = sorted(self._response.provenance.params.items())
        return {name: int(value) if isinstance(value, float) and value.is_integer() else value for name, value in given}


def _per_input(name: str, dtype: type) -> "cached_property[np.ndarray]":
    """Read on first use, since most callers want only the values."""
    return cached_property(lambda self: np.array(getattr(self._response, name), dtype))


class Explanations(_Explained):
    """One explanation an input; `ExplainResponse` in attribution.proto describes the fields."""

    _FIELDS = (
        *_Explained._FIELDS,
        *("values", "std_errors", "base_values", "outputs", "targets", "predicted", "scores"),
        *("algorithms", "exact", "fit", "evaluations", "converged", "cached", "texts"),
    )
    base_values = _per_input("base_values", float)
    outputs = _per_input("outputs", float)
    scores = _per_input("scores", float)
    fit = _per_input("fit", float)
    evaluations = _per_input("evaluations", int)
    converged = _per_input("converged", bool)
    cached = _per_input("cached", bool)

    def __init__(
        self,
        card: ModelCard,
        request: attribution_pb2.ExplainRequest,
        response: attribution_pb2.ExplainResponse,
        errors: OnErrors,
        final: bool = True,
    ) -> None:
        super().__init__(card, response, errors)
        self._table, self.final = request.inputs.table, final

    @cached_property
    def std_errors(self) -> np.ndarray:
        return unpack_matrix(self._response.std_errors).copy()

    @cached_property
    def targets(self) -> list[Label | None]:
        return list(map(self.card.classes.get, self._response.targets))

    @cached_property
    def predicted(self) -> list[Label | None]:
        return list(map(self.card.classes.get, self._response.predicted))

    @cached_property
    def algorithms(self) -> list[str]:
        return list(self._response.algorithms)

    @cached_property
    def exact(self) -> np.ndarray:
        return np.array([algorithm in EXACT_ALGORITHMS for algorithm in self.algorithms])

    @property
    def texts(self) -> list[str | None]:
        return [None if at in self.errors else self[at].text for at in range(len(self))]

    @cached_property
    def _rows(self) -> np.ndarray:
        return self.card.decoder.decode(self._table)[0]

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: int) -> "Explanation":
        """One input's explanation. For an input that failed, it raises that input's error."""
        at = range(len(self))[index]
        if at in self.errors:
            raise self.errors[at]
        return Explanation(self, at)

    def __iter__(self) -> Iterator["Explanation"]:
        return (self[at] for at in range(len(self)))

    def __repr__(self) -> str:
        return f"<Explanations of {self.model} by {self.method} for {len(self)} inputs>"

    def to_shap(self) -> Any:
        """A `shap.Explanation`, for shap's plots. Its `data` holds categories as codes, its `display_data` as text."""
        features = self.card.features
        data = self._rows[:, [feature.columns[0] for feature in features]]
        data[:, [len(feature.columns) > 1 for feature in features]] = np.nan
        shown = data.astype(object)
        for index, feature in enumerate(features):
            if len(feature.columns) > 1 or self.card.columns[feature.columns[0]].kind in ("boolean", "text"):
                shown[:, index] = [
                    None if at in self.errors else self[at].account.cells(feature) for at in range(len(self))
                ]
        return import_module("shap").Explanation(
            self.values, self.base_values, data, shown, feature_names=self.feature_names
        )


def _own(name: str) -> property:
    return property(lambda self: getattr(self.batch, name)[self.index])


@dataclass(frozen=True, repr=False)
class Explanation:
    """One input's part of `batch`."""

    batch: Explanations
    index: int

    values = _own("values")
    std_errors = _own("std_errors")
    base_value = _own("base_values")
    output = _own("outputs")
    target = _own("targets")
    predicted = _own("predicted")
    score = _own("scores")
    algorithm = _own("algorithms")
    exact = _own("exact")
    fit = _own("fit")
    converged = _own("converged")
    cached = _own("cached")

    @property
    def feature_names(self) -> list[str]:
        return self.batch.feature_names

    @property
    def account(self) -> Account:
        batch, at = self.batch, self.index
        labels = batch._response.targets[at], batch._response.predicted[at]
        return Account(batch.card, batch._rows[at], self.values, *labels, float(self.score), batch.scale)

    @property
    def text(self) -> str:
        """The explanation as a sentence."""
        return self.account.sentence()

    def reasons(self, k: int = 4) -> list[Reason]:
        """Up to `k` adverse factors, strongest first."""
        return self.account.reasons(k)

    def plot(self, file: File = None, kind: Literal["bar", "waterfall"] = "bar", top: int = 15) -> Any:
        """A matplotlib figure of the `top` features, also saved if `file` is given."""
        return _plots().plot_explanations([self], file, kind, top)

    def to_shap(self) -> Any:
        return self.batch.to_shap()[self.index]

    def __repr__(self) -> str:
        return f"<Explanation: {self.text}>"


class Summary(_Explained):
    """The features' importance over many inputs; see `SummarizeResponse` in attribution.proto."""

    _FIELDS = (*_Explained._FIELDS, "target", "importance", "values", "ranks")

    def __init__(self, card: ModelCard, response: attribution_pb2.SummarizeResponse, errors: OnErrors) -> None:
        super().__init__(card, response, errors)
        self.target = card.classes[response.target]
        self.importance, self.ranks = np.array(response.importance), unpack_matrix(response.ranks).copy()

    def plot(self, file: File = None, kind: Literal["beeswarm", "bar"] = "beeswarm", top: int = 15) -> Any:
        """A matplotlib figure of the `top` features, also saved if `file` is given."""
        return _plots().plot_summary(self, file, kind, top)

    def __repr__(self) -> str:
        return f"<Summary of {self.model} by {self.method} over {len(self.values)} inputs>"
