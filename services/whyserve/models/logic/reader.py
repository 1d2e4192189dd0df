"""Reads Prolog text as data. Nothing in it is run."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from lark import Lark, Token, UnexpectedInput

from whyserve.core import limits
from whyserve.core.errors import InvalidArgument, quote
from whyserve.core.logic import Clause, Literal, Predicate, Term, atom, name_of, number

_GRAMMAR = r"""
start: compound (":-" goal ("," goal)*)?
?goal: compound | term COMPARISON term -> comparison | (("\\+" | "not") goal | _NOT_OPEN goal ")") -> negation
_NOT_OPEN.2: /(\\\+|not)\s*\(/
?term: compound | VARIABLE | NUMBER | STRING | "[" _terms? "]" -> list | "(" term "," (term ","?)* ")" -> tuple
compound: (NAME | QUOTED) ("(" _terms ")")?
_terms: term ("," term)*
COMPARISON: /=:=|=\\=|\\==|=<|>=|==|\\=|!=|[<>=]/
NAME: /[^\W\dA-Z_]\w*/
VARIABLE: /[A-Z_]\w*/
NUMBER: /-?[0-9]{1,300}(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?/
QUOTED: /'([^'\\\n]|''|\\x[0-9a-fA-F]{1,5}\\|\\u[0-9a-fA-F]{4}|\\[^xu0-9])*'/
STRING: /"[ !#-\[\]-~]*"/
%ignore /\s+|%[^\n]*|\/\*[\s\S]*?\*\//
"""
_SIMPLE = r" *+(?:[a-z]\w*+|-?[0-9]{1,18}+(?:\.[0-9]++)?+|'[^'\\,\n]*+') *+"
_COMMENT = r"%[^\n]*+|/\*.*?\*/"
# Nearly all of a large file is flat facts, which this takes without the grammar.
_STATEMENT = re.compile(
    rf"(?:\s++|{_COMMENT})*+(?:(?:(pos|neg)\()?([a-z]\w*+)\(((?:{_SIMPLE},)*+{_SIMPLE})\)(?(1)\))\."
    rf"""|((?:'(?:[^'\\\n]|\\x\w*+\\|\\.)*+'|"[^"\n]*+"|{_COMMENT}|[^.]|(?<=[0-9])\.(?=[0-9]))*+)(\.?))""",
    re.S | re.A,
)
_DECLARATION = re.compile(r":-\s*(style_check|discontiguous|dynamic|table|encoding)\b(.*)", re.S)
_SAME = {"=": "==", "\\=": "\\==", "!=": "\\=="}
_FEATURES = {
    "!": "the cut",
    ";": "disjunction (write two rules)",
    "|": "taking a list apart",
    "#": "an aggregate or a constraint",
    **dict.fromkeys(("is", "+", "-", "*", "/"), "arithmetic"),
}


def at_line(file: str, line: int, problem: str, reason: str = "UNSUPPORTED_PROLOG") -> InvalidArgument:
    return InvalidArgument(reason, f"{file}, line {line}: {problem}", file)


@dataclass
class Source:
    """An example such as `pos(f(a))` is a fact of the predicate `pos f`, and `type(p, (a, b))` is `type(p, a, b)`."""

    file: str
    text: str
    facts: dict[Predicate, list[str]] = field(default_factory=lambda: defaultdict(list))
    """The arguments of all facts, one after another. They are not yet in their standard spelling."""
    starts: dict[Predicate, int] = field(default_factory=dict)
    rules: list[tuple[Clause, int]] = field(default_factory=list)
    constraints: list[tuple[str, int]] = field(default_factory=list)
    declared: set[Predicate] = field(default_factory=set)

    def error(self, position: int, problem: str, reason: str = "UNSUPPORTED_PROLOG") -> InvalidArgument:
        return at_line(self.file, 1 + self.text.count("\n", 0, position), problem, reason)


def spelled(token: str) -> str:
    """The one spelling of a constant."""
    token = token.strip()
    if token[0] in "-0123456789":
        return str(int(token)) if token.lstrip("-").isdigit() else number(float(token), whole=False)
    return atom(name_of(token)) if token[0] == token[-1] == "'" or token.isidentifier() else token


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr")


class _Statement:
    def __init__(self, source: Source, position: int) -> None:
        self._source, self._position, self._numbers = source, position, dict[object, int]()

    def _term(self, node: Any, depth: int = 0) -> Term:
        if isinstance(node, Token):
            if node.type != "VARIABLE":
                return spelled(node.value)
            return self._numbers.setdefault(object() if node == "_" else node.value, len(self._numbers))
        if depth > limits.TERM_DEPTH:
            raise self._source.error(self._position, f"a term is nested more than {limits.TERM_DEPTH} deep")
        parts = [self._term(child, depth + 1) for child in node.children]
        if any(isinstance(part, int) for part in parts):
            raise self._source.error(self._position, "a variable inside a list or a term is not Datalog")
        if node.data == "compound":
            return Literal(str(parts[0]), tuple(parts[1:])).write()
        return ("[{}]" if node.data == "list" else "({})").format(", ".join(map(str, parts)))

    def literal(self, node: Any) -> Literal:
        first, *rest = children = list[Any](node.children)
        if node.data == "negation":
            if first.data == "negation":
                raise self._source.error(self._position, "a double negation is not supported")
            return self.literal(first)._replace(negated=True)
        if node.data == "comparison":
            return Literal(_SAME.get(children[1], str(children[1])), (self._term(first), self._term(children[2])))
        wraps = len(rest) == 1 and getattr(rest[0], "data", "") == "compound"
        if first in ("pos", "neg") and self._source.file == "examples" and wraps:
            inner = self.literal(rest[0])
            return inner._replace(name=f"{first} {inner.name}")
        if first in ("type", "direction") and self._source.file == "bias" and len(rest) == 2:
            rest = [rest[0], *rest[1].children] if getattr(rest[1], "data", "") == "tuple" else rest
        if len(rest) > limits.ARITY:
            raise self._source.error(self._position, f"{first} has {len(rest)} arguments; the limit is {limits.ARITY}")
        return Literal(spelled(first.value), tuple(map(self._term, rest)))


def _parse(source: Source, position: int, statement: str) -> Clause:
    if len(statement) > limits.STATEMENT:
        raise source.error(position, f"a statement has over {limits.STATEMENT:,} characters; is a full stop missing?")
    try:
        tree = _parser().parse(statement)
    except UnexpectedInput as error:
        at = len(statement.rstrip()) if getattr(error, "token", None) == "" else error.pos_in_stream or 0
        rest = statement[at:].partition("\n")[0]
        if feature := _FEATURES.get(re.findall(r"\w+|.|$", rest)[0]):
            raise source.error(position + at, f"{feature} is not supported; got {quote(rest)}") from None
        problem = (
            f"cannot read {quote(rest)}; is a full stop or a comma missing?" if rest else "the statement is cut short"
        )
        raise source.error(position + at, problem, "MALFORMED_PROLOG") from None
    head, *body = map(_Statement(source, position).literal, tree.children)
    return Clause(head, tuple(body))


def _take(source: Source, position: int, statement: str) -> None:
    if declaration := _DECLARATION.match(statement):
        names = re.findall(r"(\w+|'[^']*')\s*/\s*([0-9]{1,2})", declaration[2])
        source.declared |= {(spelled(name), int(arity)) for name, arity in names}
    elif statement.startswith(":-") and source.file == "bias":
        source.constraints.append((statement, position))
    elif statement.startswith((":-", "?-", "#")):
        raise source.error(position, f"directives are not run, so remove {quote(statement)}")
    elif (clause := _parse(source, position, statement)).body or clause.head.variables or not clause.head.arguments:
        source.rules.append((clause, position))
    else:
        source.starts.setdefault(clause.head.predicate, position)
        source.facts[clause.head.predicate] += map(str, clause.head.arguments)


def read(text: str, file: str, check: Any = None) -> Source:
    """`file` is "facts", "examples", "bias" or another name for messages. `check` is called now and then."""
    source = Source(file, text := text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))
    flat: dict[tuple[str | None, str, int], list[str]] = {}
    for match in _STATEMENT.finditer(text):
        label, name, arguments, statement, stop = match.groups()
        if name and (not label or file == "examples") and (commas := arguments.count(",")) < limits.ARITY:
            if (own := flat.get(key := (label, name, commas))) is None:
                own = flat[key] = []
                source.starts.setdefault((f"{label} " * bool(label) + atom(name), commas + 1), match.start(2))
            own.append(arguments)
        elif name:
            _take(source, start := match.start(1 if label else 2), text[start : match.end() - 1])
        elif statement or stop:
            _take(source, match.start(4), statement)
            if not stop:
                raise source.error(match.start(4), "the last statement has no full stop", "MALFORMED_PROLOG")
            if check:
                check()
    for (label, name, commas), own in flat.items():
        source.facts[f"{label} " * bool(label) + atom(name), commas + 1] += ",".join(own).split(",")
    return source
