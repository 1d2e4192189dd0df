"""What the clients return."""

import base64
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, is_dataclass
from functools import cached_property
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np

from whyserve.core.card import ModelCard
from whyserve.core.decoding import at_row
from whyserve.core.errors import InvalidArgument, WhyserveError, cannot_write, quote
from whyserve.core.structs import read_params
from whyserve.core.tensors import unpack
from whyserve.v1 import attribution_pb2, common_pb2, inference_pb2

OnErrors = Literal["raise", "collect"]
File = str | PathLike[str] | None


def plots() -> Any:
    return import_module("whyserve.client.plots")  # matplotlib takes half a second to load


def save(write: Callable[[Path], object], file: File) -> None:
    try:
        if file is not None:
            write(Path(file))
    except OSError as error:
        raise cannot_write(file, error) from None
    except ValueError as error:
        raise InvalidArgument("INVALID_PARAMETER", f"cannot write {file}: {error}", "file") from None


def collects(errors: OnErrors) -> bool:
    if errors not in ("raise", "collect"):
        raise InvalidArgument(
            "INVALID_PARAMETER", f"errors: choose 'raise' or 'collect'; got {quote(errors)}", "errors"
        )
    return errors == "collect"


def plain(value: Any) -> Any:
    """A value as JSON can hold it, with None for NaN."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):  # nearly all of a large result
        return value if math.isfinite(value) else None
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if is_dataclass(value) and not isinstance(value, type):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return value


def from_message[T](kind: type[T], message: Any, /, **own: Any) -> T:
    """A dataclass whose fields, apart from its `own`, are the message's."""
    taken = {name: getattr(message, name) for name in kind.__annotations__ if name not in own}
    return kind(**{name: list(value) if hasattr(value, "extend") else value for name, value in taken.items()}, **own)


class Result:
    _FIELDS: tuple[str, ...]
    request_id: str | None = None
    """Set if the server's audit log has the call."""

    def __init__(self, card: ModelCard, failed: Sequence[common_pb2.InputError], errors: OnErrors) -> None:
        self.card, self.model, self.digest = card, card.ref, card.digest
        self.errors = {
            error.index: at_row(error.index, WhyserveError.of(error.code, error.reason, error.message))
            for error in (failed if collects(errors) else failed[:1])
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
        names = "model", "digest", *["request_id"] * bool(self.request_id), *self._FIELDS
        return {name: plain(getattr(self, name)) for name in names} | {"errors": errors}


def stamped[T](result: T, request_id: str | None) -> T:
    if request_id and isinstance(result, Result):
        result.request_id = request_id
    return result


class Each[T]:
    """A result whose response has an entry for each input, in its field `_EACH`."""

    _EACH = "explanations"
    _response: Any
    errors: dict[int, WhyserveError]

    def _read(self, at: int, message: Any) -> T:
        raise NotImplementedError

    @cached_property
    def explanations(self) -> list[T | None]:
        """None where an input failed."""
        return [
            None if at in self.errors else self._read(at, one)
            for at, one in enumerate(getattr(self._response, self._EACH))
        ]

    def __len__(self) -> int:
        return len(getattr(self._response, self._EACH))

    def __getitem__(self, index: int) -> T:
        if found := self.explanations[index]:
            return found
        raise self.errors[index % len(self)]

    def __iter__(self) -> Iterator[T]:
        return map(self.__getitem__, range(len(self)))


class Predictions(Result):
    """`scores` has one column for each of `classes`. A regressor's `labels` are its values."""

    _FIELDS = ("classes", "scale", "labels", "scores")

    def __init__(self, card: ModelCard, response: inference_pb2.PredictResponse, errors: OnErrors) -> None:
        super().__init__(card, response.errors, errors)
        self.classes, self.scale = list(card.classes.values()), response.scale
        self.scores = unpack(response.scores).copy()
        self.labels: list[Any]
        if card.task == "regression":
            self.labels = (self.scores[:, 0] if len(self.classes) == 1 else self.scores).tolist()
        else:
            self.labels = list(map([*self.classes, None].__getitem__, response.label_indices))

    def __len__(self) -> int:
        return len(self.scores)

    def __repr__(self) -> str:
        return f"<Predictions of {self.model} for {len(self)} inputs>"


class Explained(Result):
    """A result that says how it was made."""

    _FIELDS: tuple[str, ...] = (
        "method",
        "params",
        "seed",
        "output",
        "scale",
        "engine_version",
    )

    def __init__(self, card: ModelCard, response: Any, errors: OnErrors) -> None:
        super().__init__(card, response.errors, errors)
        self._response, made = response, response.provenance
        self.method, self.seed, self.engine_version = made.method, made.seed, made.engine_version
        self.output, self.scale = made.output, made.scale

    @cached_property
    def params(self) -> dict[str, Any]:
        """The method's parameters, defaults included. Passing them back gives the same answer."""
        return read_params(self._response.provenance.params)


class Summary(Explained):
    """The features' importance over many inputs; see `SummarizeResponse` in attribution.proto."""

    _FIELDS = (*Explained._FIELDS, "feature_names", "target", "importance", "values", "ranks")

    def __init__(self, card: ModelCard, response: attribution_pb2.SummarizeResponse, errors: OnErrors) -> None:
        super().__init__(card, response, errors)
        self.target, self.values = card.classes[response.target], unpack(response.values).copy()
        self.feature_names = list(response.feature_names)
        self.importance, self.ranks = np.array(response.importance), unpack(response.ranks).copy()

    def plot(self, file: File = None, kind: Literal["beeswarm", "bar"] = "beeswarm", top: int = 15) -> Any:
        """A matplotlib figure of the `top` features, also saved if `file` is given."""
        return plots().plot_summary(self, file, kind, top)

    def __repr__(self) -> str:
        return f"<Summary of {self.model} by {self.method} over {len(self.values)} inputs>"


class LayerRanking(Explained):
    """`layers` by falling `importance`; see `RankLayersResponse` in attribution.proto."""

    _FIELDS = (*Explained._FIELDS, "target", "layers", "importance")

    def __init__(self, card: ModelCard, response: attribution_pb2.RankLayersResponse, errors: OnErrors) -> None:
        super().__init__(card, response, errors)
        self.target = card.classes.get(response.target)
        self.layers, self.importance = list(response.layers), np.array(response.importance)

    def __repr__(self) -> str:
        return f"<LayerRanking of {self.model} for {self.target}: {', '.join(self.layers[:3])}, …>"
