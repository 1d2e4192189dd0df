"""Finds the concepts that matter for each class: one pass for relevances and correlations, one for the crops."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from torch import Tensor

from whyserve.attribution.gradients.signals import Signal
from whyserve.attribution.gradients.tape import Tape
from whyserve.concepts.crops import crop
from whyserve.concepts.crp import Conditioned, by_concept, usual_rules
from whyserve.concepts.data import Data, Study
from whyserve.core import limits
from whyserve.core.concepts import DISCOVERED, Partition, of_channels, width_of
from whyserve.core.job_settings import DiscoverySettings
from whyserve.v1 import concepts_pb2 as pb

_PLACES = 2**19  # over all inputs, from which correlations are worked out
_LEAST_SHARE = 0.1  # of that of a class's first concept
_LEAST_EXAMPLE = 0.25  # of the best example's relevance
_LISTED_CLASSES = 10
_SLACK = 14  # cells of a side for each one by which a map is widened
_STAGES, _VARIETY = 3, 8


class _Survey:
    """Each input's predicted class and channel relevances, and how the channels' maps correlate."""

    def __init__(self, study: Study, data: Data, layer: str) -> None:
        width = width_of(study.card, layer)
        self.classes, self.relevances = np.zeros(data.count, int), np.zeros((data.count, width), np.float32)

        def step(signal: Signal, tape: Tape, at: np.ndarray) -> Tensor:
            self.classes[at] = signal.question.targets[signal.at]
            self.relevances[at] = Conditioned(signal, tape, layer, usual_rules(signal)).channels
            maps = tape.values[tape.layers[layer]]
            slack = [side // _SLACK for side in maps.shape[2:]]  # channels may see one thing from neighbouring cells
            cells = torch.nn.functional.max_pool2d(maps, [2 * one + 1 for one in slack], 1, slack).flatten(2).mT
            if cells.shape[1] > (most := -(-_PLACES // data.count)):
                picks = [np.random.default_rng(one).permutation(cells.shape[1])[:most] for one in at.tolist()]
                cells = cells.take_along_dim(signal.device.tensor(np.array(picks))[..., None], dim=1)
            cells = torch.nn.functional.pad(cells.flatten(0, 1), (0, 1), value=1.0)
            return cells.T @ cells

        moments = torch.zeros(width + 1, width + 1, dtype=torch.float64)
        for products in data.passes(step, [layer]):
            moments += products.cpu()
        means = (moments / moments[-1, -1]).numpy()
        covariance = means[:-1, :-1] - np.outer(means[-1, :-1], means[-1, :-1])
        varying = np.diag(covariance) > 1e-5 * np.diag(means)[:-1]
        spread = np.sqrt(np.where(varying, np.diag(covariance), np.inf))
        self.correlation = covariance / np.outer(spread, spread)


def merged(correlation: np.ndarray, least: float, free: np.ndarray) -> list[list[int]]:
    """Groups of the `free` channels, joined while their mean correlation is over `least`."""
    if len(free) < 2 or least >= 1:
        return [[channel] for channel in free.tolist()]
    distances = squareform((1 - correlation[np.ix_(free, free)]).clip(0), checks=False)
    labels = hierarchy.fcluster(hierarchy.linkage(distances, "average"), 1 - least, "distance")
    return [free[labels == label].tolist() for label in np.unique(labels)]


def _rank(study: Study, shares: np.ndarray, classes: np.ndarray, top: int) -> dict[int, list[pb.ClassShare]]:
    """The classes of each concept that matters. Every class's first concept comes before any's second."""
    entries = []
    for target in np.unique(classes).tolist():
        own = shares[classes == target]
        means = own.mean(axis=0)
        order = np.argsort(-np.abs(means), kind="stable")[:top]
        for place, first in enumerate(order.tolist()):
            if abs(means[first]) > _LEAST_SHARE * abs(means[order[0]]):
                error = own[:, first].std(ddof=1) / len(own) ** 0.5 if len(own) > 1 else np.nan
                label = study.card.labels[target]
                share = pb.ClassShare(label=label, share=means[first], std_error=error, inputs=len(own))
                entries.append((place, -len(own), first, share))
    ranked: dict[int, list[pb.ClassShare]] = defaultdict(list)
    for *_, first, share in sorted(entries, key=lambda entry: entry[:2]):
        if first in ranked or len(ranked) < limits.SHOWN_CONCEPTS:
            ranked[first].append(share)
    return {first: sorted(own, key=lambda one: -abs(one.share))[:_LISTED_CLASSES] for first, own in ranked.items()}


def _examples(relevances: np.ndarray, concept: pb.Concept, count: int) -> list[int]:
    """Where it speaks most for the prediction, or for a concept that opposes its first class, against."""
    strengths = relevances * (-1 if concept.classes and concept.classes[0].share < 0 else 1)
    order = np.argsort(-strengths, kind="stable")[:count]
    return order[strengths[order] > max(_LEAST_EXAMPLE * strengths.max(), 0)].tolist()


def _show(data: Data, layer: str, wanted: dict[int, list[tuple[pb.Concept, pb.Crop]]]) -> None:
    """Fills in the pictures that are wanted of each input."""

    def step(signal: Signal, tape: Tape, at: np.ndarray) -> list[tuple[pb.Crop, bytes]]:
        passed = Conditioned(signal, tape, layer, usual_rules(signal))
        lists = [wanted[one] for one in at.tolist()]
        masks = np.zeros((max(map(len, lists)), *passed.channels.shape), bool)
        for row, own in enumerate(lists):
            for slot, (concept, _) in enumerate(own):
                masks[slot, row, concept.channels] = True
        made, pictures = [], [data.picture(one) for one in at.tolist()]
        for some, heatmaps in passed.heatmaps(masks):
            for row, (own, colours) in enumerate(zip(lists, pictures, strict=True)):
                for (_, example), heatmap in zip(own[some], heatmaps[:, row], strict=False):
                    made.append((example, crop(colours, heatmap.reshape(colours.shape[:2]), example.relevance, False)))
        return made

    alike = np.array(sorted(wanted, key=lambda at: len(wanted[at])), int)  # a batch pads to its longest list
    for made in data.passes(step, (), alike):
        for example, picture in made:
            example.picture = picture


def _group(survey: _Survey, layer: str, merge: float, named: list[list[int]]) -> Partition:
    free = np.setdiff1d(np.arange(len(survey.correlation)), [channel for group in named for channel in group])
    groups = named + merged(survey.correlation, merge, free)
    return Partition(layer, len(survey.correlation), [of_channels(layer, group, DISCOVERED) for group in groups])


def _variety(relevances: np.ndarray) -> float:
    """Among about how many concepts the relevance is spread."""
    sizes = np.abs(relevances).sum(axis=0)
    return float(sizes.sum() ** 2 / (sizes @ sizes)) if sizes.any() else 0.0


def discover(
    study: Study, data: Data, given: str, settings: DiscoverySettings, known: Sequence[pb.Concept]
) -> tuple[str, list[pb.Concept]]:
    """The layer; and its concepts that matter, then its other groups. Named concepts keep their channels.

    A last layer may have shrunk to one concept a class. Unless it was `given`, the stage before it is tried then.
    """
    for number, layer in enumerate([given] if given else study.stages()[:_STAGES]):
        study.begin(f"weighing the channels of {layer}", 0.7 + 0.05 * number)
        survey = _Survey(study, data, layer)
        named = [list(one.channels) for one in known if one.name and one.channels and one.layer == layer]
        partition = _group(survey, layer, settings.merge, named)
        relevances = by_concept(survey.relevances, partition.owners)
        if _variety(relevances) >= _VARIETY:
            break
    totals = np.abs(survey.relevances).sum(axis=1, keepdims=True)
    ranked = _rank(study, relevances / np.where(totals > 0, totals, 1), survey.classes, settings.top)
    shown = list(dict.fromkeys([*ranked, *(group[0] for group in named)]))
    wanted = defaultdict(list)
    for first in shown:
        (concept := partition[first]).classes.extend(ranked.get(first, ()))
        for at in _examples(relevances[:, first], concept, settings.crops):
            label, relevance = study.card.labels[survey.classes[at]], relevances[at, first]
            example = concept.examples.add(index=at, source=data.name(at), label=label, relevance=relevance)
            wanted[at].append((concept, example))
    study.begin("cropping the examples", 1)
    _show(data, layer, wanted)
    others = (partition[first] for first in np.setdiff1d(partition.firsts, shown).tolist())
    return layer, [partition[first] for first in shown] + [concept for concept in others if len(concept.channels) > 1]
