"""Chooses, among the clauses that were found, those with the shortest description of the labels."""

from functools import partial

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

_ENTRIES = 1_500  # of the constraints, which keeps the solver quick
_NODES = 50
_ROUNDING = 1e-6


def _groups(covers: np.ndarray, worth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Examples that the same clauses cover count as one."""
    keys = np.zeros(covers.shape[1], np.uint64)
    for at, cover in enumerate(covers):
        keys |= cover.astype(np.uint64) << np.uint64(at)
    _, firsts, kinds = np.unique(keys, return_index=True, return_inverse=True)
    sums = np.bincount(kinds, worth)
    return covers[:, firsts[sums != 0]].T, sums[sums != 0]


def choose(covers: np.ndarray, prices: np.ndarray, worth: np.ndarray, most: int) -> list[int]:
    """At most `most` rows of `covers`, to maximise the `worth` of what they cover less their `prices`.

    Where that is too large a problem, the last rows are left out.
    """
    members, worth = _groups(covers := covers[:64], worth)
    while members.sum() > _ENTRIES and members.shape[1] > 1:
        members, worth = _groups(members.T[: members.shape[1] * 3 // 4], worth)
    count, good = members.shape[1], worth > 0
    groups = sparse.eye_array(len(worth), format="csr")
    bad, by = np.nonzero(members & ~good[:, None])
    rows = sparse.block_array(
        [
            [-sparse.csr_array(members[good].astype(float)), groups[np.flatnonzero(good)]],
            [sparse.eye_array(count, format="csr")[by], -groups[bad]],
            [sparse.csr_array(np.ones((1, count))), None],
        ]
    )
    constraints = LinearConstraint(rows, ub=np.append(np.zeros(rows.shape[0] - 1), most))
    solve = partial(milp, np.concatenate([prices[:count], -worth]), constraints=constraints)
    shares = solve(bounds=Bounds(0, 1)).x
    if np.abs(shares - shares.round())[:count].max() > _ROUNDING:  # only clauses that got a share are tried whole
        clauses = np.arange(len(shares)) < count
        bounds = Bounds(0, ~clauses | (shares > _ROUNDING))
        shares = solve(integrality=clauses, bounds=bounds, options={"node_limit": _NODES}).x
    return [] if shares is None else np.flatnonzero(shares[:count] > 0.5).tolist()
