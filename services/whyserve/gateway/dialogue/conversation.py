"""One turn of a dialogue: what a question means after the turns before, who answers it, and what could come next."""

from collections.abc import Callable

from whyserve.core import limits
from whyserve.core.errors import FailedPrecondition, InvalidArgument, NotFound, PermissionDenied, choices, quote
from whyserve.core.feedback import KINDS
from whyserve.gateway.dialogue import comparisons, corrections, learning, reasons
from whyserve.gateway.dialogue.english import understand
from whyserve.gateway.dialogue.reply import Reply
from whyserve.gateway.dialogue.topic import Topic
from whyserve.v1 import dialogue_pb2 as pb

REGISTERS = "plain", "expert"
_MOVES = "more", "back", "again", "reset"
_MOST_DETAIL = 3
_QUESTIONS = {
    "prediction": "What is the prediction?",
    "why": "Why?",
    "how": "How did it reach that?",
    "why_not": "Why not {other}?",
    "counterfactual": "What would change the outcome?",
    "near_miss": "Show a near miss",
    "similar": "Show similar cases",
    "typical": "Show a typical case",
    "far_miss": "Show a far miss",
    "concept": "Where are its concepts?",
    "general": "How does the model decide in general?",
    "trust": "Can I trust this?",
}
_NEXT = {
    "prediction": "why how why_not counterfactual trust",
    "why": "how why_not counterfactual trust",
    "how": "near_miss counterfactual general",
    "why_not": "counterfactual near_miss how",
    "what_if": "why counterfactual",
    "counterfactual": "near_miss trust",
    "near_miss": "far_miss counterfactual typical",
    "far_miss": "near_miss similar",
    "similar": "near_miss typical trust",
    "typical": "similar near_miss general",
    "concept": "how near_miss",
    "general": "how typical why",
    "trust": "similar general why",
}
_UNFIT = {"table": "concept", "image": "", "text": "concept how general"}
_UNFIT["facts"] = " ".join(_QUESTIONS.keys() - {"prediction", "how", "why_not"})
_ENDLESS = "why", "why_not", "counterfactual", "similar", "typical", "near_miss", "general"


def _offer(topic: Topic, reply: Reply, kinds: list[str]) -> None:
    unfit = _UNFIT[topic.card.modality].split() + ["why_not"] * topic.regresses
    reply.offer(*(_QUESTIONS[kind].format(other=topic.name(topic.runner_up)) for kind in kinds if kind not in unfit))


def _help(topic: Topic, reply: Reply) -> None:
    supposable = {"table": ", and say what would happen if a value changed", "text": ", and try other words"}
    reply.say(
        f"I can answer the questions below{supposable.get(topic.card.modality, '')}. “More” and “back” go on from "
        "the last answer; “for an expert” and “in plain words” change the style. To correct the model, say "
        "“this label is wrong” or “ignore …”."
    )
    _offer(topic, reply, list(_QUESTIONS))


_ANSWERS: dict[str, Callable[[Topic, Reply], None]] = {
    "prediction": reasons.prediction,
    "why": reasons.why,
    "why_not": reasons.why_not,
    "what_if": reasons.what_if,
    "concept": reasons.concept,
    "trust": reasons.trust,
    "how": learning.how,
    "general": learning.general,
    "counterfactual": comparisons.counterfactual,
    **dict.fromkeys(("similar", "typical", "near_miss", "far_miss"), comparisons.examples),
    **dict.fromkeys(KINDS, corrections.give),
    "withdraw": corrections.withdraw,
    "help": _help,
}


def require_sense(question: pb.Question) -> None:
    limits.require_at_most(question.ByteSize(), limits.WISHES_BYTES, "bytes", "name fewer changes", "question")
    limits.require_at_most(question.detail, _MOST_DETAIL, "levels of detail", "ask for less", "detail")
    for field, allowed in (("kind", (*_ANSWERS, *_MOVES)), ("register", ("", *REGISTERS))):
        if (given := getattr(question, field)) not in allowed:
            problem = f"{field}: {quote(given)} is unknown; {choices(given, [one for one in allowed if one], 20)}"
            raise InvalidArgument("INVALID_PARAMETER", problem, field)


def _resolve(asked: pb.Question, last: pb.Turn, earlier: Callable[[int], pb.Turn]) -> pb.Turn:
    """A turn whose question stands by itself. Turns about one matter share their parent."""
    before, kind = last.question, asked.kind
    if kind == "back" and not before.step and last.HasField("parent"):
        last = earlier(last.parent)
    stays = kind in ("more", "back", "again") or kind == before.kind == "how"
    turn = pb.Turn(question=last.question if kind in _MOVES else asked, parent=last.number)
    question = turn.question
    if stays:
        turn.ClearField("parent")
        turn.MergeFrom(pb.Turn(parent=last.parent if last.HasField("parent") else None))
    if kind == "back" and before.step:
        del question.step[-1]
    elif kind == "reset" or (kind == "more" and before.kind in ("prediction", "what_if")):
        changes = before.changes if kind == "more" else ()
        question.CopyFrom(pb.Question(kind="why" if kind == "more" else "prediction", changes=changes))
        turn.parent = last.number
    elif kind == "more":
        question.step.extend([0] * any(_has_steps_below(figure) for figure in last.figures))
        question.detail = min(question.detail + (before.kind != "how"), _MOST_DETAIL)
    elif kind not in _MOVES and kind != "what_if" and not asked.changes:
        question.changes.extend(before.changes)
    if kind == before.kind == "counterfactual" and asked.fixed:
        question.fixed[:] = dict.fromkeys([*before.fixed, *asked.fixed])
    question.register = asked.register or before.register
    return turn


def _has_steps_below(figure: pb.Figure) -> bool:
    node = figure.proof
    for step in figure.step:
        node = node.because[step]
    return bool(node.because)


def answer(topic: Topic, turn: pb.Turn) -> pb.Turn:
    """It raises what keeps it from answering."""
    question, reply = turn.question, Reply(turn)
    topic = topic.supposing(question.changes)
    if question.changes and question.kind not in ("what_if", "general", "help"):
        reply.say(f"Suppose that {topic.supposition}.")
    _ANSWERS[question.kind](topic, reply)
    turn.answered = question.kind != "help"
    reply.offer(*["Back to the original case"] * bool(question.changes))
    _offer(topic, reply, _NEXT.get(question.kind, "").split())
    reply.offer(*["More"] * (question.kind in _ENDLESS and question.detail < _MOST_DETAIL and not topic.card.image))
    return turn


def take_turn(topic: Topic, request: pb.AskRequest, last: pb.Turn, earlier: Callable[[int], pb.Turn]) -> pb.Turn:
    """`last` is the last that was answered. What English asks in vain gets a sentence, not an error."""
    if request.HasField("question"):
        require_sense(request.question)
        return answer(topic, _resolve(request.question, last, earlier))
    limits.require_at_most(len(request.text), limits.QUESTION, "characters", "ask one thing at a time", "text")
    supposed, reply = topic.supposing(last.question.changes), Reply(pb.Turn(asked=request.text))
    if (asked := understand(request.text, supposed, last.question)) is None:
        reply.say("I did not understand that.")
        _help(supposed, reply)
        return reply.turn
    turn = _resolve(asked, last, earlier)
    reply.question.CopyFrom(turn.question)
    turn.asked = request.text
    try:
        return answer(supposed, turn)
    except (InvalidArgument, FailedPrecondition, NotFound, PermissionDenied) as error:
        reply.say(f"I cannot answer that: {error.message.removeprefix(f'{error.field}: ').rstrip('.')}.")
        _offer(supposed, reply, _NEXT["prediction"].split())
        return reply.turn
