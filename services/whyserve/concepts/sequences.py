"""Temporal prototypes: the runs of clusters that sequences typically go through."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from whyserve.v1 import concepts_pb2 as pb

Run = tuple[int, ...]
_MOST, _CANDIDATES = 8, 32
_LEAST_GAIN = 0.02  # of all frames, or noise would get its own runs
_LONGEST = 64  # steps of a run; a longer one sums nothing up


def misfits(frames: np.ndarray, run: Run) -> float:
    """The fewest frames in a wrong cluster, when the run is stretched over them with a frame or more a step."""
    ending = np.full(len(frames) + 1, np.inf)
    ending[0] = 0
    for cluster in run:
        wrong = np.concatenate([[0], np.cumsum(frames != cluster)])
        ending = np.concatenate([[np.inf], wrong[1:] + np.minimum.accumulate(ending - wrong)[:-1]])
    return float(ending[-1])


def _steps(frames: np.ndarray) -> list[tuple[int, int]]:
    """Each cluster and its length. A single frame between two of one cluster is a flicker."""
    steady = frames.tolist()
    for at in range(1, len(steady) - 1):
        if steady[at - 1] == steady[at + 1]:
            steady[at] = steady[at - 1]
    return [(cluster, len(list(own))) for cluster, own in groupby(steady)]


def _choose(sequences: list[np.ndarray], runs: list[Run]) -> tuple[list[Run], np.ndarray]:
    """The runs that shorten the description of the sequences, where a step costs as much as a wrong frame."""
    usual = [run for run, _ in Counter(runs).most_common(_CANDIDATES) if len(run) <= _LONGEST]
    candidates = list(dict.fromkeys([*usual, (int(np.bincount(np.concatenate(sequences)).argmax()),)]))
    wrong = np.array([[misfits(frames, run) for frames in sequences] for run in candidates])
    lengths, chosen = np.array(list(map(len, candidates))), list[int]()
    unexplained = np.array(list(map(len, sequences))) + _LONGEST + 1.0

    def gains(beside: list[int]) -> np.ndarray:
        costs = np.vstack([unexplained, wrong[beside]]).min(axis=0)
        return (costs - np.minimum(costs, wrong)).sum(axis=1) - lengths - _LEAST_GAIN * sum(map(len, sequences))

    while not chosen or (len(chosen) < _MOST and gains(chosen).max() > 0):
        chosen.append(int(gains(chosen).argmax()))
    for run in list(chosen):  # an early choice may be a blend of later ones
        others = [other for other in chosen if other != run]
        chosen = others if others and gains(others)[run] <= 0 else chosen
    if not np.isfinite(wrong[chosen]).any(axis=0).all():  # some are shorter than every run
        chosen.append(int(lengths.argmin()))
    return [candidates[at] for at in chosen], wrong[chosen]


def by_sequence(ids: Sequence[str]) -> list[list[int]]:
    """The positions of each sequence's frames."""
    groups = defaultdict(list)
    for at, name in enumerate(ids):
        groups[name].append(at)
    return list(groups.values())


def temporal_prototypes(ids: Sequence[str], assignments: np.ndarray) -> list[pb.TemporalPrototype]:
    names, sequences = list(dict.fromkeys(ids)), [assignments[own] for own in by_sequence(ids)]
    steps = list(map(_steps, sequences))
    runs = [tuple(cluster for cluster, _ in own) for own in steps]
    chosen, wrong = _choose(sequences, runs)
    nearest = (wrong + np.array([len(run) / (_LONGEST + 1) for run in chosen])[:, None]).argmin(axis=0)
    lengths, prototypes = np.array(list(map(len, sequences))), []
    for at in np.unique(nearest).tolist():
        run, members = chosen[at], np.flatnonzero(nearest == at)
        exact = [[length for _, length in steps[one]] for one in members if runs[one] == run]
        total = lengths[members].sum()
        prototypes.append(
            pb.TemporalPrototype(
                clusters=run,
                durations=np.mean(exact or [[total / len(members) / len(run)] * len(run)], axis=0),
                sequences=[names[one] for one in sorted(members, key=lambda one: wrong[at, one] / lengths[one])],
                fit=1 - wrong[at, members].sum() / total,
                compression=total / (len(members) * len(run)),
            )
        )
    return sorted(prototypes, key=lambda one: -len(one.sequences))
