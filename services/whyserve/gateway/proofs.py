"""Calls that the surrogate service answers. It reads their inputs itself, since a proof has no fixed size."""

import numpy as np

from whyserve.core.card import ModelCard
from whyserve.core.rules import METHOD
from whyserve.core.task import Task
from whyserve.core.tensors import as_row, pack
from whyserve.core.work import Work
from whyserve.gateway.calls import Call, PredictCall
from whyserve.internal.v1.rule_job_pb2 import RuleQuestion
from whyserve.models.inputs import Decoded
from whyserve.models.repository import Repository
from whyserve.v1 import inference_pb2
from whyserve.v1 import surrogate_pb2 as pb


class ProofCall(Call):
    def __init__(self, card: ModelCard, question: RuleQuestion) -> None:
        task = Task.of(card, "surrogate", media=bool(card.image), method=METHOD)
        super().__init__(card, task, Decoded(as_row(question.SerializeToString()), {}), 0)

    def respond(self, records: np.ndarray, engine: str) -> pb.ExplainRulesResponse:
        response = pb.ExplainRulesResponse.FromString(records.tobytes())
        made = response.provenance
        made.model, made.digest, made.method, made.engine_version = self.card.ref, self.card.digest, METHOD, engine
        return response

    def predictions(self, records: np.ndarray) -> inference_pb2.PredictResponse:
        """A program's."""
        proved, card = self.respond(records, ""), self.card
        response = inference_pb2.PredictResponse(
            model=card.ref, digest=card.digest, classes=card.labels, scale=card.score_scale, errors=proved.errors
        )
        pack(np.array([one.probabilities or [np.nan] * 2 for one in proved.explanations]), response.scores)
        response.label_indices.extend(card.labels.index(one.label) if one.label else -1 for one in proved.explanations)
        return response


def prediction(repository: Repository, request: inference_pb2.PredictRequest, work: Work) -> PredictCall | ProofCall:
    version = repository.open(request.model)
    if version.card.modality != "facts":
        return PredictCall(version, request, work)
    return ProofCall(
        version.card, RuleQuestion(request=pb.ExplainRulesRequest(inputs=request.inputs), labels_only=True)
    )
