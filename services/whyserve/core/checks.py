"""The robustness checks and their settings. The gateway and the client import these declarations."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

from pydantic import Field, ValidationError

from whyserve.core import limits
from whyserve.core.columns import Frozen
from whyserve.core.errors import FailedPrecondition, InvalidArgument, choices, describe_invalid, quote
from whyserve.core.params import Positive

if TYPE_CHECKING:
    from whyserve.core.card import ModelCard

CAVEAT = "Consistency is necessary for trust. It does not prove an explanation right."
Status = Literal["passed", "failed", "undecided", "not_applicable", "skipped"]
STATUSES: tuple[Status, ...] = get_args(Status)


@dataclass(frozen=True)
class Check:
    name: str
    claim: str
    tolerance: str | float
    """The setting, or the number, that a sample's score is held against."""
    wants: Literal["low", "high"]
    kind: Literal["emr", "er", "probe"] = "probe"
    fails: str = ""
    """The criterion that a probe takes down with it."""

    @property
    def decides(self) -> bool:
        return self.kind != "probe" or bool(self.fails)

    def is_violated(self, score: float, tolerance: float) -> bool:
        return (score >= tolerance) == (self.wants == "low")


_SAME, _DISTINCT = "similar_explanation", "distinct_explanation"
CHECKS = {
    check.name: check
    for check in (
        Check("input_shift", "A shift that the model undoes changes nothing.", _DISTINCT, "low", fails="emr1"),
        Check("emr1", "Similar cases get similar explanations.", _SAME, "low", "emr"),
        Check("emr2", "Distinct cases get distinct explanations.", _DISTINCT, "high", "emr"),
        Check(
            "randomization",
            "Randomised weights change the explanation.",
            "changed_explanation",
            "high",
            fails="global_emr2",
        ),
        Check("global_emr1", "Similar models get similar explanations.", _SAME, "low", "emr"),
        Check("global_emr2", "Distinct models get distinct explanations.", _DISTINCT, "high", "emr"),
        Check("er1", "Two methods agree on one case.", "agreement", "low", "er"),
        Check("er2", "Two methods do not agree across distinct cases.", _DISTINCT, "high", "er"),
        Check("global_er1", "Two methods agree across similar models.", "agreement", "low", "er"),
        Check("global_er2", "Two methods do not agree across distinct models.", _DISTINCT, "high", "er"),
        Check("class_sensitivity", "Another class gets another explanation.", _DISTINCT, "high"),
        Check("adversarial", "A search finds no small change that moves only the explanation.", _SAME, "low"),
        Check("augmentation", "The explanation follows a harmless change of the input.", _SAME, "low"),
        Check("max_sensitivity", "Noise moves the explanation by less than half its size.", 0.5, "low"),
        Check("deletion", "Removing the top parts first moves the output faster than chance.", 0.05, "high"),
        Check("insertion", "Adding the top parts first restores the output faster than chance.", 0.05, "high"),
        Check("compactness", "Under half of the parts hold 80% of the explanation.", 0.5, "low"),
    )
}
"""In the order in which they run."""

REQUIRED = ("emr1", "emr2", "er1", "er2")
QUICK_CHECKS = ("input_shift", "emr1", "emr2")
QUICK_FIELDS = ("value", "low", "high", "threshold", "tolerance", "samples", "violations")
"""A quick check's record: for each check its status, by its place in `STATUSES`, and then these."""

_PREFERRED: dict[str, tuple[tuple[str, dict[str, Any]], ...]] = {
    "table": (("shap", {}), ("lime", {}), ("occlusion", {})),
    "image": (
        ("gradcam", {}),
        ("lrp", {}),
        ("integrated_gradients", {"baseline": "blur"}),
        ("occlusion", {"baseline": "mean"}),
        ("shap", {}),
    ),
    "text": (("occlusion", {}), ("integrated_gradients", {"baseline": "mask"}), ("shap", {}), ("lime", {})),
}
Count = Annotated[int, Field(ge=1, le=limits.CHECK_SAMPLES)]


class Settings(Frozen):
    """None stands for a default that follows from the model and its reference data."""

    metric: Literal["l2", "cosine", "rank", "top_k", "ssim"] = Field(
        "l2", description="How explanations are compared: l2, cosine, rank, top_k, or for images ssim."
    )
    top_k: Annotated[int, Field(ge=1)] | None = Field(None, description="The k of top_k. Default: a fifth.")
    rate: float = Field(0.1, gt=0, lt=1, description="λ: the share of violations that fails a criterion.")
    confidence: float = Field(0.95, ge=0.5, lt=1, description="Of each interval.")
    strict: bool = Field(False, description="Let a single violation fail a criterion.")
    samples: Count | None = Field(None, description="The most that one check draws. Default: 384, or 96 off tables.")
    min_samples: Count = Field(1, description="The fewest that one check draws, even if fewer would decide it.")
    similar_input: Annotated[Positive, Field(le=1)] | None = Field(
        None, description="ε for inputs, as a share of the distance between unrelated examples."
    )
    similar_output: Positive | None = Field(None, description="ε for outputs, in the output's unit.")
    distinct_output: Positive | None = Field(None, description="ε' for outputs, in the output's unit.")
    similar_model: Positive | None = Field(None, description="The divergence under which models are similar.")
    distinct_model: Positive | None = Field(None, description="The divergence over which models are distinct.")
    similar_explanation: Positive | None = Field(None, description="δ: explanations closer than this are similar.")
    distinct_explanation: Positive | None = Field(None, description="Δ: explanations this far apart are distinct.")
    changed_explanation: Positive | None = Field(None, description="How far random weights must move an explanation.")
    agreement: Positive | None = Field(None, description="Two methods closer than this agree.")
    magnitudes: bool = Field(False, description="Compare any two methods, by the sizes of their values.")
    perturbations: Annotated[int, Field(ge=1, le=1000)] = Field(
        12, description="For each input, in max_sensitivity and adversarial."
    )
    radius: Annotated[Positive, Field(le=1e6)] | None = Field(
        None,
        description="Of max_sensitivity's noise: in a column's standard deviations, or in the model's pixel values.",
    )

    @staticmethod
    def parse(given: Mapping[str, Any], card: ModelCard) -> Settings:
        try:
            settings = Settings.model_validate(given)
        except ValidationError as error:
            field, problem = describe_invalid(error, Settings.model_fields)
            raise bad_setting(field, problem) from None
        if settings.metric == "ssim" and not (card.image and min(card.image.shape[1:]) >= 7):
            raise bad_setting("metric", f"metric: ssim needs images of 7 pixels a side or more, unlike {card.ref}'s")
        if settings.min_samples > (settings.samples or limits.CHECK_SAMPLES):
            raise bad_setting("min_samples", f"min_samples: it must not exceed samples, {settings.samples}")
        return settings

    def tolerance(self, check: Check) -> float:
        return getattr(self, check.tolerance) if isinstance(check.tolerance, str) else check.tolerance


def bad_setting(field: str, problem: str) -> InvalidArgument:
    return InvalidArgument("INVALID_PARAMETER", f"robustness setting {problem}", f"settings.{field}")


def choose_checks(names: Iterable[str]) -> list[str]:
    """The checks that were asked for, and the EMR checks that an ER check builds on."""
    chosen = set(names) or set(CHECKS)
    for name in sorted(chosen - CHECKS.keys()):
        raise InvalidArgument(
            "UNKNOWN_CHECK", f"checks: {quote(name)} is unknown; {choices(name, list(CHECKS))}", "checks"
        )
    for name in [name for name in chosen if CHECKS[name].kind == "er"]:
        chosen |= {name[:-3] + "emr1", name[:-3] + "emr2"}
    return [name for name in CHECKS if name in chosen]


def default_methods(cards: Iterable[ModelCard]) -> dict[str, dict[str, Any]]:
    """Two with one goal that all the models support, and whose baselines move with the input."""
    first, *others = cards
    usable = set(first.methods).intersection(*(card.methods for card in others))
    usable -= set() if first.default_layer else {"gradcam"}
    if any(card.text and "mask" not in card.text.fillers for card in (first, *others)):
        usable -= {"integrated_gradients"}
    return dict([choice for choice in _PREFERRED.get(first.modality, ()) if choice[0] in usable][:2]) or {"": {}}


def require_examples(card: ModelCard) -> None:
    if card.modality == "table" and card.reference_rows < 2:
        message = (
            f"{card.ref} has no reference rows to tell similar inputs from distinct ones; add it again with --data"
        )
        raise FailedPrecondition("NO_REFERENCE_DATA", message)


def outcome(statuses: Iterable[str]) -> bool | None:
    """Of several checks together. One that does not apply has no say."""
    found = set(statuses) - {"not_applicable"}
    return False if "failed" in found else True if found == {"passed"} else None
