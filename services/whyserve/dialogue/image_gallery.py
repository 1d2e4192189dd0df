"""A model's reference pictures as cases."""

from collections.abc import Sequence
from functools import cached_property, partial
from itertools import compress, product

import numpy as np
import torch
from torch.nn import functional

from whyserve.attribution.gradients.signals import Signal
from whyserve.attribution.gradients.tape import Tape
from whyserve.concepts.crops import as_picture
from whyserve.concepts.data import Data, Study, run_passes
from whyserve.core.cases import NO, YES
from whyserve.core.logic import Literal
from whyserve.core.overlays import as_png
from whyserve.core.rule_text import Words
from whyserve.core.rules import HAS, RELATIONS
from whyserve.core.work import Work, spans
from whyserve.dialogue.distances import Cosine, Gower, Space
from whyserve.dialogue.gallery import Gallery, Pair, View
from whyserve.dialogue.smallest import smallest
from whyserve.internal.v1.case_question_pb2 import CaseQuestion
from whyserve.models.model import Model
from whyserve.models.once import Once
from whyserve.surrogate import sightings
from whyserve.surrogate.scenes import Scenes
from whyserve.v1 import common_pb2, concepts_pb2, surrogate_pb2
from whyserve.v1 import dialogue_pb2 as pb

_PICTURES, _EXPLAINED, _CALIBRATED = 1_000, 200, 200
_COARSE = 12  # cells on a side, of maps and of pixels
_GRID, _SETS = 4, 48  # of a blend
_LAYOUT = "above", "contains", "touches"  # relations that a mirror leaves alone
_LAYOUT_WEIGHT = 0.2
type Terms = Sequence[surrogate_pb2.RuleTerm]


def _coarse(planes: np.ndarray) -> np.ndarray:
    return functional.adaptive_avg_pool2d(torch.tensor(planes), _COARSE).flatten(1).numpy()


def _facts(scene: sightings.Scene, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each term's chance to be there, and `_LAYOUT` by terms by terms."""
    chances, layout = np.zeros(count), np.zeros((len(_LAYOUT), count, count), bool)
    np.maximum.at(chances, scene.terms, scene.chances)
    there = scene.chances >= 0.5
    kinds, first, second = np.nonzero(scene.relations[[list(RELATIONS).index(name) for name in _LAYOUT]])
    both = there[first] & there[second]
    layout[kinds[both], scene.terms[first[both]], scene.terms[second[both]]] = True
    return chances, layout


class ImageGallery(Gallery):
    def __init__(self, model: Model, question: CaseQuestion, work: Work) -> None:
        assert model.card.image is not None
        self._image, self._study = model.card.image, Study(model, work, lambda *_: None)
        self._data = Data(self._study, concepts_pb2.Examples())
        super().__init__(model, question, work, _PICTURES, self._data.truths)

    def rows(self, some: np.ndarray) -> np.ndarray:
        return self._data.rows(self.positions[some])

    def _file(self, row: np.ndarray) -> common_pb2.Inputs:
        picture = as_picture(self._image.colours(row.reshape(self._image.shape)))
        return common_pb2.Inputs(images={"files": [as_png(picture)]})

    def show(self, at: int) -> common_pb2.Inputs:
        return self._file(self.rows(np.array([at])))

    def _look(self, rows: np.ndarray) -> np.ndarray:
        """The scores, and then the mean of each of the last feature maps or, without those, coarse pixels."""
        if not (layer := self.card.default_layer):
            pixels = _coarse(rows.reshape(-1, *self._image.shape))
            return np.hstack([self.score(rows), pixels - pixels.mean(axis=1, keepdims=True)])

        def step(signal: Signal, tape: Tape, at: np.ndarray) -> np.ndarray:
            means = tape.values[tape.layers[layer]].mean(dim=(2, 3)).numpy(force=True)
            return np.hstack([self.model.link.scores(tape.native.numpy(force=True)), means])

        return np.concatenate(run_passes(self._study, rows, np.arange(len(rows)), step, [layer]))

    @cached_property
    def _looks(self) -> list[np.ndarray]:
        kept = self.model.prepared.get("reference looks", Once)
        return np.hsplit(self.gathered(kept, _PICTURES, self._look, np.concatenate), [len(self.card.labels)])

    @cached_property
    def scores(self) -> np.ndarray:
        return self._looks[0]

    def space(self, view: View) -> Space:
        """One pass has given both the scores and the features."""
        return Cosine(self._looks[1:]) if view.key == "features" else super().space(view)

    @cached_property
    def _known(self) -> bytes:
        return CaseQuestion(concepts=self.question.concepts).SerializeToString()

    @cached_property
    def _terms(self) -> Terms:
        if self.question.rules:
            return self.rules.terms
        seen, concepts = self.positions[self.among(_CALIBRATED)], self.question.concepts
        return self.memory.get(
            ("terms", self._known), lambda: sightings.vocabulary(self._data, concepts, seen, self.card)
        )

    def _scenes(self, rows: np.ndarray) -> list[sightings.Scene]:
        eyes = sightings.Eyes(self._terms, self._image.shape[1:], False)
        batches = run_passes(self._study, rows, np.arange(len(rows)), eyes.step, eyes.layers)
        return [scene for batch in batches for scene in batch]

    def _in_concepts(self, rows: np.ndarray) -> np.ndarray:
        facts = (_facts(scene, len(self._terms)) for scene in self._scenes(rows))
        return np.array([np.append(chances, _LAYOUT_WEIGHT * layout) for chances, layout in facts])

    def _in_rules(self, rows: np.ndarray) -> np.ndarray:
        """Which rules fire, and which of their concepts are there."""
        scenes, named = self._scenes(rows), {term for c in self.clauses for one in c.body for term in one.arguments}
        used = [term.key in named for term in self._terms]
        there = np.array([_facts(scene, len(used))[0][used] >= 0.5 for scene in scenes])
        return np.hstack([Scenes(scenes, self._terms, self.work).covers(self.clauses).T, there])

    def _maps(self, target: int, rows: np.ndarray) -> np.ndarray:
        return _coarse(self.attributions(target, rows).reshape(-1, 1, *self._image.shape[1:]))

    def view(self, by: str, target: int) -> View:
        if by == "features":
            return View(by, Cosine, lambda rows: self._look(rows)[:, len(self.card.labels) :], _PICTURES)
        if by == "attributions":
            return View((by, target), Cosine, partial(self._maps, target), _EXPLAINED)
        if by == "concepts":
            return View(self._known, Gower, self._in_concepts, _PICTURES)
        return View(self.question.rules, Gower, self._in_rules, _PICTURES)

    def contrast(self, pair: Pair, case: pb.Case) -> None:
        if self.question.rules:
            self.contrast_in_rules(Scenes(self._scenes(pair.rows), self._terms, self.work), case)
        elif self.question.concepts:
            self._contrast_in_concepts(pair, case)
        if self.question.request.blend:
            self._blend(pair, case)

    def _contrast_in_concepts(self, pair: Pair, case: pb.Case) -> None:
        """The concepts that only one of them shows or, if there are none, the relations."""
        keys = [term.key for term in self._terms]
        words = Words(self.card, surrogate_pb2.RuleSet(terms=self._terms), self.question.names)
        (chances, layout), (their_chances, their_layout) = (_facts(one, len(keys)) for one in self._scenes(pair.rows))
        found = [
            ([Literal(HAS, (0, keys[at], 1))], chances[at] >= 0.5)
            for at in np.flatnonzero((chances >= 0.5) != (their_chances >= 0.5))
        ] or [
            (
                [Literal(HAS, (0, keys[a], 1)), Literal(HAS, (0, keys[b], 2)), Literal(_LAYOUT[kind], (1, 2))],
                layout[kind, a, b],
            )
            for kind, a, b in np.argwhere(layout != their_layout)
            if a <= b or _LAYOUT[kind] != "touches"
        ]
        for body, own in found:
            case.differences.add(name=words.phrases(body, False)[0], own=(NO, YES)[int(own)], other=(YES, NO)[int(own)])

    def _blend(self, pair: Pair, case: pb.Case) -> None:
        """The fewest cells of a grid that the input must take from the example to get its label."""
        own, other = pair.rows.reshape(2, *self._image.shape)
        cells = list(product(*(spans(side, -(-side // _GRID)) for side in self._image.shape[1:])))

        def blended(chosen: np.ndarray) -> np.ndarray:
            picture = own.copy()
            for down, across in compress(cells, chosen):
                picture[:, down, across] = other[:, down, across]
            return picture.ravel()

        def judge(sets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return self.reaches(np.array(list(map(blended, sets))), pair.labels[1])

        if (chosen := smallest(len(cells), judge, _SETS)[0]) is not None:
            case.blend.CopyFrom(self._file(row := blended(chosen)))
            case.blend_score = self.score_of(self.score(row[None]), pair.labels[1])[0]
            for down, across in compress(cells, chosen):
                left, right, top, bottom = across.start, across.stop, down.start, down.stop
                case.blended.add(x=[left, right, right, left], y=[top, top, bottom, bottom])
