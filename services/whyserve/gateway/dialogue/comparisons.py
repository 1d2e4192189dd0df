"""Answers that set the input beside others: reference examples, and counterfactuals."""

from typing import Any

from whyserve.core.cases import MISSES
from whyserve.core.errors import FailedPrecondition, PermissionDenied
from whyserve.core.wording import join, show_number
from whyserve.gateway.dialogue import figures, learning
from whyserve.gateway.dialogue.reply import Reply
from whyserve.gateway.dialogue.topic import Topic
from whyserve.v1 import dialogue_pb2 as pb

_TITLES = {"similar": "Similar cases", "typical": "Typical cases", "near_miss": "Near miss", "far_miss": "Far miss"}
_NEEDED_JOBS = {"NO_RULES": "rules", "NO_CONCEPTS": "discover"}
_STRIDE = 0.1  # of a regressor's value, where no goal is named


def examples(topic: Topic, reply: Reply) -> None:
    question, card = reply.question, topic.card
    kind = "prototypes" if question.kind == "typical" else question.kind
    by = question.by or ("concepts" if kind in MISSES and topic.concepts else "features")
    asked = {"kind": kind, "target": question.label, "count": reply.amount(1 if kind in MISSES else 2)}
    try:
        search = topic.ask("FindCases", pb.FindCasesRequest, by=by, **asked).searches[0]
    except FailedPrecondition as error:
        if error.reason not in _NEEDED_JOBS:
            raise
        learning.start(topic, reply, _NEEDED_JOBS[error.reason])
        search, by = topic.ask("FindCases", pb.FindCasesRequest, **asked).searches[0], "features"
    reply.turn.shows_examples = True
    reply.say(search.text)
    if not search.found:
        return
    first = search.found[0]
    if reply.expert and kind != "prototypes":
        reply.say(f"Its distance by {by} is {show_number(first.distance)}, among {search.searched:,} examples.")
        reply.say("No smaller set tells them apart." * (first.minimal and bool(first.differences)))
    cases = [(f"case {one.index}", topic.told(one.label, one.score, reply.expert), one.inputs) for one in search.found]
    own = "this case", topic.outcome(reply.expert), topic.inputs
    reply.show(figures.side_by_side(card, _TITLES[question.kind], [own, *cases], [d.name for d in first.differences]))


def _wishes(topic: Topic, reply: Reply) -> dict[str, Any]:
    question, names = reply.question, [feature.name for feature in topic.card.features]
    wishes: dict[str, Any] = {"fixed": list(question.fixed), "count": reply.amount(2)}
    if question.about:
        wishes["fixed"] = names
        del names[topic.card.find_feature(question.about, "about")]
    wishes |= {bound: getattr(question, bound) for bound in ("at_least", "at_most") if question.HasField(bound)}
    if topic.regresses and not {"at_least", "at_most"} & wishes.keys():
        value, lower = float(topic.scores[0]), question.label == "low"
        goal = value + (-1 if lower else 1) * _STRIDE * (abs(value) or 1)
        wishes["at_most" if lower else "at_least"] = float(f"{goal:.3g}")
    return wishes


def _of_a_row(topic: Topic, reply: Reply) -> None:
    question, card = reply.question, topic.card
    target = None if topic.regresses else question.label or None
    request = pb.FindCounterfactualsRequest
    search = topic.ask("FindCounterfactuals", request, target=target, params=_wishes(topic, reply)).searches[0]
    limits = f"Only {question.about} may change." if question.about else f"Left alone: {join(list(question.fixed))}."
    reply.say(limits * bool(question.about or question.fixed))
    if not search.found:
        return reply.say(search.text)
    ways = [topic.further(one.changes) for one in search.found]
    if reply.expert or topic.regresses:
        reply.say(f"{search.text} Each was run through the model, among {search.evaluations:,} changed rows.")
    else:
        alone = [way.supposition for way in ways]
        reply.say(f"The model would predict {topic.name(search.target)} if {'; or if '.join(alone)}.")
    outcomes = [topic.told(search.target, one.score, reply.expert) for one in search.found]
    cases = [(f"way {at + 1}", outcomes[at], way.inputs) for at, way in enumerate(ways)]
    columns = {change.column for one in search.found for change in one.changes}
    changed = [one.display_name for one in card.features if any(card.columns[at].name in columns for at in one.columns)]
    own = "this case", topic.outcome(reply.expert), topic.inputs
    reply.show(figures.side_by_side(card, "What would change the outcome", [own, *cases], changed))
    return reply.offer(f"What would change the outcome without changing {search.found[0].changes[0].column}?")


def _of_a_picture_or_text(topic: Topic, reply: Reply, label: str) -> None:
    by, card = "concepts" if topic.concepts else "features", topic.card
    search = topic.ask("FindCases", pb.FindCasesRequest, kind="near_miss", by=by, target=label, blend=True).searches[0]
    reply.turn.shows_examples = True
    if not search.found or not search.found[0].HasField("blend"):
        return reply.say("No small change was found under which the model predicts otherwise.")
    miss = search.found[0]
    outcome = topic.told(miss.label, miss.blend_score, reply.expert)
    if card.text:
        reply.say(f"The model would predict {outcome} for “{miss.blend.texts.texts[0]}”.")
        cases = [("this case", topic.outcome(reply.expert), topic.inputs), ("changed", outcome, miss.blend)]
        return reply.show(figures.side_by_side(card, "What would change the outcome", cases))
    parts = f"{len(miss.blended)} parts were" if len(miss.blended) > 1 else "part were"
    reply.say(f"The model would predict {outcome} if the outlined {parts} as in case {miss.index}, its near miss.")
    shown = [
        (f"this case: {topic.outcome(reply.expert)}", figures.picture(card, topic.inputs)),
        (f"changed: {outcome}", figures.picture(card, miss.blend, [("", one) for one in miss.blended])),
        (f"case {miss.index}", figures.picture(card, miss.inputs)),
    ]
    return reply.show(figures.pictures("What would change the outcome", shown))


def counterfactual(topic: Topic, reply: Reply) -> None:
    if topic.card.modality == "table":
        return _of_a_row(topic, reply)
    label = "" if topic.regresses else reply.question.label
    by_rules = "" if topic.regresses else learning.missed_rule(topic, label or topic.runner_up)
    try:
        _of_a_picture_or_text(topic, reply, label)
    except FailedPrecondition, PermissionDenied:
        if not by_rules:
            raise
    return reply.say(by_rules)
