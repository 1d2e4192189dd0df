"""Coalitions as walks between a background row and the explained row, one player at a time.

A *sampled* walk switches the players on in a random order and off again in the same order, so
that it meets each coalition's complement. That is exact up to interactions of two players. An
*enumerating* walk follows a Gray code through every coalition. Either way a step changes one
player, which makes the next input cheap to build. Players on which the two rows agree are left out.

A step is `4 * cell + kind`, where `cell` is `background row * players + player`.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from whyserve.attribution.randomness import below, draw
from whyserve.models.jit import compiled

START, ON, OFF = 0, 1, 2
ENUMERATED = -1


class Moves(NamedTuple):
    """Where the row differs from each background row."""

    start: np.ndarray
    """Cell c's entries in the next three arrays run from `start[c]` to `start[c + 1]`."""
    feature: np.ndarray
    ours: np.ndarray
    theirs: np.ndarray
    players: np.ndarray
    """For each background row, the players that differ come first."""
    differing: np.ndarray


class Tally(NamedTuple):
    """Background rows by players, but `pairs`."""

    sums: np.ndarray
    squares: np.ndarray
    pairs: np.ndarray
    """The sampled walks of each background row, or `ENUMERATED`."""


@compiled()
def find_moves(row: np.ndarray, background: np.ndarray, order: np.ndarray, bounds: np.ndarray) -> Moves:
    """Player p owns the features `order[bounds[p]:bounds[p + 1]]`."""
    rows, players = len(background), len(bounds) - 1
    size = background.size
    moves = Moves(
        np.zeros(rows * players + 1, np.uint32),
        np.empty(size, np.uint32),
        np.empty(size),
        np.empty(size),
        np.empty((rows, players), np.int32),
        np.zeros(rows, np.int64),
    )
    found = 0
    for other in range(rows):
        for player in range(players):
            before = found
            for place in range(bounds[player], bounds[player + 1]):
                feature = order[place]
                ours, theirs = row[feature], background[other, feature]
                if ours != theirs and (ours == ours or theirs == theirs):
                    moves.feature[found], moves.ours[found], moves.theirs[found] = feature, ours, theirs
                    found += 1
            moves.start[other * players + player + 1] = found
            if found > before:
                moves.players[other, moves.differing[other]] = player
                moves.differing[other] += 1
    return moves


@compiled(nogil=False)
def schedule(count: np.ndarray, pairs: np.ndarray, samples: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The walks that bring each background row up to `samples` coalitions; it updates `pairs`.

    Gives segments (background row, first pair, pairs, steps), and the bounds that cut them into
    batches of about `size` steps.
    """
    segments, bounds, filled = [(0, 0, 0, 0) for _ in range(0)], [0], 0
    for other in range(len(count)):
        players = count[other]
        enumerate_all = players < 40 and 1 << players <= max(samples, 4 * players)
        wanted = ENUMERATED if enumerate_all else max(2, samples // (2 * players))
        while pairs[other] != wanted:
            some = ENUMERATED if enumerate_all else min(wanted - pairs[other], max(1, size // (2 * players)))
            steps = 1 << players if enumerate_all else 1 + 2 * players * some
            if filled and filled + steps > size:
                bounds.append(len(segments))
                filled = 0
            segments.append((other, pairs[other], some, steps))
            filled += steps
            pairs[other] = ENUMERATED if enumerate_all else pairs[other] + some
    if filled:
        bounds.append(len(segments))
    table = np.empty((len(segments), 4), np.int64)
    for at, segment in enumerate(segments):
        table[at, 0], table[at, 1], table[at, 2], table[at, 3] = segment
    return table, np.array(bounds)


@compiled()
def plan(segments: np.ndarray, moves: Moves, seed: np.uint64) -> np.ndarray:
    """The segments' steps. A walk depends on the seed, its background row and its number alone."""
    steps, at = np.empty(segments[:, 3].sum(), np.uint32), 0
    for segment in range(len(segments)):
        other, first, pairs, length = segments[segment]
        players, count, base = moves.players[other], moves.differing[other], 4 * other * moves.players.shape[1]
        steps[at] = base + START
        if pairs == ENUMERATED:
            for number in range(1, length):
                bit = trailing_zeros(number)
                steps[at + number] = base + 4 * players[bit] + (OFF if number >> (bit + 1) & 1 else ON)
        for pair in range(pairs):
            stream, here = draw(draw(draw(seed, 0), other), first + pair), at + 1 + 2 * count * pair
            for place in range(count):
                swap = here + np.int64(below(draw(stream, place), place + 1))
                steps[here + place] = steps[swap]
                steps[swap] = base + 4 * players[place] + ON
            for place in range(count):
                steps[here + count + place] = steps[here + place] + (OFF - ON)
        at += length
    return steps


@compiled(fastmath={"contract"})
def follow(
    steps: np.ndarray,
    moves: Moves,
    origins: np.ndarray,
    weights: np.ndarray,
    state: np.ndarray,
    states: np.ndarray,
) -> None:
    """Writes the state after each step; `state` carries over between calls.

    A state is an input or, given `weights`, its image under that linear layer.
    """
    u = np.uint64
    width, out, matrix = u(len(state)), states.ravel(), weights.ravel()
    start, feature, ours, theirs = moves.start, moves.feature, moves.ours, moves.theirs
    for at in range(len(steps)):
        cell, kind = u(steps[at] >> 2), steps[at] & 3
        if kind == START:
            other = cell // u(moves.players.shape[1])
            for unit in range(width):
                state[unit] = origins[other, unit]
        elif len(matrix):
            for move in range(u(start[cell]), u(start[cell + u(1)])):
                change, line = (
                    (ours[move] - theirs[move]) * (1.0 if kind == ON else -1.0),
                    feature[move] * width,
                )
                for unit in range(width):
                    state[unit] += change * matrix[line + unit]
        else:
            for move in range(u(start[cell]), u(start[cell + u(1)])):
                state[feature[move]] = ours[move] if kind == ON else theirs[move]
        into = u(at) * width
        for unit in range(width):
            out[into + unit] = state[unit]


@compiled(nogil=False)  # it keeps the interpreter's lock, since threads share the tally
def count_in(segments: np.ndarray, steps: np.ndarray, outputs: np.ndarray, moves: Moves, tally: Tally) -> None:
    """Adds the walks' marginal contributions to the tally."""
    sums, squares, at = tally.sums.ravel(), tally.squares.ravel(), 0
    for segment in range(len(segments)):
        other, _, pairs, length = segments[segment]
        count = moves.differing[other]
        if pairs == ENUMERATED:
            tally.sums[other] = 0
            _count_enumerated(steps[at : at + length], outputs[at : at + length], count, sums)
        for pair in range(pairs):
            first = at + 1 + 2 * count * pair
            for on in range(first, first + count):
                gain = (outputs[on] - outputs[on - 1] + outputs[on + count - 1] - outputs[on + count]) / 2
                sums[steps[on] >> 2] += gain
                squares[steps[on] >> 2] += gain * gain
        at += length


@compiled(nogil=False)
def _count_enumerated(steps: np.ndarray, outputs: np.ndarray, count: int, sums: np.ndarray) -> None:
    """Every coalition counts against all players, and twice over for its members, through a running total."""
    if count == 0:
        return
    weight = np.zeros(count + 1)  # of a coalition of that size, for a player outside it
    weight[0] = 1 / count
    for size in range(1, count):
        weight[size] = weight[size - 1] * size / (count - size)
    size, members, everyone = 0, 0.0, 0.0
    for at in range(1, len(steps)):
        on = steps[at] & 3 == ON
        size += 1 if on else -1
        sums[steps[at] >> 2] += -members if on else members
        members += (outputs[at] - outputs[0]) * (weight[size - 1] + weight[size])
        everyone += (outputs[at] - outputs[0]) * weight[size]
    for bit in range(count):  # the code ends with only its last player on
        sums[steps[1 << bit] >> 2] += members * (bit == count - 1) - everyone


@compiled(nogil=False)
def estimate(tally: Tally, values: np.ndarray, std_errors: np.ndarray) -> None:
    """The mean over the background rows. Its error comes from the spread of the walks within each."""
    values[:] = 0
    std_errors[:] = 0
    rows = len(tally.pairs)
    for other in range(rows):
        pairs = tally.pairs[other]
        for player in range(len(values)):
            mean = tally.sums[other, player] / abs(pairs)
            values[player] += mean / rows
            if pairs != ENUMERATED:
                std_errors[player] += max(tally.squares[other, player] / pairs - mean * mean, 0) / (pairs - 1)
    for player in range(len(values)):
        std_errors[player] = np.sqrt(std_errors[player]) / rows
