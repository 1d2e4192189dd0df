"""The probes that score one explanation by itself: over features, superpixels or words."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from whyserve.robustness.explainers import Explainer
from whyserve.robustness.lab import Ask, Lab
from whyserve.robustness.trials import Trial

_STEPS = 8
_HELD = 0.8


def _by_part(lab: Lab, explainer: Explainer, draws: Sequence[int]) -> Iterator[tuple[int, Ask, np.ndarray]]:
    """A sensitivity's sign does not say what a part does for the output, so its sizes are summed."""
    asks = [lab.anchor(explainer, draw) for draw in draws]
    for draw, ask, values in zip(draws, asks, lab.explain(asks), strict=True):
        parts = lab.summed(np.abs(values) if explainer.method.slopes else values, draw)
        if len(parts) > 1 and np.isfinite(parts).all():
            yield draw, ask, parts


def _curves(lab: Lab, draw: int, orders: np.ndarray, adding: bool) -> np.ndarray:
    """For each order of the parts, the output as more and more of them go, or come."""
    counts = np.unique(np.linspace(0, orders.shape[1], _STEPS + 1).round())
    absent = (orders.argsort(axis=1)[:, None] < counts[:, None]) != adding
    masks, places = np.unique(absent.reshape(-1, orders.shape[1]), axis=0, return_inverse=True)
    native = lab.run(lab.space.hidden(lab.rows[draw], masks[:, lab.parts(draw)]))
    outputs = lab.model.link.select(native, lab.targets[draw], lab.output)
    return outputs.reshape(len(masks), -1).mean(axis=1)[places].reshape(len(orders), -1)


def _chance(lab: Lab, draw: int, count: int) -> np.ndarray:
    """Deletion curves of random orders, each with its reverse."""
    random = lab.random("order", draw)
    orders = np.array([random.permutation(count) for _ in range(lab.space.CANDIDATES)])
    return _curves(lab, draw, np.vstack([orders, orders[:, ::-1]]), adding=False)


def lead(adding: bool, lab: Lab, explainer: Explainer, draws: Sequence[int]) -> Iterator[Trial]:
    """How far the method's order is ahead of random ones, on average, as a share of the output's range."""
    for draw, ask, parts in _by_part(lab, explainer, draws):
        chance = lab.shared.get(("chance", draw), partial(_chance, lab, draw, len(parts)))
        own = _curves(lab, draw, np.argsort(-parts, kind="stable")[None], adding)
        curves = np.vstack([own, chance[:, ::-1] if adding else chance])
        if explainer.method.slopes:
            curves = -np.abs(curves - chance[0, 0])
        ahead = (curves[0] - curves[1:]).mean() * (1 if adding else -1)
        yield Trial(draw, float(ahead / (np.ptp(curves) or 1)), [ask])


def compactness(lab: Lab, explainer: Explainer, draws: Sequence[int]) -> Iterator[Trial]:
    """The share of the parts that holds 80% of the explanation's total size."""
    for draw, ask, parts in _by_part(lab, explainer, draws):
        held = np.cumsum([0, *np.sort(np.abs(parts))[::-1]])
        needed = np.interp(_HELD * held[-1], held, np.arange(len(held))) if held[-1] else len(parts)
        yield Trial(draw, float(needed / len(parts)), [ask])
