"""Answers from the prediction and its attributions."""

import numpy as np

from whyserve.core.card import find_label
from whyserve.core.checks import CAVEAT, CHECKS
from whyserve.core.errors import FailedPrecondition, InvalidArgument
from whyserve.core.methods import METHODS
from whyserve.core.task import EXACT_ALGORITHMS
from whyserve.core.tensors import unpack
from whyserve.core.wording import Account, cells_of, join, show_number
from whyserve.gateway.dialogue import figures, learning
from whyserve.gateway.dialogue.reply import Reply
from whyserve.gateway.dialogue.topic import Topic
from whyserve.v1 import attribution_pb2, concepts_pb2
from whyserve.v1 import dialogue_pb2 as pb

_NOTABLE = 0.1  # of the strongest value
_CLOSE = 0.1  # in probability, from the other side of the decision


def _scores(topic: Topic, most: int) -> pb.Figure:
    title = "The predicted values" if topic.regresses else f"The {topic.card.score_scale} of each class"
    return figures.bars(title, [topic.name(label) for label in topic.card.labels], topic.scores, most)


def prediction(topic: Topic, reply: Reply) -> None:
    card = topic.card
    reply.say(f"The model predicts {topic.outcome(reply.expert)}.")
    if card.threshold is not None:
        reply.say(f"It says {topic.name(card.positive_class)} from a probability of {card.threshold:g}.")
    if reply.expert:
        reply.say(f"That is {card.ref} ({card.source}).")
    if len(card.labels) > 1:
        reply.show(_scores(topic, reply.amount(5)))


def what_if(topic: Topic, reply: Reply) -> None:
    if not topic.changes:
        if topic.card.modality == "table":
            problem = f"say what should change, as in “what if {topic.card.columns[0].name} were 5?”"
        elif topic.card.text:
            problem = 'say which word should go or change, as in “what if "good" were "bad"?”'
        else:
            problem = "only a row or a text can be supposed otherwise; ask what would change the outcome"
        raise InvalidArgument("INVALID_PARAMETER", f"changes: {problem}", "changes")
    before, after = (one.outcome(reply.expert) for one in (topic.original, topic))
    same = not topic.regresses and topic.label == topic.original.label
    reply.say(f"If {topic.supposition}, the model would {'still ' * same}predict {after}. As it is, it says {before}.")
    cases = [("as it is", before, topic.original.inputs), ("supposed", after, topic.inputs)]
    changed = [
        feature.display_name
        for feature in topic.card.features
        if cells_of(topic.card, feature, topic.row) != cells_of(topic.card, feature, topic.original.row)
    ]
    reply.show(figures.side_by_side(topic.card, "What was supposed", cases, changed))


def _explained(topic: Topic, target: str, **more: bool) -> attribution_pb2.ExplainResponse:
    return topic.ask("Explain", attribution_pb2.ExplainRequest, target=target, **more)


def _method(response: attribution_pb2.ExplainResponse) -> str:
    made, errors = response.provenance, unpack(response.std_errors) if response.std_errors.dtype else np.zeros(1)
    how = "exact" if response.algorithms[0] in EXACT_ALGORITHMS else response.algorithms[0]
    how += f", standard errors up to {show_number(np.nanmax(errors))}" if np.nan_to_num(errors).any() else ""
    how += f", completeness gap {show_number(response.gaps[0])}" if np.isfinite(response.gaps[0]) else ""
    base = f", from a base of {show_number(response.base_values[0])} to {show_number(response.outputs[0])}"
    return f"Method: {made.method} ({how}), in {made.scale}{base * METHODS[made.method].adds_up}."


def _one_feature(topic: Topic, reply: Reply, account: Account, subject: str) -> None:
    values, at = account.values, topic.card.find_feature(reply.question.about, "about")
    if not (value := values[at]):
        return reply.say(f"Here {account.fact(at)} has no effect.")
    verbs = ("lowers", "raises") if topic.regresses else ("speaks against", "speaks for")
    rank, share = int((np.abs(values) > abs(value)).sum()) + 1, abs(value) / np.abs(values).sum()
    size = f" by {show_number(abs(value))}" * reply.expert
    return reply.say(
        f"Here {account.fact(at)} {verbs[int(value > 0)]} {subject}{size}. It has {share:.0%} of all the weight, "
        f"which puts it in place {rank} of {len(values)}."
    )


def _sides(topic: Topic, reply: Reply, account: Account, subject: str, against_first: bool) -> None:
    values, sizes = account.values, np.abs(account.values)
    floor = _NOTABLE * sizes.max() / reply.amount(1)
    notable = [at for at in np.argsort(-sizes, kind="stable").tolist() if sizes[at] > floor]
    if not notable:
        reply.say("Nothing in the input moves it from the usual.")
    shares = [f" ({share:.0%} of the weight)" * bool(reply.question.detail) for share in sizes / (sizes.sum() or 1)]
    amounts = [f" ({show_number(value, '+')})" for value in values] if reply.expert else shares
    heads = (
        ("What lowers it", "What raises it")
        if topic.regresses
        else (f"What speaks against {subject}", f"What speaks for {subject}")
    )
    for side in (0, 1) if against_first else (1, 0):
        own = [at for at in notable if (values[at] > 0) == side][: reply.amount(3)]
        if facts := [account.fact(at) + amounts[at] for at in own]:
            reply.say(f"{heads[side]}: {join(facts)}.")


def _attribute(topic: Topic, reply: Reply, target: str) -> None:
    card, subject = topic.card, "the prediction" if topic.regresses else topic.name(target)
    response = _explained(topic, target, include_overlays=bool(card.image))
    values = unpack(response.values)[0]
    account = Account(card, response, 0, values, topic.row if card.modality == "table" else None)
    title = f"What speaks for (+) and against (\u2212) {subject}" + f", in {response.provenance.scale}" * reply.expert
    if card.image:
        reply.say(f"In the picture, {account.where(subject)[2:]}.")
        lit = f"red speaks for {subject}, blue against", response.overlays[0]
        reply.show(figures.pictures("Where it looked", [("this case", figures.picture(card, topic.inputs)), lit]))
    elif card.text:
        _sides(topic, reply, account, subject, target != topic.label)
        reply.show(pb.Figure(kind="words", title=title, labels=response.words[0].texts, values=values))
    else:
        if reply.question.about:
            _one_feature(topic, reply, account, subject)
        else:
            _sides(topic, reply, account, subject, target != topic.label)
        facts = [account.fact(at) for at in range(len(values))]
        reply.show(figures.bars(title, facts, values, reply.amount(8), unpack(response.std_errors)[0]))
    if reply.expert:
        reply.say(_method(response))


def why(topic: Topic, reply: Reply) -> None:
    if topic.card.modality == "facts":
        return learning.how(topic, reply)
    reply.say(f"The model predicts {topic.outcome(reply.expert)}.")
    _attribute(topic, reply, topic.label)
    return _show_concepts(topic, reply, []) if topic.concepts else None


def why_not(topic: Topic, reply: Reply) -> None:
    card = topic.card
    if topic.regresses:
        raise FailedPrecondition("UNSUPPORTED_METHOD", "a regressor has no classes; ask what would change the outcome")
    asked = reply.question.label
    reply.question.label = other = card.labels[find_label(card.labels, asked, "label")] if asked else topic.runner_up
    if other == topic.label:
        return reply.say(f"The model does predict {topic.outcome(reply.expert)}.")
    reply.say(f"The model predicts {topic.outcome(reply.expert)}, not {topic.outcome(reply.expert, other)}.")
    if card.modality != "facts":
        _attribute(topic, reply, other)
    return reply.say(learning.missed_rule(topic, other))


def _show_concepts(topic: Topic, reply: Reply, wanted: list[str]) -> None:
    """Those that are wanted, or else the named ones that are found, or else the most relevant."""
    kind = concepts_pb2.ExplainConceptsRequest
    explained = topic.ask("ExplainConcepts", kind, concepts=wanted, skip_heatmaps=True).explanations[0]
    found = [one for one in explained.concepts if one.regions]
    found = ([one for one in found if one.concept.name] or found)[: reply.amount(4)]
    names = [one.concept.name or one.concept.id for one in found]
    if not found:
        return reply.say(f"The model does not find {join(wanted) or 'any of its concepts'} in this picture.")
    sides = [
        f"{name} ({'for' if one.relevance > 0 else 'against' if one.relevance else 'no bearing on'} {topic.name()}"
        + f", {show_number(one.relevance, '+')}" * reply.expert
        + ")"
        for name, one in zip(names, found, strict=True)
    ]
    reply.say(f"It finds {join(sides)}, where the outline{'s are' if len(found) > 1 else ' is'}.")
    outlines = [(name, region) for name, one in zip(names, found, strict=True) for region in one.regions[:2]]
    outlined = figures.picture(topic.card, topic.inputs, outlines)
    return reply.show(figures.pictures("Concepts", [(join(names), outlined)]))


def concept(topic: Topic, reply: Reply) -> None:
    if not topic.card.image:
        return why(topic, reply)
    if not topic.concepts:
        _attribute(topic, reply, topic.label)
        return learning.start(topic, reply, "discover")
    return _show_concepts(topic, reply, [reply.question.about] * bool(reply.question.about))


def _margin(topic: Topic) -> str:
    card = topic.card
    if topic.regresses or card.score_scale != "probability":
        return ""
    own, other = (topic.scores[card.labels.index(label)] for label in (topic.label, topic.runner_up))
    edge = card.threshold
    gap = (own - other) / 2 if edge is None else abs(topic.scores[card.labels.index(str(card.positive_class))] - edge)
    return "That is a close call." if gap < _CLOSE else "That is no close call, though a sure model can be wrong."


def trust(topic: Topic, reply: Reply) -> None:
    response = _explained(topic, topic.label, verify=True)
    quick, method = response.trust[0], response.provenance.method
    reply.turn.verdict, checks = quick.verdict, [one for one in quick.checks if one.status != "not_applicable"]
    if failed := [CHECKS[one.name].claim[:-1].lower() for one in checks if one.status == "failed"]:
        finding = f"Do not rely on this explanation: it fails the test that {' and that '.join(failed)}."
    elif quick.passed:
        finding = "This explanation passes every quick check. Only a report on two methods can call it robust."
    else:
        finding = "The quick checks of this explanation are not all decided. A full report would draw more samples."
    reply.say(f"Verdict: {quick.verdict.replace('_', ' ')}. {finding}")
    reply.say(f"The model itself predicts {topic.outcome(reply.expert)}. {_margin(topic)}")
    reply.say(learning.agreement(topic))
    reply.say(f"{_method(response)} {CAVEAT}" if reply.expert else "")
    lines = [
        (
            [f"{one.name}: " * reply.expert + CHECKS[one.name].claim, one.status, f"{one.violations} of {one.samples}"],
            one.status == "failed",
        )
        for one in checks
    ]
    reply.show(figures.table(f"Quick checks of {method}", ("claim", "result", "violations"), lines))
