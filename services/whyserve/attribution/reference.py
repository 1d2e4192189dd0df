"""`engine="reference"`: the upstream libraries, run on the stored model."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from whyserve.attribution.question import Question
from whyserve.core import limits
from whyserve.core.errors import FailedPrecondition
from whyserve.core.params import LimeParams, ShapParams
from whyserve.core.work import Work
from whyserve.models.forest import Forest
from whyserve.models.model import TableModel

_global_generator = threading.Lock()


def _function(model: TableModel, target: int, output: str, work: Work) -> Callable[[np.ndarray], np.ndarray]:
    return lambda rows: model.link.select(model.predictor.run(np.asarray(rows, float), work), target, output)


def require_room(cells: int) -> None:
    advice = "lower `samples`, or use the tuned engine"
    limits.require_at_most(
        cells, limits.REFERENCE_ENGINE_CELLS, "cells for the reference engine", advice, "params.samples"
    )


@contextmanager
def seeded(seed: int, work: Work) -> Iterator[None]:
    """shap draws from numpy's global generator, so its calls take turns and leave it as they found it."""
    while not _global_generator.acquire(timeout=0.05):
        work.check()
    state = np.random.get_state()
    try:
        np.random.seed(seed % 2**32)
        yield
    finally:
        np.random.set_state(state)
        _global_generator.release()


def explain_with_shap(model: TableModel, question: Question, params: ShapParams, work: Work) -> None:
    """TreeExplainer where it computes the same quantity, and else KernelExplainer with all features kept."""
    import shap

    head, encoder = model.predictor.head, model.predictor.encoder
    owners = model.feature_of_column[encoder.sources]
    plain_trees = (
        isinstance(head, Forest) and encoder.columnwise and not len(head.nodes.sets) and len(set(owners)) == len(owners)
    )
    if params.perturbation == "path" and not plain_trees:
        problem = "shap's TreeExplainer cannot take category splits or several features a column; use the tuned engine"
        raise FailedPrecondition("UNSUPPORTED_ENGINE", problem, "params.engine")
    for target, positions in question.by_target():
        if isinstance(head, Forest) and plain_trees and model.link.is_native(question.output):
            column, sign, offset = model.link.native_view(model.native_width, target)
            background = None if params.perturbation == "path" else encoder(model.reference.background)
            explainer = model.prepared.get(
                ("shap's trees", column, params.perturbation),
                partial(_tree_explainer, head, column, background),
            )
            for at in positions:
                work.check()
                found = explainer.shap_values(encoder(question.rows[at : at + 1]), check_additivity=False)
                question.values[at, owners] = sign * found[0]
            question.note(positions, "reference", offset + sign * float(np.ravel(explainer.expected_value)[0]))
            continue
        features, samples = len(model.card.features), params.samples or 0
        coalitions = min(samples, 2 ** min(features, 30))
        require_room(coalitions * len(model.reference.background) * len(model.card.columns))
        background = shap.utils._legacy.DenseData(
            model.reference.background,
            [feature.name for feature in model.card.features],
            [np.array(feature.columns) for feature in model.card.features],
        )
        explainer = shap.KernelExplainer(_function(model, target, question.output, work), background)
        for at in positions:
            with seeded(question.seed, work):
                question.values[at] = explainer.shap_values(
                    question.rows[at], nsamples=samples, l1_reg=False, silent=True
                )
        question.std_errors[positions] = np.nan
        question.note(
            positions,
            "reference",
            float(explainer.expected_value),
            coalitions * len(model.reference.background),
        )


def _tree_explainer(forest: Forest, column: int, background: np.ndarray | None) -> Any:
    import shap

    trees, value = forest.adding_to(column)
    # shap rounds inputs and thresholds to float32; this is the largest threshold that decides the same.
    rounded = forest.arrays["threshold"].astype(np.float32)
    thresholds = np.where(rounded > forest.arrays["threshold"], np.nextafter(rounded, np.float32(-np.inf)), rounded)
    described = []
    for tree in trees:
        own = slice(*forest.roots[tree : tree + 2])
        left = forest.nodes.left[own] - own.start
        leaf = left == np.arange(len(left))
        described.append(
            {
                "children_left": np.where(leaf, -1, left),
                "children_right": np.where(leaf, -1, left + 1),
                "children_default": np.where(leaf, -1, left + forest.nodes.missing_right[own]),
                "features": np.where(leaf, -2, forest.arrays["feature"][own]),
                "thresholds": np.where(leaf, 0.0, thresholds[own].astype(float)),
                "values": value[own, None].copy(),
                "node_sample_weight": forest.cover[own].copy(),
            }
        )
    ensemble = {"trees": described, "base_offset": forest.base[column], "input_dtype": np.float32}
    mode = "tree_path_dependent" if background is None else "interventional"
    return shap.TreeExplainer(ensemble, background, feature_perturbation=mode)


def explain_with_lime(model: TableModel, question: Question, params: LimeParams, work: Work) -> None:
    from lime.lime_tabular import LimeTabularExplainer

    columns = len(model.card.columns)
    require_room(4 * (params.samples or 0) * columns)
    if np.isnan(model.reference.rows).any() or np.isnan(question.rows).any():
        problem = "the lime package cannot take missing values, in the row or the reference data; use the tuned engine"
        raise FailedPrecondition("UNSUPPORTED_ENGINE", problem, "params.engine")
    explainer = LimeTabularExplainer(
        model.reference.rows,
        mode="regression",
        categorical_features=[at for at, column in enumerate(model.card.columns) if column.categorical],
        kernel_width=params.kernel_width,
        feature_selection="none",
        random_state=0,
    )
    for at, target in enumerate(question.targets.tolist()):
        explainer.random_state.seed(question.seed % 2**32)
        function = _function(model, target, question.output, work)
        found = explainer.explain_instance(
            question.rows[at], function, num_features=columns, num_samples=params.samples
        )
        for column, weight in found.local_exp[1]:
            question.values[at, model.feature_of_column[column]] += weight
        question.std_errors[at] = np.nan
        question.note(at, "reference", found.intercept[1], params.samples or 0, found.score)
