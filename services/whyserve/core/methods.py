"""The explanation methods and their parameters.

Validation, the CLI's options, the catalogue and the cache key all follow from these
declarations. The gateway imports them, so engines are named here and not imported.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, field_validator

from whyserve.core import limits
from whyserve.core.columns import Frozen
from whyserve.core.errors import FailedPrecondition, InvalidArgument, choices, describe_invalid, quote

if TYPE_CHECKING:
    from whyserve.core.card import ModelCard

LIME_SAMPLES = 5_000
ENUMERATED_FEATURES = 12
# Evaluations over all background rows, sized to stay under the error of shap's KernelExplainer. That is
# lowest just past the sizes that it enumerates, and does not fall with the background's size as ours does.
_SHAP_EVALUATIONS = 54_000
_NEARLY_ENUMERATED = {13: 200_000, 14: 111_000, 15: 100_000, 16: 76_000, 17: 70_000, 18: 65_000}
TOLERANCE_GROWTH = 128  # how far past the usual samples a tolerance may go by default


class Params(Frozen):
    """What every method takes."""

    samples: Annotated[int, Field(ge=8, le=limits.SAMPLES)] | None = Field(
        None,
        description="Perturbed inputs (for shap, per background row). With a tolerance, the most to spend.",
    )
    tolerance: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = Field(
        None, description="Sample until no standard error is larger than this, in the output's unit."
    )
    engine: Literal["tuned", "reference"] = Field(
        "tuned", description="'reference' runs the upstream library in place of whyserve's own engine."
    )

    @field_validator("*", mode="before")
    @classmethod
    def _no_booleans(cls, value: object) -> object:
        if isinstance(value, bool):
            raise ValueError("it is not a switch")
        return value

    def usual_samples(self, card: "ModelCard") -> int:
        raise NotImplementedError

    def resolve(self, card: "ModelCard", output: str) -> Self:
        """Checks the parameters against a model, and fills in the defaults that depend on it."""
        if not card.reference_rows:
            way_out = ", or pass perturbation='path'" if card.exact_trees else ""
            raise FailedPrecondition(
                "NO_REFERENCE_DATA",
                f"{card.ref} has no reference data to compare an input with; add it again with --data{way_out}",
            )
        if self.tolerance and self.engine == "reference":
            raise _conflict("tolerance", "the reference engines give no standard errors; leave it out")
        usual = self.usual_samples(card) * (TOLERANCE_GROWTH if self.tolerance else 1)
        return self.model_copy(update={"samples": self.samples or min(usual, limits.SAMPLES)})


class ShapParams(Params):
    perturbation: Literal["interventional", "path"] = Field(
        "interventional",
        description="'path' weighs a tree's branches by its training rows, not the background.",
    )

    def usual_samples(self, card: "ModelCard") -> int:
        features = len(card.features)
        if self.engine == "reference":
            return 2 * features + 2048
        if features <= ENUMERATED_FEATURES:
            return max(2**features, 8)
        evaluations = _NEARLY_ENUMERATED.get(features, _SHAP_EVALUATIONS)
        return max(4 * features, evaluations // card.background_rows)

    def resolve(self, card: "ModelCard", output: str) -> Self:
        additive = output == card.outputs[0].name
        if self.perturbation == "path" and not (card.exact_trees and additive):
            needs = f"explains output={card.outputs[0].name!r}" if card.exact_trees else "needs a tree ensemble"
            raise _conflict("perturbation", f"'path' {needs}; use 'interventional'")
        if self.perturbation == "path":
            return self.model_copy(update={"samples": None, "tolerance": None})
        return super().resolve(card, output)


class LimeParams(Params):
    kernel_width: Annotated[float, Field(ge=0.01, le=1e6)] | None = Field(
        None, description="How far a sample may be from the input and still count. Default: 0.75 √columns."
    )

    def usual_samples(self, card: "ModelCard") -> int:
        return LIME_SAMPLES

    def resolve(self, card: "ModelCard", output: str) -> Self:
        width = self.kernel_width or 0.75 * len(card.columns) ** 0.5
        return super().resolve(card, output).model_copy(update={"kernel_width": width})


@dataclass(frozen=True)
class Method:
    name: str
    summary: str
    params: type[Params]
    engine: str
    """A module with an `explain(model, question, params, work)` generator."""

    def parse(self, given: Mapping[str, Any]) -> Params:
        try:
            return self.params.model_validate(given)
        except ValidationError as error:
            field, problem = describe_invalid(error, self.params.model_fields)
            reason = "INVALID_PARAMETER" if field in self.params.model_fields else "UNKNOWN_PARAMETER"
            raise InvalidArgument(reason, f"{self.name} parameter {problem}", f"params.{field}") from None


METHODS = {
    method.name: method
    for method in (
        Method("shap", "Shapley values of the raw columns.", ShapParams, "whyserve.attribution.shap"),
        Method(
            "lime",
            "The weights of a local linear model over quartiles.",
            LimeParams,
            "whyserve.attribution.lime",
        ),
    )
}


def choose(card: "ModelCard", name: str, given: Mapping[str, Any], output: str) -> tuple[Method, Params]:
    """The method that was asked for, or else the best for the model, with its resolved parameters."""
    if not name:
        name = "shap"
        if card.exact_trees and not card.reference_rows:
            given = {"perturbation": "path", **given}
    if name not in METHODS:
        raise InvalidArgument(
            "UNKNOWN_METHOD", f"method: {quote(name)} is unknown; {choices(name, list(METHODS))}", "method"
        )
    return METHODS[name], METHODS[name].parse(given).resolve(card, output)


def _conflict(name: str, problem: str) -> InvalidArgument:
    return InvalidArgument("INVALID_PARAMETER", f"parameter {name}: {problem}", f"params.{name}")
