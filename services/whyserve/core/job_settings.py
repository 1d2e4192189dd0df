"""The settings of jobs. The command line makes its options from them, so they need neither numpy nor the stubs."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationError

from whyserve.core import limits
from whyserve.core.columns import Frozen
from whyserve.core.errors import InvalidArgument, describe_invalid

if TYPE_CHECKING:
    from whyserve.core.card import ModelCard

Epochs = Annotated[int | None, Field(ge=1, le=1000, description="Passes over the data.  [default: by its size]")]


class Settings(Frozen):
    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            field, problem = describe_invalid(error, cls.model_fields)
            raise InvalidArgument("INVALID_PARAMETER", f"setting {problem}", f"settings.{field}") from None


class DiscoverySettings(Settings):
    top: Annotated[int, Field(ge=1, le=100, description="Concepts to keep for each class.")] = 8
    crops: Annotated[int, Field(ge=1, le=16, description="Examples to show of each concept.")] = 6
    merge: Annotated[
        float, Field(gt=0, le=1, description="Merge channels whose maps correlate this well. 1 merges none.")
    ] = 0.7


class AblationSettings(Settings):
    top: Annotated[int | None, Field(ge=1, le=1000, description="With no concept named, suppress this many.")] = None
    draws: Annotated[int, Field(ge=1, le=200, description="Random sets to compare with.")] = 20


class SearchSettings(Settings):
    max_rules: Annotated[int | None, Field(ge=1, le=limits.RULES, description="The most rules.")] = None
    max_literals: Annotated[
        int | None, Field(ge=1, le=limits.RULE_LITERALS, description="The most in a rule's body.")
    ] = None
    negation: Annotated[bool | None, Field(description="Whether a literal may be negated.")] = None
    effort: Annotated[float, Field(gt=0, le=1000, description="Search this many times as long.")] = 1.0
    seconds: Annotated[float, Field(gt=0, le=86_400, description="Then give the best rules so far.")] = 120.0


class ProgramSettings(SearchSettings):
    constants: Annotated[bool | None, Field(description="Whether a literal may hold a constant.")] = None
    thresholds: Annotated[bool | None, Field(description="Whether a number may be compared with a threshold.")] = None
    noisy: Annotated[bool | None, Field(description="Whether some labels may be wrong.")] = None


class SurrogateSettings(SearchSettings):
    held_out: Annotated[float, Field(ge=0.05, le=0.9, description="The share of the inputs that judges the rules.")] = (
        0.25
    )
    resamples: Annotated[int, Field(ge=0, le=50, description="Learn again on so many, to measure stability.")] = 4
    cut: Annotated[
        float | None, Field(allow_inf_nan=False, description="Parts a regressor's high from its low values.")
    ] = None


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
