"""What the user forbids and requires: names, or clauses in Prolog."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from whyserve.core.errors import InvalidArgument, quote
from whyserve.core.logic import Clause, Literal
from whyserve.models.logic.datalog import unsafety
from whyserve.models.logic.reader import read


@dataclass(frozen=True)
class Wishes:
    names: list[str]
    clauses: list[Clause]

    @staticmethod
    def read(
        given: Sequence[str],
        field: str,
        find: Callable[[str, str], list[str]],
        standard: Callable[[Literal, bool], Literal | None],
    ) -> Wishes:
        """`find` gives what a name stands for, and `standard` a literal, or a head, as rules have it."""
        names, clauses = [], []
        for text in given:
            if ":-" not in text:
                names += find(text.strip(), field)
                continue
            source = read(text.strip().removesuffix(".") + ".", field)
            if source.facts or not all(clause.body for clause, _ in source.rules):
                raise source.error(0, "each clause needs a body", "MALFORMED_PROLOG")
            for clause, _ in source.rules:
                literals = []
                for literal in (clause.head, *clause.body):
                    if not (own := standard(literal, literal is clause.head)):
                        problem = f"{literal.write(clause.names)} is not in the language of these rules"
                        raise InvalidArgument("UNKNOWN_LITERAL", f"{field}: {problem}", field)
                    literals.append(own)
                if problem := unsafety(clause, clause.head.variables):
                    raise InvalidArgument("UNSUPPORTED_PROLOG", f"{field}: {problem}; got {quote(text)}", field)
                clauses.append(Clause(literals[0], tuple(literals[1:])))
        return Wishes(names, clauses)
