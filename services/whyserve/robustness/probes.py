"""The probes that compare explanations. Each gives one score an input."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from whyserve.robustness import metrics
from whyserve.robustness.criteria import closeness
from whyserve.robustness.explainers import Explainer
from whyserve.robustness.lab import Ask, Lab
from whyserve.robustness.rivals import rivals_of
from whyserve.robustness.shifts import shifted
from whyserve.robustness.trials import NotApplicable, Trial, compared

_SEARCH_ROUNDS = 3
_NOISE_AT_ONCE = 64


def _worst(trials: Iterable[Trial], sign: int = 1) -> dict[int, Trial]:
    """Each draw's highest score, or with a `sign` of -1 its lowest."""
    ordered = sorted((trial for trial in trials if np.isfinite(trial.score)), key=lambda trial: sign * trial.score)
    return dict(sorted({trial.draw: trial for trial in ordered}.items()))


def _changed(lab: Lab, explainer: Explainer, draws: Iterable[int], **change: object) -> dict[int, tuple[Ask, Ask]]:
    return {draw: (ask := lab.anchor(explainer, draw), ask._replace(**change)) for draw in draws}  # type: ignore[arg-type]


def _pattern_distance(lab: Lab, a: np.ndarray, b: np.ndarray) -> float:
    """A map that is only brighter, or only inverted, shows a reader the same thing."""
    if not lab.space.BY_PATTERN:
        return lab.metric(a, b)
    b = b * metrics.scale_between(a, b)
    return min(lab.metric(a, b), lab.metric(a, -b))


def randomization(lab: Lab, explainer: Explainer, draws: Sequence[int]) -> Iterable[Trial]:
    """The stage that changes the explanation least."""
    trials = []
    for stage in rivals_of(lab).cascade():
        for other in lab.under_test if 0 in draws else ():  # each will need this twin, which is dear to build again
            lab.explain([ask for _, ask in _changed(lab, other, draws, subject=stage).values()])
        pairs = _changed(lab, explainer, draws, subject=stage)
        trials += compared(lab, pairs, lambda _, a, b: _pattern_distance(lab, a, b))
    return _worst(trials, -1).values()


def input_shift(lab: Lab, explainer: Explainer, draws: Sequence[int]) -> list[Trial]:
    twin = shifted(lab, explainer.method.needs_gradients)
    return compared(lab, _changed(lab, explainer, draws, subject=twin), closeness(lab, explainer))


def class_sensitivity(lab: Lab, explainer: Explainer, draws: Sequence[int]) -> list[Trial]:
    """Against a class drawn at random."""
    count = len(lab.model.card.labels)
    if count < 2:
        raise NotApplicable("the model has one output")
    pairs = {}
    for draw in draws:
        ask = lab.anchor(explainer, draw)
        pairs[draw] = ask, ask._replace(target=(ask.target + int(lab.random("class", draw).integers(1, count))) % count)
    return compared(lab, pairs, lambda _, a, b: lab.metric(a, b * metrics.scale_between(a, b)))


def augmentation(lab: Lab, explainer: Explainer, draws: Sequence[int]) -> list[Trial]:
    """A change counts as harmless unless it makes the output distinct. Maps are compared by superpixel."""
    tried = {draw: lab.space.augmented(lab.rows[draw], lab.random("augmentation", draw)) for draw in draws}
    changed = {draw: found for draw, found in tried.items() if found}
    moves = lab.movements(list(changed), [row[None] for row, _ in changed.values()]) if changed else []
    distance, trials = closeness(lab, explainer), []
    harmless = [draw for draw, moved in zip(changed, moves, strict=True) if moved[0] <= lab.settings.distinct_output]
    pairs = [_changed(lab, explainer, [draw], row=changed[draw][0])[draw] for draw in harmless]
    values = lab.explain([ask for pair in pairs for ask in pair])
    for draw, pair, a, b in zip(harmless, pairs, values[::2], values[1::2], strict=True):
        trials.append(Trial(draw, distance(draw, lab.pooled(a, draw), lab.pooled(changed[draw][1](b), draw)), pair))
    return trials


def adversarial(lab: Lab, explainer: Explainer, draws: Sequence[int]) -> Iterable[Trial]:
    """A hill climb among the neighbours whose output is similar. It needs no derivative, so suits any method."""
    randoms, distance = [lab.random("adversarial", draw) for draw in draws], closeness(lab, explainer)
    anchors, settings = [lab.anchor(explainer, draw) for draw in draws], lab.settings
    best: dict[int, Trial] = {}
    rounds = max(min(_SEARCH_ROUNDS, settings.perturbations), settings.perturbations // 8)
    for count in map(len, np.array_split(range(settings.perturbations), rounds)):
        near = [
            lab.space.nearby(
                ask.row, random, count, settings.similar_input, best[at].asks[1].row if at in best else ask.row
            )
            for at, ask, random in zip(draws, anchors, randoms, strict=True)
        ]
        tried = [
            (draw, ask, ask._replace(row=row))
            for draw, ask, rows, moved in zip(draws, anchors, near, lab.movements(draws, near), strict=True)
            for row in rows[moved < settings.similar_output]
        ]
        trials = compared(lab, {at: (ask, other) for at, (_, ask, other) in enumerate(tried)}, distance)
        best = _worst([*best.values(), *(trial._replace(draw=tried[trial.draw][0]) for trial in trials)])
    return best.values()


def max_sensitivity(lab: Lab, explainer: Explainer, draws: Sequence[int]) -> Iterator[Trial]:
    """Yeh and others' measure: the largest change under uniform noise, over the explanation's own size."""
    settings = lab.settings

    def change(_: int, a: np.ndarray, b: np.ndarray) -> float:
        return metrics.size(a - b) / (metrics.size(a) or metrics.size(b) or 1)

    for draw in draws:
        ask, random, worst = lab.anchor(explainer, draw), lab.random("noise", draw), list[Trial]()
        for first in range(0, settings.perturbations, _NOISE_AT_ONCE):
            count = min(_NOISE_AT_ONCE, settings.perturbations - first)
            rows = lab.space.jittered(ask.row, random, count, settings.similar_input, settings.radius)
            pairs = {at: (ask, ask._replace(row=row, seed=lab.other_seed(first + at))) for at, row in enumerate(rows)}
            worst = list(
                _worst([*worst, *(trial._replace(draw=draw) for trial in compared(lab, pairs, change))]).values()
            )
        yield from worst
