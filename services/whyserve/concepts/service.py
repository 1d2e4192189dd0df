"""The concepts of each input, all from one forward pass."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from whyserve.attribution.gradients.signals import Signal, in_one_pass
from whyserve.attribution.gradients.tape import Tape
from whyserve.attribution.question import Question
from whyserve.concepts.crp import Conditioned, by_concept
from whyserve.concepts.detectors import Detection
from whyserve.core.concepts import Partition, Query
from whyserve.core.params import LrpParams
from whyserve.core.task import Task
from whyserve.core.work import Work
from whyserve.models.model import Model


def _of_channels(query: Query, params: LrpParams, signal: Signal, tape: Tape, values: np.ndarray) -> None:
    total, numbers, relevances, maps = query.parts(values)
    passed = Conditioned(signal, tape, query.layer, params)
    rows, width = passed.channels.shape
    partition = Partition(query.layer, width, query.groups)
    sizes = np.abs(by_concept(passed.channels, partition.owners)[:, partition.firsts])
    numbers[:, : query.top] = firsts = partition.firsts[np.argsort(-sizes, axis=1, kind="stable")[:, : query.top]]
    chosen = [concept.channels for concept in query.chosen if concept.channels]
    masks = np.zeros((query.top + len(chosen), rows, width), bool)
    masks[: query.top] = partition.owners == firsts.T[..., None]
    for mask, channels in zip(masks[query.top :], chosen, strict=True):
        mask[:, channels] = True
    total[:], relevances[:, : len(masks)] = passed.channels.sum(axis=1), (masks * passed.channels).sum(axis=2).T
    for some, heatmaps in passed.heatmaps(masks):
        maps[:, some] = heatmaps.swapaxes(0, 1)


def _of_taught(query: Query, signal: Signal, tape: Tape, values: np.ndarray) -> None:
    image = signal.model.card.image
    assert image is not None
    _, _, relevances, maps = query.parts(values)
    taught = {slot: concept for slot, concept in enumerate(query.chosen, query.top) if not concept.channels}
    nodes = sorted({tape.layers[concept.layer] for concept in taught.values()})
    gradients = dict(zip(nodes, tape.gradients(nodes), strict=True))
    for slot, concept in taught.items():
        found = Detection(concept.detector, tape.values[node := tape.layers[concept.layer]], image.shape[1:])
        relevances[:, slot] = found.relevance(gradients[node]).numpy(force=True)
        maps[:, slot] = found.heatmaps.reshape(len(maps), -1)


def _explain(query: Query, params: LrpParams, signal: Signal) -> None:
    tape = Tape(signal, () if query.layer else [concept.layer for concept in query.chosen])
    first, last = signal.at[[0, -1]]  # images of one call are batched in order
    values = signal.question.values[first : last + 1]
    if query.layer:
        _of_channels(query, params, signal, tape, values)
    if any(not concept.channels for concept in query.chosen):
        _of_taught(query, signal, tape, values)


def answer(model: Model, task: Task, rows: np.ndarray, work: Work, stepwise: bool) -> Iterator[tuple[np.ndarray, bool]]:
    query, params = Query.read(task.params["query"]), LrpParams.model_validate(task.params["rules"])
    question = Question(model, task, rows, False, query.layout(model.card))
    in_one_pass(model, question, partial(_explain, query, params), work, memory=2 + min(query.slots, 16) // 2)
    yield question.records, True
