"""The changes that a question supposes: "what if income were 10% higher and she were 40"."""

import math
import re
from collections.abc import Sequence

import numpy as np

from whyserve.core.card import ModelCard
from whyserve.core.columns import Column, fold
from whyserve.gateway.dialogue.mentions import CATEGORY, FEATURE, NUMBER, Mention
from whyserve.v1 import dialogue_pb2 as pb

_UP = r"\b(higher|more|greater|bigger|larger|older|"
_UP += r"extra|another|up|plus|bump|boost|add\w*|increas\w+|rais\w+|r[io]se\w*|gr[eo]w\w*)\b"
DOWN = r"\b(lower\w*|less|fewer|smaller|younger|down|minus|decreas\w+|reduc\w+"
DOWN += r"|drop\w*|f[ae]ll\w*|cut|shr[aiu]nk\w*|lost|off|knock|shave)\b"
_FACTORS = {r"\b(doubl\w+|twice)\b": 2, r"\btripl\w+": 3, r"\b(halv\w+|half)\b": 0.5}
_TRUTHS = {r"\b(false|no|not|off)\b": 0.0, r"\b(true|yes|on)\b": 1.0}
_JOINTS = "and", "but", "set", "make", "while", "then"
_MISSING = r"\b(missing|unknown|blank|empty)\b"
_QUOTED = re.compile(r"""["“”]([^"“”]+)["“”]|(?<!\w)['\u2018]([^'\u2019]+)['\u2019](?!\w)""")
_TAKEN_OUT = r"\b(?:without|remov\w+|delet\w+|drop\w*|(?:take|took|leave|left) out)(?: the word)? ([\w']+)"
_REPLACED = (
    r"\b(?:replac\w+|swap\w*|chang\w+)(?: the word)? ([\w']+) (?:with|by|for|to) ([\w' ]+)",
    r"\bif(?: the word)? ([\w']+) (?:were|was|became) ([\w' ]+)",
)


def _number(words: str, given: float | None, now: float) -> float | None:
    """The new value, from the words that go with one column."""
    if given is None:
        return next((now * factor for pattern, factor in _FACTORS.items() if re.search(pattern, words)), None)
    if re.search(r"\btimes\b", words):
        return now * given
    words = re.sub(r"\b(any|no) (more|better)\b", "", words)
    sign = -1 if re.search(DOWN, words) else 1 if re.search(_UP, words) else 0
    if not sign or re.search(r"\b(to|=) #", words):
        return given
    return now + sign * (abs(now) * given / 100 if re.search(r"# (%|per ?cent)", words) else given)


def _change(column: Column, clause: Sequence[Mention], now: float, whole: bool) -> pb.Change | None:
    clause = list(clause)
    for at, one in enumerate(clause):  # the value that it has now, in "male instead of female" or "from 30 to 40"
        if one.words in ("instead", "rather") or (one.words == "from" and at + 1 < len(clause)):
            clause[at + 1 : at + (2 if one.words == "from" else 3)] = []
    for one in clause:
        if own := [category for name, category in one.all(CATEGORY) if name == column.name]:
            return pb.Change(column=column.name, category=own[0])
    numbers = [one for one in clause if one.first(NUMBER) is not None]
    words = " ".join("#" if one in numbers else one.words for one in clause)
    if re.search(_MISSING, words):
        return pb.Change(column=column.name)
    if column.kind == "text":  # one that the model does not know, which its refusal will say
        unknown = re.search(r"\b(?:were|was|is|to|=) (?!different|changed|other)(\w+)$", words)
        return unknown and pb.Change(column=column.name, category=unknown[1])
    number = _number(words, numbers[-1].first(NUMBER) if numbers else None, now)
    if number is None and (column.kind == "boolean" or now in (0, 1)):
        number = next((truth for pattern, truth in _TRUTHS.items() if re.search(pattern, words)), None)
    elif number and whole and math.isfinite(number) and not (numbers and number == numbers[-1].first(NUMBER)):
        number = round(number)
    return None if number is None or math.isnan(number) else pb.Change(column=column.name, number=number)


def _clauses(mentions: Sequence[Mention], columns: dict[str, int]) -> list[tuple[str | None, list[Mention]]]:
    """A clause ends at a joint, and where a second column is named."""
    clauses: list[tuple[str | None, list[Mention]]] = [(None, [])]
    for one in mentions:
        owners = {name for name, _ in one.all(CATEGORY)} if one.first(NUMBER) is None else set()
        named = one.first(FEATURE) if one.first(FEATURE) in columns else None
        last = clauses[-1][0]
        named = named or (owners.pop() if len(owners) == 1 else None)
        if (one.words in _JOINTS and last) or (named and last and named != last):
            clauses.append((None, []))
        clauses[-1] = clauses[-1][0] or named, [*clauses[-1][1], one]
    return clauses


def in_a_row(card: ModelCard, row: np.ndarray, mentions: Sequence[Mention]) -> list[pb.Change]:
    columns, changes = {column.name: at for at, column in enumerate(card.columns)}, []
    for name, clause in _clauses(mentions, columns):
        if name:
            column = card.columns[columns[name]]
            changes.append(_change(column, clause, float(row[columns[name]]), column.kind == "integer"))
    return [change for change in changes if change]


def in_a_text(text: str, question: str) -> list[pb.Change]:
    def has(word: str) -> bool:
        return bool(word_pattern(word).search(text))

    quoted, question = [a or b for a, b in _QUOTED.findall(question)], fold(question)
    if len(quoted) == 2 and (has(quoted[0]) or has(quoted[1])) and not re.search(r"\b(and|or)\b", question):
        old, new = quoted[::-1] if re.search(r"\b(instead of|rather than|in place of)\b", question) else quoted
        return [pb.Change(column=old, category=new)]
    if quoted:
        return [pb.Change(column=word) for word in quoted]
    for pattern in _REPLACED:
        if (found := re.search(pattern, question)) and has(found[1]):
            gone = re.match(r"(removed|deleted|dropped|gone|missing|left out|not there)\b", found[2])
            return [pb.Change(column=found[1], category=None if gone else found[2].strip())]
    return [pb.Change(column=word) for word in re.findall(_TAKEN_OUT, question) if has(word)]


def word_pattern(word: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w){re.escape(word)}(?!\w)", re.IGNORECASE)
