"""Where a question names a model's own things: its features, categories, classes and concepts."""

import difflib
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from whyserve.core.card import ModelCard
from whyserve.core.columns import fold
from whyserve.gateway.dialogue.cues import WORDS

FEATURE, CATEGORY, LABEL, CONCEPT, NUMBER = "FEATURE", "CATEGORY", "LABEL", "CONCEPT", "NUMBER"
_TOKEN = re.compile(r"(?<![\w.])-?(?:\d+(?:[,.]\d+| \d{3}\b)*|\.\d+)(?:e-?\d+|k|m)?(?![^\W_])|[^\W_]+|[<>]=?|[=%]")
_CONTRACTIONS = (
    (r"\b(can'?t|cannot)\b", "can not"),
    (r"\bwon'?t\b", "will not"),
    (r"\b(is|was|were|are|do|does|did|would|could|should|has|had|have)n'?t\b", r"\1 not"),
    (r"\b(what|how|where|why|that|it|there|who)'?s\b", r"\1 is"),
    (r"\b(why|how|what)'d\b", r"\1 did"),
    (r"'(s|d|ll|ve|m|re)\b|(?<=\byou)re\b", ""),
    (r"[$€£](?=[\d.])", ""),
)
_ENDINGS = re.compile(r"(?<=\w{3})(ions?|als?|ing|ed|es|s|e)$")
_EVERYDAY = {
    "age": "old, older, younger, aged, years old, years older, years younger",
    "income": "earn, earnings, salary, wage, pay, paid, pay rise, a raise, a rise",
    "salary": "earn, earnings, income, wage, pay",
    "assets": "savings, wealth",
    "loan": "borrow, amount",
    "gender": "sex",
    "sex": "gender",
    "male": "man, men",
    "female": "woman, women",
    "rejected": "deny, denied, denial, declined, refused, turned down, turned away",
    "approved": "accepted, granted",
}
_SCALES = {"k": 1e3, "m": 1e6, "thousand": 1e3, "million": 1e6}
_SPELLED = "zero one two three four five six seven eight nine ten".split()  # noqa: SIM905
type Names = Mapping[tuple[str, ...], list[tuple[str, Any]]]


def tokens_of(text: str) -> list[str]:
    text = fold(text).replace("\u2019", "'")
    for pattern, whole in _CONTRACTIONS:
        text = re.sub(pattern, whole, text)
    return _TOKEN.findall(text)


def corrected(word: str, known: Collection[str]) -> str:
    """The known word that it is a slip for, if any."""
    if len(word) < 4 or not word.isalpha() or word in known:
        return word
    alike = [one for one in known if len(one) > 4 and one[0] == word[0] and abs(len(one) - len(word)) < 2]
    return next(iter(difflib.get_close_matches(word, alike, 1, 0.8)), word)


def _stems(tokens: Iterable[str]) -> tuple[str, ...]:
    return tuple(_ENDINGS.sub("", token) for token in tokens)


def _number(token: str) -> float | None:
    """A comma or a space before three digits groups them. Any other comma is a decimal mark."""
    scale = _SCALES.get(token[-1], 1)
    digits = re.sub(r"(?<=\d)[, ](?=\d{3}\b)", "", token[:-1] if scale > 1 else token).replace(",", ".")
    return float(digits) * scale if re.fullmatch(r"-?\d*\.?\d+(e-?\d\d?)?", digits) else None


def _names(things: Iterable[tuple[str, str, Any]]) -> Names:
    """Each thing is its name, its kind and what it stands for. Everyday words count where no name has them."""
    names: dict[tuple[str, ...], list[tuple[str, Any]]] = {}
    loose: dict[tuple[str, ...], list[tuple[str, Any]]] = {}
    for name, kind, meaning in things:
        words = tokens_of(re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name))
        for spelling in {_stems(words), _stems(tokens_of(name)), _stems(["".join(words)])}:
            if (kind, meaning) not in names.setdefault(spelling, []):
                names[spelling].append((kind, meaning))
        others = [*_EVERYDAY.get("".join(words[:1]), "").split(", "), *words[:1] * (kind == FEATURE)]
        for other in others:
            if (kind, meaning) not in loose.setdefault(key := _stems(other.split()), []):
                loose[key].append((kind, meaning))
    return {key: own for key, own in loose.items() if len(own) == 1 and len("".join(key)) > 2} | names


@lru_cache(maxsize=64)
def _names_of(card: ModelCard, labels: tuple[str, ...], concepts: tuple[str, ...]) -> Names:
    return _names(
        [
            *((name, FEATURE, one.name) for one in card.features for name in (one.name, one.display_name)),
            *((one.name, FEATURE, one.name) for one in card.columns if one.kind != "unused"),
            *((name, CATEGORY, (one.name, name)) for one in card.columns for name in one.categories),
            *((name, LABEL, label) for label in labels for name in (label, *label.split(", "))),
            *((name, CONCEPT, name) for name in concepts),
        ]
    )


@dataclass(frozen=True)
class Mention:
    """Some words, with all that they may stand for."""

    words: str
    meanings: Sequence[tuple[str, Any]] = ()

    def all(self, kind: str) -> list[Any]:
        return [meaning for own, meaning in self.meanings if own == kind]

    def first(self, kind: str) -> Any:
        return next(iter(self.all(kind)), None)


def find_mentions(text: str, card: ModelCard, labels: tuple[str, ...], concepts: tuple[str, ...]) -> list[Mention]:
    """The whole text in pieces. The longest name counts."""
    names, tokens, mentions, at = _names_of(card, labels, concepts), tokens_of(text), [], 0
    spelled = [key[0] for key in names if len(key) == 1]
    stems = tuple(
        stem if token in WORDS else corrected(stem, spelled) for token, stem in zip(tokens, _stems(tokens), strict=True)
    )
    while at < len(tokens):
        end = next((end for end in range(len(tokens), at, -1) if stems[at:end] in names), at + 1)
        meanings = list(names.get(stems[at:end], ()))
        number = _SPELLED.index(tokens[at]) if tokens[at] in _SPELLED else _number(tokens[at])
        if end == at + 1 and number is not None:
            scale = _SCALES.get("".join(tokens[end : end + 1]), 1)
            end += scale > 1
            meanings.append((NUMBER, float(number * scale)))
        mentions.append(Mention(" ".join(tokens[at:end]), meanings))
        at = end
    return mentions
