"""A logic program as a model. An input is an example with any facts of its own, and its label is whether it follows."""

import threading
from itertools import count

import numpy as np

from whyserve.core import limits
from whyserve.core.decoding import RowErrors, no_inputs, report
from whyserve.core.errors import InvalidArgument
from whyserve.core.logic import COMPARISONS, Clause, Literal, Predicate, indicator
from whyserve.core.wording import join
from whyserve.core.work import Work
from whyserve.models.logic.datalog import Derivations, needed, require_datalog, saturate
from whyserve.models.logic.facts import Facts
from whyserve.models.logic.reader import Source, read
from whyserve.models.manifest import BACKGROUND, PROGRAM
from whyserve.models.model import Model
from whyserve.models.repository import Version
from whyserve.v1 import surrogate_pb2 as pb

LABELS = "False", "True"


class LogicProgram:
    """Its first rule's head is what it decides."""

    def __init__(self, program: str, background: str, work: Work) -> None:
        own, given = read(program, "model", work.check), read(background, "data", work.check)
        if not own.rules or not own.rules[0][0].head.arguments:
            raise InvalidArgument(
                "UNSUPPORTED_MODEL", "model: a program starts with a rule whose head has arguments", "model"
            )
        self.head: Predicate = own.rules[0][0].head.predicate
        require_datalog(given, None)
        whole = Source("model", own.text, rules=own.rules + [(clause, 0) for clause, _ in given.rules])
        require_datalog(whole, None, self.head)
        rules = [clause for clause, _ in whole.rules]
        self.used = needed(rules, [self.head])
        self.clauses = [clause for clause in rules if clause.head.predicate == self.head]
        self._helpers = [clause for clause in rules if clause.head.predicate in self.used - {self.head}]
        if any(self.head in source.facts for source in (own, given)) or self.head in needed(
            self._helpers, [one.head.predicate for one in self._helpers]
        ):
            raise InvalidArgument(
                "UNSUPPORTED_MODEL", f"model: only its own rules may have {indicator(self.head)}", "model"
            )
        self._given = Facts()
        for source in (own, given):
            self._given.extend(
                {predicate: tokens for predicate, tokens in source.facts.items() if predicate in self.used}
            )

    def world(self, more: dict[Predicate, list[str]], work: Work) -> Derivations:
        return saturate(self._given.only(self._given).extend(more), self._helpers, work)


class ProgramModel(Model):
    def __init__(self, version: Version) -> None:
        super().__init__(version)
        self._program = LogicProgram(version.read(PROGRAM).decode(), version.read(BACKGROUND).decode(), Work())
        self._stored, self._lock = self._program.world({}, Work()), threading.Lock()
        self._most_constants = len(self._stored.facts.constants) + limits.ROWS

    def _read(self, text: str) -> tuple[list[str], dict[Predicate, list[str]]]:
        limits.require_at_most(len(text), limits.CHARACTERS, "characters", "add these facts to the model's")
        source, (name, arity) = read(text.strip().removesuffix(".") + ".", "examples"), self._program.head
        source.file = "input"
        for _, position in source.rules[:1]:
            raise source.error(position, "an input holds facts, without variables or rules")
        example = [token for label in ("", "pos ", "neg ") for token in source.facts.pop((label + name, arity), ())]
        if len(example) != arity:
            message = f"expected one example of {name}/{arity}, with any facts of its own; got {len(example) // arity}"
            raise InvalidArgument("MALFORMED_INPUTS", message)
        return example, {
            predicate: tokens for predicate, tokens in source.facts.items() if predicate in self._program.used
        }

    def _steps(self, world: Derivations, body: list[Literal], budget: count[int], depth: int = 0) -> list[pb.Proof]:
        steps = []
        for literal in body:
            steps.append(step := pb.Proof(goal=literal.write(), text=literal.write()))
            below = [] if literal.negated or literal.name in COMPARISONS else world.body(literal)
            if below and (next(budget) > limits.PROOF_STEPS or depth > limits.TERM_DEPTH):
                step.text += ", whose proof is too long to show"
            else:
                step.because.extend(self._steps(world, below, budget, depth + 1))
        return steps

    def _near_miss(self, world: Derivations, start: np.ndarray, work: Work) -> pb.NearMiss:
        """Each clause keeps its literals from left to right, for as long as those that are kept can all hold."""
        misses = []
        for number, clause in enumerate(self._program.clauses):
            kept, values = list[Literal](), world.facts.witness(Clause(clause.head), start, work)
            failed, bound = [], {*clause.head.variables}
            for literal in clause.body if values is not None else ():
                tests = literal.negated or literal.name in COMPARISONS
                ready = (
                    bound.issuperset(set(literal.variables) & clause.names.keys())
                    if tests
                    else not literal.variables or not bound.isdisjoint(literal.variables)
                )
                if (
                    ready
                    and (more := world.facts.witness(Clause(clause.head, (*kept, literal)), start, work)) is not None
                ):
                    kept, values, bound = [*kept, literal], more, bound | more.keys()
                else:
                    failed.append(literal)
            if values is not None:
                misses.append((len(failed), number, [literal.given(values).write(clause.names) for literal in failed]))
        _, number, goals = min(misses, default=(0, -1, []))
        text = f"The nearest rule, {number + 1}, needs {join(goals)}." if goals else "No rule has such a head."
        return pb.NearMiss(
            label=LABELS[1], rule=number, failed=[pb.Proof(goal=one, text=one) for one in goals], text=text
        )

    def _answer(
        self, world: Derivations, tokens: list[str], into: list[pb.RuleExplanation], brief: bool, work: Work
    ) -> None:
        facts, clauses = world.facts, self._program.clauses
        starts = facts.encode(tokens, self._program.head[1])
        covers = np.array([facts.covers(clause, starts, work) for clause in clauses])
        for one, start, fired in zip(into, starts, covers.T, strict=True):
            holds, goal = bool(fired.any()), facts.fact(self._program.head, start).write()
            one.label = one.predicted = LABELS[holds]
            one.probabilities.extend([not holds, holds])
            if holds and not brief:
                one.rule, one.proof.goal = int(fired.argmax()), goal
                values = facts.witness(clause := clauses[one.rule], start, work) or {}
                one.proof.because.extend(
                    self._steps(world, [literal.given(values) for literal in clause.body], count())
                )
                one.prolog = one.proof.text = clause.write()
                one.text = f"{goal} holds by rule {one.rule + 1}: {join([step.goal for step in one.proof.because])}."
            elif not brief:
                one.near_misses.append(self._near_miss(world, start, work))
                one.text = f"No rule fires for {goal}. {one.near_misses[0].text}"

    def prove(self, request: pb.ExplainRulesRequest, brief: bool, work: Work) -> pb.ExplainRulesResponse:
        """Each input's own facts are seen by it alone."""
        if not (texts := request.inputs.texts.texts):
            raise (
                InvalidArgument("MALFORMED_INPUTS", f"inputs: {self.card.ref} takes examples as Prolog texts", "inputs")
                if request.inputs.WhichOneof("kind") not in (None, "texts")
                else no_inputs()
            )
        limits.require_at_most(len(texts), limits.ROWS if brief else limits.PROVED_INPUTS, "inputs", "split the batch")
        response, errors, plain = pb.ExplainRulesResponse(labels=LABELS, label_type="bool", fidelity=1), RowErrors(), {}
        for at, text in enumerate(texts):
            work.check()
            one = response.explanations.add(rule=-1)
            try:
                example, more = self._read(text)
                if more:
                    self._answer(self._program.world(more, work), example, [one], brief, work)
                else:
                    plain[at] = example
            except InvalidArgument as error:
                errors[at] = error.with_traceback(None)
        with self._lock:
            if len(self._stored.facts.constants) > self._most_constants:  # callers' unknown constants add up
                self._stored = self._program.world({}, work)
            tokens = [token for example in plain.values() for token in example]
            self._answer(self._stored, tokens, [response.explanations[at] for at in plain], brief, work)
        response.errors.extend(report(errors))
        return response
