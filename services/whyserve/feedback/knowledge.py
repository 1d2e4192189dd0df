"""Rules about a table's rows, read as data, and turned into layers of Łukasiewicz's logic."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from lark import Lark, Token, Tree, UnexpectedInput

from whyserve.core import limits
from whyserve.core.card import find_label
from whyserve.core.columns import UNSEEN, Column, find_names, fold_name
from whyserve.core.errors import InvalidArgument, choices, quote
from whyserve.core.logic import name_of
from whyserve.models.logic.reader import at_line

_GRAMMAR = r"""
start: rule*
rule: (name | "class" "(" WORD "," name ")") ":-" goal ("," goal)* "."
?goal: name COMPARISON name -> comparison
     | name "in" list -> among
     | NUMBER "of" "(" goal ("," goal)* ")" -> some
     | ("not" | "\\+") goal -> negation
     | "(" goal ")"
     | WORD "(" WORD "," name ("," (name | list))? ")" -> printed
     | "missing" "(" (WORD ",")? name ")" -> missing
     | name -> named
list: "[" name ("," name)* "]"
?name: WORD | QUOTED | NUMBER
COMPARISON: /=<|<=|>=|==|\\==?|!=|[<>=]/
NUMBER.2: /-?[0-9]{1,30}(\.[0-9]{1,30})?([eE][-+]?[0-9]{1,2})?(?![\w-])/
WORD: /\w[\w-]*/
QUOTED: /'([^'\\\n]|''|\\.)*'|"[^"\n]*"/
%ignore /\s+|%[^\n]*/
"""
# The lines of a surrogate's program that are no rules about classes.
_FRAME = re.compile(
    r"^(:- (encoding|dynamic|discontiguous)\b|(predict|equals|one_of|over|at_most|missing)\(A, [A-Z]).*", re.M
)
_PRINTED = {"equals": "=", "one_of": "=", "over": ">", "at_most": "<="}
_SPELLINGS = {"=<": "<=", "==": "=", "\\=": "!=", "\\==": "!="}
_ORDERS = {">": np.greater, ">=": np.greater_equal, "<": np.less, "<=": np.less_equal}
type Input = tuple[int, bool]
"""A unit, and whether it is negated."""


@dataclass(frozen=True)
class Condition:
    """On one column: an order with one value, or "=" with several. "=" with none means missing."""

    column: int
    operator: str
    values: tuple[float, ...]

    def holds(self, rows: np.ndarray) -> np.ndarray:
        cells = rows[:, self.column]
        if self.operator in _ORDERS:
            return _ORDERS[self.operator](cells, self.values[0])
        return np.isin(cells, self.values) if self.values else np.isnan(cells)


@dataclass(frozen=True)
class Gate:
    """It holds if `least` of its inputs do: one for an or, and all for an and."""

    inputs: tuple[Input, ...]
    least: int


@dataclass(frozen=True)
class Rule:
    text: str
    label: int
    unit: int


@dataclass(frozen=True)
class Knowledge:
    units: Sequence[Condition | Gate]
    """Each gate comes after its inputs."""
    rules: Sequence[Rule]
    """Those for classes."""

    @property
    def conditions(self) -> list[Condition]:
        return [unit for unit in self.units if isinstance(unit, Condition)]

    def layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """From the conditions' truths to the rules': weights and biases, with each result clipped to 0 to 1."""
        depths = list[int]()
        for unit in self.units:
            depths.append(0 if isinstance(unit, Condition) else 1 + max(depths[at] for at, _ in unit.inputs))
        layers, known = [], [at for at, depth in enumerate(depths) if not depth]
        for level in range(1, (deepest := max(depths, default=0)) + 1):
            last = [rule.unit for rule in self.rules]
            wanted = last if level == deepest else [at for at, depth in enumerate(depths) if depth <= level]
            weights, bias = np.zeros((len(known), len(wanted)), np.float32), np.zeros(len(wanted), np.float32)
            places = {at: place for place, at in enumerate(known)}
            for place, at in enumerate(wanted):
                unit = self.units[at]
                gate = unit if isinstance(unit, Gate) and depths[at] == level else Gate(((at, False),), 1)
                bias[place] = 1 - gate.least + sum(negated for _, negated in gate.inputs)
                for source, negated in gate.inputs:
                    weights[places[source], place] += -1 if negated else 1
            layers.append((weights, bias))
            known = wanted
        return layers

    def of_truths(self, truths: np.ndarray) -> np.ndarray:
        for weights, bias in self.layers():
            truths = (truths @ weights + bias).clip(0, 1)
        return truths

    def covers(self, rows: np.ndarray) -> np.ndarray:
        """Rows by rules."""
        truths = np.array([one.holds(rows) for one in self.conditions], np.float32).reshape(-1, len(rows))
        return self.of_truths(truths.T) > 0.5

    def labels_for(self, row: np.ndarray) -> set[int]:
        """The classes of the rules that cover it."""
        return {rule.label for rule, covered in zip(self.rules, self.covers(row[None])[0], strict=True) if covered}


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", propagate_positions=True)


def _plain(token: Any) -> str:
    return token[1:-1] if token[0] == '"' else name_of(str(token))


class _Reading:
    def __init__(self, text: str, columns: Sequence[Column], labels: tuple[str, ...], field: str) -> None:
        self._text, self._columns, self._labels, self._field = text, columns, labels, field
        self._numbers: dict[Condition | Gate, int] = {}
        self._bodies: dict[int | str, list[Tree[Any]]] = {}
        self._read: dict[int | str, int] = {}
        self._open: list[int | str] = []

    def error(self, line: int | None, problem: str, reason: str = "UNKNOWN_LITERAL") -> InvalidArgument:
        return at_line(self._field, line or 1, problem, reason)

    def _predicate(self, token: Token) -> int | str:
        """A class by its position, or a helper by its name."""
        try:
            return find_label(self._labels, _plain(token), self._field)
        except InvalidArgument:
            return fold_name(_plain(token))

    def _unit(self, unit: Condition | Gate) -> int:
        limits.require_at_most(len(self._numbers) + 1, limits.RULE_UNITS, "conditions", "give fewer", self._field)
        return self._numbers.setdefault(unit, len(self._numbers))

    def _column(self, token: Token) -> int:
        names = [column.name for column in self._columns]
        at = find_names([_plain(token)], names)[0]
        if at is None or self._columns[at].kind == "unused":
            raise self.error(token.line, f"the model uses no column {quote(_plain(token))}; {choices(token, names)}")
        return at

    def _condition(self, name: Token, operator: str, given: Sequence[Token]) -> Input:
        column, operator = self._columns[at := self._column(name)], _SPELLINGS.get(operator, operator)
        if operator in _ORDERS and column.kind == "text":
            raise self.error(name.line, f"{column.name} holds categories, which have no order")
        values = []
        for token in given:
            value = column.read(_plain(token))
            if value is None or not np.isfinite(value) or (column.kind == "text" and value == UNSEEN):
                wanted = choices(_plain(token), column.categories) if column.kind == "text" else "give a number"
                raise self.error(token.line, f"{column.name} cannot be {quote(_plain(token))}; {wanted}")
            values.append(float(value))
        return self._unit(Condition(at, operator.lstrip("!"), tuple(sorted(set(values))))), operator == "!="

    def _named(self, token: Token) -> Input:
        if (predicate := self._predicate(token)) in self._bodies:
            return self._defined(predicate, token), False
        at = self._column(token)
        if self._columns[at].kind != "boolean":
            raise self.error(token.line, f"{self._columns[at].name} is not true or false; compare it with a value")
        return self._unit(Condition(at, "=", (1.0,))), False

    def _goal(self, node: Any, depth: int) -> Input:
        if depth + len(self._open) > limits.TERM_DEPTH:
            raise self.error(node.meta.line, f"rules are nested over {limits.TERM_DEPTH} deep", "LIMIT_EXCEEDED")
        match node.data, node.children:
            case "comparison", [name, operator, value]:
                return self._condition(name, operator, [value])
            case "among", [name, listed]:
                return self._condition(name, "=", listed.children)
            case "missing", [*_, name]:
                return self._condition(name, "=", [])
            case "printed", [kind, _, name, value] if kind in _PRINTED and (kind == "one_of") == isinstance(
                value, Tree
            ):
                return self._condition(name, _PRINTED[kind], getattr(value, "children", [value]))
            case "negation", [inner]:
                unit, negated = self._goal(inner, depth + 1)
                return unit, not negated
            case "some", [count, *inner] if count.isdigit() and 1 <= int(count) <= len(inner):
                return self._unit(Gate(tuple(self._goal(one, depth + 1) for one in inner), int(count))), False
            case "named", [name]:
                return self._named(name)
        shown = quote(self._text[node.meta.start_pos : node.meta.end_pos])
        raise self.error(node.meta.line, f"{shown} is no condition that can hold", "MALFORMED_PROLOG")

    def _body(self, rule: Tree[Any]) -> int:
        goals = tuple(self._goal(one, 0) for one in rule.children if isinstance(one, Tree))
        return self._unit(Gate(goals, len(goals)))

    def _defined(self, predicate: int | str, token: Token) -> int:
        if predicate in self._open:
            raise self.error(token.line, f"{token} is defined by itself", "UNSUPPORTED_PROLOG")
        if predicate not in self._read:
            self._open.append(predicate)
            self._read[predicate] = self._unit(
                Gate(tuple((self._body(one), False) for one in self._bodies[predicate]), 1)
            )
            self._open.pop()
        return self._read[predicate]

    def knowledge(self, trees: Sequence[Any]) -> Knowledge:
        heads = [[one for one in tree.children if isinstance(one, Token)][-1] for tree in trees]
        for head, tree in zip(heads, trees, strict=True):
            self._bodies.setdefault(self._predicate(head), []).append(tree)
        rules = [
            Rule(" ".join(self._text[tree.meta.start_pos : tree.meta.end_pos].split()), label, self._body(tree))
            for head, tree in zip(heads, trees, strict=True)
            if isinstance(label := self._predicate(head), int)
        ]
        for head in heads:
            if isinstance(name := self._predicate(head), str) and name not in self._read:
                problem = f"{head} is no class, and no rule for one uses it; {choices(head, self._labels)}"
                raise self.error(head.line, problem, "UNKNOWN_TARGET")
        limits.require_at_most(len(rules), limits.GIVEN_RULES, "rules", "give fewer", self._field)
        return Knowledge(list(self._numbers), rules)


def read_knowledge(text: str, columns: Sequence[Column], labels: tuple[str, ...], field: str = "rules") -> Knowledge:
    text = _FRAME.sub("", text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))
    reading = _Reading(text, columns, labels, field)
    try:
        return reading.knowledge(_parser().parse(text).children)
    except UnexpectedInput as error:
        ended = getattr(getattr(error, "token", None), "type", "") == "$END"
        rest = quote(text[error.pos_in_stream :].partition("\n")[0])
        problem = (
            "the last rule has no full stop" if ended else f"cannot read {rest}; is a full stop or a comma missing?"
        )
        raise reading.error(error.line, problem, "MALFORMED_PROLOG") from None


def joined(parts: Sequence[Knowledge]) -> Knowledge:
    """Each keeps its own helpers."""
    units, rules = list[Condition | Gate](), list[Rule]()
    for part in parts:
        start = len(units)
        rules += [replace(rule, unit=start + rule.unit) for rule in part.rules]
        units += [
            Gate(tuple((start + at, negated) for at, negated in one.inputs), one.least)
            if isinstance(one, Gate)
            else one
            for one in part.units
        ]
    return Knowledge(units, rules)


def of_one_row(columns: Sequence[Column], row: np.ndarray, label: int) -> Knowledge:
    """The rule that covers just this row."""
    used = [at for at, column in enumerate(columns) if column.kind != "unused"]
    cells = [Condition(at, "=", () if np.isnan(row[at]) else (float(row[at]),)) for at in used]
    every = Gate(tuple((at, False) for at in range(len(cells))), len(cells))
    return Knowledge([*cells, every], [Rule("", label, len(cells))])


def in_turn(knowledge: Knowledge) -> Knowledge:
    """Each rule then holds only where no later one for another class does."""
    units, rules = list(knowledge.units), []
    for at, rule in enumerate(knowledge.rules):
        later = [(one.unit, True) for one in knowledge.rules[at + 1 :] if one.label != rule.label]
        rules.append(Rule(rule.text, rule.label, len(units) if later else rule.unit))
        units += [Gate(((rule.unit, False), *later), 1 + len(later))] * bool(later)
    return Knowledge(units, rules)
