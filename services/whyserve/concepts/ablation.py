"""Suppresses concepts, and compares what that costs with what other concepts cost."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np
from google.protobuf.json_format import MessageToDict
from sklearn.metrics import f1_score
from torch import Tensor

from whyserve.attribution.gradients.signals import Signal
from whyserve.attribution.gradients.tape import Tape
from whyserve.concepts.crp import Conditioned, by_concept, usual_rules
from whyserve.concepts.data import Data, Study
from whyserve.concepts.detectors import Detection
from whyserve.core.concepts import Partition, bare, of_channels, width_of
from whyserve.core.errors import InvalidArgument
from whyserve.core.job_settings import AblationSettings
from whyserve.core.methods import supported
from whyserve.v1 import concepts_pb2 as pb

Concepts = Sequence[pb.Concept]
_MOST = 0.8


class _Layer:
    """A layer's concepts on some data. Only those that ever have relevance are `live`: a dead one is no control."""

    def __init__(self, study: Study, data: Data, layer: str, known: Concepts, target: int | None) -> None:
        self.partition = partition = Partition(layer, width_of(study.card, layer), known)
        by_lrp = "lrp" in supported(study.card)

        def step(signal: Signal, tape: Tape, at: np.ndarray) -> np.ndarray:
            if by_lrp:
                channels = Conditioned(signal, tape, layer, usual_rules(signal)).channels
            else:
                node = tape.layers[layer]
                channels = (tape.gradients([node])[0] * tape.values[node]).sum(dim=(2, 3)).numpy(force=True)
            relevances = by_concept(channels, partition.owners)
            of_target = relevances * (signal.question.targets[signal.at, None] == target)
            return np.array([of_target, relevances, np.abs(relevances), np.abs(channels)]).sum(axis=1)

        for_target, for_all, self._size, channel_sizes = reduce(np.add, data.passes(step, [layer]))
        self._support = (for_target if for_target.any() else for_all).clip(0)
        self.live, self.live_channels = np.flatnonzero(self._size), np.flatnonzero(channel_sizes)

    def concepts(self, firsts: np.ndarray) -> list[pb.Concept]:
        return [self.partition[first] for first in firsts.tolist()]

    def most_relevant(self, count: int | None) -> list[pb.Concept]:
        """By default the fewest that hold most of the support, if that leaves as many for the controls."""
        order = np.argsort(-self._support, kind="stable")
        enough = 1 + int(np.searchsorted(self._support[order].cumsum(), _MOST * self._support.sum()))
        order = order[: count or min(enough, max(len(self.live) // 2, 1))]
        return self.concepts(order[self._support[order] > 0])

    def others(self, chosen: Concepts) -> np.ndarray:
        """The least relevant first."""
        free = np.setdiff1d(self.live, self.partition.owners[[channel for one in chosen for channel in one.channels]])
        return free[np.argsort(self._size[free], kind="stable")]


def _channels(concepts: Concepts) -> int:
    return len({(one.layer, channel) for one in concepts for channel in one.channels})


def _controls(layers: dict[str, _Layer], chosen: Concepts, draws: int, seed: int) -> dict[str, list[Concepts]]:
    """As many concepts, or channels, of each layer as were chosen of it. A taught concept counts as one."""
    random, counts = np.random.default_rng(seed), Counter(concept.layer for concept in chosen)
    irrelevant: list[pb.Concept] = []
    concepts, channels = ([list[pb.Concept]() for _ in range(draws)] for _ in range(2))
    for name, layer in layers.items():
        own = [concept for concept in chosen if concept.layer == name]
        others, width = layer.others(own), _channels(own) + sum(not concept.channels for concept in own)
        irrelevant += layer.concepts(others[: counts[name]])
        for some_concepts, some_channels in zip(concepts, channels, strict=True):
            some_concepts += layer.concepts(random.permutation(others)[: counts[name]])
            some_channels += [of_channels(name, [one]) for one in random.permutation(layer.live_channels)[:width]]
    return {"irrelevant": [irrelevant], "random": [*concepts], "random_channels": [*channels]}


def _suppress(detections: list[Detection], channels: list[int], activations: Tensor) -> Tensor:
    for detection in detections:
        activations = detection.removed(activations)
    kept = activations.new_ones(activations.shape[1], 1, 1)
    kept[channels] = 0
    return activations * kept


def _edits(tape: Tape, concepts: Concepts, size: tuple[int, int]) -> dict[str, Callable[[Tensor], Tensor]]:
    parts: dict[str, tuple[list[Detection], list[int]]] = defaultdict(lambda: ([], []))
    for concept in concepts:
        detections, channels = parts[node := tape.layers[concept.layer]]
        channels += concept.channels
        if not concept.channels:
            detections.append(Detection(concept.detector, tape.values[node], size))
    return {node: partial(_suppress, *own) for node, own in parts.items()}


def _outcomes(study: Study, data: Data, layers: list[str], sets: list[Concepts]) -> np.ndarray:
    """The label, and the raw output and score of the label that had been predicted: each sets by inputs."""
    model, image, outcomes = study.model, study.card.image, np.zeros((3, len(sets), data.count))
    assert image is not None

    def step(signal: Signal, tape: Tape, at: np.ndarray) -> None:
        targets = signal.question.targets[signal.at]
        for number, concepts in enumerate(sets):
            study.work.check()
            edits = _edits(tape, concepts, image.shape[1:])
            native = (tape.again(edits) if edits else tape.native).numpy(force=True)
            scores = model.link.scores(native)
            labels = targets if study.card.task == "regression" else model.decide(scores)
            outputs = signal.question.outputs_of(signal.at, native)
            outcomes[:, number, at] = labels, outputs, scores[np.arange(len(at)), targets]

    list(data.passes(step, layers))
    return outcomes


def ablate(
    study: Study, data: Data, request: pb.AblateConceptsRequest, chosen: Concepts, known: Concepts
) -> pb.AblationReport:
    """With none `chosen`, it takes the most relevant of the request's layer."""
    layer, seed, settings = request.layer, request.seed, AblationSettings.parse(MessageToDict(request.settings))
    target = request.target_index if request.HasField("target_index") else None
    if request.labels:
        positions = {label: at for at, label in enumerate(study.card.labels)}
        data.truths = np.array([positions[label] for label in request.labels], float)
    names, layers = list(dict.fromkeys(concept.layer for concept in chosen)) or [layer], {}
    for number, name in enumerate(names, 1):
        study.begin(f"weighing the concepts of {name}", 0.1 + 0.3 * number / len(names))
        layers[name] = _Layer(study, data, name, known, target)
    chosen = chosen or layers[layer].most_relevant(settings.top)
    if not chosen:
        raise InvalidArgument("NO_RELEVANCE", f"no concept of {layer} supports these predictions; name some")
    arms = {"chosen": [chosen], **_controls(layers, chosen, settings.draws, seed)}
    study.begin("suppressing", 1)
    labels, outputs, scores = _outcomes(study, data, names, [[], *(one for sets in arms.values() for one in sets)])
    labels, changes = labels.astype(int), (outputs - outputs[0]).mean(axis=1)
    labelled = np.flatnonzero(~np.isnan(data.truths) & (study.card.task != "regression"))
    judged, truths = (labelled, data.truths[labelled].astype(int)) if len(labelled) else (slice(None), labels[0])
    f1 = np.array([f1_score(truths, own[judged], labels=np.unique(truths), average="macro") for own in labels])
    f1 *= np.nan if study.card.task == "regression" else 1
    report = pb.AblationReport(
        model=study.card.ref,
        digest=study.card.digest,
        label_type=study.card.label_type,
        seed=seed,
        truth="labels" if len(labelled) else "predictions",
        f1=f1[0],
        names=data.names,
        labels_before=[study.card.labels[at] for at in labels[0]],
        labels_after=[study.card.labels[at] for at in labels[1]],
        scores_before=scores[0],
        scores_after=scores[1],
    )
    own = slice(1)
    for name, sets in arms.items():
        own = slice(own.stop, own.stop + len(sets))
        report.arms.add(
            name=name,
            concepts=[] if name.startswith("random") else map(bare, sets[0]),
            count=np.mean(list(map(len, sets))),
            channels=np.mean(list(map(_channels, sets))),
            f1=f1[own].mean(),
            f1_low=f1[own].min(),
            f1_high=f1[own].max(),
            changed=(labels[own] != labels[0]).mean(),
            output_change=changes[own].mean(),
            as_costly=(changes[own] <= changes[1]).mean(),
        )
    return report
