"""A surrogate's rules as sentences, as Prolog and as ProbLog.

The names of columns, concepts and classes are only ever arguments, so none can call a predicate.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

from whyserve.core.card import ModelCard
from whyserve.core.logic import Clause, Literal, Term, atom, lines, members, name_of, value_of
from whyserve.core.rules import CLASS, HAS, PART, RELATIONS, unpack_clause
from whyserve.core.wording import join, show_cell
from whyserve.v1 import surrogate_pb2 as pb

CONDITIONS = {
    "equals": ("is", "is not"),
    "one_of": ("is", "is none of"),
    "over": ("is over", "is missing or at most"),
    "at_most": ("is at most", "is missing or over"),
    "missing": ("is missing", "is known"),
}
_TABLE = """\
equals(A, Column, Value) :- value(A, Column, Value).
one_of(A, Column, Values) :- value(A, Column, Value), member(Value, Values).
over(A, Column, Limit) :- value(A, Column, Value), Value > Limit.
at_most(A, Column, Limit) :- value(A, Column, Value), Value =< Limit.
missing(A, Column) :- \\+ value(A, Column, _).
"""
_ORDINALS = "first", "second", "third", "next"
_NO_NOUNS = "true", "false", "yes", "no"
_IMAGE = f"{PART}(A, Region) :- {HAS}(A, _, Region).\n"


def _is_plural(noun: str) -> bool:
    return noun.endswith("s") and not noun.endswith("ss")


def _one(noun: str) -> str:
    """A plural and an id take no article."""
    if ":" in noun or _is_plural(noun) or noun.lower() in _NO_NOUNS:
        return noun
    return f"{'an' if noun[:1].lower() in 'aeiou' else 'a'} {noun}"


def _agreeing(subject: str, phrase: str) -> str:
    verb, gap, rest = phrase.partition(" ")
    plural = {"is": "are", "does": "do", "touches": "touch"}.get(verb, verb[:-1])
    return f"{subject} {plural if _is_plural(subject) else verb}{gap}{rest}"


class Words:
    def __init__(self, card: ModelCard, rules: pb.RuleSet, names: Mapping[str, str]) -> None:
        """`names` has the present name of each concept that has one."""
        self._card, self._rules = card, rules
        called = {term.key: names.get(term.concepts[0].id) or term.concepts[0].id for term in rules.terms}
        counts = Counter(called.values())
        self.names = {key: name if counts[name] == 1 else f"{name} ({name_of(key)})" for key, name in called.items()}
        self._columns = {
            card.columns[one.columns[0]].name: one.display_name for one in card.features if len(one.columns) == 1
        }

    def renamed(self, literal: Literal) -> Literal:
        if literal.name != HAS or not isinstance(key := literal.arguments[1], str):
            return literal
        return literal._replace(arguments=(literal.arguments[0], atom(self.names[key]), literal.arguments[2]))

    def prolog(self, clause: Clause) -> str:
        return Clause(clause.head, tuple(map(self.renamed, clause.body))).write()

    def label(self, label: str) -> str:
        if self._rules.HasField("cut"):
            return f"{label} ({'over' if label == 'high' else 'at most'} {show_cell(self._rules.cut)})"
        return self._card.short_label(label) if self._rules.label_type == "str" else f"class {label}"

    def column(self, constant: Term) -> str:
        return self._columns.get(name := name_of(str(constant)), name)

    def _condition(self, literal: Literal) -> str:
        _, column, *values = map(str, literal.arguments)
        values = members(values[0]) if literal.name == "one_of" else values
        shown = [name_of(one).strip() if value_of(one) != value_of(one) else show_cell(value_of(one)) for one in values]
        return " ".join([self.column(column), CONDITIONS[literal.name][literal.negated], join(shown, "or")]).strip()

    def phrases(self, body: Sequence[Literal], every: bool = True) -> list[str]:
        """One for each literal. Unless `every` is wanted, a region is brought in by the first relation that has it."""
        if not self._card.image:
            return list(map(self._condition, body))
        nouns: dict[Term, str] = {}
        for name, terms, negated in body:
            if name in (HAS, PART) and not negated and (name == HAS or terms[-1] not in nouns):
                nouns[terms[-1]] = self.names.get(str(terms[1]), "part") if name == HAS else "part"
        related = {term for literal in body if literal.name in RELATIONS for term in literal.arguments}
        distinct = [{*one.arguments} for one in body if one.name in RELATIONS and not one.negated]
        told: dict[Term, str] = {}

        def mention(region: Term) -> str:
            noun = nouns.get(region, "part")
            if region in told:
                alike = [one for one, own in told.items() if own == noun]
                if len(alike) > 1:
                    return f"the {_ORDINALS[min(alike.index(region), len(_ORDINALS) - 1)]} {noun}"
                return noun if ":" in noun else f"the {noun}"
            earlier, told[region] = [one for one, own in told.items() if own == noun], noun
            if not earlier:
                return _one(noun)
            differs = all({one, region} in distinct for one in earlier)
            return f"another {noun}" if differs else f"the same or another {noun}"

        phrases = []
        for name, terms, negated in body:
            if name in RELATIONS:
                phrases.append(_agreeing(mention(terms[0]), f"{RELATIONS[name][negated]} {mention(terms[1])}"))
            elif negated:
                noun = self.names.get(str(terms[1]), "part") if name == HAS else "part"
                phrases.append(f"{mention(terms[-1])} is no {noun}" if terms[-1] in nouns else f"it shows no {noun}")
            elif every or terms[-1] not in related:
                phrases.append(f"it shows {mention(terms[-1])}")
        return phrases

    def sentence(self, label: str, body: Sequence[Literal]) -> str:
        subject = _one(self.label(label)) if self._card.image and self._rules.label_type == "str" else self.label(label)
        return f"{subject}, if {join(self.phrases(body, False))}" if body else f"{subject}, always"


def _stored(clauses: Sequence[Clause], image: bool) -> list[str]:
    """The predicates of an input's facts."""
    used = sorted({literal.name for clause in clauses for literal in clause.body} & RELATIONS.keys())
    return ["input/1", f"{HAS}/3", *(f"{name}/2" for name in used)] if image else ["input/1", "value/3"]


def _problog(rules: pb.RuleSet, clauses: Sequence[Clause], words: Words, image: bool) -> str:
    """ProbLog knows no declarations, so each predicate of the facts gets a clause that fails."""
    parts = [
        f"{name}({', '.join('_' * int(arity))}) :- fail."
        for name, arity in (one.split("/") for one in _stored(clauses, image))
    ]
    parts += ["fires(_, 0) :- fail.", ":- use_module(library(lists))."]
    for number, clause in enumerate(clauses, 1):
        parts.append(words.prolog(Clause(Literal("fires", (0, str(number))), (Literal("input", (0,)), *clause.body))))
    for number, rule in enumerate([*rules.rules, rules.otherwise], 1):
        # Rounded down, so that they add up to no more than one.
        heads = (
            f"{int(chance * 1e9) / 1e9:.9f}::{CLASS}(A, {atom(label)})"
            for label, chance in zip(rules.labels, rule.probabilities, strict=True)
        )
        first = [f"fires(A, {number})"] * (number <= len(clauses)) + [f"\\+ fires(A, {at})" for at in range(1, number)]
        parts.append(f"{'; '.join(heads)} :- {', '.join(['input(A)', *first])}.")
    return lines(parts) + (_IMAGE if image else _TABLE)


def render(card: ModelCard, rules: pb.RuleSet, names: Mapping[str, str]) -> pb.RuleSet:
    """Fills in its texts."""
    words, image = Words(card, rules, names), bool(card.image)
    for term in rules.terms:
        term.name = words.names[term.key]
    for rule in (*rules.rules, *rules.tree):
        clause = unpack_clause(rule.clause)
        rule.prolog, rule.text = words.prolog(clause), words.sentence(rule.label, clause.body)
    rules.otherwise.text = f"otherwise {words.label(rules.otherwise.label)}"
    rules.text = lines(
        [
            *(f"{at}. {rule.text}." for at, rule in enumerate(rules.rules, 1)),
            f"O{rules.otherwise.text[1:]}.",
        ]
    )
    clauses = [unpack_clause(rule.clause) for rule in rules.rules]
    stored, otherwise = ", ".join(_stored(clauses, image)), atom(rules.otherwise.label)
    rules.prolog = lines(
        [
            f"% Rules that imitate {rules.model}. Ask predict(Input, Label).",
            ":- encoding(utf8).",
            f":- dynamic {CLASS}/2, {stored}.",
            f":- discontiguous {stored}.",
            *(rule.prolog for rule in rules.rules),
            f"predict(A, Label) :- input(A), ({CLASS}(A, First) -> Label = First ; Label = {otherwise}).",
        ]
    ) + (_IMAGE if image else _TABLE)
    rules.problog = _problog(rules, clauses, words, image)
    return rules
