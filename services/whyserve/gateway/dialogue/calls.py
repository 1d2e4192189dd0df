"""The calls that start, go on with, give and erase dialogues. They wait on the store, and on the calls they make."""

import time
from functools import partial
from typing import Any

from whyserve.core import limits
from whyserve.core.errors import FailedPrecondition, InvalidArgument
from whyserve.gateway.dialogue.conversation import answer, require_sense, take_turn
from whyserve.gateway.dialogue.topic import Topic
from whyserve.gateway.scope import Scope
from whyserve.store.dialogues import Dialogues
from whyserve.v1 import common_pb2
from whyserve.v1 import dialogue_pb2 as pb


class DialogueCalls:
    def __init__(self, scope: Scope) -> None:
        self._repository, self._store, self._visit, self._checked = (
            scope.repository,
            scope.store,
            scope.visit,
            scope.call,
        )

    @property
    def _dialogues(self) -> Dialogues:
        return Dialogues(self._store, self._visit.origin)

    def _open(self, dialogue_id: str) -> Any:
        """What is asked in a dialogue is about the people whom it was started about."""
        row = self._dialogues.open(dialogue_id)
        self._visit.caller.require_model(row.model)
        self._visit.subject_hashes = list({*self._visit.subject_hashes, *self._dialogues.subjects_of(row)})
        return row

    def start(self, request: pb.StartDialogueRequest) -> pb.StartDialogueResponse:
        limits.require_at_most(request.inputs.ByteSize(), limits.DIALOGUE_BYTES, "bytes", "send one smaller input")
        require_sense(question := pb.Question(kind="prediction", register=request.register or "plain"))
        card = self._repository.open(request.model).card
        topic = Topic(card, request.inputs, self._checked, time.time())
        if (count := topic.prediction.scores.shape[0]) != 1:
            raise InvalidArgument("MALFORMED_INPUTS", f"inputs: a dialogue is about one input; got {count:,}", "inputs")
        first = answer(topic, pb.Turn(question=question))
        new = self._dialogues.start(request, card.ref, card.digest, first)
        return pb.StartDialogueResponse(dialogue=pb.Dialogue(id=new, model=card.ref, turns=[first]))

    def ask(self, request: pb.AskRequest) -> pb.AskResponse:
        row = self._open(request.id)
        dialogues, card = self._dialogues, self._repository.open(row.model).card
        if card.digest != row.digest:
            raise FailedPrecondition("MODEL_REPLACED", f"{row.model} is another model now; start a new dialogue")
        if turn := dialogues.repeated(row, request.idempotency_key):
            return pb.AskResponse(turn=self._as_allowed(turn))
        inputs = common_pb2.Inputs.FromString(row.inputs)
        topic = Topic(card, inputs, self._checked, row.received, partial(dialogues.transcript, row))
        turn = take_turn(topic, request, dialogues.turn(row), partial(dialogues.turn, row))
        return pb.AskResponse(turn=dialogues.add(row, turn, request.idempotency_key))

    def _as_allowed(self, turn: pb.Turn) -> pb.Turn:
        if turn.shows_examples and "cases" not in self._visit.caller.roles:
            turn.text = "This answer shows reference examples, which needs the role cases."
            del turn.figures[:]
        return turn

    def get(self, request: pb.GetDialogueRequest) -> pb.GetDialogueResponse:
        row = self._open(request.id)
        inputs, turns = common_pb2.Inputs.FromString(row.inputs), map(self._as_allowed, self._dialogues.transcript(row))
        return pb.GetDialogueResponse(dialogue=pb.Dialogue(id=row.id, model=row.model, inputs=inputs, turns=turns))

    def delete(self, request: pb.DeleteDialogueRequest) -> pb.DeleteDialogueResponse:
        self._dialogues.delete(request.id)
        return pb.DeleteDialogueResponse()
