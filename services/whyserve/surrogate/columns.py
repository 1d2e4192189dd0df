"""Clauses over a table's columns. A condition is a bit for each row, so a clause's rows are counted 64 at a time."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from whyserve.core.logic import Clause, Literal
from whyserve.core.rules import HEAD
from whyserve.core.work import Work
from whyserve.models.jit import compiled
from whyserve.surrogate.spaces import Children, Node, Window, packed


@intrinsic
def _ones(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@compiled()
def _count(bits: np.ndarray, positive: np.ndarray, negative: np.ndarray) -> np.ndarray:
    counts = np.zeros((2, len(bits)))
    for condition in range(len(bits)):
        p = n = 0
        for word in range(len(positive)):
            p += _ones(bits[condition, word] & positive[word])
            n += _ones(bits[condition, word] & negative[word])
        counts[0, condition], counts[1, condition] = p, n
    return counts


class Columns:
    head, sample = HEAD, 2**31

    def __init__(self, conditions: Sequence[Literal], holds: Callable[[Literal], np.ndarray], count: int) -> None:
        self._conditions, self._holds, self._count = conditions, holds, count
        self._bits = np.array([packed(holds(one)) for one in conditions], np.uint64).reshape(
            len(conditions), -(-count // 64)
        )
        self._places = {condition: at for at, condition in enumerate(conditions)}
        self._names = np.array([(one.name, *one.arguments[1:], "")[:3] for one in conditions], object).reshape(-1, 3)

    def root(self, window: Window) -> Node:
        sides = np.zeros((2, self._count), bool)
        sides[1 - window.positive, window.positions] = True
        return Node(Clause(HEAD), packed(sides))

    def expand(self, node: Node) -> Children:
        p, n = _count(self._bits, *node.state)
        choices = np.flatnonzero((p > 0) & (p + n < np.bitwise_count(node.state).sum()))
        return Children(
            choices, p[choices], n[choices], np.zeros(len(choices)), None, self._bits.size // 32 + 8 * len(choices)
        )

    def literal(self, node: Node, choice: int) -> Literal:
        return self._conditions[choice]

    def child(self, node: Node, children: Children, choice: int, literal: Literal) -> Node:
        return Node(Clause(HEAD, (*node.clause.body, literal)), node.state & self._bits[choice])

    def mentions(self, node: Node, choices: np.ndarray, name: str) -> np.ndarray:
        return np.asarray((self._names[choices] == name).any(axis=1))

    def allows(self, clause: Clause) -> bool:
        return True

    def covers(self, clause: Clause, work: Work) -> np.ndarray:
        bits = (
            self._bits[self._places[one]] if one in self._places else packed(self._holds(one)) for one in clause.body
        )
        return np.unpackbits(
            np.bitwise_and.reduce(list(bits)).view(np.uint8), count=self._count, bitorder="little"
        ).view(bool)
