"""Answers from a model's rules, and the jobs that learn what is not there yet."""

from collections.abc import Sequence
from typing import Any

from whyserve.core.card import find_label
from whyserve.core.errors import FailedPrecondition, InvalidArgument, PermissionDenied
from whyserve.core.jobs import OPEN
from whyserve.core.wording import join
from whyserve.gateway.dialogue import figures
from whyserve.gateway.dialogue.reply import Reply
from whyserve.gateway.dialogue.topic import Topic
from whyserve.v1 import attribution_pb2, concepts_pb2, jobs_pb2, surrogate_pb2
from whyserve.v1 import dialogue_pb2 as pb

_JOBS: dict[str, tuple[str, str, Any]] = {
    "rules": ("rules", "LearnRules", surrogate_pb2.LearnRulesRequest),
    "discover": ("concepts", "DiscoverConcepts", concepts_pb2.DiscoverConceptsRequest),
}


def start(topic: Topic, reply: Reply, kind: str) -> None:
    """Unless such a job is under way, or has failed since the dialogue began."""
    what, rpc, request = _JOBS[kind]
    jobs = topic.call("ListJobs", jobs_pb2.ListJobsRequest()).jobs
    job = next((job for job in jobs if (job.kind, job.model) == (kind, topic.card.ref)), None)
    if job and job.state == "failed" and job.create_time.ToMicroseconds() > topic.since * 1e6:
        return reply.say(f"Its {what} could not be learned: {job.error.message}.")
    try:
        job = job if job and job.state in OPEN else topic.call(rpc, request(model=topic.card.ref)).job
    except PermissionDenied:
        return reply.say(f"Its {what} are not learned yet, which takes somebody with the role curate.")
    except (FailedPrecondition, InvalidArgument) as error:
        if error.reason == "NO_CONCEPTS":
            return start(topic, reply, "discover")
        return reply.say(f"Its {what} cannot be learned: {error.message.removeprefix('model: ')}.")
    reply.turn.job_id = job.id
    reply.offer("Ask again")
    return reply.say(f"Its {what} are being learned ({job.progress:.0%} done); ask again for the full answer.")


def _proved(topic: Topic, why_not: Sequence[str] = ()) -> surrogate_pb2.ExplainRulesResponse | None:
    try:
        return topic.ask("ExplainRules", surrogate_pb2.ExplainRulesRequest, why_not=why_not)
    except FailedPrecondition as error:
        if error.reason != "NO_RULES":
            raise
        return None


def missed_rule(topic: Topic, label: str) -> str:
    """What the rules lack for that label, if there are rules."""
    proved = _proved(topic, [label])
    misses = [miss.text for miss in proved.explanations[0].near_misses if miss.label == label] if proved else []
    return "".join(f"By its rules, n{text[1:]}" for text in misses)


def agreement(topic: Topic) -> str:
    if not (proved := _proved(topic)):
        return ""
    verb = "agree" if proved.explanations[0].label == proved.explanations[0].predicted else "disagree"
    return f"Its rules, which match it on {proved.fidelity:.0%} of other cases, {verb} here."


def _follow(root: surrogate_pb2.Proof, steps: Sequence[int]) -> tuple[list[int], surrogate_pb2.Proof]:
    """A step that its place does not have is taken at the nearest place above that has it."""
    path, nodes = list[int](), [root]
    for step in steps:
        depth = next((at for at in reversed(range(len(nodes))) if 1 < len(nodes[at].because) > step), None)
        depth = len(path) if step < len(nodes[-1].because) else depth
        if depth is None:
            raise InvalidArgument("INVALID_PARAMETER", f"step: the proof has no step {step + 1} there", "step")
        path, nodes = [*path[:depth], step], [*nodes[: depth + 1], nodes[depth].because[step]]
    return path, nodes[-1]


def how(topic: Topic, reply: Reply) -> None:
    if not (proved := _proved(topic)):
        reply.say(f"The model predicts {topic.outcome(reply.expert)}. A proof needs its rules.")
        reply.offer("Why?")
        return start(topic, reply, "rules")
    one, question = proved.explanations[0], reply.question
    if not one.HasField("proof"):
        del question.step[:]
        missed = "" if topic.regresses else missed_rule(topic, topic.runner_up)
        return reply.say(f"{one.text} {missed * (not one.near_misses)}")
    for condition in one.proof.because:
        if [step.text for step in condition.because] == [condition.text]:
            del condition.because[:]
    question.step[:], node = _follow(one.proof, question.step)
    if not question.step:
        reply.say(one.text)
    elif node.because:
        reply.say(f"That {node.text} holds because {join([step.text for step in node.because])}.")
    else:
        reply.say(f"That {node.text} is {'seen in the picture' if topic.card.image else 'a fact of the input'}.")
    if reply.expert:
        reply.say(f"In Prolog: {node.goal}." if question.step else f"In Prolog: {one.prolog}")
        reply.say(f"The rules' fidelity on held-out inputs is {proved.fidelity:.1%}.")
    reply.show(pb.Figure(kind="proof", title="The proof", proof=one.proof, step=question.step))
    if one.regions:
        used = [region for region in one.regions if region.used and (region.id in node.goal or not question.step)]
        outlines = [(region.name, region.outline) for region in used or one.regions if region.probability >= 0.5]
        shown = figures.picture(topic.card, topic.inputs, outlines)
        reply.show(figures.pictures("What it speaks of" if used else "All that it finds", [("this case", shown)]))
    steps = [f"Open step {at + 1}" for at in range(min(len(node.because), 3))]
    return reply.offer(*steps, *["Back"] * bool(question.step))


def _importance(topic: Topic, reply: Reply) -> None:
    card, asked = topic.card, reply.question.label
    named = card.labels[find_label(card.labels, asked, "label")] if asked and not topic.regresses else topic.label
    request = attribution_pb2.ExplainRequest(model=card.ref, target=named if card.task == "multiclass" else None)
    summary = topic.call("Summarize", attribution_pb2.SummarizeRequest(request=request))
    title = f"Mean weight over {summary.values.shape[0]:,} reference rows"
    title += f" ({summary.provenance.method}, {summary.provenance.scale})" * reply.expert
    figure = figures.bars(title, [one.display_name for one in card.features], summary.importance, reply.amount(8))
    about = f" for {topic.name(summary.target)}" * (card.task == "multiclass")
    reply.say(f"In general{about}, the model leans most on {join(list(figure.labels[:3]))}.")
    reply.show(figure)


def general(topic: Topic, reply: Reply) -> None:
    card = topic.card
    if card.modality == "table" and card.reference_rows:
        _importance(topic, reply)
    try:
        rules = topic.call("GetRules", surrogate_pb2.GetRulesRequest(model=card.ref)).rules
    except FailedPrecondition:
        if strongest := [one for one in topic.concepts if one.classes][: reply.amount(3)]:
            uses = [f"{one.name or one.id} for {topic.name(one.classes[0].label)}" for one in strongest]
            reply.say(f"In general, the model leans most on the concepts {join(uses)}.")
        return start(topic, reply, "rules")
    interval = f" (95% interval {rules.fidelity_low:.1%} to {rules.fidelity_high:.1%})" * reply.expert
    count = f"{len(rules.rules)} rules" if len(rules.rules) != 1 else "One rule"
    reply.say(f"{count} can give its answer for {rules.fidelity:.0%} of other cases{interval}.")
    reply.say(f"The first: {rules.rules[0].text}." if rules.rules else "")
    shown = [*enumerate(rules.rules[: reply.amount(6)], 1), ("", rules.otherwise)]
    lines = [
        ([str(number), (reply.expert and rule.prolog) or rule.text, f"{rule.coverage:.0%}"], False)
        for number, rule in (shown if len(shown) > len(rules.rules) else shown[:-1])
    ]
    return reply.show(figures.table("Its rules; the first that fits decides", ("", "rule", "cases covered"), lines))
