"""Each method's parameters: their limits, and the defaults that depend on the model."""

import json
import math
from itertools import accumulate
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, field_validator

from whyserve.core import limits
from whyserve.core.columns import Frozen
from whyserve.core.errors import FailedPrecondition, InvalidArgument, choices, quote

if TYPE_CHECKING:
    from whyserve.core.card import Modality, ModelCard

LIME_SAMPLES = 5_000
PART_SAMPLES = 1_000  # over superpixels or words
_LIME_PICTURE_SAMPLES = 720  # in opposite pairs, these stay under the error of the lime package's 1,000
ENUMERATED_FEATURES = 12
# Evaluations over all background rows, sized to stay under the error of shap's KernelExplainer. That is
# lowest just past the sizes that it enumerates, and does not fall with the background's size as ours does.
_SHAP_EVALUATIONS = 54_000
_NEARLY_ENUMERATED = {13: 200_000, 14: 111_000, 15: 100_000, 16: 76_000, 17: 70_000, 18: 65_000}
TOLERANCE_GROWTH = 128  # how far past the usual samples a tolerance may go by default
_LISTED_CHARACTERS = 700  # of layers' names in a message, which gRPC bounds
GIVEN = "given"
"""The baseline that the request brings as an input. It travels in the second half of each row."""
_SAMPLES = "Perturbed inputs (for shap on a table, per background row). With a tolerance, the most to spend."
_COLOURS = ("zero", "black", "white", "mean", "blur")
_FILLERS = ("mask", "pad", "unk")
BASELINES = (*_COLOURS, *_FILLERS, "remove", "background", GIVEN)

Rule = Literal["epsilon", "zplus", "alpha2_beta1", "gamma", "flat", "box"]
COMPOSITES: dict[str, tuple[Rule | None, Rule, Rule]] = {
    "epsilon_plus_flat": ("flat", "zplus", "epsilon"),
    "epsilon_plus": (None, "zplus", "epsilon"),
    "epsilon_gamma_box": ("box", "gamma", "epsilon"),
    "epsilon_alpha2_beta1": (None, "alpha2_beta1", "epsilon"),
    "epsilon_alpha2_beta1_flat": ("flat", "alpha2_beta1", "epsilon"),
    "epsilon": (None, "epsilon", "epsilon"),
}
"""The rules of the first layer, the convolutions and the dense layers."""


def _as_list(value: object) -> object:
    """One number is a list of one, and a command line writes a list as "16,32"."""
    value = json.loads(f"[{value.strip('[]')}]") if isinstance(value, str) else value
    return value if isinstance(value, list | tuple) else [value]


Number = Annotated[float, Field(allow_inf_nan=False, ge=-1e30, le=1e30)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Lengths = Annotated[list[Annotated[int, Field(ge=1)]], BeforeValidator(_as_list), Field(min_length=1, max_length=2)]
Positions = Annotated[list[Annotated[int, Field(ge=0)]], BeforeValidator(_as_list), Field(min_length=1)]
Baseline = Annotated[Number | str | None, Field(union_mode="left_to_right")]


def _field(description: str, *modalities: Modality, default: Any = None) -> Any:
    """With `modalities`, only those kinds of model take the parameter."""
    return Field(
        default, description=description, json_schema_extra={"modalities": [*modalities]} if modalities else {}
    )


def _baseline(*modalities: Modality) -> Any:
    return _field("What stands for absence: a name such as zero, blur or mask, a number, or an input.", *modalities)


def conflict(name: str, problem: str) -> InvalidArgument:
    return InvalidArgument("INVALID_PARAMETER", f"parameter {name}: {problem}", f"params.{name}")


def _require_reference(card: ModelCard, way_out: str = "") -> None:
    if card.modality == "table" and not card.reference_rows:
        message = f"{card.ref} has no reference data to compare an input with; add it again with --data{way_out}"
        raise FailedPrecondition("NO_REFERENCE_DATA", message)


def _choose_baseline(card: ModelCard, given: float | str | None, names: tuple[str, ...]) -> float | str:
    """The first of `names` is the default."""
    if card.text:
        names = tuple(name for name in names if name not in _FILLERS or name in card.text.fillers)
    if card.image and not card.image.preprocessing:
        names = tuple(name for name in names if name not in ("black", "white"))
    chosen = names[0] if given is None else "zero" if given == 0 else given
    if chosen not in names and (card.text or (isinstance(chosen, str) and chosen != GIVEN)):
        raise conflict("baseline", f"{card.ref} has no baseline {quote(chosen)} here; {choices(str(chosen), names)}")
    if chosen in ("mean", "background"):
        _require_reference(card, ", or give another baseline")
    return chosen


def choose_layer(card: ModelCard, given: str | None, field: str = "params.layer") -> str:
    names = [layer.name for layer in reversed(card.layers)]
    if given is not None and given not in names:
        names.sort(key=lambda name: name.count("."))
        fitting = sum(length <= _LISTED_CHARACTERS for length in accumulate(len(name) + 4 for name in names))
        more = "; `whyserve model show` lists all" * (fitting < len(names))
        message = f"layer: {card.ref} has no layer {quote(given)}; {choices(given, names, fitting)}{more}"
        raise InvalidArgument("INVALID_PARAMETER", message, field)
    return given or card.default_layer or names[0]


class Params(Frozen):
    """What every method takes."""

    engine: Literal["tuned", "reference"] = _field(
        "'reference' runs the upstream library in place of whyserve's own engine.", default="tuned"
    )

    @field_validator("*", mode="before")
    @classmethod
    def _no_booleans(cls, value: object) -> object:
        if isinstance(value, bool):
            raise ValueError("it is not a switch")
        return value

    def _defaults(self, card: ModelCard, output: str) -> dict[str, Any]:
        """Checks the parameters against a model, and gives those that change."""
        return {}

    @classmethod
    def _foreign(cls, card: ModelCard) -> set[str]:
        extras: dict[str, Any] = {name: field.json_schema_extra for name, field in cls.model_fields.items()}
        return {name for name, extra in extras.items() if extra and card.modality not in extra["modalities"]}

    def resolve(self, card: ModelCard, output: str) -> Self:
        for name in self._foreign(card) & self.model_fields_set:
            raise conflict(name, f"it does not apply to {card.ref}, which is a {card.modality} model")
        return self.model_copy(update=self._defaults(card, output))

    def dump(self, card: ModelCard) -> dict[str, Any]:
        return self.model_dump(exclude=self._foreign(card))


class SampledParams(Params):
    samples: Annotated[int, Field(ge=8, le=limits.SAMPLES)] | None = _field(_SAMPLES)
    tolerance: Positive | None = _field(
        "Go on until no standard error, or the completeness gap, is larger than this, in the output's unit."
    )

    def usual_samples(self, card: ModelCard) -> int:
        raise NotImplementedError

    def _defaults(self, card: ModelCard, output: str) -> dict[str, Any]:
        _require_reference(card, ", or pass perturbation='path'" if card.exact_trees else "")
        if self.tolerance and self.engine == "reference":
            raise conflict("tolerance", "the reference engines give no standard errors; leave it out")
        usual = self.usual_samples(card) * (TOLERANCE_GROWTH if self.tolerance else 1)
        return {"samples": self.samples or min(usual, limits.SAMPLES)}


class PartParams(SampledParams):
    """For the methods that switch superpixels or words on and off."""

    segments: Annotated[int, Field(ge=2, le=limits.SEGMENTS)] = _field(
        "About how many superpixels to cut a picture into.", "image", default=50
    )
    baseline: Baseline = _baseline("image", "text")

    def _defaults(self, card: ModelCard, output: str) -> dict[str, Any]:
        found = super()._defaults(card, output)
        if card.modality != "table":
            names = ("mean", *(name for name in _COLOURS if name != "mean")) if card.image else ("remove", *_FILLERS)
            found["baseline"] = _choose_baseline(card, self.baseline, names)
        return found


class TableParams(Params):
    """Those of a method that works from a table's reference rows, and has no upstream library."""

    def _defaults(self, card: ModelCard, output: str) -> dict[str, Any]:
        _require_reference(card)
        if self.engine == "reference":
            raise conflict("engine", "this method has no reference engine")
        return {}


class AnchorParams(TableParams):
    precision: Annotated[float, Field(ge=0.5, le=0.999)] = _field(
        "What the rule's precision must reach, at 95% confidence.", default=0.95
    )
    samples: Annotated[int, Field(ge=8, le=limits.ANCHOR_SAMPLES)] = _field(_SAMPLES, default=1000)


class CiuParams(TableParams):
    steps: Annotated[int, Field(ge=2, le=limits.STEPS)] = _field(
        "Values that each number is tried at (default: 32).", default=32
    )


class ShapParams(PartParams):
    perturbation: Literal["interventional", "path"] = _field(
        "'path' weighs a tree's branches by its training rows, not the background.", "table", default="interventional"
    )

    def usual_samples(self, card: ModelCard) -> int:
        features = len(card.features)
        if card.modality != "table":
            return PART_SAMPLES
        if self.engine == "reference":
            return 2 * features + 2048
        if features <= ENUMERATED_FEATURES:
            return max(2**features, 8)
        evaluations = _NEARLY_ENUMERATED.get(features, _SHAP_EVALUATIONS)
        return max(4 * features, evaluations // card.background_rows)

    def _defaults(self, card: ModelCard, output: str) -> dict[str, Any]:
        additive = output == card.outputs[0].name
        if self.perturbation == "path" and not (card.exact_trees and additive):
            needs = f"explains output={card.outputs[0].name!r}" if card.exact_trees else "needs a tree ensemble"
            raise conflict("perturbation", f"'path' {needs}; use 'interventional'")
        return {"samples": None, "tolerance": None} if self.perturbation == "path" else super()._defaults(card, output)


class LimeParams(PartParams):
    kernel_width: Annotated[float, Field(ge=0.01, le=1e6)] | None = _field(
        "How far a sample may be from the input and still count. Default: 0.75 √columns, or else 0.25."
    )

    def usual_samples(self, card: ModelCard) -> int:
        if card.image and self.engine == "tuned":
            return _LIME_PICTURE_SAMPLES
        return LIME_SAMPLES if card.modality == "table" else PART_SAMPLES

    def _defaults(self, card: ModelCard, output: str) -> dict[str, Any]:
        usual = 0.75 * len(card.columns) ** 0.5 if card.modality == "table" else 0.25
        return super()._defaults(card, output) | {"kernel_width": self.kernel_width or usual}


class OcclusionParams(Params):
    window: Lengths | None = _field(
        "The hidden patch's side, or height and width (default: a seventh), or a count of words.", "image", "text"
    )
    stride: Lengths | None = _field("How far the window moves. Default: half of it.", "image", "text")
    baseline: Baseline = _baseline()

    def _defaults(self, card: ModelCard, output: str) -> dict[str, Any]:
        names = {"table": ("background", "zero"), "image": _COLOURS, "text": ("remove", *_FILLERS)}[card.modality]
        baseline = _choose_baseline(card, self.baseline, names)
        if self.engine == "reference" and not card.image:
            raise FailedPrecondition("UNSUPPORTED_ENGINE", "occlusion's reference is for images", "params.engine")
        if card.modality == "table":
            if baseline not in ("background", GIVEN) and any(column.kind == "text" for column in card.columns):
                raise conflict("baseline", "a number is no value of a text column; give a row, or 'background'")
            return {"baseline": baseline}
        sides = [card.image.height, card.image.width] if card.image else [limits.TOKENS]
        window = self.window or ([-(-side // 7) for side in sides] if card.image else [1])
        stride = self.stride or [max(1, length // 2) for length in window]
        if max(len(window), len(stride)) > len(sides):
            raise conflict("window", "a text's window and stride are one number each")
        window, stride = ((lengths * 2)[: len(sides)] for lengths in (window, stride))
        if any(length > side for length, side in zip(window, sides, strict=True)):
            raise conflict("window", f"it must fit in {sides}; got {window}")
        if any(step > length for step, length in zip(stride, window, strict=True)):
            raise conflict("stride", f"it must not exceed the window, {window}, or parts are left out; got {stride}")
        count = math.prod(1 - (length - side) // step for side, length, step in zip(sides, window, stride, strict=True))
        limits.require_at_most(count, limits.SAMPLES, "windows", "take a longer stride", "params.stride")
        return {"baseline": baseline, "window": window, "stride": stride}


def _sign(default: str) -> Any:
    return _field("'signed' keeps each value's sign, and so shows what speaks against the target.", default=default)


class SaliencyParams(Params):
    sign: Literal["absolute", "signed"] = _sign("absolute")


class SmoothGradParams(SampledParams, SaliencyParams):
    noise: Annotated[float, Field(gt=0, le=10)] = _field(
        "The noise's standard deviation, as a share of the input's range.", default=0.15
    )

    def usual_samples(self, card: ModelCard) -> int:
        return 50


class BaselineParams(Params):
    baseline: Baseline = _baseline()
    _NAMES: ClassVar = {"table": ("zero", "mean"), "image": _COLOURS, "text": ("zero", *_FILLERS)}

    def _defaults(self, card: ModelCard, output: str) -> dict[str, Any]:
        return {"baseline": _choose_baseline(card, self.baseline, self._NAMES[card.modality])}


class DeepLiftParams(BaselineParams):
    pooling: Literal["winner", "complete"] = _field(
        "Behind an activation, a max pool credits only its winner, as in captum. 'complete' leaves no gap there.",
        default="winner",
    )


class IntegratedGradientsParams(BaselineParams):
    USUAL_STEPS: ClassVar = 50
    steps: Annotated[int, Field(ge=2, le=limits.STEPS)] | None = _field(
        "Gauss-Legendre points on the path (default: 50). With a tolerance, the most to use."
    )
    tolerance: Positive | None = _field(str(SampledParams.model_fields["tolerance"].description))

    def _defaults(self, card: ModelCard, output: str) -> dict[str, Any]:
        if self.tolerance and self.engine == "reference":
            raise conflict("tolerance", "the reference engine takes a fixed number of steps; leave it out")
        steps = self.steps or self.USUAL_STEPS * (32 if self.tolerance else 1)
        return super()._defaults(card, output) | {"steps": steps}


class GradCamParams(Params):
    layer: str | None = _field("One of the model's layers; `whyserve model show` lists them.", "image")
    sign: Literal["positive", "signed"] = _sign("positive")

    def _defaults(self, card: ModelCard, output: str) -> dict[str, Any]:
        return {"layer": choose_layer(card, self.layer)}


class LrpParams(Params):
    composite: str | None = _field(f"Which rule each layer gets: {', '.join(COMPOSITES)}.")
    first_rule: Rule | None = _field("The first layer's rule, in place of the composite's.")
    conv_rule: Rule | None = _field("The convolutions' rule, in place of the composite's.")
    dense_rule: Rule | None = _field("The dense layers' rule, in place of the composite's.")
    epsilon: Annotated[float, Field(ge=1e-12, le=1e6)] = _field("The epsilon rule's stabiliser.", default=1e-6)
    gamma: Annotated[float, Field(ge=0, le=1e6)] = _field("How much more the gamma rule counts support.", default=0.25)
    low: Number | None = _field("The box rule's lowest input. Default: a black pixel's.")
    high: Number | None = _field("The box rule's highest input. Default: a white pixel's.")
    layer: str | None = _field(str(GradCamParams.model_fields["layer"].description), "image")
    channels: Positions | None = _field(
        "Keep only the relevance that flows through these channels of `layer`.", "image"
    )

    def _defaults(self, card: ModelCard, output: str) -> dict[str, Any]:
        if self.engine == "reference":
            raise FailedPrecondition("UNSUPPORTED_ENGINE", "lrp has no reference engine", "params.engine")
        if output != card.outputs[0].name:
            raise InvalidArgument("UNKNOWN_OUTPUT", f"output: lrp explains {card.outputs[0].name!r} only", "output")
        composite = self.composite or ("epsilon_plus_flat" if card.image else "epsilon")
        if composite not in COMPOSITES:
            raise conflict("composite", f"{quote(composite)} is unknown; {choices(composite, list(COMPOSITES))}")
        given = self.first_rule, self.conv_rule, self.dense_rule
        first, conv, dense = (rule or usual for rule, usual in zip(given, COMPOSITES[composite], strict=True))
        if "box" in (conv, dense):
            raise conflict("conv_rule" if conv == "box" else "dense_rule", "the box rule suits only the first layer")
        if first == "box" and None in (self.low, self.high) and not (card.image and card.image.preprocessing):
            raise conflict("low", f"{card.ref} does not tell its inputs' range; give low and high for the box rule")
        if self.low is not None and self.high is not None and self.low >= self.high:
            raise conflict("low", f"it must be under high, {self.high}; got {self.low}")
        found = {"composite": composite, "first_rule": first, "conv_rule": conv, "dense_rule": dense}
        if self.layer and not self.channels:
            raise conflict("channels", "name the channels of `layer` that the relevance must flow through")
        if not self.channels:
            return found
        if not card.layers:
            raise conflict("channels", f"{card.ref} has no convolutional layer")
        name = choose_layer(card, self.layer)
        count = next(layer.shape[0] for layer in card.layers if layer.name == name)
        if max(self.channels) >= count:
            raise conflict("channels", f"{name} has channels 0 to {count - 1}; got {max(self.channels)}")
        return found | {"layer": name, "channels": sorted(set(self.channels))}
