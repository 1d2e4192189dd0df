"""A bias file in Popper's conventions, as a language."""

import re
from collections import Counter

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from whyserve.core import limits
from whyserve.core.errors import InvalidArgument, quote
from whyserve.core.logic import Predicate, indicator
from whyserve.core.work import Work
from whyserve.models.logic.datalog import require_datalog, saturate
from whyserve.models.logic.facts import Facts
from whyserve.models.logic.reader import read

_ONE_VARIABLE = re.compile(
    r":-clause\((\w+)\),#count\{(\w+):(?:clause_var\(\1,\2\),)?var_type\(\1,\2,(\w+)\)\}(?:!=|>)1"
)
_REFUSED = {"enable_recursion": "recursion", "enable_pi": "predicate invention"}
_BOUNDS = {"max_vars": limits.RULE_VARIABLES, "max_body": limits.RULE_LITERALS, "max_clauses": limits.RULES}
_KNOWN = {"head_pred": 2, "body_pred": 2, "constants": 1, "thresholds": 1, **dict.fromkeys(_BOUNDS, 1)}
# Popper needs the last two to allow what is always allowed here.
_SWITCHES = "enable_negation", "allow_singletons", "non_datalog"


class Bias:
    def __init__(self, text: str, work: Work) -> None:
        self._source = source = read(text, "bias", work.check)
        self._starts = source.starts | {clause.head.predicate: position for clause, position in source.rules}
        called = {literal.predicate for clause, _ in source.rules for literal in clause.body}
        for (name, arity), position in sorted(self._starts.items(), key=lambda item: item[1]):
            if name in _REFUSED:
                raise source.error(position, f"{_REFUSED[name]} is not supported; remove {name}")
            known = _KNOWN.get(name) == arity or name in ("type", "direction", "constant", *_SWITCHES)
            if not known and (name, arity) not in called:
                raise source.error(position, f"{name}/{arity} is not supported")
        self.single = frozenset(self._single(*constraint) for constraint in source.constraints)
        require_datalog(source, [("constant", 2)])
        self._facts = Facts().extend(source.facts)
        saturate(self._facts, [clause for clause, _ in source.rules], work)
        self.negation = ("enable_negation", 0) in self._facts
        self.constants, self.thresholds = (
            frozenset(one for (one,) in self._rows(name)) for name in ("constants", "thresholds")
        )
        self.heads, self.body = (
            [(one, self._number(name, arity, 1, limits.ARITY)) for one, arity in self._rows(name)]
            for name in ("head_pred", "body_pred")
        )
        self.bounds = {
            name: self._number(name, value, 1, most) for name, most in _BOUNDS.items() for (value,) in self._rows(name)
        }
        self.types, directions = (
            {(one, len(rest)): tuple(rest) for one, *rest in self._rows(name)} for name in ("type", "direction")
        )
        if odd := {way for ways in directions.values() for way in ways} - {"in", "out"}:
            raise self.error("direction", f"a direction is in or out; got {min(odd)}")
        self.inputs = {predicate: tuple(way == "in" for way in ways) for predicate, ways in directions.items()}

    def error(self, name: str, problem: str) -> InvalidArgument:
        position = min((start for (own, _), start in self._starts.items() if own == name), default=0)
        return self._source.error(position, problem, "MALFORMED_PROLOG")

    def _single(self, constraint: str, position: int) -> str:
        if match := _ONE_VARIABLE.fullmatch(re.sub(r"%.*|\s", "", constraint)):
            return match[3]
        shown = quote(" ".join(constraint.split()))
        raise self._source.error(
            position, f"only constraints that allow one variable of a type are supported; got {shown}"
        )

    def _rows(self, name: str) -> list[list[str]]:
        tables = (self._facts.table(predicate) for predicate in self._facts if predicate[0] == name)
        return [[self._facts.constants[code] for code in row] for table in tables for row in table.tolist()]

    def _number(self, name: str, text: str, least: int, most: int) -> int:
        if not (text.isdigit() and int(text) >= least) or (int(text) > most and name not in _BOUNDS):
            raise self.error(name, f"{name} takes a whole number from {least} to {most}; got {text}")
        return min(int(text), most)

    def all_types(self, tables: dict[Predicate, np.ndarray]) -> dict[Predicate, tuple[str, ...]]:
        """Arguments without a type share one if they share a constant, and join the declared one that is closest."""
        places = [(predicate, at) for predicate in tables if predicate not in self.types for at in range(predicate[1])]
        found: dict[tuple[Predicate, int], str] = {}
        if places:
            values = [np.unique(tables[predicate][:, at]) + len(places) for predicate, at in places]
            ends = np.repeat(np.arange(len(places)), list(map(len, values))), np.concatenate(values)
            size = max(len(places), ends[1].max(initial=0) + 1)
            _, groups = connected_components(coo_array((np.ones(len(ends[0])), ends), (size, size)), directed=False)
            votes: dict[int, Counter[str]] = {group: Counter() for group in groups[: len(places)].tolist()}
            for predicate in [one for one in tables if one in self.types]:
                for kind, column in zip(self.types[predicate], tables[predicate].T, strict=True):
                    shared = groups[column[column + len(places) < size] + len(places)]
                    for group, count in zip(
                        *np.unique(shared[np.isin(shared, list(votes))], return_counts=True), strict=True
                    ):
                        votes[group][kind] += count
            for (predicate, at), group in zip(places, groups.tolist(), strict=False):
                votes[group].setdefault(f"{indicator(predicate)} {at}", 0)
                found[predicate, at] = votes[group].most_common(1)[0][0]
        return {one: self.types.get(one) or tuple(found[one, at] for at in range(one[1])) for one in tables}
