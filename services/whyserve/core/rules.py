"""Rules as the gateway and the engines both know them: their words, and their messages."""

from collections.abc import Iterable, Sequence

from whyserve.core.logic import Clause, Literal, atom
from whyserve.v1 import surrogate_pb2 as pb

METHOD = "rules"
FEWEST_INPUTS = 20
REGRESSION_LABELS = "low", "high"
CLASS, HAS, PART = "class", "has", "part"
HEAD = Literal(CLASS, (0,))
"""While a rule is learned or tested, its class is left out."""
COMPASS = tuple(
    f"{way}_of" for way in ("north", "north_east", "east", "south_east", "south", "south_west", "west", "north_west")
)


def _is(name: str) -> tuple[str, tuple[str, str]]:
    return name, (f"is {name.replace('_', ' ')}", f"is not {name.replace('_', ' ')}")


RELATIONS = dict(
    [
        ("contains", ("contains", "does not contain")),
        *map(_is, ("above", "below", "right_of", "left_of", "near")),
        ("touches", ("touches", "does not touch")),
        ("overlaps", ("overlaps", "does not overlap")),
        ("disjoint", ("is apart from", "is not apart from")),
        *map(_is, ("surrounded_by", *COMPASS)),
        ("before", ("comes before", "does not come before")),
        ("meets", ("comes right before", "does not come right before")),
        ("during", ("comes during", "does not come during")),
        ("overlaps_in_time", ("lasts into", "does not last into")),
    ]
)
"""With their words, plain and negated. Where several fit equally, the earlier is taken."""


def pack_clause(clause: Clause) -> pb.Clause:
    def pack(literal: Literal) -> pb.Literal:
        terms = (
            pb.Term(variable=term) if isinstance(term, int) else pb.Term(constant=term) for term in literal.arguments
        )
        return pb.Literal(predicate=literal.name, arguments=terms, negated=literal.negated)

    return pb.Clause(head=pack(clause.head), body=map(pack, clause.body))


def unpack_clause(message: pb.Clause) -> Clause:
    head, *body = (
        Literal(one.predicate, tuple(term.constant or term.variable for term in one.arguments), one.negated)
        for one in (message.head, *message.body)
    )
    return Clause(head, tuple(body))


def size_of(clauses: Iterable[Clause]) -> int:
    return sum(clause.size for clause in clauses)


def rule_of(label: str, body: Sequence[Literal]) -> Clause:
    return Clause(Literal(CLASS, (0, atom(label))), tuple(body))
