"""The settings of training under feedback, and with rules."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field

from whyserve.core.card import ModelCard
from whyserve.core.concepts import Settings
from whyserve.core.errors import InvalidArgument

KINDS = "label", "ignore", "matters", "rule"
Epochs = Annotated[int | None, Field(ge=1, le=1000, description="Passes over the data.  [default: by its size]")]


def _listed(given: object) -> object:
    return given.replace(",", " ").split() if isinstance(given, str) else given


class FeedbackSettings(Settings):
    guidance: Annotated[
        tuple[Literal["suppression", "augmentation", "penalty"], ...] | None,
        BeforeValidator(_listed),
        Field(min_length=1, description="How to ignore: suppression, augmentation or penalty, with commas between."),
    ] = None
    epochs: Epochs = None
    rate: Annotated[float, Field(gt=0, le=1, description="The largest step, as a share of a layer's weights.")] = 0.02

    def with_usual(self, card: ModelCard) -> Self:
        if card.image and "suppression" in (self.guidance or ()):
            message = "setting guidance: suppression is for a table's columns; choose augmentation or penalty"
            raise InvalidArgument("INVALID_PARAMETER", message, "settings.guidance")
        usual = "augmentation" if card.image else "suppression"
        return self.model_copy(update={"guidance": self.guidance or (usual,)})


class KnowledgeSettings(Settings):
    injector: Annotated[
        Literal["kins", "kill"], Field(description="kins wires rules in; kill makes them a penalty.")
    ] = "kins"
    learn_trust: Annotated[bool | None, Field(description="Whether the data says how far to trust each rule.")] = None
    tree_leaves: Annotated[int, Field(ge=0, le=64, description="Without rules, take so many from a decision tree.")] = 8
    epochs: Epochs = None
    held_out: Annotated[float, Field(ge=0.05, le=0.9, description="The share of the rows that judges it.")] = 0.15
