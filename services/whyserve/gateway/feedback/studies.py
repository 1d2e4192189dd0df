"""The calls that make a study, lead a reviewer through it, and analyse it."""

import contextlib
import random
import time
from collections import Counter
from functools import partial

from whyserve.core import limits
from whyserve.core.columns import find_names
from whyserve.core.errors import InvalidArgument, NotFound, choices, quote
from whyserve.core.methods import require_supported
from whyserve.core.tensors import unpack
from whyserve.core.wording import Account
from whyserve.gateway.dialogue import figures
from whyserve.gateway.dialogue.topic import Topic
from whyserve.gateway.feedback.questions import ASK_THE_SERVICE, require_classifier
from whyserve.gateway.plans import read_struct
from whyserve.gateway.scope import Scope
from whyserve.internal.v1.feedback_job_pb2 import FeedbackJob, ReviewRecord
from whyserve.store.origin import new_id
from whyserve.store.studies import Studies
from whyserve.v1 import attribution_pb2
from whyserve.v1 import feedback_pb2 as pb

NONE = "none"
_ARMS, _CASES, _BIASED = (NONE, "lime", "shap"), 15, 4
_BARS = 10
QUESTIONNAIRE = [
    pb.QuestionnaireItem(name=name, text=text, least=least, most=most)
    for name, text, least, most in (
        ("noticed", "Had you noticed that? (0 no, 1 yes)", 0, 1),
        ("understood", "How well did you understand the recommendations? (1 not at all, 5 fully)", 1, 5),
        ("knowledge", "How well do you know machine learning? (1 not at all, 5 as an expert)", 1, 5),
        ("experience", "For how many years have you made decisions of this kind?", 0, 80),
        ("age", "How old are you?", 10, 120),
    )
]


def _unfit(field: str, problem: str) -> InvalidArgument:
    return InvalidArgument("INVALID_PARAMETER", f"{field}: {problem}", field)


def _read_answers(request: pb.ReviewRequest) -> dict[str, float]:
    items, answers = {item.name: item for item in QUESTIONNAIRE}, read_struct(request.answers, "answers")
    for name, value in answers.items():
        if (item := items.get(name)) is None:
            raise _unfit("answers", f"there is no question {quote(name)}; {choices(name, list(items))}")
        if not isinstance(value, int | float) or not item.least <= value <= item.most:
            raise _unfit("answers", f"{name} is a number from {item.least} to {item.most}; got {quote(value)}")
    return answers


def _step(request: pb.ReviewRequest, record: ReviewRecord) -> None:
    decided = len(record.approvals)
    if request.HasField("approves") and request.position >= decided:
        if request.position != decided or not record.shown:
            raise _unfit("position", f"case {request.position} has not been shown")
        record.approvals.append(request.approves)
        record.seconds.append(time.time() - record.shown)
        record.shown = 0
    if request.HasField("answers") and not record.done:
        if len(record.approvals) < len(record.order):
            raise _unfit("answers", "they come after the last case")
        record.answers.update(_read_answers(request))
        record.done = True


class StudyCalls:
    def __init__(self, scope: Scope) -> None:
        self._scope, self._studies = scope, Studies(scope.store, scope.visit.origin)

    def _get(self, study_id: str, own: bool) -> pb.Study:
        study = self._studies.get(study_id, own)
        self._scope.visit.caller.require_model(study.model)
        return study

    def create(self, request: pb.CreateStudyRequest) -> pb.CreateStudyResponse:
        require_classifier(card := self._scope.repository.open(request.model).card, False)
        question, names = FeedbackJob(study=request), card.used_names
        asked = question.study
        if (at := find_names([request.protected], names)[0]) is None:
            raise _unfit(
                "protected", f"there is no column {quote(request.protected)}; {choices(request.protected, names)}"
            )
        asked.model, asked.protected, asked.cases = card.ref, names[at], request.cases or _CASES
        asked.biased, asked.title = request.biased if request.HasField("biased") else _BIASED, request.title or "Review"
        asked.arms[:] = dict.fromkeys(request.arms or _ARMS)
        limits.require_at_most(asked.cases, limits.STUDY_CASES, "cases", "ask for fewer", "cases")
        limits.require_at_most(asked.biased, asked.cases, "biased cases", "ask for more cases", "biased")
        limits.require_at_most(len(asked.arms), limits.STUDY_ARMS, "arms", "give fewer", "arms")
        limits.require_at_most(len(asked.title), limits.CONCEPT_NAME, "characters", "shorten it", "title")
        for arm in set(asked.arms) - {NONE}:
            require_supported(card, arm)
        study = pb.Study.FromString(self._scope.unchecked(ASK_THE_SERVICE, question))
        study.id = new_id(self._scope.visit.origin, request)
        self._studies.add(study)
        return pb.CreateStudyResponse(study=study)

    def listed(self, request: pb.ListStudiesRequest) -> pb.ListStudiesResponse:
        found = self._studies.of_model(self._scope.repository.open(request.model).card.name)
        return pb.ListStudiesResponse(studies=[pb.Study(id=one.id, model=one.model, title=one.title) for one in found])

    def _show(self, study: pb.Study, case: pb.StudyCase, arm: str, response: pb.ReviewResponse) -> None:
        card = self._scope.repository.open(study.model).card
        topic = Topic(card, case.inputs, self._scope.call, 0)
        response.recommendation = name = topic.name(case.recommendation)
        response.figures.append(figures.side_by_side(card, "The case", [("", name, case.inputs)]))
        if arm != NONE:
            explained = topic.ask("Explain", attribution_pb2.ExplainRequest, method=arm, target=case.recommendation)
            account = Account(card, explained, 0, values := unpack(explained.values)[0], topic.row)
            facts = [account.fact(at) for at in range(len(values))]
            response.figures.append(
                figures.bars(f"What speaks for (+) and against (\u2212) {name}", facts, values, _BARS)
            )

    def review(self, request: pb.ReviewRequest) -> pb.ReviewResponse:
        study = self._get(request.id, False)
        if not request.reviewer:
            raise _unfit("reviewer", "give a code of your own making, and the same at each step")

        def begin(sizes: Counter[str]) -> ReviewRecord:
            arm = min(random.sample(list(study.arms), len(study.arms)), key=sizes.__getitem__)
            return ReviewRecord(arm=arm, order=random.sample(range(len(study.cases)), len(study.cases)))

        def start_the_clock(record: ReviewRecord) -> None:
            """Once the explanation is there, so that a slow method does not pass for a slow reviewer."""
            if len(record.approvals) == response.position:
                record.shown = record.shown or time.time()

        record = self._studies.advance(study, request.reviewer, begin, partial(_step, request))
        response = pb.ReviewResponse(stage="case", position=len(record.approvals), cases=len(study.cases))
        if response.position < response.cases:
            self._show(study, study.cases[record.order[response.position]], record.arm, response)
            self._studies.advance(study, request.reviewer, begin, start_the_clock)
            return response
        biased, response.stage = sum(case.biased for case in study.cases), "done" if record.done else "questionnaire"
        response.debrief = (
            f"{biased} of these {response.cases} recommendations were biased: with another {study.protected}, and all "
            "else the same, the model would have recommended otherwise."
        )
        response.questionnaire.extend(() if record.done else QUESTIONNAIRE)
        return response

    def analyze(self, request: pb.AnalyzeStudyRequest) -> pb.AnalyzeStudyResponse:
        from whyserve.gateway.feedback.analysis import analyze  # loads scipy's statistics

        study = self._get(request.id, True)
        return analyze(study, self._studies.records(study), [item.name for item in QUESTIONNAIRE])

    def delete(self, request: pb.DeleteStudyRequest) -> pb.DeleteStudyResponse:
        with contextlib.suppress(NotFound):
            self._studies.delete(self._get(request.id, True))
        return pb.DeleteStudyResponse()
