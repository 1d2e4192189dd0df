"""The default tolerances. They come from the reference examples and the model, never from a method."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, rel_entr

from whyserve.models.model import Model
from whyserve.robustness.metrics import Metric
from whyserve.robustness.spaces.base import Space

_BLENDS = {
    "distinct_explanation": 1 / 25,
    "changed_explanation": 1 / 8,
    "similar_explanation": 1 / 4,
    "agreement": 1 / 2,
}
_PAIRS = 256
_LEAST = 1e-6


def of_explanations(space: Space, metric: Metric) -> dict[str, float]:
    """What the metric reads, on average, when that share of an example's variance comes from another example."""
    examples = space.yardsticks()[:_PAIRS]
    pairs = [
        (own, space.aligned(other, own)) for own, other in zip(examples, [*examples[1:], examples[0]], strict=True)
    ]
    return {
        name: max(float(np.mean([metric(a, (1 - share) ** 0.5 * a + share**0.5 * b) for a, b in pairs])), _LEAST)
        for name, share in _BLENDS.items()
    }


def of_outputs(outputs: Callable[[int], np.ndarray], targets: np.ndarray) -> dict[str, float]:
    """`outputs` gives a target's on all examples. The first few meet all others, each for its own target."""
    total = 0.0
    for target in set(targets.tolist()):
        own = outputs(target)
        gaps = np.abs(own[: len(targets)][targets == target, None] - own)
        total += float(gaps[np.isfinite(gaps)].sum()) / max(len(own) - 1, 1)
    unit = max(total / len(targets), 1e-300)
    return {"similar_output": unit / 10, "distinct_output": unit / 2}


class Divergence:
    """The mean Jensen-Shannon divergence, in bits, of a model's outputs on the examples and another's."""

    def __init__(self, model: Model, native: np.ndarray) -> None:
        scores = model.link.scores(native)
        self._probabilities = model.card.score_scale == "probability"
        self._middle, self._spread = np.nanmean(scores, axis=0), np.maximum(np.nanstd(scores, axis=0), 1e-300)
        self._own = self._distributions(scores)

    def _distributions(self, scores: np.ndarray) -> np.ndarray:
        """A number that is no probability becomes one by a logistic curve through its mean and spread."""
        if self._probabilities:
            return scores.clip(0, 1)
        above = expit((scores - self._middle) / self._spread)
        return np.stack([above, 1 - above], axis=-1)

    def _from(self, other: np.ndarray) -> float:
        mean = (self._own + other) / 2
        bits = (rel_entr(self._own, mean) + rel_entr(other, mean)).sum(axis=-1) / (2 * np.log(2))
        return float(bits[np.isfinite(self._own).all(axis=-1)].mean())

    def __call__(self, scores: np.ndarray) -> float:
        return self._from(self._distributions(scores))

    def tolerances(self) -> dict[str, float]:
        """An unrelated model would be as far away as this one's outputs are from its outputs on other examples."""
        turns = range(1, min(len(self._own), 9))
        unit = max(float(np.nanmean([self._from(np.roll(self._own, turn, axis=0)) for turn in turns])), 1e-300)
        return {"similar_model": unit / 10, "distinct_model": unit / 4}
