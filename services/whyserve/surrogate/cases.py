"""Some inputs as rules see them."""

from collections.abc import Collection, Sequence
from typing import Protocol

import numpy as np

from whyserve.core.logic import Clause, Literal
from whyserve.core.rule_text import Words
from whyserve.surrogate.spaces import Space
from whyserve.v1 import surrogate_pb2 as pb


class Cases(Protocol):
    """A clause here has the head `class(A)`."""

    count: int

    def space(self, labels: np.ndarray, seen: np.ndarray, negation: bool, banned: Collection[str]) -> Space:
        """Its constants and thresholds come from the inputs that may be `seen`."""

    def find(self, name: str, field: str) -> list[str]:
        """The predicates or constants that a user's name stands for."""

    def standard(self, literal: Literal) -> Literal | None:
        """A user's literal as the rules would have it, if they can."""

    def covers(self, clauses: Sequence[Clause]) -> np.ndarray:
        """Clauses by inputs."""

    def worlds(self, clauses: Sequence[Clause], covers: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The ways that the inputs' uncertain facts may be: each one's input and chance, and the covers in them."""

    def proof(self, clause: Clause, at: int, words: Words) -> list[pb.Proof]:
        """Of the body of a clause that covers the input."""

    def failures(self, clause: Clause, at: int, words: Words) -> list[pb.Proof]:
        """The fewest literals without which a clause would cover the input."""

    def describe(self, clauses: Sequence[Clause], at: int, words: Words, into: pb.RuleExplanation) -> None:
        """Gives an explanation the input's facts and regions."""

    def prototype(self, group: np.ndarray, into: pb.RuleCluster) -> None: ...
