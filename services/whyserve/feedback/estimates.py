"""Numbers with 95% intervals."""

import math

import numpy as np
from scipy.stats import binomtest

from whyserve.v1 import feedback_pb2 as pb

_Z = 1.959964
_RESAMPLES = 200


def of_share(truths: np.ndarray) -> pb.Estimate:
    """Wilson's."""
    low, high = binomtest(int(truths.sum()), len(truths)).proportion_ci(method="wilson")
    return pb.Estimate(value=truths.mean(), low=low, high=high)


def of_mean(values: np.ndarray) -> pb.Estimate:
    if len(values) < 2:
        return pb.Estimate(value=values.mean() if len(values) else np.nan, low=np.nan, high=np.nan)
    reach = _Z * values.std(ddof=1) / math.sqrt(len(values))
    return pb.Estimate(value=values.mean(), low=values.mean() - reach, high=values.mean() + reach)


def of_difference(first: pb.Estimate, second: pb.Estimate) -> pb.Estimate:
    """Of two independent ones, as Newcombe joins their intervals."""
    value = first.value - second.value
    low = value - math.hypot(first.value - first.low, second.high - second.value)
    return pb.Estimate(
        value=value, low=low, high=value + math.hypot(first.high - first.value, second.value - second.low)
    )


def _cramers_v(tables: np.ndarray) -> np.ndarray:
    """With Bergsma's correction, so that chance alone gives about 0."""
    count, (rows, columns) = tables.sum(axis=(-2, -1)), tables.shape[-2:]
    expected = tables.sum(axis=-1, keepdims=True) * tables.sum(axis=-2, keepdims=True) / count[..., None, None]
    phi = ((tables - expected) ** 2 / expected.clip(1e-12)).sum(axis=(-2, -1)) / count
    return np.sqrt((phi - (rows - 1) * (columns - 1) / (count - 1)).clip(0) / max(min(rows, columns) - 1, 1)).clip(
        max=1
    )


def of_association(
    first: np.ndarray, second: np.ndarray, least: float, random: np.random.Generator
) -> pb.Estimate | None:
    """Between two columns of codes from 0, if it is above `least`. The interval is a bootstrap's, about the value."""
    table = np.zeros((first.max() + 1, second.max() + 1))
    np.add.at(table, (first, second), 1)
    if (value := float(_cramers_v(table))) <= least:
        return None
    drawn = random.multinomial(len(first), table.ravel() / len(first), _RESAMPLES).reshape(-1, *table.shape)
    reach = _Z * float(_cramers_v(drawn).std())
    return pb.Estimate(value=value, low=max(value - reach, 0), high=min(value + reach, 1))
