"""For each input, the rule that fires, its proof, and the rules that nearly do."""

import numpy as np

from whyserve.core.card import ModelCard
from whyserve.core.logic import Clause, atom
from whyserve.core.rule_text import Words
from whyserve.core.rules import CLASS, HEAD, unpack_clause
from whyserve.core.wording import join
from whyserve.surrogate.cases import Cases
from whyserve.surrogate.lists import RuleList, first_fired
from whyserve.surrogate.measures import firing_chances
from whyserve.v1 import surrogate_pb2 as pb


class Prover:
    def __init__(self, card: ModelCard, stored: bytes, names: dict[str, str]) -> None:
        self.rules = rules = pb.RuleSet.FromString(stored)
        self._words, labels = Words(card, rules, names), list(rules.labels)
        whole = [unpack_clause(rule.clause) for rule in rules.rules]
        self._list = RuleList(
            [labels.index(rule.label) for rule in rules.rules],
            [Clause(HEAD, one.body) for one in whole],
            labels.index(rules.otherwise.label),
        )
        self._shares = np.array([rule.probabilities for rule in (*rules.rules, rules.otherwise)])
        self._texts = [
            (self._words.prolog(one), self._words.sentence(rule.label, one.body))
            for one, rule in zip(whole, rules.rules, strict=True)
        ]

    def _near_miss(self, cases: Cases, at: int, label: str, fired: int) -> pb.NearMiss:
        name, miss = self._words.label(label), pb.NearMiss(label=label, rule=-1)
        own = [number for number, rule in enumerate(self.rules.rules) if rule.label == label]
        if not own:
            reason = "it holds only where no rule fires" if label == self.rules.otherwise.label else "it has no rule"
            miss.text = f"Not {name}: {reason}."
            return miss
        failures = {number: cases.failures(self._list.clauses[number], at, self._words) for number in own}
        miss.rule = min(own, key=lambda number: len(failures[number]))
        miss.failed.extend(failures[miss.rule])
        needs = join([step.text + "".join(f" (here {one.text})" for one in step.because) for step in miss.failed])
        miss.text = f"Not {name}: " + (
            f"its nearest rule, {miss.rule + 1}, needs that {needs}."
            if needs
            else f"its rule {miss.rule + 1} fires too, but rule {fired + 1} goes first."
        )
        return miss

    def explain(
        self, cases: Cases, predicted: list[str | None], why_not: list[str], response: pb.ExplainRulesResponse
    ) -> None:
        """An input that is not `predicted` has failed."""
        rules, words, clauses = self.rules, self._words, self._list.clauses
        covers = cases.covers(clauses)
        probabilities = (firing_chances(cases, self._list, covers) @ self._shares).tolist()
        for at, (fired, said) in enumerate(zip(first_fired(covers).tolist(), predicted, strict=True)):
            one = response.explanations.add(rule=-1)
            if said is None:
                continue
            one.label, one.predicted = (rules.rules[fired] if fired < len(clauses) else rules.otherwise).label, said
            one.probabilities.extend(probabilities[at])
            sentences = [f"The model says {words.label(said)}."]
            if fired < len(clauses):
                one.rule, (one.prolog, one.proof.text) = fired, self._texts[fired]
                one.proof.goal = f"{CLASS}({at}, {atom(one.label)})"
                one.proof.because.extend(cases.proof(clauses[fired], at, words))
                sentences.append(
                    f"Rule {fired + 1} {'agrees' if one.label == said else 'disagrees'}: {one.proof.text}."
                )
            else:
                verb = "which agrees" if one.label == said else "which disagrees with the model"
                sentences.append(f"No rule fires, so the rules fall back on {words.label(one.label)}, {verb}.")
            for label in dict.fromkeys([*why_not[at : at + 1], said]):
                if label and label != one.label:
                    one.near_misses.append(self._near_miss(cases, at, label, fired))
            one.text = " ".join(sentences + [miss.text for miss in one.near_misses])
            cases.describe(clauses, at, words, one)
