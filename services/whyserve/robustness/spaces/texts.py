"""Texts, as tokens and the word that each belongs to."""

import contextlib
import json
from collections.abc import Iterable

import numpy as np

from whyserve.core.errors import InvalidArgument
from whyserve.models.model import Model
from whyserve.models.reference import REFERENCE, Reference, sample_rows
from whyserve.models.words import TOKENIZER, Splitter
from whyserve.robustness.spaces.base import FEWEST_EXAMPLES, Augmented, Random, Space
from whyserve.v1 import common_pb2, robustness_pb2

_EXAMPLES = 32
_STAND_INS = 8


def _tokens(row: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    ids, words = row.reshape(2, -1).astype(int)
    return ids[ids >= 0], words[ids >= 0]


def _count(row: np.ndarray) -> int:
    return int(row[len(row) // 2 :].max()) + 1


class Texts(Space):
    """The distance of two texts is the share of their words that differ. One word is always within reach."""

    CANDIDATES, SEARCHED = 2, 8

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        assert self.card.text is not None
        self._splitter = Splitter(model.version.read(TOKENIZER), self.card.text.max_tokens)
        self._filler = next(iter(self.card.text.fillers.values()), 0)
        texts = json.loads(Reference.load(model.version.read(REFERENCE)).rows.tobytes() or "[]")
        examples = self._read(texts[at] for at in sample_rows(len(texts), _EXAMPLES))
        self.grounded = len(examples) >= FEWEST_EXAMPLES
        if not self.grounded:
            random, length = np.random.default_rng(0), min(12, max(self.card.text.max_tokens // 4, 1))
            words = [self._splitter.join([at]) for at in random.integers(self._splitter.vocabulary, size=512).tolist()]
            words = [word.strip() for word in words if word.strip().isalpha()] or ["a"]
            examples += self._read(" ".join(random.choice(words, length)) for _ in range(_STAND_INS))
        self.examples = np.array(examples)
        alone = [ids[(words >= 0) & (np.bincount(words + 1)[words + 1] == 1)] for ids, words in map(_tokens, examples)]
        self._donors = np.concatenate([*alone, [self._filler]])

    def _read(self, texts: Iterable[str]) -> list[np.ndarray]:
        """Without those that the model cannot take."""
        rows = []
        for text in texts:
            with contextlib.suppress(InvalidArgument):
                self._splitter.split(text, row := np.empty(self.card.row_width, np.float32))
                rows.append(row)
        return rows

    def _words(self, row: np.ndarray) -> list[str]:
        ids, words = _tokens(row)
        return ["".join(self._splitter.join(ids[words == word].tolist()).split()) for word in range(_count(row))]

    def _text(self, row: np.ndarray) -> str:
        """Tokens do not say where the spaces were. The tokenizer's own guess stands if it gives them back."""
        ids, words = _tokens(row)
        guess = self._splitter.join(ids[words >= 0].tolist())
        return guess if np.array_equal(self._read([guess]), [row]) else " ".join(self._words(row))

    def nearby(self, row: np.ndarray, random: Random, count: int, reach: float, lean: np.ndarray | None) -> np.ndarray:
        """Some words give way to words of the examples."""
        (ids, words), length = _tokens(row), _count(row)
        rows = np.full((count, 2, len(row) // 2), -1, np.float32)
        first = np.diff(words, prepend=-1) != 0
        for changed in rows:
            swapped = np.isin(words, random.choice(length, max(1, int(reach * length)), replace=False))
            kept = first | ~swapped
            changed[:, : kept.sum()] = np.where(swapped, random.choice(self._donors, len(ids)), ids)[kept], words[kept]
        flat = rows.reshape(count, -1)
        return flat[(flat != row).any(axis=1)]

    def augmented(self, row: np.ndarray, random: Random) -> Augmented | None:
        """With a mark before or after it."""
        text, count, before = self._text(row), _count(row), int(random.integers(2))
        rows = self._read([f"- {text}" if before else f"{text} ."])
        if not rows or _count(rows[0]) != count + 1:
            return None
        return rows[0], lambda values: values[before : before + count]

    def yardsticks(self) -> list[np.ndarray]:
        """A word has no number of its own, so each token draws one."""
        numbers = np.random.default_rng(0).normal(size=int(self.examples.max()) + 1)
        return [np.bincount(words + 1, numbers[ids])[1:] for ids, words in map(_tokens, self.examples)]

    def shaped(self, values: np.ndarray, row: np.ndarray) -> np.ndarray:
        return values[: _count(row)]

    def aligned(self, values: np.ndarray, like: np.ndarray) -> np.ndarray:
        """Texts of different lengths are compared by relative position."""
        return values[((np.arange(len(like)) + 0.5) * len(values) / len(like)).astype(int)]

    def parts(self, row: np.ndarray) -> np.ndarray:
        return np.arange(_count(row))

    def hidden(self, row: np.ndarray, absent: np.ndarray) -> np.ndarray:
        rows, words = np.tile(row, (len(absent), 1)), _tokens(row)[1]
        rows[:, : len(words)][absent[:, words] & (words >= 0)] = self._filler
        return rows

    def inputs(self, rows: np.ndarray) -> common_pb2.Inputs:
        return common_pb2.Inputs(texts=common_pb2.Texts(texts=map(self._text, rows)))

    def describe(self, row: np.ndarray, values: np.ndarray, side: robustness_pb2.Side) -> None:
        side.words.extend(self._words(row))
