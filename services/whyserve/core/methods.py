"""The explanation methods, and which of them a model supports.

Validation, the CLI's options, the catalogue and the cache key all follow from these
declarations. The gateway imports them, so engines are named here and not imported.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from whyserve.core import defaults
from whyserve.core import params as declared
from whyserve.core.errors import FailedPrecondition, InvalidArgument, choices, describe_invalid, quote
from whyserve.core.params import Params

if TYPE_CHECKING:
    from whyserve.core.card import ModelCard


@dataclass(frozen=True)
class Method:
    name: str
    summary: str
    params: type[Params]
    engine: str
    """A module, from `attribution`, with `explain(model, question, params, work)`: a generator, if it has steps."""
    table_engine: str = ""
    """The one for tables, if that is another."""
    needs_gradients: bool = False
    adds_up: bool = False
    """Whether the values are shares of the output, in its unit."""
    slopes: bool = False
    """Whether they say how sensitive the output is, and not what speaks for it."""
    planes: int = 1
    """The maps in an image's record: the values, their standard errors, and the superpixels."""

    @property
    def of_tables(self) -> bool:
        return issubclass(self.params, declared.TableParams)

    def parse(self, given: Mapping[str, Any]) -> Params:
        try:
            return self.params.model_validate(given)
        except ValidationError as error:
            field, problem = describe_invalid(error, self.params.model_fields)
            field = field.partition(".")[0]
            reason = "INVALID_PARAMETER" if field in self.params.model_fields else "UNKNOWN_PARAMETER"
            raise InvalidArgument(reason, f"{self.name} parameter {problem}", f"params.{field}") from None


def _by_gradients(name: str, summary: str, params: type[Params], **more: Any) -> Method:
    return Method(name, summary, params, f".gradients.{name}", needs_gradients=True, **more)


def _listed_in(variable: str) -> list[str]:
    return os.environ.get(variable, "").replace(",", " ").split()


def _added(module_name: str) -> Method:
    """An operator's own, as docs/extending.md describes it."""
    module, name = import_module(module_name), module_name.rpartition(".")[2]
    params = getattr(module, "Params", declared.TableParams)
    return Method(name, module.__doc__ or "", params, module_name, adds_up=getattr(module, "ADDS_UP", False))


ADDED = tuple(map(_added, _listed_in(defaults.EXPLAINERS_VARIABLE)))
METHODS = {
    method.name: method
    for method in (
        Method(
            "shap",
            "Shapley values of the raw columns, superpixels or words.",
            declared.ShapParams,
            ".parts.shap",
            ".shap",
            adds_up=True,
            planes=3,
        ),
        Method(
            "lime",
            "The weights of a local linear model over quartiles, superpixels or words.",
            declared.LimeParams,
            ".parts.lime",
            ".lime",
            adds_up=True,
            planes=3,
        ),
        Method(
            "occlusion",
            "How far the output falls when a column, patch or word is hidden.",
            declared.OcclusionParams,
            ".parts.occlusion",
            ".occlusion",
        ),
        Method(
            "anchors",
            "A rule on a row's columns that nearly always gives its label.",
            declared.AnchorParams,
            ".anchors",
        ),
        Method("ciu", "How far each column can move the output, and where the row stands.", declared.CiuParams, ".ciu"),
        _by_gradients("saliency", "The size of the gradient.", declared.SaliencyParams, slopes=True),
        _by_gradients(
            "smoothgrad", "Saliency averaged over noisy inputs.", declared.SmoothGradParams, slopes=True, planes=2
        ),
        _by_gradients(
            "guided_backprop", "The gradient, with only its positive part passing each ReLU.", Params, slopes=True
        ),
        _by_gradients(
            "integrated_gradients",
            "Gradients summed along the path from a baseline.",
            declared.IntegratedGradientsParams,
            adds_up=True,
        ),
        _by_gradients(
            "deeplift",
            "Differences from a baseline, passed back by the rescale rule.",
            declared.DeepLiftParams,
            adds_up=True,
        ),
        _by_gradients("gradcam", "A layer's feature maps, weighted by their mean gradients.", declared.GradCamParams),
        _by_gradients("lrp", "Layer-wise relevance propagation.", declared.LrpParams, adds_up=True),
        *ADDED,
    )
}
GRADIENT_METHODS = tuple(name for name, method in METHODS.items() if method.needs_gradients)
LAYER_RANKING = Method("layers", "Each layer's Grad-CAM, summed.", Params, ".gradients.layer_ranking")
"""Runs as a method does, but answers RankLayers with one value a layer."""


def described(name: str) -> Method:
    """A server may have methods that its client does not."""
    return METHODS.get(name) or Method(name, "", Params, "")


def switched_off() -> frozenset[str]:
    """The methods that the operator does not offer."""
    names = frozenset(map(str.lower, _listed_in(defaults.DISABLED_METHODS_VARIABLE)))
    for name in names - METHODS.keys():
        problem = f"there is no method {quote(name)} to switch off; {choices(name, list(METHODS))}"
        raise InvalidArgument("INVALID_SETTING", problem)
    return names


def supported(card: ModelCard) -> tuple[str, ...]:
    """The methods that work on a model."""
    refused = switched_off() | card.refusals.keys()
    if card.modality == "table" and not card.reference_rows:
        refused |= {"lime", "smoothgrad"} | (set() if card.exact_trees else {"shap"})
        refused |= {name for name, method in METHODS.items() if method.of_tables}
    return tuple(name for name in METHODS if name not in refused)


def _best(card: ModelCard) -> str:
    preferred = {
        "table": ["shap", "lime"],
        "image": ["gradcam"] * bool(card.default_layer) + ["integrated_gradients", "occlusion"],
        "text": ["integrated_gradients", "shap"],
        "facts": ["shap"],
    }[card.modality]
    refused = switched_off() | card.refusals.keys()
    return next((name for name in (*preferred, *METHODS) if name not in refused), preferred[0])


def require_supported(card: ModelCard, name: str) -> None:
    if name not in METHODS:
        raise InvalidArgument(
            "UNKNOWN_METHOD", f"method: {quote(name)} is unknown; {choices(name, list(METHODS))}", "method"
        )
    others = f"these would work: {', '.join(supported(card)) or 'none'}"
    if name in switched_off():
        raise FailedPrecondition("METHOD_DISABLED", f"method: the operator has switched {name} off; {others}", "method")
    if name in card.refusals:
        message = f"method: {name} cannot explain {card.ref}: {card.refusals[name]}; {others}"
        raise InvalidArgument("UNSUPPORTED_METHOD", message, "method")


def choose(card: ModelCard, name: str, given: Mapping[str, Any], output: str) -> tuple[Method, Params]:
    """The method that was asked for, or else the best for the model, with its resolved parameters."""
    if not name:
        name = _best(card)
        if name == "shap" and card.exact_trees and not card.reference_rows:
            given = {"perturbation": "path", **given}
    require_supported(card, name)
    return METHODS[name], METHODS[name].parse(given).resolve(card, output)
