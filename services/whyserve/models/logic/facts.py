"""Ground facts as tables of numbered constants, and queries over them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from whyserve.core import limits
from whyserve.core.errors import InvalidArgument
from whyserve.core.logic import COMPARISONS, Clause, Literal, Predicate, Term, value_of
from whyserve.core.work import Work
from whyserve.models.logic import joins
from whyserve.models.logic.reader import spelled

_FUEL = 50_000_000  # steps between two looks at the clock, and the most that one start may take
_ROOM = 2**16


def distinct(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The position of the first of each kind of row, and each row's kind."""
    keys = np.zeros(len(rows), np.int64)
    for number, column in enumerate(rows.T):
        keys = (np.unique(keys, return_inverse=True)[1] if number > 1 else keys) << 31 | column
    return np.unique(keys, return_index=True, return_inverse=True)[1:]


def too_costly(clause: Clause) -> InvalidArgument:
    return InvalidArgument("LIMIT_EXCEEDED", f"this clause has too many ways to match: {clause.write()[:200]}")


class Plan(NamedTuple):
    steps: np.ndarray
    values: np.ndarray
    """The head's arguments, then the other variables and the constants."""
    slots: dict[Term, int]


def tests_first(clause: Clause) -> list[Literal]:
    """The body, with each test as soon as its variables are bound."""
    binders, places = dict.fromkeys(clause.head.arguments, -1), []
    for at, (name, terms, negated) in enumerate(clause.body):
        last, binds = -1, not negated and name not in COMPARISONS
        for term in terms:
            if isinstance(term, int):
                last = max(last, binders.setdefault(term, at) if binds else binders.get(term, -1))
        places.append((last, last != at, at))
    return [clause.body[at] for *_, at in sorted(places)]


class Facts:
    """Indexes are built when a plan first needs them, so threads may share it only for plans that exist."""

    def __init__(self) -> None:
        self.constants: list[str] = []
        self._codes: dict[str, int] = {}
        self._numbers = np.zeros(0)
        self._parts: dict[Predicate, list[np.ndarray]] = {}
        self.memory, self._used = np.zeros(1024, np.int32), 0
        self._indexes: dict[Predicate, dict[int, tuple[list[int], int]]] = {}

    def __contains__(self, predicate: Predicate) -> bool:
        return predicate in self._parts

    def __iter__(self) -> Iterator[Predicate]:
        return iter(self._parts)

    def only(self, predicates: Iterable[Predicate]) -> Facts:
        """The same constants, with some of the tables."""
        twin = Facts()
        twin.constants, twin._codes, twin._numbers = [*self.constants], {**self._codes}, self._numbers
        twin._parts = {predicate: [self.table(predicate)] for predicate in predicates}
        return twin

    def code(self, constant: str) -> int:
        if (code := self._codes.get(constant)) is None:
            code = self._codes[constant] = len(self.constants)
            self.constants.append(constant)
        return code

    def encode(self, tokens: Sequence[str], arity: int) -> np.ndarray:
        codes = {token: self._codes.get(token) or self.code(spelled(token)) for token in dict.fromkeys(tokens)}
        return np.fromiter(map(codes.__getitem__, tokens), np.int32, len(tokens)).reshape(-1, arity)

    @property
    def numbers(self) -> np.ndarray:
        """Each constant's value."""
        if new := self.constants[len(self._numbers) :]:
            self._numbers = np.concatenate([self._numbers, list(map(value_of, new))])
        return self._numbers

    def add(self, predicate: Predicate, rows: np.ndarray) -> None:
        self._parts.setdefault(predicate, []).append(rows)
        self._indexes.pop(predicate, None)

    def extend(self, tokens: Mapping[Predicate, Sequence[str]]) -> Self:
        for predicate, own in tokens.items():
            rows = self.encode(own, predicate[1])
            self.add(predicate, rows[np.sort(distinct(rows)[0])])
        return self

    def table(self, predicate: Predicate) -> np.ndarray:
        parts = self._parts.get(predicate) or [np.zeros((0, predicate[1]), np.int32)]
        if len(parts) > 1:
            parts[:] = [np.concatenate(parts)]
        return parts[0]

    def fact(self, predicate: Predicate, row: Sequence[int]) -> Literal:
        return Literal(predicate[0], tuple(self.constants[code] for code in row))

    def _store(self, cells: np.ndarray) -> int:
        start, self._used = self._used, self._used + len(cells)
        limits.require_at_most(self._used * 4, limits.INDEX_BYTES, "bytes of indexes", "give fewer facts", "facts")
        if self._used > len(self.memory):
            self.memory, old = np.empty(2 * self._used, np.int32), self.memory
            self.memory[:start] = old[:start]
        self.memory[start : self._used] = cells
        return start

    def index(self, predicate: Predicate, known: int) -> tuple[list[int], int]:
        """What a step says of the index on some arguments, from WIDTH to LINKS; and how many keys that has."""
        own = self._indexes.setdefault(predicate, {})
        if known not in own:
            rows = self.table(predicate)
            cells = next(iter(own.values()))[0][2] if own else self._store(rows.ravel())
            size = 2 << len(rows).bit_length()
            buckets = self._store(np.full(size + len(rows), -1, np.int32))
            fields = [predicate[1], known, cells, buckets, size - 1, buckets + size]
            step = np.array([[joins.LOOK_UP, 0, *fields, *range(limits.ARITY)]])
            own[known] = fields, joins.build_index(self.memory, step, len(rows))
        return own[known]

    def plan(self, clause: Clause) -> Plan:
        """For starts that are instances of its head."""
        slots: dict[Term, int] = {}
        values, steps = [0] * len(clause.head.arguments), list[list[int]]()

        def slot(term: Term) -> int:
            if term not in slots:
                slots[term] = len(values)
                values.append(self.code(term) if isinstance(term, str) else 0)
            return slots[term]

        def compare(name: str, negated: bool, *two: int) -> list[int]:
            return [COMPARISONS.index(name), negated, *[0] * 6, *two, *[0] * (limits.ARITY - 2)]

        for at, term in enumerate(clause.head.arguments):
            if isinstance(term, str) or slots.setdefault(term, at) != at:
                steps.append(compare("==", False, at, slot(term)))
        for name, terms, negated in tests_first(clause):
            if name in COMPARISONS:
                steps.append(compare(name, negated, *map(slot, terms)))
                continue
            known = sum((term in slots or isinstance(term, str)) << at for at, term in enumerate(terms))
            places, checks = list(map(slot, terms)), []
            for at, term in enumerate(terms):
                if not known >> at & 1 and term in terms[:at]:
                    places[at] = slot(-len(values))
                    checks.append(compare("==", False, places[at], slots[term]))
            fields = self.index((name, len(terms)), known)[0]
            steps += [[joins.LOOK_UP, negated, *fields, *places, *[0] * (limits.ARITY - len(terms))], *checks]
        return Plan(np.array(steps, np.int64).reshape(-1, joins.STEP), np.array(values, np.int32), slots)

    def solutions(
        self, clause: Clause, plan: Plan, starts: np.ndarray, work: Work, every: bool = False, values: bool = True
    ) -> Iterator[np.ndarray]:
        """In batches. A row is a start's position, then the plan's values."""
        room, done = _ROOM if every else min(len(starts), _ROOM), 0
        while done < len(starts):
            work.check()
            found = np.empty((room, 1 + len(plan.values) * values), np.int32)
            arguments = self.memory, self.numbers, plan.steps, plan.values.copy(), starts[done:], every, _FUEL, found
            count, finished = joins.solve(*arguments)
            if not finished and (not every or (room := room * 8) > 4 * limits.DERIVED_FACTS + _ROOM * 8):
                raise too_costly(clause)
            found[:count, 0] += done
            done += finished
            yield found[:count]

    def covers(self, clause: Clause, starts: np.ndarray, work: Work) -> np.ndarray:
        covered = np.zeros(len(starts), bool)
        for found in self.solutions(clause, self.plan(clause), starts, work, values=False):
            covered[found[:, 0]] = True
        return covered

    def witness(self, clause: Clause, start: np.ndarray, work: Work) -> dict[int, Term] | None:
        """Values of its variables that make a clause hold for one instance of its head."""
        plan = self.plan(clause)
        for found in next(self.solutions(clause, plan, start[None], work)).tolist():
            return self.values_of(clause, plan, found)
        return None

    def values_of(self, clause: Clause, plan: Plan, solution: Sequence[int]) -> dict[int, Term]:
        bound = (term for literal in (clause.head, *clause.body) if not literal.negated for term in literal.variables)
        return {term: self.constants[solution[1 + plan.slots[term]]] for term in bound}
