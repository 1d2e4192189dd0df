"""Clauses, and how they are written in Prolog.

A term is a variable's number, or a constant as Prolog spells it. So no text can pass for code.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from whyserve.core.columns import format_number

Term = int | str
Predicate = tuple[str, int]
COMPARISONS = ("<", ">", "=<", ">=", "=:=", "=\\=", "==", "\\==")
_BARE = re.compile(r"[a-z][A-Za-z0-9_]*")
_ESCAPE = re.compile(r"''|\\(?:x([0-9a-fA-F]+)\\|u([0-9a-fA-F]{4})|U(000[0-9a-fA-F]{5}|0010[0-9a-fA-F]{4})|(.))", re.S)
_CONTROLS = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}
_NUMBER = re.compile(r"-?[0-9][0-9.e+-]*")
# Bare, SWI-Prolog would read these as operators.
_OPERATORS = re.compile(
    "as|discontiguous|div|divmod|dynamic|initialization|is|meta_predicate|mod|module_transparent|multifile|not|public|"
    "rdiv|rem|table|tnot|thread_initialization|thread_local|volatile|xor"
)


def atom(name: str) -> str:
    """Its escapes are those that SWI-Prolog and ProbLog both read."""
    if _BARE.fullmatch(name) and not _OPERATORS.fullmatch(name):
        return name
    return "'" + "".join(one if one.isprintable() and one not in "'\\" else _escaped(ord(one)) for one in name) + "'"


def _escaped(code: int) -> str:
    return f"\\u{code:04x}" if code < 2**16 else f"\\U{code:08x}"


def name_of(constant: str) -> str:
    """The text behind a quoted atom. Any other constant stays as it is."""

    def plain(escape: re.Match[str]) -> str:
        code, letter = escape[1] or escape[2] or escape[3], escape[4] or "'"
        return chr(int(code, 16)) if code else _CONTROLS.get(letter, letter)

    return _ESCAPE.sub(plain, constant[1:-1]) if constant[0] == constant[-1] == "'" else constant


def members(listed: str) -> list[str]:
    """Of a list of atoms and numbers."""
    return re.findall(r"'[^']*'|[^][,\s]+", listed)


def number(value: float, whole: bool = True) -> str:
    """With `whole`, 3.0 is written as 3."""
    if math.isinf(value):
        return "-" * (value < 0) + "1.0Inf"
    text = format_number(value) if whole and abs(value) < 1e16 else repr(value)
    return text.replace("e", ".0e") if "." not in text else text


def value_of(constant: str) -> float:
    """NaN unless it is a number."""
    return float(constant) if _NUMBER.fullmatch(constant) else math.nan


class Literal(NamedTuple):
    name: str
    arguments: tuple[Term, ...]
    negated: bool = False

    @property
    def predicate(self) -> Predicate:
        return self.name, len(self.arguments)

    @property
    def variables(self) -> list[int]:
        return [term for term in self.arguments if isinstance(term, int)]

    def given(self, values: Mapping[int, Term]) -> Literal:
        terms = (values.get(term, term) if isinstance(term, int) else term for term in self.arguments)
        return Literal(self.name, tuple(terms), self.negated)

    def write(self, names: Mapping[int, str] | None = None) -> str:
        terms = [(names or {}).get(term, "_") if isinstance(term, int) else term for term in self.arguments]
        if self.name in COMPARISONS:
            return "\\+ " * self.negated + f" {self.name} ".join(terms)
        return "\\+ " * self.negated + self.name + f"({', '.join(terms)})" * bool(terms)


class Clause(NamedTuple):
    head: Literal
    body: tuple[Literal, ...] = ()

    @property
    def size(self) -> int:
        return 1 + len(self.body)

    @property
    def names(self) -> dict[int, str]:
        """Of the variables that come more than once."""
        counts = Counter(variable for literal in (self.head, *self.body) for variable in literal.variables)
        shared = [variable for variable, count in counts.items() if count > 1]
        return {variable: chr(65 + at % 26) + str(at // 26 or "") for at, variable in enumerate(shared)}

    def write(self) -> str:
        names = self.names
        return (
            self.head.write(names) + " :- " * bool(self.body) + ", ".join(one.write(names) for one in self.body) + "."
        )


def indicator(predicate: Predicate) -> str:
    return f"{predicate[0]}/{predicate[1]}"


def lines(statements: Iterable[str]) -> str:
    return "".join(f"{statement}\n" for statement in statements)


def subsumes(general: Sequence[Literal], special: Sequence[Literal], values: Mapping[int, Term]) -> bool:
    """Whether more `values` for the variables of `general` can make all its literals some of `special`'s."""
    if not general:
        return True
    first = general[0]
    for other in special:
        if (other.predicate, other.negated) == (first.predicate, first.negated):
            more, pairs = dict(values), zip(first.arguments, other.arguments, strict=True)
            fits = all((more.setdefault(a, b) if isinstance(a, int) else a) == b for a, b in pairs)
            if fits and subsumes(general[1:], special, more):
                return True
    return False
