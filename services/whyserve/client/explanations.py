"""The result of `explain`, for a batch and for one input."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any, Literal

import numpy as np

from whyserve.client.results import Explained, File, OnErrors, from_message, plots, save
from whyserve.client.robustness import Trust
from whyserve.core.card import Label, ModelCard
from whyserve.core.errors import FailedPrecondition
from whyserve.core.pictures import Frame
from whyserve.core.task import EXACT_ALGORITHMS
from whyserve.core.tensors import unpack
from whyserve.core.wording import Account, Reason
from whyserve.v1 import attribution_pb2

_BY_MODALITY = {"table": (), "image": ("frames", "segments"), "text": ("tokens", "offsets")}


def _overlays() -> Any:
    return import_module("whyserve.core.overlays")


def _per_input(name: str, dtype: type) -> cached_property[np.ndarray]:
    """Read on first use, since most callers want only the values."""
    return cached_property(lambda self: np.array(getattr(self._response, name), dtype))


@dataclass(frozen=True)
class AnchorCondition:
    column: str
    text: str
    equals: str | None = None
    over: float | None = None
    at_most: float | None = None


@dataclass(frozen=True)
class Anchor:
    conditions: list[AnchorCondition]
    precision: float
    precision_bound: float
    coverage: float


class Explanations(Explained):
    """One explanation an input; `ExplainResponse` in attribution.proto describes the fields."""

    _FIELDS = (
        *Explained._FIELDS,
        *("feature_names", "values", "std_errors", "base_values", "outputs", "targets", "predicted", "scores"),
        *("algorithms", "exact", "fit", "gaps", "evaluations", "converged", "cached", "texts"),
    )
    base_values = _per_input("base_values", float)
    outputs = _per_input("outputs", float)
    scores = _per_input("scores", float)
    fit = _per_input("fit", float)
    gaps = _per_input("gaps", float)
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
        self._inputs, self.final = request.inputs, final
        self._FIELDS += (
            _BY_MODALITY[card.modality] + ("verdicts", "trust") * request.verify + ("anchors",) * bool(response.anchors)
        )
        self._FIELDS += ("importance", "utility") * response.HasField("utility")
        self.values: Any = self._unpack(response.values)

    def _unpack(self, tensor: Any) -> Any:
        """One array, or for texts a list with one for each."""
        array = unpack(tensor).copy()
        return [row[: len(words)] for row, words in zip(array, self.tokens, strict=True)] if self.card.text else array

    @cached_property
    def feature_names(self) -> list[str]:
        return list(self._response.feature_names)

    @cached_property
    def tokens(self) -> list[list[str]]:
        return [list(words.texts) for words in self._response.words]

    @cached_property
    def offsets(self) -> list[list[tuple[int, int]]]:
        """For each word, `text[start:end]` is the word."""
        return [list(zip(words.starts, words.ends, strict=True)) for words in self._response.words]

    @cached_property
    def frames(self) -> list[Frame]:
        return [Frame(f.width, f.height, f.left, f.top, f.right, f.bottom) for f in self._response.frames]

    @cached_property
    def segments(self) -> np.ndarray | None:
        given = self._response.HasField("segments")
        return np.fmax(unpack(self._response.segments), -1).astype(int) if given else None

    @cached_property
    def std_errors(self) -> Any:
        if self._response.HasField("std_errors"):
            return self._unpack(self._response.std_errors)
        return np.broadcast_to(np.where(self.exact, 0, np.nan)[:, None, None], self.values.shape)

    @cached_property
    def importance(self) -> np.ndarray:
        """By `ciu`, as is `utility`; NaN for other methods."""
        return self._of_ciu(self._response.importance)

    @cached_property
    def utility(self) -> np.ndarray:
        return self._of_ciu(self._response.utility)

    def _of_ciu(self, tensor: Any) -> np.ndarray:
        return unpack(tensor).copy() if tensor.dtype else np.full((len(self), len(self.card.features)), np.nan)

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

    @cached_property
    def trust(self) -> list[Trust | None]:
        """With `verify`, each answer's quick check."""
        return [Trust(one) if one.verdict else None for one in self._response.trust] or [None] * len(self)

    @cached_property
    def anchors(self) -> list[Anchor | None]:
        """For the method of that name."""

        def read(anchor: attribution_pb2.Anchor) -> Anchor:
            conditions = [
                AnchorCondition(**{field.name: value for field, value in one.ListFields()}) for one in anchor.conditions
            ]
            return from_message(Anchor, anchor, conditions=conditions)

        return [None if at in self.errors else read(one) for at, one in enumerate(self._response.anchors)] or [
            None
        ] * len(self)

    @cached_property
    def verdicts(self) -> list[str | None]:
        return [one.verdict if one else None for one in self.trust]

    @property
    def texts(self) -> list[str | None]:
        return [None if at in self.errors else self[at].text for at in range(len(self))]

    @cached_property
    def _rows(self) -> np.ndarray:
        return self.card.decoder.decode(self._inputs.table)[0]

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: int) -> Explanation:
        """One input's explanation. For an input that failed, it raises that input's error."""
        at = range(len(self))[index]
        if at in self.errors:
            raise self.errors[at]
        return Explanation(self, at)

    def __iter__(self) -> Iterator[Explanation]:
        return (self[at] for at in range(len(self)))

    def __repr__(self) -> str:
        return f"<Explanations of {self.model} by {self.method} for {len(self)} inputs>"

    def to_shap(self) -> Any:
        """A `shap.Explanation`, for shap's plots. Categories are codes in `data`, and text in `display_data`."""
        return import_module("whyserve.client.for_shap").convert(self)


def _own(name: str) -> property:
    return property(lambda self: getattr(self.batch, name)[self.index])


@dataclass(frozen=True, repr=False)
class Explanation:
    """One input's part of `batch`."""

    batch: Explanations
    index: int

    values = _own("values")
    std_errors = _own("std_errors")
    importance = _own("importance")
    utility = _own("utility")
    base_value = _own("base_values")
    output = _own("outputs")
    target = _own("targets")
    predicted = _own("predicted")
    score = _own("scores")
    algorithm = _own("algorithms")
    exact = _own("exact")
    fit = _own("fit")
    gap = _own("gaps")
    tokens = _own("tokens")
    offsets = _own("offsets")
    frame = _own("frames")
    converged = _own("converged")
    cached = _own("cached")
    trust = _own("trust")
    verdict = _own("verdicts")

    @property
    def feature_names(self) -> list[str]:
        return self.batch.feature_names

    @property
    def account(self) -> Account:
        batch, at = self.batch, self.index
        return Account(batch.card, batch._response, at, self.values, batch._rows[at] if batch.card.columns else None)

    @property
    def text(self) -> str:
        """The explanation as a sentence."""
        return self.account.sentence()

    def reasons(self, k: int = 4) -> list[Reason]:
        """Up to `k` adverse factors, strongest first."""
        return self.account.reasons(k)

    def plot(self, file: File = None, kind: Literal["bar", "waterfall"] | None = None, top: int = 15) -> Any:
        """A matplotlib figure, also saved if `file` is given: a lit picture, a coloured text, or the `top` features."""
        return plots().plot_explanations([self], file, kind, top)

    def _require_image(self) -> None:
        if not self.batch.card.image:
            raise FailedPrecondition("NOT_AN_IMAGE", f"{self.batch.model} takes no images, so there is no picture")

    def picture(self) -> Any:
        """The image that was explained, upright, as a Pillow image."""
        self._require_image()
        return _overlays().picture_of(self.batch.card, self.batch._inputs.images, self.index)

    def on_picture(self) -> np.ndarray:
        """The values in the picture's own height and width. Every region keeps its sum."""
        self._require_image()
        return _overlays().on_picture(self.values, self.frame)

    def overlay(self, file: File = None) -> Any:
        """The picture at its own size, lit up by the values, as a Pillow image. It is also saved if `file` is given."""
        drawn = _overlays().overlay(self.picture(), self.values, self.frame)
        save(lambda path: drawn.save(path, compress_level=1), file)
        return drawn

    def to_shap(self) -> Any:
        return self.batch.to_shap()[self.index]

    def __repr__(self) -> str:
        return f"<Explanation: {self.text}>"
