"""How far rules can be trusted."""

from collections.abc import Sequence

import numpy as np

from whyserve.surrogate.cases import Cases
from whyserve.surrogate.lists import RuleList, first_fired
from whyserve.v1 import surrogate_pb2 as pb

_BINS = 10
_CLUSTERS = 20


def firing_chances(cases: Cases, rules: RuleList, covers: np.ndarray) -> np.ndarray:
    """Inputs by rules, and last for none: the chance that it is the first to fire."""
    owners, weights, in_worlds = cases.worlds(rules.clauses, covers)
    width = len(rules.clauses) + 1
    return np.bincount(owners * width + first_fired(in_worlds), weights, cases.count * width).reshape(-1, width)


def fit_probabilities(chances: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
    """Rules by classes: the most likely shares, by expectation-maximisation, with one input's worth of doubt."""
    truths, shares = np.eye(classes)[labels], np.ones((chances.shape[1], classes))
    for _ in range(20 if (chances % 1).any() else 1):
        blame = chances * shares.T[labels]
        counts = (blame / blame.sum(axis=1, keepdims=True)).T @ truths + 1 / classes
        shares = counts / counts.sum(axis=1, keepdims=True)
    return shares


def calibration_error(probabilities: np.ndarray, given: np.ndarray, labels: np.ndarray) -> float:
    claimed = probabilities[np.arange(len(given)), given]
    bins = np.minimum(claimed * _BINS, _BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, claimed - (given == labels))).sum() / len(given))


def overlaps(rules: RuleList, covers: np.ndarray, other: RuleList, other_covers: np.ndarray) -> np.ndarray:
    """Each rule's largest intersection over union with one of the other list for the same class."""
    both = covers.astype(np.float32) @ other_covers.T.astype(np.float32)
    either = covers.sum(axis=1)[:, None] + other_covers.sum(axis=1) - both
    return (both / either.clip(1) * np.equal.outer(rules.labels, other.labels)).max(axis=1, initial=0)


def share(truths: np.ndarray) -> float:
    return float(truths.mean()) if len(truths) else np.nan


def clusters(cases: Cases, covers: np.ndarray, faithful: np.ndarray) -> Sequence[pb.RuleCluster]:
    keys = np.packbits(np.vstack([covers, np.ones((1, cases.count), bool)]), axis=0).T
    _, kinds, sizes = np.unique(keys, axis=0, return_inverse=True, return_counts=True)
    found = []
    for kind in np.argsort(-sizes, kind="stable")[:_CLUSTERS]:
        members = np.flatnonzero(kinds.ravel() == kind)
        found.append(
            pb.RuleCluster(
                rules=np.flatnonzero(covers[:, members[0]]), members=members, fidelity=share(faithful[members])
            )
        )
        cases.prototype(members, found[-1])
    return found
