"""A model's reference texts as cases."""

import contextlib
import json
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from whyserve.core.cases import NO, YES
from whyserve.core.columns import fold
from whyserve.core.errors import InvalidArgument
from whyserve.core.work import Work
from whyserve.dialogue.distances import Cosine
from whyserve.dialogue.gallery import Gallery, Pair, View
from whyserve.dialogue.smallest import smallest
from whyserve.internal.v1.case_question_pb2 import CaseQuestion
from whyserve.models.inputs import splitter_of
from whyserve.models.model import Model
from whyserve.models.once import Once
from whyserve.models.reference import REFERENCE, Reference
from whyserve.models.words import Words
from whyserve.v1 import common_pb2
from whyserve.v1 import dialogue_pb2 as pb

_EXPLAINED = 200
_EDITS = 32  # words to take out, and as many to add
_SETS = 128


def _distinct(words: Words) -> dict[str, str]:
    found = (words.text[start:end] for start, end in words.spans)
    return {fold(word): word for word in found if any(map(str.isalnum, word))}


class TextGallery(Gallery):
    def __init__(self, model: Model, question: CaseQuestion, work: Work) -> None:
        stored = model.prepared.get("reference", lambda: Reference.load(model.version.read(REFERENCE)))
        super().__init__(model, question, work, model.card.reference_rows, stored.truths)
        self._texts = model.prepared.get("texts", lambda: json.loads(stored.rows.tobytes()))
        self._splitter = splitter_of(model.version)

    def rows(self, some: np.ndarray) -> np.ndarray:
        rows = np.empty((len(some), self.card.row_width), np.float32)
        for at, row in zip(some.tolist(), rows, strict=True):
            self._splitter.split(self._texts[at], row)
        return rows

    def show(self, at: int) -> common_pb2.Inputs:
        return common_pb2.Inputs(texts={"texts": [self._texts[at]]})

    def _bags(self, rows: np.ndarray, of_words: np.ndarray | None = None) -> sparse.csr_array:
        """Rows by the vocabulary: how often each token comes, or the sum of its words' values."""
        tokens, words = np.split(rows.astype(int), 2, axis=1)
        owners, places = np.nonzero(words >= 0)
        values = np.ones(len(owners)) if of_words is None else of_words[owners, words[owners, places]]
        shape = len(rows), self._splitter.vocabulary
        return sparse.csr_array((values, (owners, tokens[owners, places])), shape=shape)

    @cached_property
    def _rarity(self) -> np.ndarray:
        def count() -> np.ndarray:
            holding = self.gathered(self.memory.get("tokens", Once), len(self.positions), self._bags, sparse.vstack)
            return np.log((2 + len(self.positions)) / (1 + (holding > 0).sum(axis=0)))

        return self.model.prepared.get("rarity", count)

    def _explained(self, target: int, rows: np.ndarray) -> sparse.csr_array:
        return self._bags(rows, self.attributions(target, rows))

    def view(self, by: str, target: int) -> View:
        if by == "attributions":
            return View((by, target), Cosine, partial(self._explained, target), _EXPLAINED)
        return View(by, Cosine, lambda rows: sparse.csr_array(self._bags(rows) * self._rarity), len(self.positions))

    def contrast(self, pair: Pair, case: pb.Case) -> None:
        """The fewest words that the text must lose, or gain from the example, to get the example's label."""
        words, blank = pair.place, np.empty(self.card.row_width, np.float32)
        own, other = _distinct(words), _distinct(self._splitter.split(self._texts[pair.at], blank))
        lost, gained = ([word for word in a if word not in b][:_EDITS] for a, b in ((own, other), (other, own)))
        edits = np.array([*lost, *gained], object)

        def edited(chosen: np.ndarray) -> str:
            text, taken = words.text, set(edits[chosen])
            for start, end in reversed(words.spans):
                if fold(text[start:end]) in taken:
                    text = text[:start] + text[end:].removeprefix(" ")
            return " ".join([text.strip(), *(other[word] for word in gained if word in taken)]).strip()

        def judge(sets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            rows = np.tile(pair.rows[0], (len(sets), 1))
            for chosen, row in zip(sets, rows, strict=True):
                with contextlib.suppress(InvalidArgument):  # one that is empty or too long stays the input
                    self._splitter.split(edited(chosen), row)
            return self.reaches(rows, pair.labels[1])

        chosen, minimal = smallest(len(edits), judge, _SETS)
        if chosen is not None:
            for word in edits[chosen]:
                sides = {"own": YES, "other": NO} if word in own else {"own": NO, "other": YES}
                case.differences.add(name=f"it says “{(own | other)[word]}”", **sides)
            self._splitter.split(text := edited(chosen), blank)
            case.blend.texts.texts.append(text)
            case.blend_score = self.score_of(self.score(blank[None]), pair.labels[1])[0]
            case.minimal = minimal and max(len(lost), len(gained)) < _EDITS
