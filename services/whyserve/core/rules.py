"""Rules as the gateway and the engines both know them: their settings, and their messages."""

from collections.abc import Iterable, Sequence
from typing import Annotated

from pydantic import Field

from whyserve.core import limits
from whyserve.core.concepts import Settings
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


class SearchSettings(Settings):
    max_rules: Annotated[int | None, Field(ge=1, le=limits.RULES, description="The most rules.")] = None
    max_literals: Annotated[
        int | None, Field(ge=1, le=limits.RULE_LITERALS, description="The most in a rule's body.")
    ] = None
    negation: Annotated[bool | None, Field(description="Whether a literal may be negated.")] = None
    effort: Annotated[float, Field(gt=0, le=1000, description="Search this many times as long.")] = 1.0
    seconds: Annotated[float, Field(gt=0, le=86_400, description="Then give the best rules so far.")] = 120.0


class ProgramSettings(SearchSettings):
    constants: Annotated[bool | None, Field(description="Whether a literal may hold a constant.")] = None
    thresholds: Annotated[bool | None, Field(description="Whether a number may be compared with a threshold.")] = None
    noisy: Annotated[bool | None, Field(description="Whether some labels may be wrong.")] = None


class SurrogateSettings(SearchSettings):
    held_out: Annotated[float, Field(ge=0.05, le=0.9, description="The share of the inputs that judges the rules.")] = (
        0.25
    )
    resamples: Annotated[int, Field(ge=0, le=50, description="Learn again on so many, to measure stability.")] = 4
    cut: Annotated[
        float | None, Field(allow_inf_nan=False, description="Parts a regressor's high from its low values.")
    ] = None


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
