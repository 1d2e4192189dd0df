"""An explanation in words: its sentence and its adverse factors."""

from dataclasses import dataclass

import numpy as np

from whyserve.core.card import Feature, ModelCard

_NOTABLE = 0.1  # of the strongest value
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


@dataclass(frozen=True)
class Account:
    """One explained row, ready to be told."""

    card: ModelCard
    row: np.ndarray
    values: np.ndarray
    target: str
    predicted: str
    score: float
    scale: str

    def cells(self, feature: Feature) -> str:
        """The row's value of a feature."""
        return ", ".join(show_cell(self.card.columns[at].value(self.row[at])) for at in feature.columns)

    def _fact(self, index: int) -> str:
        feature = self.card.features[index]
        if len(feature.columns) > 1:
            return feature.display_name
        return f"{feature.display_name} = {self.cells(feature)}"

    def _strongest(self, sign: float, most: int, floor: float) -> list[int]:
        pushes = self.values * sign
        return [int(at) for at in np.argsort(-pushes, kind="stable")[:most] if pushes[at] > floor]

    def sentence(self) -> str:
        score = show_number(self.score)
        if self.card.task == "regression":
            what = f"{self.target} = " if self.card.label_type == "str" else ""
            if not what and len(self.card.labels) > 1:
                what = f"target {self.target} = "
            opening, verbs = f"The model predicts {what}{score}", ("it is raised by", "lowered by")
        else:
            name = "{}" if self.card.label_type == "str" else "class {}"
            target, predicted = name.format(self.target), name.format(self.predicted)
            if self.card.score_scale == "probability":
                score = "over 0.999" if 0.999 < self.score < 1 else "under 0.001" if 0 < self.score < 0.001 else score
            odds = f"{self.card.score_scale} {score}"
            opening = f"The model predicts {predicted}" + (
                f" ({odds})" if target == predicted else f", not {target} ({odds})"
            )
            verbs = (f"{target} is supported by", "opposed by")
        floor = _NOTABLE * float(np.abs(self.values).max())
        ups, downs = (
            _join(
                [f"{self._fact(at)} ({show_number(self.values[at], '+')})" for at in self._strongest(sign, most, floor)]
            )
            for sign, most in ((1, 3), (-1, 2))
        )
        if not ups and not downs:
            return f"{opening}; no feature moves it from the usual."
        subject = verbs[0].rsplit(" ", 2)[0]
        clauses = f"{verbs[0]} {ups}" if ups else f"{subject} {verbs[1]} {downs}"
        if ups and downs:
            clauses += f", and {verbs[1]} {downs}"
        unit = f", in {_UNITS[self.scale]}" if self.scale in _UNITS else ""
        return f"{opening}: {clauses}{unit}."

    def reasons(self, most: int) -> list[Reason]:
        """The strongest pushes towards the adverse outcome, or else towards the outcome the row got."""
        if self.card.task != "regression":
            sign = 1.0 if self.target == (self.card.adverse or self.predicted) else -1.0
        elif self.card.adverse:
            sign = 1.0 if self.card.adverse == "higher" else -1.0
        else:
            sign = 1.0 if self.values.sum() > 0 else -1.0
        noise = 1e-9 * float(np.abs(self.values).max())
        reasons = []
        for at in self._strongest(sign, max(most, 0), noise):
            feature = self.card.features[at]
            text = feature.reason_text or self._fact(at)
            reasons.append(
                Reason(feature.name, feature.display_name, feature.reason_code, text, abs(float(self.values[at])))
            )
        return reasons


def _join(items: list[str]) -> str:
    return " and ".join([", ".join(items[:-1]), items[-1]]) if len(items) > 1 else "".join(items)
