"""What the search needs of a space of clauses."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from whyserve.core.logic import Clause, Literal
from whyserve.core.work import Work


def packed(truths: np.ndarray) -> np.ndarray:
    """64 to a word along the last axis, the first in the lowest bit."""
    padding = np.zeros((*truths.shape[:-1], -truths.shape[-1] % 64), bool)
    return np.packbits(np.concatenate([truths, padding], axis=-1), axis=-1, bitorder="little").view(np.uint64)


@dataclass(frozen=True)
class Window:
    """The examples on which clauses are compared, and how many each stands for."""

    positions: np.ndarray
    positive: np.ndarray
    weights: np.ndarray


class Node(NamedTuple):
    clause: Clause
    state: Any


class Children(NamedTuple):
    """A node with each literal that could be added, and the examples that it would then cover."""

    choices: np.ndarray
    positives: np.ndarray
    negatives: np.ndarray
    growth: np.ndarray
    """The factor by which it multiplies the clause's solutions, or 0 if it brings no new variable."""
    state: Any
    steps: int
    """The work that this took, in about ten nanoseconds each."""


class Space(Protocol):
    head: Literal
    sample: int
    """The most examples of each label in a window."""

    def root(self, window: Window) -> Node: ...

    def expand(self, node: Node) -> Children: ...

    def literal(self, node: Node, choice: int) -> Literal | None:
        """None if it would add nothing."""

    def child(self, node: Node, children: Children, choice: int, literal: Literal) -> Node: ...

    def mentions(self, node: Node, choices: np.ndarray, name: str) -> np.ndarray:
        """Which choices bring in a predicate or a constant."""

    def allows(self, clause: Clause) -> bool:
        """Whether what is left of one of its clauses, without a literal, is one too."""

    def covers(self, clause: Clause, work: Work) -> np.ndarray:
        """A truth for each example."""
