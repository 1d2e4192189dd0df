"""Learns a concept in each of a few layers, judges it on examples that are held out in turn, and keeps the best."""

import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional

from whyserve.attribution.gradients.signals import Signal
from whyserve.attribution.gradients.tape import Tape
from whyserve.concepts import probes, tcav
from whyserve.concepts.crops import crop
from whyserve.concepts.data import Data, Study
from whyserve.concepts.detectors import enlarged, regions_of
from whyserve.concepts.lessons import Lesson
from whyserve.concepts.probes import Points, Probe
from whyserve.core.concepts import width_of
from whyserve.core.errors import InvalidArgument
from whyserve.v1 import concepts_pb2 as pb

_LAYERS = 4
_FOLDS = 3
_POINTS, _POINT_CELLS = 2**15, 2**23
# In a layer's cells. A network with strides answers differently to a picture that has moved by part of one.
_SHIFTS = ((0, 0), (0.5, 0.5), (0.25, -0.25), (-0.25, 0.25))
_DEPTH = 2.0  # of a usual region, from its peak to its edge, at least
_SPREADS = 3
_SHOWN = 6


def _candidates(study: Study) -> list[str]:
    """A few of the later stages."""
    names = study.stages()
    return list(
        dict.fromkeys(names[at] for at in np.linspace(0, (len(names) - 1) * 2 / 3, _LAYERS).round().astype(int))
    )


def _sample(study: Study, lesson: Lesson, layer: str, seed: int) -> Points:
    """The activations as the enlarged map will weigh them, so that the fit is for pixels and not for cells."""
    (height, width), cells = lesson.size, next(one.shape[1:] for one in study.card.layers if one.name == layer)
    shifts = sorted({(round(down * height / cells[0]), round(side * width / cells[1])) for down, side in _SHIFTS})
    each = max(8, min(_POINTS, _POINT_CELLS // width_of(study.card, layer)) // (lesson.count * len(shifts)))

    def step(number: int, signal: Signal, tape: Tape, at: np.ndarray) -> list[list[np.ndarray]]:
        found = []
        for activations, picture in zip(tape.values[tape.layers[layer]], at.tolist(), strict=True):
            mask = np.full(lesson.size, lesson.shows[picture]) if lesson.masks is None else lesson.masks[picture]
            mask = np.roll(mask, shifts[number], (0, 1))
            pixels, weights = _pick(mask, each, np.random.default_rng([seed, number, picture]))
            places = (np.stack(np.divmod(pixels, width)[::-1], axis=1) + 0.5) / (width / 2, height / 2) - 1
            grid = signal.device.tensor(places)[None, None]
            values = functional.grid_sample(activations[None], grid, padding_mode="border", align_corners=False)
            owners = np.full(len(pixels), picture)
            found.append([values[0, :, 0].T.numpy(force=True), owners, mask.ravel()[pixels], weights])
        return found

    rounds = (lesson.passes(partial(step, number), [layer], shift) for number, shift in enumerate(shifts))
    parts = [part for batches in rounds for found in batches for part in found]
    return Points(*map(np.concatenate, zip(*parts, strict=True)))


def _surroundings(mask: np.ndarray, share: float) -> np.ndarray:
    return ndimage.maximum_filter(mask, [2 * round(share * side) + 1 for side in mask.shape])


def _pick(mask: np.ndarray, count: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Pixels in the mask, near it and far from it, with how many each stands for. Most mistakes are near."""
    near = _surroundings(mask, 0.1)
    strata = [(np.flatnonzero(part), share) for part, share in ((mask, 1), (near & ~mask, 1), (~near, 2)) if part.any()]
    shares = sum(share for _, share in strata)
    picks = [
        random.choice(pixels, min(len(pixels), count * share // shares), replace=False) for pixels, share in strata
    ]
    weights = [np.full(len(own), len(pixels) / len(own)) for own, (pixels, _) in zip(picks, strata, strict=True)]
    return np.concatenate(picks), np.concatenate(weights)


def _threshold(present: np.ndarray, absent: np.ndarray) -> float:
    """The score that best parts the concept's peaks from other peaks. A miss costs three false finds."""
    levels = np.unique(np.concatenate([present, absent]))
    cuts = np.concatenate([levels[:1] - 1, (levels[:-1] + levels[1:]) / 2])
    costs = 3 * (present[:, None] <= cuts).mean(axis=0) + (absent[:, None] > cuts).sum(axis=0) / max(len(absent), 1)
    return float(cuts[costs.argmin()])


@dataclass(frozen=True)
class _Attempt:
    layer: str
    points: Points
    teaching: pb.Teaching
    edge: float
    peak: float
    heatmaps: dict[int, np.ndarray]
    """Those of a few examples."""

    @property
    def merit(self) -> float:
        made = self.teaching
        return float(np.nansum([made.located, made.overlap / 4, made.separation, -made.false_finds / 4]))


def _fit(lesson: Lesson, points: Points) -> Probe:
    with warnings.catch_warnings(action="ignore"):  # a solver that stops early shows in the held-out figures
        return probes.from_pictures(points) if lesson.masks is None else probes.from_masks(points)


def _held_out_scores(study: Study, lesson: Lesson, layer: str, points: Points) -> np.ndarray:
    """Each picture's map, by a probe that has not seen it."""
    mixed = lesson.shows & (True if lesson.masks is None else ~lesson.masks.all(axis=(1, 2)))
    folds = np.argsort(np.argsort(lesson.shows * 2 + mixed, kind="stable")) % _FOLDS
    fits = []
    for fold in range(_FOLDS):
        study.work.check()
        fits.append(_fit(lesson, points.of(folds[points.pictures] != fold)))
    weights, biases = np.array([fit.weights for fit in fits]), np.array([fit.bias for fit in fits])

    def step(signal: Signal, tape: Tape, at: np.ndarray) -> np.ndarray:
        cells = torch.einsum("nchw,nc->nhw", tape.values[tape.layers[layer]], signal.device.tensor(weights[folds[at]]))
        return enlarged(cells + signal.device.tensor(biases[folds[at], None, None]), lesson.size)

    return np.concatenate(list(lesson.passes(step, [layer])))


def _attempt(study: Study, lesson: Lesson, layer: str, seed: int) -> _Attempt:
    points, shows = _sample(study, lesson, layer, seed), lesson.shows
    scores = _held_out_scores(study, lesson, layer, points)
    highest = scores.max(axis=(1, 2))
    present, absent = highest[shows], highest[~shows]
    if lesson.masks is not None:
        present = np.where(lesson.masks, scores, -np.inf).max(axis=(1, 2))[shows]
        elsewhere = (own[~_surroundings(mask, 0.1)] for own, mask in zip(scores, lesson.masks, strict=True))
        absent = np.array([own.max() for own in elsewhere if own.size])
    edge = min(0.0, float(np.median(present)) - _DEPTH)
    cut = _threshold(present, absent)
    if lesson.masks is not None:  # a few examples seldom hold the faintest case
        cut = min(cut, present.mean() - _SPREADS * present.std())
    peak = max(cut - edge, 0.0)
    regions = regions_of(scores - edge, peak)
    located = overlap = np.nan
    if lesson.masks is not None:
        located = (present >= highest[shows]).mean()
        both, either = ((join(regions, lesson.masks))[shows].sum(axis=(1, 2)) for join in (np.minimum, np.maximum))
        overlap = (both / either).mean()
    teaching = pb.Teaching(
        examples=int(shows.sum()),
        counterexamples=int((~shows).sum()),
        located=located,
        overlap=overlap,
        false_finds=(absent > edge + peak).mean() if len(absent) else np.nan,
        separation=(np.sign(present[:, None] - absent).mean() + 1) / 2 if len(absent) else np.nan,
    )
    shown = {at: (scores[at] - edge) * regions[at] for at in np.flatnonzero(shows)[:_SHOWN].tolist()}
    return _Attempt(layer, points, teaching, edge, peak, shown)


def teach(study: Study, examples: Data, request: pb.TeachConceptRequest, concept: pb.Concept) -> None:
    """Fills in all but the concept's id and name."""
    lesson, layers = Lesson(study, examples, request), [request.layer] if request.layer else _candidates(study)
    attempts: list[_Attempt] = []
    for number, layer in enumerate(layers, 1):
        study.begin(f"learning it in {layer}", 0.1 + 0.6 * number / len(layers))
        attempts = [max([*attempts, _attempt(study, lesson, layer, request.seed)], key=lambda one: one.merit)]
    (best,) = attempts
    study.begin("making random concepts", 0.8)
    probe, vectors = _fit(lesson, best.points), tcav.vectors(lesson, best.layer, np.random.default_rng(request.seed))
    if not probe.weights @ vectors[0] > 1e-6:
        message = f"examples: {best.layer} answers to them as it does to what lacks the concept; give clearer ones"
        raise InvalidArgument("CONCEPT_NOT_LEARNED", message, "examples")
    concept.layer = best.layer
    concept.teaching.CopyFrom(best.teaching)
    levels = {"bias": probe.bias - best.edge, "floor": probe.floor - best.edge, "peak": best.peak}
    concept.detector.CopyFrom(pb.Detector(vector=vectors[0], weights=probe.weights, **levels))
    for at, heatmap in best.heatmaps.items():
        picture = crop(lesson.examples.picture(at), heatmap, 1, True)
        concept.examples.add(index=at, source=lesson.examples.name(at), relevance=np.nan, picture=picture)
    study.begin("testing it against them", 1)
    pool = Data(study, pb.Examples()) if study.card.reference_rows else lesson.examples
    concept.tcav.extend(tcav.scores(study, pool, best.layer, vectors, request.classes))
