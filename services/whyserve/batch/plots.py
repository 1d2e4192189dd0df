"""Where the dots of the report's beeswarm and dependence plots go. Places run from 0 to 1."""

from typing import Any

import numpy as np

from whyserve.client.swarms import swarm
from whyserve.core.card import ModelCard
from whyserve.core.columns import Column
from whyserve.gateway.summaries import ranks_of

_DEPENDENCES, _CATEGORIES = 6, 12
type Axis = tuple[np.ndarray, list[tuple[float, str]]]
"""The dots' places, and those of the labels."""


def _of_numbers(numbers: np.ndarray) -> Axis:
    low, high = (numbers.min(), numbers.max()) if np.ptp(numbers) else (numbers[0] - 1, numbers[0] + 1)
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10((high - low) / 5))
    step = steps[steps >= (high - low) / 5].min()
    ticks = np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step + 0.0
    return (numbers - low) / (high - low), [((tick - low) / (high - low), f"{tick:,.10g}") for tick in ticks.tolist()]


def _of_categories(column: Column, cells: np.ndarray) -> tuple[np.ndarray, Axis]:
    """Which rows have one of the commonest categories, and their axis."""
    levels, codes, counts = np.unique(cells, return_inverse=True, return_counts=True)
    shown = np.sort(np.argsort(-counts, kind="stable")[:_CATEGORIES])
    kept, names = np.isin(codes, shown), map(column.value, levels[shown].tolist())
    places = shown.searchsorted(codes[kept]) + np.random.default_rng(0).uniform(0.25, 0.75, kept.sum())
    labels = [((at + 0.5) / len(shown), "missing" if name is None else str(name)) for at, name in enumerate(names)]
    return kept, (places / len(shown), labels)


def plots(card: ModelCard, sample: np.ndarray, order: list[int]) -> dict[str, Any]:
    """`sample` is a tally's, and `order` holds the features to show."""
    values, rows = np.split(sample[sample[:, 0].argsort(), 1:], [len(card.features)], axis=1)
    places, ticks = _of_numbers(np.append(values[:, order], 0))
    shades = np.nan_to_num(ranks_of(card, rows) * 4.999, nan=5).astype(int)
    lines = zip(order, places[:-1].reshape(len(values), -1).T, strict=True)
    dependences = []
    for at in [at for at in order if len(card.features[at].columns) == 1][:_DEPENDENCES]:
        column, cells = card.columns[index := card.features[at].columns[0]], rows[:, index]
        if column.categorical:
            kept, across = _of_categories(column, cells)
        elif (kept := ~np.isnan(cells)).any():
            across = _of_numbers(cells[kept])
        else:
            continue
        dependences.append((at, across, _of_numbers(values[kept, at]), column.categorical))
    swarms = [(at, own, swarm(own, 1.0), shades[:, at]) for at, own in lines]
    return {"swarm": swarms, "ticks": ticks, "dependences": dependences, "dots": len(sample)}


def dots(across: np.ndarray, down: np.ndarray) -> str:
    """An SVG path whose round caps are the dots."""
    points = dict.fromkeys(zip(*np.rint([across, down]).astype(int).tolist(), strict=True))
    return "".join(f"M{x} {y}h0" for x, y in points)
