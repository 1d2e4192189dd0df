"""A text as a model's tokens, and the words that they belong to."""

from bisect import bisect_right
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import regex
from tokenizers import Tokenizer

from whyserve.core import limits
from whyserve.core.errors import InvalidArgument

TOKENIZER = "tokenizer.json"
# Letters and digits with the marks inside "don't" and "3.5"; or one character of a script without spaces; or a symbol.
_LETTER = r"(?:(?![\p{Han}\p{Hiragana}\p{Katakana}])\w)"
_WORD = regex.compile(rf"{_LETTER}+(?:(?:['\u2019]|(?<=\d)[.,](?=\d)){_LETTER}+)*|(?![\s\p{{Cc}}\p{{Cf}}])\X")


@dataclass(frozen=True)
class Words:
    text: str
    spans: list[tuple[int, int]]
    read: list[int]
    """The words that have tokens. A tokenizer may drop what it cannot spell."""


class Splitter:
    def __init__(self, tokenizer: bytes, max_tokens: int) -> None:
        self._tokenizer, self._most = Tokenizer.from_buffer(tokenizer), max_tokens
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()

    @property
    def vocabulary(self) -> int:
        return self._tokenizer.get_vocab_size()

    def join(self, ids: list[int]) -> str:
        return self._tokenizer.decode(ids, skip_special_tokens=False)

    def split(self, text: str, row: np.ndarray) -> Words:
        """Writes the tokens into `row`, and into its second half the place of each one's word among those read."""
        if len(text) > limits.CHARACTERS:
            raise _too_long(f"{len(text):,} characters, and the model takes {self._most:,} tokens; send it in parts")
        encoding = self._tokenizer.encode(text)
        own = [at for at, sequence in enumerate(encoding.sequence_ids) if sequence is not None]
        spans, offsets = [match.span() for match in _WORD.finditer(text)], encoding.offsets
        if not spans or not own:
            raise InvalidArgument("EMPTY_TEXT", "the text has no words; send at least one", "inputs")
        ends = [end for _, end in spans]

        def word_at(character: int) -> int:
            """Spaces go with the word that follows them."""
            return min(bisect_right(ends, character), len(spans) - 1)

        if len(encoding) > self._most:
            fitting = spans[word_at(offsets[own[self._most - len(encoding)]][0])][0]
            raise _too_long(
                f"{len(encoding):,} tokens, and the model takes {self._most:,}; "
                f"its first {fitting:,} characters would fit, so send it in parts"
            )
        starts_word, firsts = np.ones(len(spans), bool), []
        for start, end in map(offsets.__getitem__, own):
            firsts.append(first := word_at(start))
            # A token that reaches over several words, as "..." may, makes them one.
            starts_word[first + 1 : word_at(start + len(text[start:end].rstrip()) - 1) + 1] = False
        read, places = np.unique((starts_word.cumsum() - 1)[firsts], return_inverse=True)
        row[:] = -1
        row[: len(encoding)] = encoding.ids
        row[np.add(own, self._most)] = places
        bounds = [*np.flatnonzero(starts_word).tolist(), len(spans)]
        return Words(text, [(spans[a][0], spans[b - 1][1]) for a, b in pairwise(bounds)], read.tolist())


def _too_long(problem: str) -> InvalidArgument:
    return InvalidArgument("TEXT_TOO_LONG", f"the text has {problem}", "inputs")
