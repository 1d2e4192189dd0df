"""An explanation in words: its sentence and its adverse factors."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from whyserve.core.card import Feature, ModelCard
from whyserve.core.errors import InvalidArgument
from whyserve.core.methods import described

_NOTABLE = 0.1  # of the strongest value
_PLACES = (
    *("at the top left", "at the top", "at the top right"),
    *("on the left", "in the centre", "on the right"),
    *("at the bottom left", "at the bottom", "at the bottom right"),
)
_UNITS = {
    "log-odds": "log-odds",
    "logit": "logits",
    "margin": "margin",
    "log": "log units",
    "probability": "probability",
}


@dataclass(frozen=True)
class Reason:
    """A feature that pushed towards the adverse outcome, by `weight`."""

    feature: str
    display_name: str
    code: str
    text: str
    weight: float


def show_number(number: float, sign: str = "") -> str:
    """Three digits of a computed number, and all of a large one's."""
    return f"{number + 0.0:{sign},.0f}" if 1000 <= abs(number) < 1e15 else f"{number + 0.0:{sign}.3g}"


def show_cell(value: object) -> str:
    if value is None:
        return "missing"
    if isinstance(value, float):
        return f"{value:,.8g}" if abs(value) >= 10_000 else f"{value:.6g}"
    return str(value).strip()


def cells_of(card: ModelCard, feature: Feature, row: np.ndarray) -> str:
    return ", ".join(show_cell(card.columns[at].value(row[at])) for at in feature.columns)


def require_reasons(card: ModelCard, method: str) -> None:
    if card.image or described(method).slopes:
        problem = "an image has no named features" if card.image else f"{method} does not say what pushed the output"
        raise InvalidArgument("INVALID_PARAMETER", f"reasons: {problem}; leave them out", "reasons")


class Account:
    """One explained input, ready to be told. `response` is its batch's `ExplainResponse`, and `row` a table's."""

    def __init__(self, card: ModelCard, response: Any, at: int, values: np.ndarray, row: np.ndarray | None) -> None:
        self.card, self.values, self._row = card, values, row
        self._target, self._predicted, self._score = response.targets[at], response.predicted[at], response.scores[at]
        self._method, self._scale = described(response.provenance.method), response.provenance.scale
        self._words = response.words[at].texts if card.text else ()
        self._anchor = response.anchors[at] if response.anchors else None

    def cells(self, feature: Feature) -> str:
        """The row's value of a feature."""
        assert self._row is not None
        return cells_of(self.card, feature, self._row)

    def _feature(self, index: int) -> Feature:
        if self._words:
            return Feature(name=self._words[index], columns=(), display_name=f"“{self._words[index]}”")
        return self.card.features[index]

    def fact(self, index: int) -> str:
        feature = self._feature(index)
        return f"{feature.display_name} = {self.cells(feature)}" if len(feature.columns) == 1 else feature.display_name

    def _strongest(self, pushes: np.ndarray, most: int, floor: float) -> list[int]:
        return [int(at) for at in np.argsort(-pushes, kind="stable")[:most] if pushes[at] > floor]

    def _notable(self, pushes: np.ndarray, most: int) -> str:
        chosen = self._strongest(pushes, most, _NOTABLE * float(np.abs(self.values).max()))
        return join([f"{self.fact(at)} ({show_number(self.values[at], '+')})" for at in chosen])

    def _opening(self) -> tuple[str, str]:
        """The prediction, and what the explanation is about."""
        score = show_number(self._score)
        if self.card.task == "regression":
            what = f"{self._target} = " if self.card.label_type == "str" else ""
            if not what and len(self.card.labels) > 1:
                what = f"target {self._target} = "
            return f"The model predicts {what}{score}", "it"
        name = "{}" if self.card.label_type == "str" else "class {}"
        target, predicted = (name.format(self.card.short_label(label)) for label in (self._target, self._predicted))
        if self.card.score_scale == "probability":
            score = "over 0.999" if 0.999 < self._score < 1 else "under 0.001" if 0 < self._score < 0.001 else score
        contrast = "" if target == predicted else f", not {target}"
        return f"The model predicts {predicted}{contrast} ({self.card.score_scale} {score})", target

    def where(self, subject: str) -> str:
        weights = np.abs(self.values) if self._method.slopes else self.values.clip(0)
        if not weights.any():
            return f"; no part of the picture supports {subject}"
        ninths = [part.sum() for band in np.array_split(weights, 3) for part in np.array_split(band, 3, axis=1)]
        running = np.sort(weights, axis=None)[::-1].cumsum(dtype=float)
        share = max((running.searchsorted(running[-1] / 2) + 1) / weights.size, 0.01)
        what = f"{subject} is most sensitive" if self._method.slopes else f"the support for {subject} is strongest"
        return f": {what} {_PLACES[int(np.argmax(ninths))]}, with half of the total on {share:.0%} of the pixels"

    def sentence(self) -> str:
        opening, subject = self._opening()
        if anchor := self._anchor:
            rule = f"if {join([one.text for one in anchor.conditions])}" if anchor.conditions else "whatever the row"
            often = f"{subject} at least {anchor.precision_bound:.1%} of the time"
            return f"{opening}: {rule}, it predicts {often}; that covers {anchor.coverage:.1%} of the reference rows."
        if self.card.image:
            return f"{opening}{self.where(subject)}."
        if not self.values.any():
            return f"{opening}; no {'word' if self._words else 'feature'} moves it from the usual."
        if self._method.slopes:
            return f"{opening}: {subject} is most sensitive to {self._notable(np.abs(self.values), 3)}."
        verbs = ("raised by", "lowered by") if self.card.task == "regression" else ("supported by", "opposed by")
        sides = zip(verbs, (self._notable(self.values, 3), self._notable(-self.values, 2)), strict=True)
        clauses = ", and ".join(f"{verb} {facts}" for verb, facts in sides if facts)
        unit = f", in {_UNITS[self._scale]}" if self._scale in _UNITS else ""
        return f"{opening}: {subject} is {clauses}{unit}."

    def reasons(self, most: int) -> list[Reason]:
        """The strongest pushes towards the adverse outcome, or else towards the outcome the row got."""
        require_reasons(self.card, self._method.name)
        if self.card.task != "regression":
            sign = 1.0 if self._target == (self.card.adverse or self._predicted) else -1.0
        elif self.card.adverse:
            sign = 1.0 if self.card.adverse == "higher" else -1.0
        else:
            sign = 1.0 if self.values.sum() > 0 else -1.0
        noise = 1e-9 * float(np.abs(self.values).max())
        reasons = []
        for at in self._strongest(self.values * sign, max(most, 0), noise):
            feature = self._feature(at)
            text = feature.reason_text or self.fact(at)
            reasons.append(
                Reason(feature.name, feature.display_name, feature.reason_code, text, abs(float(self.values[at])))
            )
        return reasons


def join(items: list[str], word: str = "and") -> str:
    return f" {word} ".join([", ".join(items[:-1]), items[-1]]) if len(items) > 1 else "".join(items)
