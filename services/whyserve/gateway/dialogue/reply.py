"""An answer while it is written."""

from dataclasses import dataclass

from whyserve.v1 import dialogue_pb2 as pb


@dataclass(frozen=True)
class Reply:
    turn: pb.Turn

    @property
    def question(self) -> pb.Question:
        return self.turn.question

    @property
    def expert(self) -> bool:
        return self.question.register == "expert"

    def amount(self, at_first: int) -> int:
        """Each "more" doubles it."""
        return at_first << self.question.detail

    def say(self, sentences: str) -> None:
        self.turn.text = f"{self.turn.text} {sentences}".strip()

    def show(self, figure: pb.Figure) -> None:
        self.turn.figures.append(figure)

    def offer(self, *questions: str) -> None:
        self.turn.follow_ups.extend(one for one in dict.fromkeys(questions) if one not in self.turn.follow_ups)
