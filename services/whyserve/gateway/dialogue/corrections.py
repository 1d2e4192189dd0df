"""Feedback that is given in a dialogue. Since it is stored, only plain commands count as some."""

import re
from collections.abc import Sequence

from whyserve.core.columns import fold_name
from whyserve.core.errors import InvalidArgument, NotFound
from whyserve.core.rules import RELATIONS
from whyserve.gateway.dialogue.mentions import CONCEPT, FEATURE, LABEL, Mention
from whyserve.gateway.dialogue.reply import Reply
from whyserve.gateway.dialogue.topic import Topic
from whyserve.v1 import dialogue_pb2 as pb
from whyserve.v1 import feedback_pb2

_THIRD = 1 / 3
_START = r"(?:please |no |you should |the model should |it should )?"
_COMMANDS = {
    "withdraw": r"(?:withdraw|retract|take back)(?: that| it| this| my(?: last)? feedback)?",
    "ignore": r"(?:ignore|disregard|do not use|not use|stop using) (?:the )?(.+)|(.+) (?:should|must) not matter",
    "matters": r"(?:the relation |the )?(.+?) (?:should matter|must matter|matters)",
    "label": r"(?:th(?:is|at|e) (?:label|prediction) is wrong|wrong label)(?: .+)?"
    r"|(?:this|that|it) (?:should be|is really|is actually) (?:an? )?(?:LABEL|SAID)",
}
_PLACE = re.compile(r"(?:(top|bottom) ?)?(left|right)?(?: corner| edge| side)?")
_SPANS = {"left": (0, _THIRD), "top": (0, _THIRD), "right": (1 - _THIRD, 1), "bottom": (1 - _THIRD, 1), None: (0, 1)}


def _right_label(sketch: str, mentions: Sequence[Mention], said: str) -> str | None:
    """Empty if only the prediction is called wrong, and None if the words leave it in doubt."""
    named = [(at, label) for at, one in enumerate(mentions) if (label := one.first(LABEL)) is not None]
    if "wrong" in sketch.split():
        named = [(at, label) for at, label in named if label != said]
    wanted = {label for at, label in named if all(one.words != "not" for one in mentions[max(at - 2, 0) : at])}
    return wanted.pop() if len(wanted) == 1 else None if named else ""


def understand(text: str, sketch: str, mentions: Sequence[Mention], said: str) -> pb.Question | None:
    asks = text.rstrip().endswith("?") or re.match(r"(what|which|why|how|does|do(?! not)|is|if)\b", sketch)
    if ":-" in text and not asks:
        return pb.Question(kind="rule", about=re.sub(r"^[\w ]*:(?!-)", "", text).strip().removesuffix(".") + ".")
    for kind, pattern in () if asks else _COMMANDS.items():
        if command := re.fullmatch(f"{_START}(?:{pattern})", sketch):
            things = [name for one in mentions for name in (*one.all(FEATURE), *one.all(CONCEPT))]
            named = next(filter(None, command.groups()), "")
            about = things[0] if named in (FEATURE, CONCEPT) else named.lower()
            label = _right_label(sketch, mentions, said) if kind == "label" else ""
            if label is not None and (
                kind != "matters" or named in (FEATURE, CONCEPT) or fold_name(named) in RELATIONS
            ):
                return pb.Question(kind=kind, about=about, label=label)
    return None


def _feedback(topic: Topic, question: pb.Question) -> feedback_pb2.Feedback:
    if question.kind == "rule":
        return feedback_pb2.Feedback(kind="rule", rule=question.about)
    if question.kind == "label":
        if not question.label and len(topic.card.labels) > 2:
            raise InvalidArgument("INVALID_PARAMETER", "label: say which is right, as in “it should be …”", "label")
        return feedback_pb2.Feedback(kind="label", label=question.label or topic.runner_up, inputs=topic.inputs)
    if topic.card.image and (place := _PLACE.fullmatch(question.about)) and any(place.groups()):
        (top, bottom), (left, right) = (_SPANS[word] for word in place.groups())
        return feedback_pb2.Feedback(kind=question.kind, region=[left, top, right, bottom])
    return feedback_pb2.Feedback(kind=question.kind, about=question.about)


def give(topic: Topic, reply: Reply) -> None:
    request = feedback_pb2.GiveFeedbackRequest(model=topic.card.ref, feedback=_feedback(topic, reply.question))
    given = topic.call("GiveFeedback", request).feedback
    reply.turn.feedback_id = given.id
    reply.say(f"Noted: “{given.text}”. {' '.join(given.conflicts)}")
    reply.say("The model changes only when its feedback is applied, and the new version is promoted.")
    reply.offer("Withdraw that")


def withdraw(topic: Topic, reply: Reply) -> None:
    standing: list[str] = []
    for turn in (turn for turn in topic.transcript() if turn.feedback_id):
        standing = [one for one in standing if one != turn.feedback_id]
        standing += [turn.feedback_id] * (turn.question.kind != "withdraw")
    if not standing:
        raise NotFound("UNKNOWN_FEEDBACK", "this dialogue has no correction to withdraw")
    request = feedback_pb2.WithdrawFeedbackRequest(model=topic.card.ref, id=standing[-1])
    withdrawn = topic.call("WithdrawFeedback", request).feedback
    reply.turn.feedback_id = withdrawn.id
    reply.say(f"Withdrawn: “{withdrawn.text}”.")
    reply.offer("Why?")
