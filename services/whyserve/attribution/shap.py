"""Shapley values, by the quickest exact algorithm that the model allows, or else sampled."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from whyserve.attribution import sampled_shap
from whyserve.attribution.question import Question
from whyserve.attribution.tree_shap import TreeShap
from whyserve.core.params import ShapParams
from whyserve.core.work import Work, spans
from whyserve.models.heads import Linear
from whyserve.models.model import Model, TableModel
from whyserve.models.predictor import chunk_rows


def _is_additive(model: TableModel, output: str) -> bool:
    return model.link.is_native(output) and model.predictor.encoder.columnwise


def is_exact(model: Model, params: Any, output: str) -> bool:
    """Whether the values of every row are the same under every seed."""
    if not isinstance(model, TableModel) or params.engine == "reference":
        return False
    closed = _is_additive(model, output) and (model.card.exact_trees or isinstance(model.predictor.head, Linear))
    return closed or (not params.tolerance and 2 ** len(model.card.features) <= params.samples)


def explain(model: TableModel, question: Question, params: ShapParams, work: Work) -> Iterator[None]:
    question.predict(work)
    additive = _is_additive(model, question.output)
    if params.engine == "reference":
        from whyserve.attribution.reference import explain_with_shap

        explain_with_shap(model, question, params, work)
    elif additive and model.card.exact_trees:
        _explain_trees(model, question, params.perturbation == "path", work)
    elif additive and isinstance(model.predictor.head, Linear):
        _explain_linear(model, model.predictor.head, question, work)
    else:
        yield from sampled_shap.explain(model, question, params, work)


def _explain_trees(model: TableModel, question: Question, by_path: bool, work: Work) -> None:
    for target, at in question.by_target():
        column, sign, offset = model.link.native_view(model.native_width, target)
        engine = TreeShap.of(model, column, by_path)
        question.values[at] = engine.values(question.rows[at], work) * sign + 0.0
        question.note(at, "tree_path" if by_path else "tree", offset + sign * engine.base)


def _explain_linear(model: TableModel, head: Linear, question: Question, work: Work) -> None:
    """A feature's value is its weight times its distance from the background's mean."""
    encoder = model.predictor.encoder
    mean = model.prepared.get("mean features", lambda: encoder(model.reference.background).mean(axis=0))
    owners = model.feature_of_column[encoder.sources]
    order = owners.argsort(kind="stable")
    features, starts = np.unique(owners[order], return_index=True)
    for target, at in question.by_target():
        column, sign, offset = model.link.native_view(model.native_width, target)
        for chunk in spans(len(at), chunk_rows(encoder.breadth)):
            work.check()
            terms = (encoder(question.rows[at[chunk]]) - mean) * (sign * head.weights[:, column])
            question.values[at[chunk, None], features] = np.add.reduceat(terms[:, order], starts, axis=1) + 0.0
        question.note(at, "linear", offset + sign * float(head(mean[None])[0, column]))
