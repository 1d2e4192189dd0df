"""Where concepts are in pictures. It goes by activations alone: relevance would give away the predicted class."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from scipy import special

from whyserve.attribution.gradients.signals import Signal
from whyserve.attribution.gradients.tape import Tape
from whyserve.concepts.data import Data
from whyserve.concepts.detectors import enlarged
from whyserve.core.card import ModelCard
from whyserve.core.concepts import width_of
from whyserve.core.logic import atom
from whyserve.core.rules import RELATIONS
from whyserve.surrogate import geometry
from whyserve.v1 import concepts_pb2
from whyserve.v1 import surrogate_pb2 as pb

_GRID = 64
_REGIONS, _EPISODES = 24, 48
_SURE = 0.02  # a chance this close to 0 or 1 is taken as that
_STEEPNESS = 2.0
# For channels, as shares of a strong peak: where a region ends, and what it must reach.
_EDGE, _PEAK, _SCALE = 0.35, 0.5, 10.0


@dataclass
class Scene:
    """The regions of a picture, or the episodes of a sequence. `relations` is RELATIONS by regions by regions."""

    scores: np.ndarray
    terms: np.ndarray
    chances: np.ndarray
    relations: np.ndarray
    pictures: np.ndarray
    masks: list[np.ndarray] = field(default_factory=list)


def _stacked(found: dict[str, np.ndarray], count: int) -> np.ndarray:
    return np.array([found.get(name, np.zeros((count, count), bool)) for name in RELATIONS])


def blank(scores: np.ndarray) -> Scene:
    return Scene(scores, np.zeros(0, int), np.zeros(0), _stacked({}, 0), np.zeros(0, int))


def vocabulary(
    data: Data, concepts: Sequence[concepts_pb2.Concept], seen: np.ndarray, card: ModelCard
) -> list[pb.RuleTerm]:
    """Concepts of one name are one term. Channels get a detector from their peaks on the `seen` inputs."""
    plain = [concept for concept in concepts if concept.channels]

    def step(signal: Signal, tape: Tape, at: np.ndarray) -> np.ndarray:
        sums = [tape.values[tape.layers[one.layer]][:, list(one.channels)].sum(dim=1) for one in plain]
        return torch.stack([one.amax(dim=(1, 2)) for one in sums], dim=1).numpy(force=True)

    if plain:
        peaks = np.concatenate(list(data.passes(step, {one.layer for one in plain}, seen)))
        for concept, strong in zip(
            plain, np.quantile(peaks, 0.9, axis=0).clip(peaks.max(axis=0) / 2 + 1e-9), strict=True
        ):
            weights = np.isin(np.arange(width_of(card, concept.layer)), concept.channels) * _SCALE / strong
            concept.detector.CopyFrom(
                concepts_pb2.Detector(weights=weights, bias=-_SCALE * _EDGE, peak=_SCALE * (_PEAK - _EDGE))
            )
    groups = defaultdict(list)
    for concept in concepts:
        groups[atom(concept.name or concept.id)].append(concept)
    return [pb.RuleTerm(key=key, concepts=own) for key, own in groups.items()]


class Eyes:
    def __init__(self, terms: Sequence[pb.RuleTerm], size: tuple[int, int], keep_masks: bool) -> None:
        self._concepts = [
            (at, concept, np.array(concept.detector.weights))
            for at, term in enumerate(terms)
            for concept in term.concepts
        ]
        self.layers = sorted({concept.layer for _, concept, _ in self._concepts})
        self._size, self._keep = tuple(max(round(side * min(_GRID / max(size), 1)), 1) for side in size), keep_masks

    def step(self, signal: Signal, tape: Tape, at: np.ndarray) -> list[Scene]:
        maps = []
        for _, concept, weights in self._concepts:
            cells = torch.einsum("nchw,c->nhw", tape.values[tape.layers[concept.layer]], signal.device.tensor(weights))
            maps.append(enlarged(cells + concept.detector.bias, (self._size[0], self._size[1])))
        scores = signal.model.link.scores(tape.native.numpy(force=True))
        return [
            self._scene(scores[row], [own[row] for own in maps], picture) for row, picture in enumerate(at.tolist())
        ]

    def _scene(self, scores: np.ndarray, maps: list[np.ndarray], picture: int) -> Scene:
        found, covered = [], np.max(maps, axis=0) > 0
        for (term, concept, _), own in zip(self._concepts, maps, strict=True):
            patches, count = geometry.regions(own > 0, covered)
            peaks = np.zeros(count + 1)
            np.maximum.at(peaks, patches[own > 0], own[own > 0])
            chances = special.expit(_STEEPNESS * (peaks[1:] - max(concept.detector.peak, 0)))
            found += [(chance, term, patches, at) for at, chance in enumerate(chances.tolist(), 1) if chance > _SURE]
        found = sorted(found, key=lambda one: -one[0])[:_REGIONS]
        masks = [patches == at for *_, patches, at in found]
        chances = np.array([one[0] for one in found]).round(4)
        relations = _stacked(geometry.spatial(np.array(masks)) if len(masks) > 1 else {}, len(masks))
        terms = np.array([one[1] for one in found], int)
        return Scene(
            scores,
            terms,
            np.where(chances > 1 - _SURE, 1, chances),
            relations,
            np.full(len(masks), picture),
            masks * self._keep,
        )


def as_sequence(frames: Sequence[Scene]) -> Scene:
    """An episode is a run of frames that show a concept. It lies to another as in most frames that have both."""
    clearest: dict[int, dict[int, int]] = defaultdict(dict)
    for number, frame in enumerate(frames):
        for region in np.flatnonzero(frame.chances >= 0.5)[::-1].tolist():
            clearest[int(frame.terms[region])][number] = region
    runs = [
        {number: own[number] for number in run.tolist()}
        for own in clearest.values()
        for run in np.split(np.array(list(own)), np.flatnonzero(np.diff(list(own)) > 1) + 1)
    ]
    runs = sorted(runs, key=lambda run: -len(run))[:_EPISODES]
    votes = np.zeros((len(RELATIONS), len(runs), len(runs)))
    for number, frame in enumerate(frames):
        present = [at for at, run in enumerate(runs) if number in run]
        regions = [runs[at][number] for at in present]
        kinds = range(len(RELATIONS))
        votes[np.ix_(kinds, present, present)] += 2.0 * frame.relations[np.ix_(kinds, regions, regions)] - 1
    times = geometry.temporal(np.array(list(map(min, runs)), int), np.array(list(map(max, runs)), int))
    best = [
        max(((frames[number], region) for number, region in run.items()), key=lambda one: one[0].chances[one[1]])
        for run in runs
    ]
    return Scene(
        np.mean([frame.scores for frame in frames], axis=0),
        np.array([frame.terms[region] for frame, region in best], int),
        np.array([frame.chances[region] for frame, region in best]),
        (votes > 0) | _stacked(times, len(runs)),
        np.array([frame.pictures[region] for frame, region in best], int),
        [frame.masks[region] for frame, region in best if frame.masks],
    )
