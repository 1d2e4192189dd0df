"""Estimators made of other estimators: calibration, voting, stacking, and several or transformed targets.

Each member is converted as if it stood alone and becomes a step of the encoder, so it may be a
pipeline or a booster.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn import calibration, compose, ensemble, multioutput, pipeline, preprocessing

from whyserve.models.encoder import FUNCTIONS
from whyserve.models.forest import Forest
from whyserve.models.heads import Linear, describe
from whyserve.models.importers.trace import Converted, Trace, Value, class_task
from whyserve.models.links import Link

Values = Sequence[Value]


@dataclass(frozen=True)
class Wrapper:
    model: Any
    trace: Trace
    values: Values
    convert: Callable[[Any, Values], Converted]

    def converted(self) -> Converted | None:
        """None if the model is none of these, or has an option that is not covered here."""
        handler = _HANDLERS.get(type(self.model))
        return handler(self) if handler else None

    def scores(self, member: Any, margins: bool = False) -> list[Value]:
        """A member's values or probabilities, or its margins. A binary member gives only its second class's."""
        return self.embed(self.convert(member, self.values), margins)

    def embed(self, member: Converted, margins: bool = False) -> list[Value]:
        name = "softmax" if member.task == "multiclass" and "softmax" in member.links else member.links[0]
        link = Link("margin", member.task) if margins else Link(name, member.task, member.slope)
        width = link.scores(member.head(np.zeros((1, len(member.features))))).shape[1]
        scores = self.trace.apply("member", member.features, width, head=describe(member.head), link=vars(link))
        return [replace(score, sparse=False) for score in scores[member.task == "binary" :]]

    def mean(self, parts: Sequence[Values], weights: Any = None) -> Converted:
        """The model whose scores are the weighted mean of its parts' scores."""
        shares = np.ones(len(parts)) if weights is None else np.array(weights, float)
        head = Linear(np.kron(shares[:, None] / shares.sum(), np.eye(len(parts[0]))), np.zeros(len(parts[0])))
        features, model = [value for part in parts for value in part], self.model
        if not hasattr(model, "classes_"):
            return Converted(features, head, "regression", ["identity"], model.predict)
        classes = model.classes_.tolist()
        return Converted(features, head, class_task(len(classes)), ["probability"], model.predict_proba, classes)


def _calibrated(wrapper: Wrapper) -> Converted | None:
    if wrapper.model.method not in ("sigmoid", "isotonic"):
        return None
    parts = []
    for fold in wrapper.model.calibrated_classifiers_:
        has_chances = hasattr(fold.estimator, "predict_proba")
        scores = wrapper.scores(fold.estimator, margins=not has_chances)
        if has_chances and wrapper.model.method == "sigmoid":
            last = fold.estimator[-1] if isinstance(fold.estimator, pipeline.Pipeline) else fold.estimator
            precision = np.float32 if type(last).__module__.startswith("xgboost") else float
            scores = wrapper.trace.apply("logit", scores, margin=float(np.finfo(precision).eps))
        chances = [
            wrapper.trace.apply("logistic", [score], slope=-float(curve.a_), offset=-float(curve.b_))[0]
            if wrapper.model.method == "sigmoid"
            else wrapper.trace.apply("interpolate", [score], knots=curve.X_thresholds_, heights=curve.y_thresholds_)[0]
            for score, curve in zip(scores, fold.calibrators, strict=True)
        ]
        parts.append(wrapper.trace.apply("shares", chances, len(chances)) if len(chances) > 1 else chances)
    return wrapper.mean(parts)


def _voting(wrapper: Wrapper) -> Converted | None:
    model = wrapper.model
    if getattr(model, "voting", "soft") != "soft":
        return None
    return wrapper.mean([wrapper.scores(member) for member in model.estimators_], model._weights_not_none)


def _stacking(wrapper: Wrapper) -> Converted | None:
    model = wrapper.model
    methods = [method for method in model.stack_method_ if method]
    classifies = hasattr(model, "classes_")
    if classifies and ("predict" in methods or not hasattr(model, "predict_proba")):
        return None
    members = zip(model.estimators_, methods, strict=True)
    scores = [score for member, method in members for score in wrapper.scores(member, method == "decision_function")]
    last = wrapper.convert(model.final_estimator_, [*scores, *(wrapper.values if model.passthrough else ())])
    if classifies:
        return replace(last, original=model.predict_proba, classes=model.classes_.tolist())
    return replace(last, original=model.predict)


def _several_targets(wrapper: Wrapper) -> Converted:
    members = [wrapper.convert(member, wrapper.values) for member in wrapper.model.estimators_]
    forests = [member.head for member in members if isinstance(member.head, Forest)]
    if len(forests) < len(members):
        return wrapper.mean([[score for member in members for score in wrapper.embed(member)]])
    features = [value for member in members for value in member.features]
    head = Forest.side_by_side(forests, [len(member.features) for member in members])
    return replace(members[0], features=features, head=head, original=wrapper.model.predict, module=None)


def _transformed_target(wrapper: Wrapper) -> Converted | None:
    model, back = wrapper.model, wrapper.model.transformer_
    if type(back) is preprocessing.StandardScaler and back.with_mean and back.with_std:
        head = Linear(np.diag(back.scale_), back.mean_)
        return Converted(wrapper.scores(model.regressor_), head, "regression", ["identity"], model.predict)
    name = next((name for name in FUNCTIONS if getattr(back, "inverse_func", None) is getattr(np, name)), None)
    if name == "exp":  # a log link, under which trees stay exact
        return replace(wrapper.convert(model.regressor_, wrapper.values), links=["exp"], original=model.predict)
    if name is None:
        return None
    return wrapper.mean([wrapper.trace.apply("function", wrapper.scores(model.regressor_), name=name, float32=False)])


_HANDLERS: dict[type, Callable[[Wrapper], Converted | None]] = {
    calibration.CalibratedClassifierCV: _calibrated,
    ensemble.VotingClassifier: _voting,
    ensemble.VotingRegressor: _voting,
    ensemble.StackingClassifier: _stacking,
    ensemble.StackingRegressor: _stacking,
    multioutput.MultiOutputRegressor: _several_targets,
    compose.TransformedTargetRegressor: _transformed_target,
}
