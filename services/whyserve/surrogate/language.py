"""What a relational clause may be made of."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np

from whyserve.core.logic import Literal, Predicate, Term
from whyserve.models.logic.facts import Facts, distinct

BOUND, NEW = 0, 1
_CONSTANTS = 64  # of an argument; with more it holds ids, and a rule about one would only remember it
_THRESHOLDS = 31
_MODES = 20_000


@dataclass
class Language:
    head: Predicate
    types: dict[Predicate, tuple[str, ...]]
    """Those of the head and of each body predicate."""
    inputs: dict[Predicate, tuple[bool, ...]] = field(default_factory=dict)
    """The arguments that must be bound."""
    single: frozenset[str] = frozenset()
    """Types of which a clause has one variable."""
    constants: frozenset[str] = frozenset()
    """Types whose values may stand in a literal."""
    thresholds: frozenset[str] = frozenset()
    negation: bool = False
    variables: int = 6

    @property
    def body(self) -> list[Predicate]:
        return [predicate for predicate in self.types if predicate != self.head]


class Mode(NamedTuple):
    """One way to add a literal. Each of its `roles` is BOUND, NEW or a constant."""

    name: str
    roles: tuple[Term, ...]
    takes: tuple[str, ...]
    gives: tuple[str, ...]
    fan_out: float
    """Its solutions for a key that has any, on average."""

    def literal(self, bound: Sequence[int], first_new: int, negated: bool) -> Literal:
        pools = iter(bound), iter(range(first_new, first_new + len(self.gives)))
        return Literal(
            self.name, tuple(role if isinstance(role, str) else next(pools[role]) for role in self.roles), negated
        )


def _of_predicate(facts: Facts, language: Language, predicate: Predicate) -> Iterator[tuple[Mode, np.ndarray]]:
    rows, types = facts.table(predicate), language.types[predicate]
    options = [
        [BOUND]
        + [NEW] * (not must and kind not in language.single)
        + [None] * (kind in language.constants and len(types) > 1 and len(np.unique(column)) <= _CONSTANTS)
        for column, kind, must in zip(rows.T, types, language.inputs.get(predicate, [False] * len(types)), strict=True)
    ]
    for roles in product(*options) if len(rows) else ():
        bound, new, fixed = ([at for at, role in enumerate(roles) if role == one] for one in (BOUND, NEW, None))
        if bound and len(fixed) <= 2:
            kinds = distinct(rows[:, fixed])[1]
            for own in np.split(rows[np.argsort(kinds, kind="stable")], np.bincount(kinds).cumsum()[:-1]):
                keys = own[:, bound][distinct(own[:, bound])[0]] if new else own[:, bound]
                named = tuple(facts.constants[own[0, at]] if role is None else role for at, role in enumerate(roles))
                takes, gives = (tuple(types[at] for at in some) for some in (bound, new))
                yield Mode(predicate[0], named, takes, gives, len(own) / len(keys)), keys


def values_by_type(
    facts: Facts, types: Mapping[Predicate, Sequence[str]], examples: np.ndarray, head: Predicate
) -> dict[str, np.ndarray]:
    columns: dict[str, list[np.ndarray]] = {}
    for predicate, kinds in types.items():
        for kind, column in zip(kinds, (examples if predicate == head else facts.table(predicate)).T, strict=True):
            columns.setdefault(kind, []).append(column)
    return {kind: np.unique(np.concatenate(own)) for kind, own in columns.items()}


def modes(facts: Facts, language: Language, examples: np.ndarray) -> list[tuple[Mode, np.ndarray]]:
    """Each, with the values of its bound arguments for which it holds."""
    found = [mode for predicate in language.body for mode in _of_predicate(facts, language, predicate)]
    values = values_by_type(facts, language.types, examples, language.head) if language.thresholds else {}
    for kind in sorted(language.thresholds):
        codes = values[kind][np.argsort(facts.numbers[values[kind]], kind="stable")]
        cuts = np.unique(np.linspace(0, len(codes), _THRESHOLDS + 2).round().astype(int))[1:-1]
        for cut in cuts.tolist():
            for name, edge, own in ((">=", cut, codes[cut:]), ("=<", cut - 1, codes[:cut])):
                found.append((Mode(name, (BOUND, facts.constants[codes[edge]]), (kind,), (), 1), own[:, None]))
    for kind in sorted(language.constants & {*language.types[language.head]}):
        own = np.unique(examples[:, [one == kind for one in language.types[language.head]]])
        for code in own.tolist() if len(own) <= _CONSTANTS else ():
            found.append((Mode("==", (BOUND, facts.constants[code]), (kind,), (), 1), np.array([[code]], np.int32)))
    return sorted(found, key=lambda one: -len(one[1]))[:_MODES] if len(found) > _MODES else found
