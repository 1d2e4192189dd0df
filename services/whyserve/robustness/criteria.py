"""EMR and ER, across cases and across models.

Where two explanations should be alike, their seeds differ, so that a method's noise shows. Where they
should differ, the seed is the same, so that noise cannot pass for a difference.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from whyserve.robustness import metrics, pairs
from whyserve.robustness.explainers import Explainer
from whyserve.robustness.lab import Ask, Lab
from whyserve.robustness.rivals import rivals_of
from whyserve.robustness.trials import NotApplicable, Trial, compared

Variation = Callable[[Lab, dict[int, Ask]], dict[int, Ask]]
"""From each draw's anchor to the other side of its pair."""


def same_case(lab: Lab, anchors: dict[int, Ask]) -> dict[int, Ask]:
    return anchors


def similar_cases(lab: Lab, anchors: dict[int, Ask]) -> dict[int, Ask]:
    near = pairs.similar(lab, list(anchors))
    return {draw: anchors[draw]._replace(row=row, seed=lab.other_seed(draw)) for draw, row in near.items()}


def distinct_cases(lab: Lab, anchors: dict[int, Ask], search: bool = True) -> dict[int, Ask]:
    return {draw: anchors[draw]._replace(row=row) for draw, row in pairs.distinct(lab, list(anchors), search).items()}


def other_models(role: str, lab: Lab, anchors: dict[int, Ask]) -> dict[int, Ask]:
    """They take turns, and no input always meets the same one."""
    subjects, inputs = rivals_of(lab).having(role), len(lab.rows)
    return {
        draw: ask._replace(
            subject=subjects[(draw // inputs + draw % inputs) % len(subjects)],
            seed=lab.other_seed(draw) if role == "similar" else ask.seed,
        )
        for draw, ask in anchors.items()
    }


def closeness(lab: Lab, explainer: Explainer) -> Callable[[int, np.ndarray, np.ndarray], float]:
    """The distance of two explanations that should be alike."""
    metric = partial(metrics.l2, floor=lab.floor(explainer)) if lab.metric is metrics.l2 else lab.metric
    return lambda _, a, b: metric(a, b)


def emr(vary: Variation, alike: bool, lab: Lab, explainer: Explainer, draws: Sequence[int]) -> list[Trial]:
    anchors = {draw: lab.anchor(explainer, draw) for draw in draws}
    sides = {draw: (anchors[draw], other) for draw, other in vary(lab, anchors).items()}
    return compared(lab, sides, closeness(lab, explainer) if alike else lambda _, a, b: lab.metric(a, b))


def require_one_goal(lab: Lab, first: Explainer, second: Explainer) -> None:
    if first.goal != second.goal and not lab.settings.magnitudes:
        raise NotApplicable(
            f"{first.name} shows {first.goal} and {second.name} shows {second.goal}; "
            "set magnitudes=True to compare the sizes of their values"
        )


def er(vary: Variation, alike: bool, lab: Lab, one: Explainer, two: Explainer, draws: Sequence[int]) -> list[Trial]:
    """Where they should not agree, the scale between the methods is taken at the anchor.

    So two distinct cases whose explanations differ only in size still count as told apart.
    """
    signs = {one.sign, two.sign}

    def common(values: np.ndarray, draw: int) -> np.ndarray:
        if lab.settings.magnitudes or "absolute" in signs:
            return lab.pooled(np.abs(values), draw)
        return lab.pooled(values, draw).clip(0 if "positive" in signs else -np.inf)

    def distance(draw: int, a: np.ndarray, b: np.ndarray) -> float:
        a, b = common(a, draw), common(b, draw)
        return lab.metric(a, b * metrics.scale_between(a, b if alike else common(at_anchor[draw], draw)))

    order = {draw: (two, one) if not alike and (draw // 4 + draw) % 2 else (one, two) for draw in draws}
    anchors = {draw: lab.anchor(second, draw) for draw, (_, second) in order.items()}
    at_anchor = {} if alike else dict(zip(anchors, lab.explain(list(anchors.values())), strict=True))
    sides = {draw: (lab.anchor(order[draw][0], draw), other) for draw, other in vary(lab, anchors).items()}
    return compared(lab, sides, distance)


_SIMILAR_MODELS, _DISTINCT_MODELS = partial(other_models, "similar"), partial(other_models, "distinct")
MEASURES: dict[str, Callable[..., list[Trial]]] = {
    "emr1": partial(emr, similar_cases, True),
    "emr2": partial(emr, distinct_cases, False),
    "global_emr1": partial(emr, _SIMILAR_MODELS, True),
    "global_emr2": partial(emr, _DISTINCT_MODELS, False),
    "er1": partial(er, same_case, True),
    "er2": partial(er, distinct_cases, False),
    "global_er1": partial(er, _SIMILAR_MODELS, True),
    "global_er2": partial(er, _DISTINCT_MODELS, False),
}
