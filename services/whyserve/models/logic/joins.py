"""The kernels that find a conjunction's solutions, by backtracking over hash indexes.

`memory` holds all tables and indexes. A plan has a step for each literal, whose arguments are slots of `values`.
"""

import numpy as np

from whyserve.core.limits import ARITY
from whyserve.models.jit import compiled, inlined

KIND, NEGATED, WIDTH, KNOWN, CELLS, BUCKETS, MASK, LINKS, ARGUMENTS = range(9)
STEP = ARGUMENTS + ARITY
LOOK_UP = -1
"""A step's kind, unless that is a position in COMPARISONS. KNOWN has a bit for each argument that is bound."""
_ODD = np.uint64(0x9E3779B97F4A7C15)


@inlined
def _bucket(memory: np.ndarray, plan: np.ndarray, at: int, values: np.ndarray) -> int:
    """The place in `memory` that holds the first row with the bound values, or else -1."""
    code, width, known = np.uint64(0), plan[at, WIDTH], plan[at, KNOWN]
    for column in range(width):
        if known >> column & 1:
            code = (code + np.uint64(values[plan[at, ARGUMENTS + column]]) + np.uint64(1)) * _ODD
            code ^= code >> np.uint64(32)
    bucket = np.int64(code >> np.uint64(1)) & plan[at, MASK]
    while memory[plan[at, BUCKETS] + bucket] >= 0:
        start, same = plan[at, CELLS] + memory[plan[at, BUCKETS] + bucket] * width, True
        for column in range(width):
            if known >> column & 1 and memory[start + column] != values[plan[at, ARGUMENTS + column]]:
                same = False
        if same:
            break
        bucket = (bucket + 1) & plan[at, MASK]
    return plan[at, BUCKETS] + bucket


@inlined
def first_row(memory: np.ndarray, plan: np.ndarray, at: int, values: np.ndarray) -> int:
    return memory[_bucket(memory, plan, at, values)]


@compiled()
def build_index(memory: np.ndarray, plan: np.ndarray, rows: int) -> int:
    """For a plan of one step, whose arguments are the slots from 0. It gives the number of distinct keys."""
    width, values, keys = plan[0, WIDTH], np.zeros(ARITY, np.int32), 0
    for row in range(rows - 1, -1, -1):
        for column in range(width):
            values[column] = memory[plan[0, CELLS] + row * width + column]
        bucket = _bucket(memory, plan, 0, values)
        keys += memory[bucket] < 0
        memory[plan[0, LINKS] + row], memory[bucket] = memory[bucket], row
    return keys


@inlined
def _compare(kind: int, left: int, right: int, numbers: np.ndarray) -> bool:
    if kind >= 6:
        return (left == right) == (kind == 6)
    a, b = numbers[left], numbers[right]
    return (a < b and kind in (0, 2, 5)) or (a > b and kind in (1, 3, 5)) or (a == b and kind in (2, 3, 4))


@inlined
def advance(
    memory: np.ndarray, numbers: np.ndarray, plan: np.ndarray, values: np.ndarray, rows: np.ndarray, fresh: bool
) -> int:
    """Puts the first or the next solution into `values`. It gives the first step that changed, or -1 at the end.

    `rows` keeps each step's row. Its last entry is the fuel, which each step uses up; without any it stops.
    """
    last = len(plan)
    changed = at = 0 if fresh else last - 1
    while 0 <= at < last and rows[-1] > 0:
        rows[-1] -= 1
        row, kind = -1, plan[at, KIND]
        if kind != LOOK_UP:
            if fresh:
                holds = _compare(kind, values[plan[at, ARGUMENTS]], values[plan[at, ARGUMENTS + 1]], numbers)
                row = 0 if holds != plan[at, NEGATED] else -1
        elif plan[at, NEGATED]:
            row = 0 if fresh and first_row(memory, plan, at, values) < 0 else -1
        else:
            row = first_row(memory, plan, at, values) if fresh else memory[plan[at, LINKS] + rows[at]]
            for column in range(plan[at, WIDTH] if row >= 0 else 0):
                values[plan[at, ARGUMENTS + column]] = memory[plan[at, CELLS] + row * plan[at, WIDTH] + column]
        rows[at], fresh = row, row >= 0
        changed = min(changed, at)
        at += 1 if fresh else -1
    return changed if at == last else -1


@compiled()
def solve(
    memory: np.ndarray,
    numbers: np.ndarray,
    plan: np.ndarray,
    values: np.ndarray,
    starts: np.ndarray,
    every: bool,
    fuel: int,
    found: np.ndarray,
) -> tuple[int, int]:
    """Fills `found` with the first or `every` solution of each start, which gives the first values.

    A row is the start's position, then as many values as fit. It gives their count, and how many starts were
    finished before fuel or room ran out.
    """
    rows, count = np.zeros(len(plan) + 1, np.int64), 0
    rows[-1] = fuel
    for start in range(len(starts)):
        for column in range(starts.shape[1]):
            values[column] = starts[start, column]
        before = count
        while (every or count == before) and advance(memory, numbers, plan, values, rows, count == before) >= 0:
            if count == len(found):
                return before, start
            found[count, 0] = start
            for column in range(1, found.shape[1]):
                found[count, column] = values[column - 1]
            count += 1
        if rows[-1] <= 0:
            return before, start
    return count, len(starts)
