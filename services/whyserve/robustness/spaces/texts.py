"""Texts, as tokens and the word that each belongs to."""

import contextlib
import json
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np

from whyserve.core.errors import InvalidArgument
from whyserve.models.model import Model
from whyserve.models.reference import REFERENCE, Reference, sample_rows
from whyserve.models.words import TOKENIZER, Splitter
from whyserve.robustness.spaces.base import FEWEST_EXAMPLES, Augmented, Random, Space
from whyserve.v1 import common_pb2, robustness_pb2

_EXAMPLES = 32
_STAND_INS = 8
_KIN = 4


def _tokens(row: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    ids, words = row.reshape(2, -1).astype(int)
    return ids[ids >= 0], words[ids >= 0]


def _count(row: np.ndarray) -> int:
    return int(row[len(row) // 2 :].max()) + 1


def _directions(model: Model) -> Any:
    """The embedding table with rows of length one, if the model shows it."""
    graph = model.network()[0].graph if model.card.family == "torch" else None
    tables = (
        [node.args["weight"] for node in graph.nodes if node.name == graph.source and node.op == "embedding"]
        if graph
        else []
    )
    return tables[0] / tables[0].norm(dim=1, keepdim=True).clamp(1e-30) if tables else None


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
        self._table = _directions(model)
        self._kin = lru_cache(4096)(self._find_kin)

    def _kind(self, token: int) -> tuple[bool, ...]:
        """Tells a word from a mark, the rest of a word, and a token such as [SEP]."""
        text = self._splitter.join([token])
        return text.startswith(" "), text.strip().isalnum(), len(text.strip()) == 1 and not text.strip().isalnum()

    def _find_kin(self, token: int) -> np.ndarray:
        """The tokens that the model's embeddings put nearest, or else those of the examples."""
        if self._table is None:
            return self._donors
        nearest = (self._table @ self._table[token]).topk(min(8 * _KIN, len(self._table))).indices.tolist()
        kin = [other for other in nearest if other != token and self._kind(other) == self._kind(token)][:_KIN]
        return np.array(kin) if kin else self._donors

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
        """Some words give way to kindred ones."""
        (ids, words), length = _tokens(row), _count(row)
        rows = np.full((count, 2, len(row) // 2), -1, np.float32)
        first = np.diff(words, prepend=-1) != 0
        for changed in rows:
            swapped = np.isin(words, random.choice(length, max(1, int(reach * length)), replace=False))
            kept, new = first | ~swapped, ids.copy()
            new[first & swapped] = [random.choice(self._kin(token)) for token in ids[first & swapped].tolist()]
            changed[:, : kept.sum()] = new[kept], words[kept]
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
