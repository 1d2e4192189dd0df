"""The call for reference examples. Like a proof, it travels as bytes."""

from typing import Any

import numpy as np

from whyserve.core import limits
from whyserve.core.card import ModelCard, find_label
from whyserve.core.cases import KINDS, MISSES, SIMILARITIES, case_labels
from whyserve.core.errors import FailedPrecondition, InvalidArgument, choices, quote
from whyserve.core.methods import choose
from whyserve.core.task import CASES, DIALOGUE, Task
from whyserve.core.tensors import as_row
from whyserve.gateway.calls import Call
from whyserve.gateway.rules import RuleCalls
from whyserve.internal.v1.case_question_pb2 import CaseQuestion
from whyserve.models.inputs import Decoded
from whyserve.models.repository import Repository
from whyserve.v1 import dialogue_pb2 as pb


def _resolve(card: ModelCard, request: pb.FindCasesRequest) -> None:
    if not card.reference_rows:
        message = f"{card.ref} has no reference data to take examples from; add it again with --data"
        raise FailedPrecondition("NO_REFERENCE_DATA", message)
    for field, allowed in (("kind", KINDS), ("by", SIMILARITIES[card.modality])):
        setattr(request, field, given := getattr(request, field) or allowed[0])
        if given not in allowed:
            problem = f"{field}: {card.ref} has no {quote(given)}; {choices(given, allowed)}"
            raise InvalidArgument("INVALID_PARAMETER", problem, field)
    if request.by == "attributions":
        choose(card, "", {}, card.outputs[0].name)
    if request.target:
        request.target = case_labels(card)[find_label(case_labels(card), request.target, "target")]
    request.count = request.count or (1 if request.kind in MISSES else 3)
    limits.require_at_most(request.count, limits.CASES, "cases", "ask for fewer", "count")


class CaseCall(Call):
    """Making one waits on the store."""

    def __init__(self, repository: Repository, learned: RuleCalls, request: pb.FindCasesRequest) -> None:
        card, question = repository.open(request.model).card, CaseQuestion(request=request)
        _resolve(card, asked := question.request)
        self._params: dict[str, Any] = {"kind": asked.kind, "by": asked.by, "count": asked.count}
        question.names.update(learned.names(card))
        if asked.by == "rules":
            question.rules = learned.definition(card)
        elif asked.by == "concepts":
            question.concepts.extend(learned.vocabulary(card))
        elif card.image and asked.kind in MISSES:
            question.concepts.extend(learned.any_vocabulary(card))  # to say what tells the two apart
        row = as_row(question.SerializeToString())
        super().__init__(card, Task.of(card, DIALOGUE, method=CASES), Decoded(row, {}), 0)

    def respond(self, records: np.ndarray, engine: str) -> pb.FindCasesResponse:
        response = pb.FindCasesResponse.FromString(records.tobytes())
        made = response.provenance
        made.model, made.digest, made.method, made.engine_version = self.card.ref, self.card.digest, CASES, engine
        made.scale = self.card.score_scale
        made.params.update(self._params)
        return response
