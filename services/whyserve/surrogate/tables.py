"""A table's rows as rules see them."""

import math
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache, reduce

import numpy as np

from whyserve.core import limits
from whyserve.core.card import ModelCard
from whyserve.core.columns import UNSEEN, Column, find_names
from whyserve.core.errors import InvalidArgument, choices, quote
from whyserve.core.logic import Clause, Literal, atom, lines, members, name_of, number
from whyserve.core.rule_text import CONDITIONS, Words
from whyserve.core.thresholds import cuts
from whyserve.core.wording import show_cell
from whyserve.surrogate.columns import Columns
from whyserve.v1 import surrogate_pb2 as pb

_CUTS, _ALL_CUTS = 96, 4_000  # of a column, and of a table
_GROUP, _RARE = 6, 0.003  # the most categories in one condition, and the share of the rows that each needs
_COMPARISONS = {"over": np.greater, "at_most": np.less_equal}
_DESCRIBED = 12


def constant(column: Column, cell: float) -> str:
    value = column.value(cell)
    return (
        number(value)
        if isinstance(value, float)
        else str(value).lower()
        if isinstance(value, bool)
        else atom(str(value))
    )


def condition(name: str, column: Column, *value: str, negated: bool = False) -> Literal:
    return Literal(name, (0, atom(column.name), *value), negated)


@lru_cache(maxsize=16)
def _places(card: ModelCard) -> dict[str, int]:
    return {atom(column.name): at for at, column in enumerate(card.columns)}


@lru_cache(maxsize=4096)
def _resolved(card: ModelCard, literal: Literal) -> tuple[int, list[float]]:
    """The column's position, and the cells that it is compared with. One that it cannot hold is NaN."""
    at, texts = _places(card)[str(literal.arguments[1])], list(map(str, literal.arguments[2:]))
    column = card.columns[at]
    cells = (column.read(name_of(text)) for text in (members(texts[0]) if literal.name == "one_of" else texts))
    return at, [math.nan if cell is None or (cell == UNSEEN and column.kind == "text") else cell for cell in cells]


def _among(column: Column, cells: Sequence[float], negated: bool) -> Literal:
    constants = [constant(column, cell) for cell in sorted(cells)]
    name, value = ("one_of", f"[{', '.join(constants)}]") if len(cells) > 1 else ("equals", constants[0])
    return condition(name, column, value, negated=negated)


def _groups(cells: np.ndarray, values: np.ndarray, labels: np.ndarray) -> Iterator[tuple[float, ...]]:
    """The few categories in which each class is commonest."""
    kinds = np.searchsorted(values, cells)
    known = values[kinds.clip(max=len(values) - 1)] == cells
    counts = np.zeros((labels.max() + 1, len(values)))
    np.add.at(counts, (labels[known], kinds[known]), 1)
    large = np.flatnonzero(counts.sum(axis=0) >= _RARE * len(cells))
    for own in counts[np.argsort(-counts.sum(axis=1), kind="stable")[: limits.RULE_CLASSES]]:
        order = values[large[np.argsort(-own[large] / counts.sum(axis=0)[large], kind="stable")]].tolist()
        yield from (tuple(sorted(order[:size])) for size in range(2, min(_GROUP, len(values) - 2, len(order)) + 1))


class Rows:
    def __init__(self, card: ModelCard, rows: np.ndarray) -> None:
        self._card, self.cells, self.count = card, np.ascontiguousarray(rows.T), len(rows)

    def _holds(self, literal: Literal, some: slice | int = slice(None)) -> np.ndarray:
        at, values = _resolved(self._card, literal)
        cells, compare = self.cells[at, some], _COMPARISONS.get(literal.name, np.equal)
        truths = reduce(np.logical_or, [compare(cells, value) for value in values]) if values else np.isnan(cells)
        return ~truths if literal.negated else truths

    def usable(self, banned: Collection[str]) -> list[tuple[int, Column]]:
        return [
            (at, one)
            for at, one in enumerate(self._card.columns)
            if one.kind != "unused" and atom(one.name) not in banned
        ]

    def _conditions(
        self, labels: np.ndarray, seen: np.ndarray, negation: bool, banned: Collection[str]
    ) -> Iterator[Literal]:
        most = int(np.clip(_ALL_CUTS // len(self._card.columns), 6, _CUTS))
        for at, column in self.usable(banned):
            cells = self.cells[at, seen]
            values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
            for negated in [False, True][: 1 + negation] if np.isnan(cells).any() else ():
                yield condition("missing", column, negated=negated)
            if column.categorical:
                known = (values != UNSEEN) | (column.kind != "text")
                usual = values[known][np.argsort(-counts[known], kind="stable")[:most]]
                groups = _groups(cells, np.sort(usual), labels[seen]) if column.kind == "text" and len(usual) else ()
                for group in [*zip(usual.tolist()), *dict.fromkeys(groups)]:
                    for negated in [False, True][: 1 + (negation and len(values) > 2)]:
                        yield _among(column, group, negated)
            if column.kind in ("number", "integer") and (len(values) > 2 or not column.categorical):
                for cut in cuts(cells, most):
                    yield from (condition(name, column, number(cut)) for name in ("over", "at_most"))

    def space(self, labels: np.ndarray, seen: np.ndarray, negation: bool, banned: Collection[str]) -> Columns:
        """Of conditions that fit equally, the first is taken, so the plainer come first."""
        conditions = self._conditions(labels, seen, negation, banned)
        plain_first = sorted(conditions, key=lambda one: len(members(str(one.arguments[-1]))) + one.negated / 2)
        return Columns(plain_first, self._holds, self.count)

    def find(self, name: str, field: str) -> list[str]:
        names = [column.name for column in self._card.columns]
        if (at := find_names([name], names)[0]) is not None:
            return [atom(names[at])]
        for feature in self._card.features:
            if name in (feature.name, feature.display_name):
                return [atom(names[at]) for at in feature.columns]
        raise InvalidArgument(
            "UNKNOWN_LITERAL", f"{field}: there is no column {quote(name)}; {choices(name, names)}", field
        )

    def standard(self, literal: Literal) -> Literal | None:
        first, *terms = literal.arguments or (1,)
        if literal.name not in CONDITIONS or first != 0 or len(terms) != 2 - (literal.name == "missing"):
            return None
        if terms[0] not in _places(self._card) or not isinstance(terms[-1], str):
            return None
        at, cells = _resolved(self._card, literal)
        column = self._card.columns[at]
        if np.isnan(cells).any() or (literal.name in _COMPARISONS and column.kind not in ("number", "integer")):
            return None
        if literal.name in ("equals", "one_of"):
            return _among(column, cells, literal.negated) if cells else None
        return condition(literal.name, column, *map(number, cells), negated=literal.negated)

    def covers(self, clauses: Sequence[Clause]) -> np.ndarray:
        covers = np.ones((len(clauses), self.count), bool)
        for cover, clause in zip(covers, clauses, strict=True):
            for literal in clause.body:
                cover &= self._holds(literal)
        return covers

    def worlds(self, clauses: Sequence[Clause], covers: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return np.arange(self.count), np.ones(self.count), covers

    def _fact(self, place: int, at: int) -> str:
        column, cell = self._card.columns[place], float(self.cells[place, at])
        return (
            "" if math.isnan(cell) else Literal("value", (str(at), atom(column.name), constant(column, cell))).write()
        )

    def ground(self, literal: Literal, at: int, words: Words) -> pb.Proof:
        """The literal for one row, over the row's cell."""
        step = pb.Proof(goal=literal.given({0: str(at)}).write(), text=words.phrases([literal])[0])
        if fact := self._fact(place := _resolved(self._card, literal)[0], at):
            cell = show_cell(self._card.columns[place].value(self.cells[place, at]))
            step.because.add(goal=fact, text=f"{words.column(literal.arguments[1])} is {cell}")
        return step

    def proof(self, clause: Clause, at: int, words: Words) -> list[pb.Proof]:
        return [self.ground(literal, at, words) for literal in clause.body]

    def failures(self, clause: Clause, at: int, words: Words) -> list[pb.Proof]:
        return [self.ground(literal, at, words) for literal in clause.body if not self._holds(literal, at)]

    def describe(self, clauses: Sequence[Clause], at: int, words: Words, into: pb.RuleExplanation) -> None:
        places = sorted(
            {_places(self._card)[str(literal.arguments[1])] for clause in clauses for literal in clause.body}
        )
        into.facts = lines(
            f"{fact}." for fact in (f"input({at})", *(self._fact(place, at) for place in places)) if fact
        )

    def prototype(self, group: np.ndarray, into: pb.RuleCluster) -> None:
        """The row that differs least from the others' medians and commonest categories."""
        distances = np.zeros(len(group))
        for at, column in (usable := self.usable(())):
            _, kinds, counts = np.unique(self.cells[at, group], return_inverse=True, return_counts=True)
            ranks = (counts.cumsum() - counts / 2) / len(group)
            distances += (1 - counts / len(group) if column.categorical else 2 * np.abs(ranks - 0.5))[kinds]
        into.prototype = row = int(group[distances.argmin()])
        into.description = ", ".join(
            f"{column.name} = {show_cell(column.value(self.cells[at, row]))}" for at, column in usable[:_DESCRIBED]
        )
