"""A question in English as a typed one. It needs no language model: cues.py has all that it knows."""

import re
from collections.abc import Sequence
from itertools import pairwise

from whyserve.core.cases import case_labels
from whyserve.gateway.dialogue import corrections, suppositions
from whyserve.gateway.dialogue.cues import CUES, KINDS, OUTCOMES, WORDS
from whyserve.gateway.dialogue.mentions import (
    CATEGORY,
    CONCEPT,
    FEATURE,
    LABEL,
    NUMBER,
    Mention,
    corrected,
    find_mentions,
)
from whyserve.gateway.dialogue.topic import Topic
from whyserve.v1 import dialogue_pb2 as pb

_ORDINALS = "first", "second", "third", "fourth", "fifth", "sixth"
_SIMILARITIES = {
    "attributions": r"\b(attributions?|reasons|explanations?)\b",
    "concepts": r"\b(concepts?|parts)\b",
    "rules": r"\brules?\b",
    "features": r"\b(features|values|looks)\b",
}
_GOALS = {"at_least": r"above|over|least|exceed\w*|>=?|reach\w*", "at_most": r"below|under|most|<=?"}


def _sketch(mentions: Sequence[Mention], said: str) -> str:
    """The words that the cues are matched against. A name that is one of their own words stays that word."""

    def stand_in(one: Mention, before: str) -> str:
        is_word = one.words in WORDS or (one.first(NUMBER) is not None and before not in ("class", "not", "label"))
        if (label := one.first(LABEL)) is not None and (not is_word or before in ("not", "class", "label")):
            return "SAID" if label == said else LABEL
        return next((kind for kind in (FEATURE, CONCEPT, CATEGORY) if one.all(kind) and not is_word), one.words)

    return " ".join(stand_in(one, before.words) for before, one in pairwise([Mention(""), *mentions]))


def _kind(sketch: str) -> str:
    return next((kind for kind, cues in KINDS.items() if cues.search(sketch)), "")


def _step(sketch: str, mentions: Sequence[Mention]) -> int | None:
    """The position of a step that is named by its number."""
    if CUES["step"].search(sketch):
        return next((int(one.first(NUMBER)) - 1 for one in mentions if 1 <= (one.first(NUMBER) or 0) < 1e6), None)
    return next((at for at, word in enumerate(_ORDINALS) if word in sketch.split()), None)


def _fill_in(question: pb.Question, sketch: str, mentions: Sequence[Mention], topic: Topic) -> None:
    """What a question of its kind can name."""
    words, kind = sketch.split(), question.kind
    labels = [one.first(LABEL) for one in mentions if one.all(LABEL)]
    others = [label for label in labels if label != topic.label]
    if kind in ("why_not", "counterfactual", "near_miss", "far_miss") and others:
        question.label = others[-1]
    if kind in ("typical", "similar", "general") and (labels or LABEL in words):
        question.label = labels[0] if labels else topic.runner_up
    if kind in ("typical", "similar", "near_miss", "far_miss"):
        question.by = next((by for by, cue in _SIMILARITIES.items() if re.search(cue, sketch)), "")
    named = mentions if FEATURE in words or CONCEPT in words or len(words) < 5 else []
    things = [name for one in named for name in (*one.all(FEATURE)[:1], *one.all(CONCEPT)[:1])]
    things += [one.first(CATEGORY)[0] for one in mentions if one.all(CATEGORY) and CATEGORY in words]
    if kind == "counterfactual" and CUES["keeping"].search(sketch):
        question.fixed.extend(things)
    elif kind in ("why", "concept", "counterfactual") and things:
        question.about = things[0]
    elif kind == "concept" and (unknown := re.search(r"\bwhere (?:is|are) (?:the |an? )?(\w+)$", sketch)):
        question.about = unknown[1] * (unknown[1] not in WORDS)
    if kind == "counterfactual" and topic.card.task == "regression":
        spelled = " ".join(one.words if one.first(NUMBER) is None else f"#{one.first(NUMBER)}" for one in mentions)
        for field, cue in _GOALS.items():
            if goal := re.search(rf"(?:{cue}) #(\S+)", spelled):
                setattr(question, field, float(goal[1]))
        if re.search(suppositions.DOWN, sketch):
            question.label = "low"


def understand(text: str, topic: Topic, last: pb.Question) -> pb.Question | None:
    """`last` is what was answered before, and `topic` the input as that supposed it."""
    card = topic.card
    mentions = find_mentions(text, card, case_labels(card), topic.concept_names)
    sketch = _sketch(mentions, topic.label)
    if command := corrections.understand(text, sketch, mentions, topic.label):
        return command
    for positive, words in OUTCOMES.items() if card.task == "binary" else ():
        sketch = words.sub("SAID" if positive == (topic.label == card.positive_class) else LABEL, sketch)
    if (kind := _kind(sketch)) in ("", "prediction"):  # the vaguest, so a slip may have hidden another
        kind = _kind(sketch := " ".join(corrected(word, WORDS) for word in sketch.split()))
    register = next((one for one in ("plain", "expert") if CUES[one].search(sketch)), "")
    question, supposes = pb.Question(kind=kind, register=register), CUES["supposing"].search(sketch)

    adding = bool(CUES["adding"].search(sketch))
    base = topic if adding else topic.original
    changes = suppositions.in_a_row(card, base.row, mentions) if card.modality == "table" else []
    changes = suppositions.in_a_text(base.text, text) if card.text and supposes else changes
    asks_of_a_value = sketch.startswith(("why", "how come", "did ", "does ", "is ", "was ")) or kind in (
        "typical",
        "similar",
        "near_miss",
        "far_miss",
    )
    if changes and ((supposes and not asks_of_a_value) or re.search(r"\bif\b", sketch) or "=" in sketch.split()):
        named = {change.column for change in changes}
        kept = [change for change in last.changes if adding and change.column not in named]
        return pb.Question(kind="what_if", changes=[*kept, *changes], register=register)

    if last.kind == "how" and kind in ("", "how", "why", "more") and (step := _step(sketch, mentions)) is not None:
        return pb.Question(kind="how", step=[*last.step, step], register=register)
    if re.fullmatch(r"(and |but |ok |so )?(why|how)( is that| so| that)?", sketch) and last.kind in (kind, "how"):
        question.kind = "more"
    elif (register and kind in ("", "more", "why") and "why" not in sketch) or (
        not kind and CUES["again"].search(sketch)
    ):
        question.kind = "again"
    elif kind in ("", "why") and re.search(r"\bwhat if\b|\bif (\w+ )?FEATURE", sketch):
        question.kind = "counterfactual" if FEATURE in sketch else "what_if"
    elif kind in ("", "why", "prediction") and CONCEPT in sketch:
        question.kind = "concept"
    if not question.kind:
        return None
    _fill_in(question, sketch, mentions, topic)
    return question
