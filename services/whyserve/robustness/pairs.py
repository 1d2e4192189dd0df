"""Inputs that are similar to a draw's own, or distinct from it. Every method and check meets the same ones."""

from collections.abc import Sequence

import numpy as np

from whyserve.robustness.explainers import Explainer
from whyserve.robustness.lab import Lab
from whyserve.robustness.spaces.base import INSIDE
from whyserve.robustness.spaces.images import Images

_ROUNDS = 3
_TWIN_EVERY = 4
_ENOUGH_INPUTS = 8
_CLIMBS = 3


def similar(lab: Lab, draws: Sequence[int]) -> dict[int, np.ndarray]:
    """Near in input and in output. A draw for which none is found is left out."""
    randoms, found = {draw: lab.random("similar", draw) for draw in draws}, {}
    space, reach = lab.space, lab.settings.similar_input
    for _ in range(_ROUNDS):
        if not (wanting := [draw for draw in draws if draw not in found]):
            break
        near = [space.nearby(lab.rows[lab.place(at)], randoms[at], space.CANDIDATES, reach, None) for at in wanting]
        for draw, rows, moved in zip(wanting, near, lab.movements(wanting, near), strict=True):
            if (close := moved < lab.settings.similar_output).any():
                found[draw] = rows[close.argmax()]
    return {draw: found[draw] for draw in draws if draw in found}


def distinct(lab: Lab, draws: Sequence[int], search: bool) -> dict[int, np.ndarray]:
    """Far in output. With `search`, every fourth is a twin of the same look, if one can be found."""
    searched = [draw for draw in draws if search and draw % _TWIN_EVERY == _TWIN_EVERY - 1]
    twins, found = _twins(lab, searched) if searched else {}, {}
    for draw in draws:
        at = lab.place(draw)
        outputs = lab.pool_outputs(lab.targets[at])
        far = np.flatnonzero(np.abs(outputs - outputs[at]) > lab.settings.distinct_output)
        inputs = far[far < len(lab.rows)]  # their explanations are needed anyway
        far = inputs if len(inputs) >= (_ENOUGH_INPUTS if lab.space.grounded else 1) else far
        if draw in twins:
            found[draw] = twins[draw]
        elif len(far):
            found[draw] = lab.pool_row(far[lab.random("distinct", draw).integers(len(far))])
    return found


def _twins(lab: Lab, draws: list[int]) -> dict[int, np.ndarray]:
    space, reach = lab.space, lab.settings.similar_input
    if isinstance(space, Images) and "saliency" not in space.card.refusals:
        near = list(_climbed(lab, draws, INSIDE * reach * space.unit)[:, None])
    elif space.SEARCHED:
        near = [
            space.nearby(lab.rows[lab.place(at)], lab.random("twin", at), space.SEARCHED, reach, None) for at in draws
        ]
    else:
        return {}
    moves = map(np.nan_to_num, lab.movements(draws, near))
    return {
        draw: rows[moved.argmax()]
        for draw, rows, moved in zip(draws, near, moves, strict=True)
        if moved.max(initial=0) > lab.settings.distinct_output
    }


def _climbed(lab: Lab, draws: list[int], most: float) -> np.ndarray:
    """Images whose every pixel is within `most` of the input's, after signed steps down the output's gradient."""
    slopes = lab.shared.get("slopes", lambda: Explainer([lab.model], "saliency", {"sign": "signed"}, lab.output))
    asks = [lab.anchor(slopes, draw) for draw in draws]
    starts = rows = np.array([ask.row for ask in asks])
    for _ in range(_CLIMBS):
        signs = np.sign(lab.explain([ask._replace(row=row) for ask, row in zip(asks, rows, strict=True)]))
        steps = np.tile(signs.reshape(len(rows), -1), rows.shape[1] // signs[0].size).astype(rows.dtype)
        rows = np.clip(rows - steps * most / 2, starts - most, starts + most)
    return rows
