"""Learns a program from facts, examples and a bias."""

from dataclasses import replace

import numpy as np
from google.protobuf.json_format import MessageToDict

from whyserve.core import limits
from whyserve.core.errors import InvalidArgument, choices, listing, quote
from whyserve.core.job_settings import ProgramSettings
from whyserve.core.logic import COMPARISONS, Clause, Literal, Predicate, indicator, lines, name_of
from whyserve.core.rules import pack_clause, size_of
from whyserve.core.work import Tell, Work
from whyserve.models.logic.datalog import needed, require_datalog, saturate
from whyserve.models.logic.facts import Facts
from whyserve.models.logic.reader import Source, read
from whyserve.surrogate.beam import Budget, Demands
from whyserve.surrogate.bias import Bias
from whyserve.surrogate.language import Language, values_by_type
from whyserve.surrogate.learner import Learner, Program
from whyserve.surrogate.relations import Relations
from whyserve.surrogate.wishes import Wishes
from whyserve.v1 import surrogate_pb2 as pb

_RULES, _LITERALS, _VARIABLES = 40, 6, 6


def _examples(source: Source, bias: Bias, facts: Facts) -> tuple[Predicate, np.ndarray, np.ndarray]:
    """The head, its instances and their labels."""
    for _, position in source.rules[:1]:
        raise source.error(position, "expected pos(...) or neg(...), without variables and with some arguments")
    heads = list(bias.heads)
    if len(heads) > 1:
        raise bias.error("head_pred", f"one head_pred is supported; got {listing(map(indicator, heads))}")
    for (name, arity), position in source.starts.items():
        label, _, inner = name.partition(" ")
        heads = heads or [(inner, arity)]
        if label not in ("pos", "neg") or (inner, arity) != heads[0]:
            wanted = f" of {indicator(heads[0])}" * bool(heads[0][0])
            raise source.error(position, f"expected pos(...) or neg(...){wanted}", "MALFORMED_PROLOG")
    if not heads or (f"pos {heads[0][0]}", heads[0][1]) not in source.facts:
        raise InvalidArgument("TOO_FEW_EXAMPLES", "examples: give one or more as pos(...)", "examples")
    name, arity = heads[0]
    parts = [facts.encode(source.facts[f"{label} {name}", arity], arity) for label in ("pos", "neg")]
    limits.require_at_most(sum(map(len, parts)), limits.EXAMPLES, "examples", "take a sample", "examples")
    return heads[0], np.concatenate(parts), np.repeat(np.array([1, -1], np.int8), list(map(len, parts)))


def _languages(
    bias: Bias, facts: Facts, head: Predicate, body: list[Predicate], examples: np.ndarray, settings: ProgramSettings
) -> list[Language]:
    """What was asked for; then, for when that leaves mistakes, with all that was not ruled out."""
    types = bias.all_types({head: examples} | {predicate: facts.table(predicate) for predicate in body})
    values = values_by_type(facts, types, examples, head)
    numeric = frozenset(kind for kind, own in values.items() if len(own) > 2 and not np.isnan(facts.numbers[own]).any())
    for kind in bias.thresholds - numeric:
        raise bias.error("thresholds", f"{kind} is no type with three or more values, all of them numbers")
    # The first argument of the head names the example, and a rule about that would only remember it.
    kinds = frozenset(values) - {types[head][0]} - bias.single
    variables = max(bias.bounds.get("max_vars", _VARIABLES), head[1])
    found = []
    for unless in (False, True):
        constants, thresholds, negation = (
            unless if one is None else one for one in (settings.constants, settings.thresholds, settings.negation)
        )
        language = Language(
            head,
            types,
            bias.inputs,
            bias.single & {*types[head]},
            bias.constants,
            bias.thresholds,
            bias.negation or negation,
            variables,
        )
        language = replace(language, constants=kinds) if constants and not bias.constants else language
        language = replace(language, thresholds=kinds & numeric) if thresholds and not bias.thresholds else language
        found += [language] * (language not in found)
    return found


def _background(source: Source, facts: Facts, given: dict[Predicate, int], clauses: list[Clause]) -> str:
    rules = [clause for clause, _ in source.rules]
    used = needed(rules + clauses, [clause.head.predicate for clause in clauses])
    constants, parts = (
        np.array(facts.constants, object),
        [lines(one.write() for one in rules if one.head.predicate in used)],
    )
    for predicate in (one for one in given if one in used):
        rows = map(",".join, constants[facts.table(predicate)[: given[predicate]]].tolist())
        parts.append(f"{predicate[0]}(" + f").\n{predicate[0]}(".join(rows) + ").\n")
    return "".join(parts)


def learn_program(request: pb.LearnProgramRequest, work: Work, tell: Tell) -> pb.Program:
    settings = ProgramSettings.parse(MessageToDict(request.settings))
    tell(0, "reading the files")
    bias, source = Bias(request.bias, work), read(request.facts, "facts", work.check)
    require_datalog(source, bias.body)
    if not source.facts:
        raise InvalidArgument("NO_FACTS", "facts: there are none, so no rule can tell the examples apart", "facts")
    facts, rules = Facts().extend(source.facts), [clause for clause, _ in source.rules]
    given, defined = (
        {predicate: len(facts.table(predicate)) for predicate in facts},
        [one.head.predicate for one in rules],
    )
    source.facts.clear()
    head, examples, labels = _examples(read(request.examples, "examples", work.check), bias, facts)
    if head in bias.body:
        raise bias.error("body_pred", f"recursion is not supported; remove body_pred({head[0]}, {head[1]})")
    if head in given or head in needed(rules, defined):
        position = source.starts.get(head, 0) or next(
            (at for one, at in source.rules if head in needed([one], [one.head.predicate])), 0
        )
        raise source.error(position, f"{indicator(head)} is what is learned, so the background cannot have it")
    body = bias.body or [predicate for predicate in dict.fromkeys([*given, *defined]) if predicate[1]]
    wanted = needed(rules, body)
    saturate(facts, [clause for clause in rules if clause.head.predicate in wanted], work)

    def find(name: str, field: str) -> list[str]:
        names = {name_of(own): own for own, _ in body} | {indicator(one): one[0] for one in body}
        if name not in names and name not in facts.constants:
            problem = f"{field}: there is no predicate or constant {quote(name)}; {choices(name, list(names))}"
            raise InvalidArgument("UNKNOWN_LITERAL", problem, field)
        return [names.get(name, name)]

    def standard(literal: Literal, is_head: bool) -> Literal | None:
        fits = literal.predicate == head if is_head else literal.predicate in body or literal.name in COMPARISONS
        return literal if fits else None

    forbidden, required = (
        Wishes.read(getattr(request, field), field, find, standard) for field in ("forbid", "require")
    )
    demands = Demands(
        settings.max_literals or bias.bounds.get("max_body", _LITERALS), required.names, forbidden.clauses
    )
    budget, most = Budget(work, settings.seconds), settings.max_rules or bias.bounds.get("max_clauses", _RULES)
    best = Program()
    for number, language in enumerate(_languages(bias, facts, head, body, examples, settings)):
        tell(0.2 + 0.4 * number, "searching")
        space = Relations(facts, language, examples, forbidden.names)
        learner = Learner(space, labels, budget, demands, most, request.seed, required.clauses)
        found = learner.learn(settings.noisy, settings.effort / (1 + 3 * number), best)
        # A larger language fits more by chance, so it must do clearly better.
        margin = len(found) + np.sqrt(learner.mistakes(best))
        plain, richer = learner.merit(best, settings.noisy), learner.merit(found, settings.noisy)
        best = found if not number or (richer[0], richer[1] + margin) < plain else best
        if not learner.mistakes(best) or budget.spent:
            break
    clauses = [
        *required.clauses,
        *(one.clause for one in sorted(best, key=lambda one: -(one.cover @ labels.astype(int)))),
    ]
    covers, covered = [space.covers(clause, work) for clause in clauses], learner.covered(best)
    return pb.Program(
        prolog=lines(clause.write() for clause in clauses)
        or f"{Literal(head[0], tuple(range(head[1]))).write()} :- fail.\n",
        background=_background(source, facts, given, clauses),
        clauses=[
            pb.LearnedClause(
                clause=pack_clause(clause),
                prolog=clause.write(),
                positives=int((labels[cover] > 0).sum()),
                negatives=int((labels[cover] < 0).sum()),
            )
            for clause, cover in zip(clauses, covers, strict=True)
        ],
        size=size_of(clauses),
        true_positives=int((covered & (labels > 0)).sum()),
        false_positives=int((covered & (labels < 0)).sum()),
        true_negatives=int((~covered & (labels < 0)).sum()),
        false_negatives=int((~covered & (labels > 0)).sum()),
        timed_out=budget.timed_out,
    )
