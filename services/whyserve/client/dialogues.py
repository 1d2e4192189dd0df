"""A dialogue and its answers. dialogue.proto describes their fields."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from numbers import Real
from typing import Any

from whyserve.client.jobs import Exchange, Line
from whyserve.client.requests import CardSource, pack_inputs
from whyserve.client.results import File, from_message, plain
from whyserve.client.rules import Proof
from whyserve.core.errors import InvalidArgument
from whyserve.v1 import dialogue_pb2 as pb


def start_request(model: object, one_input: Any, card: CardSource, register: str) -> pb.StartDialogueRequest:
    request = pb.StartDialogueRequest(model=str(model), register=str(register), idempotency_key=uuid.uuid4().hex)
    pack_inputs(one_input, request.inputs, card)
    return request


def _change(column: object, value: Any) -> pb.Change:
    if isinstance(value := plain(value), Real):
        return pb.Change(column=str(column), number=float(value))
    return pb.Change(column=str(column), category=None if value is None else str(value))


def _typed(changes: Mapping[str, Any] = {}, label: object = "", fixed: Any = (), **fields: Any) -> pb.Question:
    listed = [_change(column, value) for column, value in changes.items()]
    return pb.Question(changes=listed, label=str(label), fixed=[fixed] if isinstance(fixed, str) else fixed, **fields)


@dataclass(frozen=True)
class Figure:
    kind: str
    title: str
    labels: list[str]
    values: list[float]
    std_errors: list[float]
    rows: list[list[str]]
    marked: list[int]
    """The positions of the rows that the answer is about."""
    pictures: list[bytes] = field(repr=False)
    proof: Proof | None
    step: list[int]

    @staticmethod
    def read(message: pb.Figure) -> Figure:
        rows, marked = [list(row.cells) for row in message.rows], [at for at, r in enumerate(message.rows) if r.marked]
        proof = Proof.read(message.proof) if message.HasField("proof") else None
        return from_message(Figure, message, rows=rows, marked=marked, proof=proof)

    @property
    def proof_lines(self) -> list[tuple[str, bool]]:
        """Each step indented under the one that it supports, and whether the answer is about it."""

        def below(node: Proof, path: list[int]) -> list[tuple[str, bool]]:
            number = f"{path[-1] + 1}. " if path else ""
            lines = [line for at, one in enumerate(node.because) for line in below(one, [*path, at])]
            return [("    " * len(path) + number + node.text, path == self.step), *lines]

        return below(self.proof, []) if self.proof else []

    def plot(self, file: File = None) -> Any:
        """As a matplotlib figure, also saved if `file` is given."""
        return import_module("whyserve.client.dialogue_plots").draw([self], file)


@dataclass(frozen=True)
class Answer:
    """`kind` is that of the question as it was understood, or None."""

    number: int
    asked: str
    kind: str | None
    text: str
    figures: list[Figure] = field(repr=False)
    follow_ups: list[str]
    answered: bool
    job_id: str | None
    verdict: str | None

    @staticmethod
    def read(turn: pb.Turn) -> Answer:
        optional = {"kind": turn.question.kind, "job_id": turn.job_id, "verdict": turn.verdict}
        figures = list(map(Figure.read, turn.figures))
        return from_message(Answer, turn, figures=figures, **{name: one or None for name, one in optional.items()})

    def __str__(self) -> str:
        return self.text


class Dialogue:
    """`answers` are those that this object has seen, the oldest first. The asyncio client's methods are awaited."""

    def __init__(self, line: Line, message: pb.Dialogue) -> None:
        self._line, self.id, self.model = line, message.id, message.model
        self.answers = list(map(Answer.read, message.turns))

    def ask(self, text: str | None = None, **question: Any) -> Answer:
        """In English, or by the keywords of a typed question, such as `kind="what_if", changes={"age": 40}`."""

        def exchange() -> Exchange[Answer]:
            if (text is None) == (not question):
                raise InvalidArgument("INVALID_PARAMETER", "give either a text, or a kind with its keywords", "text")
            try:
                asked: dict[str, Any] = {"question": _typed(**question)} if question else {"text": text}
                request = pb.AskRequest(id=self.id, idempotency_key=uuid.uuid4().hex, **asked)
            except (AttributeError, TypeError, ValueError) as error:
                raise InvalidArgument("INVALID_PARAMETER", f"question: {error}", "question") from None
            self.answers.append(answer := Answer.read((yield "Ask", request).turn))
            return answer

        return self._line.run(exchange())

    def delete(self) -> None:
        """Erases it, with its input."""

        def exchange() -> Exchange[None]:
            yield "DeleteDialogue", pb.DeleteDialogueRequest(id=self.id)

        return self._line.run(exchange())

    def __repr__(self) -> str:
        return f"<Dialogue {self.id} about an input of {self.model}>"
