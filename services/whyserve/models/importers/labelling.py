"""Works out what a model's outputs are, and what they are called."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from whyserve.core.card import LabelType, TaskKind, find_label
from whyserve.core.errors import InvalidArgument
from whyserve.models.importers.trace import Hints, class_task
from whyserve.models.links import LinkName


def _distinct(truths: np.ndarray | None) -> list[Any]:
    return [] if truths is None or truths.ndim != 1 else pd.Series(truths).dropna().unique().tolist()


def read_network(
    hints: Hints, sample: np.ndarray, squashed: bool, classifies: bool = False
) -> tuple[TaskKind, LinkName]:
    """The task and link of a bare network, from the user's hints and a sample of its outputs.

    `squashed` says that its last step is a sigmoid or a softmax.
    """
    width, seen = sample.shape[1], _distinct(hints.truths)
    probabilities = bool(((sample >= 0) & (sample <= 1)).all()) and (
        bool(np.allclose(sample.sum(axis=1), 1, atol=1e-4)) if width > 1 else squashed
    )
    if hints.task:
        classifier = hints.task != "regression"
    elif classifies:
        classifier = True
    elif hints.truths is not None and hints.truths.ndim == 2:
        classifier = hints.truths.shape[1] == width > 1 and bool(np.isin(hints.truths, (0, 1)).all())
    elif seen:
        classifier = len(seen) <= max(width, 2) or isinstance(seen[0], str)
    else:
        classifier = width > 1 or probabilities or len(hints.names or ()) == 2
    if not classifier:
        return "regression", "identity"
    if squashed and not probabilities:
        problem = "task: the outputs are separate probabilities that do not add up to 1; pass task 'regression'"
        raise InvalidArgument("INVALID_SETTING", problem, "task")
    return class_task(max(width, 2)), "probability" if probabilities else "softmax" if width > 1 else "sigmoid"


def name_labels(
    own: Sequence[Any] | None, hints: Hints, task: TaskKind, count: int, predict: Callable[[], np.ndarray]
) -> tuple[tuple[str, ...], LabelType]:
    """The labels: the user's names, else the model's own, else the data's, else 0, 1, …"""
    names: Sequence[Any] | None = hints.names or own
    if hints.names and len(hints.names) != count:
        problem = f"labels: the model has {count} outputs, and {len(hints.names)} names came"
        raise InvalidArgument(
            "INVALID_LABELS", f"{problem}; give a name for each, or a label for each example", "labels"
        )
    if hints.names and own is not None and set(hints.names) == set(own):
        names = own  # its own labels in another order must not swap the classes
    if names is None and task != "regression" and len(seen := _distinct(hints.truths)) == count:
        names = _match_to_predictions(seen, hints.truths, predict().argmax(axis=1))
    values = [
        name.item() if isinstance(name, np.generic) else name for name in (range(count) if names is None else names)
    ]
    kinds: dict[type, LabelType] = {int: "int", float: "float", bool: "bool"}
    kind = kinds.get(type(values[0]), "str") if len(set(map(type, values))) == 1 else "str"
    return tuple(map(str, values)), kind


def _match_to_predictions(seen: list[Any], truths: Any, predicted: np.ndarray) -> list[Any] | None:
    """The data's labels in the order of the outputs. Their own order says nothing, so the predictions decide."""
    if set(seen) == set(range(len(seen))):
        return None
    agreement = np.array([[np.sum((predicted == at) & (truths == label)) for label in seen] for at in range(len(seen))])
    outputs, labels = linear_sum_assignment(agreement, maximize=True)
    if agreement[outputs, labels].sum() <= agreement.sum(axis=0).max():  # no better than one constant answer
        return None
    return [seen[at] for at in labels]


def in_its_names(truths: np.ndarray | None, own: Sequence[Any] | None, labels: tuple[str, ...]) -> tuple[str, ...]:
    """The labels as the data spells them: the model's own classes, if the user has renamed those."""
    classes, seen = list(range(len(labels)) if own is None else own), set(_distinct(truths))
    renamed = seen <= set(classes) and not set(map(str, seen)) <= set(labels)
    return tuple(map(str, classes)) if renamed else labels


def read_truths(truths: np.ndarray | None, labels: tuple[str, ...], task: TaskKind) -> np.ndarray:
    """True labels as `Reference.truths` keeps them."""
    if truths is None:
        return np.zeros(0)
    if task == "regression":
        return pd.to_numeric(truths.ravel(), errors="coerce").astype(float).reshape(truths.shape)
    if truths.ndim == 2:
        return read_truths(truths[:, 0], labels, task) if truths.shape[1] == 1 else truths.argmax(axis=1).astype(float)
    positions = {}
    for label in _distinct(truths)[: 10 * len(labels)]:
        try:
            positions[label] = find_label(labels, label, "labels")
        except InvalidArgument:
            continue  # the model was fitted on other names, so this label is unknown to it
    return pd.Series(truths).map(positions).to_numpy(float)
