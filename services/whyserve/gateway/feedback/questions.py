"""What the gateway asks of the feedback service's replicas."""

import numpy as np

from whyserve.core.card import ModelCard
from whyserve.core.errors import FailedPrecondition
from whyserve.core.task import FEEDBACK, Task
from whyserve.core.tensors import as_row
from whyserve.gateway.calls import Call
from whyserve.internal.v1.feedback_job_pb2 import FeedbackJob
from whyserve.models.inputs import Decoded
from whyserve.models.repository import Repository

ASK_THE_SERVICE = "AskTheFeedbackService"
"""It is no part of the API."""


def require_classifier(card: ModelCard, images: bool, data: bool = True) -> None:
    """Of a table or, with `images`, a torch network of those. With `data` it needs reference data."""
    takes = card.modality == "table" or (images and card.image and card.family == "torch")
    if card.task == "regression" or not takes:
        wanted = "a classifier of tables" + ", or a torch one of images" * images
        raise FailedPrecondition("UNSUPPORTED_METHOD", f"model: that needs {wanted}, and {card.ref} is none", "model")
    if data and not card.reference_rows:
        message = f"model: {card.ref} has no reference data; add it again with --data"
        raise FailedPrecondition("NO_REFERENCE_DATA", message, "model")


class FeedbackCall(Call):
    def __init__(self, repository: Repository, question: FeedbackJob) -> None:
        card = repository.open(getattr(question, kind := str(question.WhichOneof("request"))).model).card
        row = as_row(question.SerializeToString())
        super().__init__(card, Task.of(card, FEEDBACK, method=kind), Decoded(row, {}), 0)

    def respond(self, records: np.ndarray, engine: str) -> bytes:
        return records.tobytes()
