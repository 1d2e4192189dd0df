"""LIME for tables, as the lime package defines it, with every column kept.

It is a ridge regression of the output on whether each column of a sample lies in the row's own
quartile or category, with samples weighted by how many of their columns do.
"""

from collections.abc import Iterator

import numpy as np

from whyserve.attribution.lime_samples import Neighbourhood, match
from whyserve.attribution.question import Question
from whyserve.core.params import LIME_SAMPLES, LimeParams
from whyserve.core.task import Slot
from whyserve.core.work import Work, spans
from whyserve.models.jit import compiled
from whyserve.models.model import TableModel

_PENALTY = 1.0
_FAST = {"reassoc", "contract", "nsz"}


@compiled(fastmath=_FAST)
def _sum_where(same: np.ndarray, numbers: np.ndarray, sums: np.ndarray) -> None:
    for column in range(len(same)):
        total = np.float32(0)
        for sample in range(len(numbers)):
            total += np.float32(same[column, sample]) * numbers[sample]
        sums[column] = total


@compiled(fastmath=_FAST)
def _combine(same: np.ndarray, means: np.ndarray, coefficients: np.ndarray, result: np.ndarray) -> None:
    """Each sample's centred columns times the coefficients."""
    result[:] = -(means * coefficients).sum()
    for column in range(len(same)):
        coefficient = np.float32(coefficients[column])
        for sample in range(len(result)):
            result[sample] += np.float32(same[column, sample]) * coefficient


@compiled(fastmath=_FAST, error_model="numpy")
def _fit(same: np.ndarray, outputs: np.ndarray, kernel_width: float) -> tuple[np.ndarray, np.ndarray]:
    """Sums that add up over blocks of samples: four for each column, and four overall.

    The columns are drawn independently, so the normal equations are nearly diagonal, and
    conjugate gradients solve them in a few passes without ever forming them.
    """
    columns, count = same.shape
    scratch = np.empty(count, np.float32)
    _combine(same, np.zeros(columns), np.ones(columns), scratch)
    by_matches = np.exp(-np.arange(columns, -1, -1) / (2 * kernel_width**2)).astype(np.float32)
    weights = by_matches[scratch.astype(np.uint32)]
    total = weights.astype(np.float64).sum()
    mean = (weights * outputs).sum() / total
    scale = max(np.abs(outputs - mean).max(), 1e-300)
    errors = ((outputs - mean) / scale).astype(np.float32)
    variation = (weights * errors * errors).astype(np.float64).sum()

    means, residual, image = np.empty(columns), np.empty(columns), np.empty(columns)
    _sum_where(same, weights, means)
    means = np.minimum(means / total, 1.0)
    information = total * means * (1 - means)
    varies = np.array([same[column].min() == 0 for column in range(columns)])
    conditioner = varies / (information + _PENALTY)
    _sum_where(same, weights * errors, residual)
    coefficients, direction = np.zeros(columns), residual * conditioner
    size = (residual * direction).sum()
    goal = 1e-9 * size
    for _ in range(300):
        if not size > goal:
            break
        _combine(same, means, direction, scratch)
        _sum_where(same, scratch * weights, image)
        image += _PENALTY * direction
        stride = size / (direction * image).sum()
        coefficients += stride * direction
        residual -= stride * image
        errors -= np.float32(stride) * scratch
        size, before = (residual * residual * conditioner).sum(), size
        direction = residual * conditioner + size / before * direction

    # The sandwich estimate of each coefficient's variance, corrected for the fitted columns.
    noise = (weights * errors) ** 2
    _sum_where(same, noise, image)
    spread = np.maximum(image * (1 - 2 * means) + noise.astype(np.float64).sum() * means**2, 0) * varies
    effective = total**2 / (weights * weights).astype(np.float64).sum()
    per_column = np.empty((4, columns))
    per_column[0] = coefficients * scale * (information + _PENALTY)
    per_column[1] = information
    per_column[2] = spread * (scale * effective / max(effective - varies.sum(), 1.0)) ** 2
    per_column[3] = means * total
    unexplained = (weights * errors * errors).astype(np.float64).sum()
    return per_column, np.array([total, mean * total, unexplained * scale**2, variation * scale**2])


def explain(model: TableModel, question: Question, params: LimeParams, work: Work) -> Iterator[None]:
    question.predict(work)
    if params.engine == "reference":
        from whyserve.attribution.reference import explain_with_lime

        explain_with_lime(model, question, params, work)
        return
    neighbourhood = model.prepared.get("neighbourhood", lambda: Neighbourhood(model))
    columns, features = len(model.card.columns), len(model.card.features)
    blocks = spans(params.samples or 0, max(LIME_SAMPLES, 5 * columns))
    per_column, overall = np.zeros((len(question.rows), 4, columns)), np.zeros((len(question.rows), 4))

    def add_block(at: int) -> None:
        same = match(neighbourhood.bins, pool.bins, question.rows[at])
        outputs = np.array(model.link.select(pool.native, int(question.targets[at]), question.output))
        if block.start == 0:  # as in lime, the row itself is the first sample
            same[:, 0], outputs[0] = 1, question.records[at, Slot.OUTPUT]
        sums = _fit(same, outputs, params.kernel_width)
        per_column[at] += sums[0]
        overall[at] += sums[1]
        # Blocks are merged in proportion to what each knows of a column. A group is its columns' sum.
        scaled, information, noise, matched = per_column[at]
        total, output, unexplained, variation = overall[at].tolist()
        coefficients = scaled / (information + _PENALTY)
        question.values[at] = np.bincount(model.feature_of_column, coefficients, features)
        question.std_errors[at] = np.sqrt(
            np.bincount(model.feature_of_column, noise / (information + _PENALTY) ** 2, features)
        )
        fit = 1 - unexplained / variation if variation else 1.0
        question.note(at, "sampled", (output - coefficients @ matched) / total, block.stop, fit)

    # Blocks outside and rows inside, so that each pool is drawn once however many there are.
    running = list(range(len(question.rows)))
    for number, block in enumerate(blocks):
        pool = neighbourhood.pool(question.seed, number, block.stop - block.start, work)
        work.each(add_block, running)
        running = [at for at in running if not question.is_within(at, params.tolerance)]
        if not running or block is blocks[-1]:
            return
        if question.stepwise and (number + 1) & number == 0:
            yield
