"""Pictures and sequences as rules see them: facts about their regions."""

from collections.abc import Callable, Collection, Sequence
from itertools import combinations

import numpy as np

from whyserve.core.columns import fold, fold_name
from whyserve.core.errors import InvalidArgument, choices, quote
from whyserve.core.logic import Clause, Literal, lines, name_of
from whyserve.core.pictures import Frame
from whyserve.core.regions import outlines
from whyserve.core.rule_text import Words
from whyserve.core.rules import HAS, HEAD, PART, RELATIONS
from whyserve.core.work import Work, spans
from whyserve.models.logic.facts import Facts
from whyserve.surrogate.language import Language
from whyserve.surrogate.relations import Relations
from whyserve.surrogate.sightings import Scene
from whyserve.v1 import surrogate_pb2 as pb

_UNCERTAIN = 8  # regions of an input; its others count as certain
_WORLDS = 200_000  # at a time


def may_use(clauses: Sequence[Clause], term: pb.RuleTerm) -> bool:
    return any(one.name == PART or term.key in one.arguments for clause in clauses for one in clause.body)


class Scenes:
    def __init__(
        self,
        scenes: Sequence[Scene],
        terms: Sequence[pb.RuleTerm],
        work: Work,
        frames: Sequence[Frame] = (),
        portray: Callable[[int, pb.RuleCluster], None] | None = None,
    ) -> None:
        """`frames` are those of the pictures, for outlines. `portray` shows an input in a cluster."""
        self.scenes, self._terms, self._work, self._frames, self._portray = scenes, terms, work, frames, portray
        self.count, self._facts = len(scenes), Facts()
        code = self._facts.code
        self._keys = np.array([code(term.key) for term in terms], np.int32)
        self._ids = np.array([[code(str(at))] for at in range(self.count)], np.int32).reshape(-1, 1)
        self._regions = [
            np.array([code(f"r({at}, {one})") for one in range(len(scene.terms))], np.int32)
            for at, scene in enumerate(scenes)
        ]
        self._show(
            self._facts,
            [self._shown(at, (scene.chances >= 0.5)[None], self._ids[at]) for at, scene in enumerate(scenes)],
        )
        pairs = [np.zeros((0, 3), np.int32)]
        for scene, regions in zip(scenes, self._regions, strict=True):
            kinds, first, second = np.nonzero(scene.relations)
            pairs.append(np.column_stack([kinds, regions[first], regions[second]]).astype(np.int32))
        every = np.concatenate(pairs)
        for kind, name in enumerate(RELATIONS):
            self._facts.add((name, 2), every[every[:, 0] == kind, 1:])

    def _shown(self, at: int, present: np.ndarray, ids: np.ndarray) -> np.ndarray:
        """The facts of `has`, from worlds by regions."""
        worlds, regions = np.nonzero(present)
        return np.column_stack([ids[worlds], self._keys[self.scenes[at].terms[regions]], self._regions[at][regions]])

    @staticmethod
    def _show(facts: Facts, parts: list[np.ndarray]) -> None:
        rows = np.concatenate([np.zeros((0, 3), np.int32), *parts])
        facts.add((HAS, 3), rows)
        facts.add((PART, 2), rows[:, ::2])

    def space(self, labels: np.ndarray, seen: np.ndarray, negation: bool, banned: Collection[str]) -> Relations:
        relations = dict.fromkeys([(name, 2) for name in RELATIONS], ("region", "region"))
        types = {
            HEAD.predicate: ("input",),
            (HAS, 3): ("input", "concept", "region"),
            (PART, 2): ("input", "region"),
            **relations,
        }
        inputs = {predicate: (True, predicate in relations, False)[: predicate[1]] for predicate in types}
        language = Language(
            HEAD.predicate,
            types,
            inputs,
            frozenset({"input", "concept"}),
            frozenset({"concept"}),
            frozenset(),
            negation,
            4,
        )
        hides = any(term.key in banned for term in self._terms)  # `part` would show it after all
        return Relations(self._facts, language, self._ids, [*banned, *[PART] * hides])

    def find(self, name: str, field: str) -> list[str]:
        for term in self._terms:
            if fold(name) == fold(name_of(term.key)) or any(name == concept.id for concept in term.concepts):
                return [term.key]
        if fold_name(name) not in (*RELATIONS, PART):
            known = [*(name_of(term.key) for term in self._terms), *RELATIONS]
            raise InvalidArgument(
                "UNKNOWN_LITERAL",
                f"{field}: there is no concept or relation {quote(name)}; {choices(name, known, 60)}",
                field,
            )
        return [fold_name(name)]

    def standard(self, literal: Literal) -> Literal | None:
        name, terms, _ = literal
        if literal.predicate == (HAS, 3):
            fits = terms[0] == 0 and isinstance(terms[2], int) and any(terms[1] == term.key for term in self._terms)
        else:
            fits = len(literal.variables) == len(terms) == 2 and (name in RELATIONS or (name == PART and terms[0] == 0))
        return literal if fits else None

    def covers(self, clauses: Sequence[Clause]) -> np.ndarray:
        return np.array([self._facts.covers(one, self._ids, self._work) for one in clauses], bool).reshape(
            len(clauses), self.count
        )

    def _used(self, clauses: Sequence[Clause]) -> np.ndarray:
        return np.array([may_use(clauses, term) for term in self._terms], bool)

    def _chances(self, at: int, used: np.ndarray) -> np.ndarray:
        """Rounded, but for the few least certain regions of the `used` terms."""
        scene = self.scenes[at]
        usable = used[scene.terms]
        chances = 1.0 * (scene.chances >= 0.5)
        doubtful = np.argsort(np.abs(scene.chances - 0.5) + ~usable, kind="stable")[:_UNCERTAIN]
        chances[doubtful] = np.where(usable, scene.chances, chances)[doubtful]
        return chances

    def worlds(self, clauses: Sequence[Clause], covers: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        owners, weights, found = [np.zeros(0, int)], [np.zeros(0)], [covers[:, :0]]
        used = self._used(clauses)
        for some in spans(self.count, _WORLDS >> _UNCERTAIN):
            facts, parts, ids = (
                self._facts.only(
                    {literal.predicate for one in clauses for literal in one.body if literal.name in RELATIONS}
                ),
                [],
                list[int](),
            )
            for at in range(some.start, some.stop):
                chances = self._chances(at, used)
                doubtful = np.flatnonzero(chances % 1)
                present = np.tile(chances == 1, (2 ** len(doubtful), 1))
                present[:, doubtful] = np.arange(len(present))[:, None] >> np.arange(len(doubtful)) & 1
                own = [facts.code(f"w{len(ids) + world}") for world in range(len(present))]
                parts.append(self._shown(at, present, np.array(own, np.int32)))
                owners.append(np.full(len(own), at))
                weights.append(np.where(present, chances, 1 - chances).prod(axis=1))
                ids += own
            self._show(facts, parts)
            starts = np.array(ids, np.int32)[:, None]
            found.append(
                np.array([facts.covers(one, starts, self._work) for one in clauses], bool).reshape(-1, len(ids))
            )
        return np.concatenate(owners), np.concatenate(weights), np.hstack(found)

    def _steps(self, clause: Clause, at: int, words: Words, kept: Sequence[int]) -> list[pb.Proof] | None:
        """All literals, for values that make the `kept` ones hold."""
        values = self._facts.witness(
            Clause(clause.head, tuple(clause.body[one] for one in kept)), self._ids[at], self._work
        )
        pairs = zip(clause.body, words.phrases(clause.body), strict=True)
        return (
            values
            and [pb.Proof(goal=words.renamed(literal).given(values).write(), text=text) for literal, text in pairs]
        ) or None

    def proof(self, clause: Clause, at: int, words: Words) -> list[pb.Proof]:
        return self._steps(clause, at, words, range(len(clause.body))) or []

    def failures(self, clause: Clause, at: int, words: Words) -> list[pb.Proof]:
        """A relation to a region that is not there fails with it."""
        for count in range(len(clause.body), -1, -1):
            for kept in combinations(range(len(clause.body)), count):
                own = [clause.body[one] for one in kept]
                bound = {one.arguments[-1] for one in own if one.name in (HAS, PART) and not one.negated}
                whole = all(bound.issuperset(one.arguments) for one in own if one.name in RELATIONS)
                if whole and (steps := self._steps(clause, at, words, kept)):
                    return [step for number, step in enumerate(steps) if number not in kept]
        return []

    def describe(self, clauses: Sequence[Clause], at: int, words: Words, into: pb.RuleExplanation) -> None:
        scene, ids = self.scenes[at], [self._facts.constants[code] for code in self._regions[at]]
        shown = [
            words.renamed(Literal(HAS, (str(at), self._terms[term].key, one))).write()
            for term, one in zip(scene.terms.tolist(), ids, strict=True)
        ]
        used, names = {literal.name for clause in clauses for literal in clause.body}, list(RELATIONS)
        common = [
            f"input({at}).",
            *(
                f"{names[kind]}({ids[a]}, {ids[b]})."
                for kind, a, b in np.argwhere(scene.relations).tolist()
                if names[kind] in used
            ),
        ]
        chances = self._chances(at, self._used(clauses)).tolist()
        into.facts = lines(common + [f"{fact}." for fact, chance in zip(shown, chances, strict=True) if chance >= 0.5])
        into.weighted_facts = lines(
            common + [f"{chance}::{fact}." for fact, chance in zip(shown, chances, strict=True) if chance]
        )
        goals = " ".join(step.goal for step in into.proof.because)
        for one, term, chance, picture, mask in zip(
            ids, scene.terms, scene.chances, scene.pictures, scene.masks, strict=True
        ):
            x, y = outlines(1.0 * mask, 1, True, self._frames[picture])[0].T.tolist()
            into.regions.add(
                id=one,
                name=words.names[self._terms[term].key],
                probability=chance,
                used=one in goals,
                image=picture,
                outline={"x": x, "y": y},
            )

    def prototype(self, group: np.ndarray, into: pb.RuleCluster) -> None:
        """The input whose counts of each concept are closest to the group's."""
        counts = np.array(
            [np.bincount(self.scenes[at].terms, self.scenes[at].chances, len(self._terms)) for at in group]
        )
        into.prototype = int(group[np.abs(counts - np.median(counts, axis=0)).sum(axis=1).argmin()])
        if self._portray:
            self._portray(into.prototype, into)
