"""How a model's native scores become probabilities, labels and the outputs that are explained."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from whyserve.core.card import Output, TaskKind

LinkName = Literal["identity", "exp", "sigmoid", "softmax", "shared_sigmoid", "probability", "margin"]
_RAW_SCALES = {
    "identity": "value",
    "exp": "log",
    "sigmoid": "log-odds",
    "shared_sigmoid": "log-odds",
    "softmax": "logit",
    "margin": "margin",
}


@dataclass(frozen=True)
class Link:
    """Native scores have one column a label, or a single one for a binary model's second class."""

    name: LinkName
    task: TaskKind
    slope: float = 1.0

    @property
    def outputs(self) -> tuple[Output, ...]:
        """What can be explained: first the native output, last what `predict` gives."""
        final = "value" if self.task == "regression" else "probability"
        if self.name == "probability":
            return (Output(name=final, scale=final),)
        raw = Output(name="raw", scale=_RAW_SCALES[self.name] if self.slope == 1 else "margin")
        return (raw,) if self.name in ("identity", "margin") else (raw, Output(name=final, scale=final))

    def is_native(self, output: str) -> bool:
        return output == "raw" or self.name == "probability"

    def native_view(self, width: int, target: int) -> tuple[int, float, float]:
        """The column, sign and offset that give a target's native output."""
        if self.task != "binary" or width > 1:
            return target, 1.0, 0.0
        return (0, 1.0, 0.0) if target else (0, -1.0, float(self.name == "probability"))

    def select(self, native: np.ndarray, target: int, output: str) -> np.ndarray:
        """One target's output for each row."""
        column, sign, offset = self.native_view(native.shape[1], target)
        if self.is_native(output):
            return native[:, column] if sign > 0 else offset - native[:, column].astype(float)
        if self.name == "sigmoid":
            return _sigmoid(native[:, column].astype(float) * (sign * self.slope))
        return self.scores(native)[:, target]

    def slopes(self, native: np.ndarray, targets: np.ndarray, output: str) -> np.ndarray:
        """The gradient of each row's output for its target, by its native scores."""
        single = self.task == "binary" and native.shape[1] == 1
        slopes = (2.0 * targets - 1)[:, None] if single else 1.0 * (np.arange(native.shape[1]) == targets[:, None])
        if self.is_native(output):
            return slopes
        scores = self.scores(native)
        own = np.take_along_axis(scores, targets[:, None], axis=1)
        if self.name in ("softmax", "shared_sigmoid"):
            slopes = slopes - scores[:, -native.shape[1] :]
        if self.name == "shared_sigmoid":
            slopes = slopes * _sigmoid(-native.astype(float) * self.slope)
        return self.slope * own * (slopes * (1 - own) if self.name == "sigmoid" else slopes)

    def scores(self, native: np.ndarray) -> np.ndarray:
        """What `predict` gives: one column a label."""
        scores = native.astype(float) * self.slope
        if self.task == "binary" and scores.shape[1] == 1:
            scores = np.hstack([float(self.name == "probability") - scores, scores])
        if self.name == "exp":
            return np.exp(scores)
        if self.name == "sigmoid":
            return _sigmoid(scores)
        if self.name == "shared_sigmoid":
            scores = -np.logaddexp(0, -scores)
        if self.name in ("softmax", "shared_sigmoid"):
            scores = np.exp(scores - scores.max(axis=1, keepdims=True))
            return scores / scores.sum(axis=1, keepdims=True)
        return scores


def _sigmoid(margin: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(np.minimum(-margin, 700)))
