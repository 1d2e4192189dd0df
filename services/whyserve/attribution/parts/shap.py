"""Shapley values of superpixels or words, against one baseline."""

from collections.abc import Iterator

import numpy as np
from scipy.special import comb

from whyserve.attribution.parts.players import Players, players_of
from whyserve.attribution.parts.regression import Block, Design, Samples, all_subsets, fit
from whyserve.attribution.question import Question
from whyserve.core.params import ShapParams
from whyserve.core.task import Slot
from whyserve.core.work import Work, spans
from whyserve.models.media_model import MediaModel

_PAIRS_A_PART = 2  # the fewest that leave the fit enough freedom to tell its own error


def _enumerate(players: Players, work: Work) -> np.ndarray:
    count, values = players.count, np.zeros(players.count)
    weights = np.append(1 / (count * comb(count - 1, np.arange(count))), 0)  # by the number of other parts present
    for some in spans(2**count, 4096):
        present = all_subsets(count, some.start, some.stop)
        sizes = present.sum(axis=1, keepdims=True)
        values += players.outputs(present, work) @ np.where(present, weights[sizes - 1], -weights[sizes])
    return values


def _estimate(samples: Samples, count: int, total: float) -> tuple[np.ndarray, np.ndarray]:
    """KernelSHAP with every size of coalition equally likely. Centred regressors leave the values' sum at `total`."""

    def blocks() -> Iterator[Block]:
        for present, outputs in samples:
            sizes = present[:, :1].sum(axis=2)
            gain = (outputs[:, :1] - outputs[:, 1:] + total) / 2 - total * sizes / count
            yield present[:, :1] - sizes[..., None] / count, gain, 1 / (sizes * (count - sizes))

    coefficients, covariance = fit(blocks, np.zeros((count, count)))
    return coefficients - coefficients.mean() + total / count, np.sqrt(covariance.diagonal().clip(0))


def explain(model: MediaModel, question: Question, params: ShapParams, work: Work) -> Iterator[None]:
    question.predict(work)

    def estimate(at: int) -> Iterator[None]:
        players = players_of(model, question, at, params)
        count, least = players.count, _PAIRS_A_PART * players.count
        most = max((params.samples or 0) // 2, least)
        if params.engine == "reference":
            from whyserve.attribution.parts.reference import explain_with_shap

            return explain_with_shap(players, question, at, 2 * most, work)
        (base,) = players.outputs(np.zeros((1, count), bool), work)
        samples = Samples(players, Design(count, question.seed, lambda u: 1 + (u * (count - 1)).astype(int)))
        for pairs in question.budgets(most, max(least, 32), params.tolerance):
            if 2**count <= 2 * pairs:
                players.write(_enumerate(players, work), np.zeros(count))
                question.is_within(at, params.tolerance)
                return question.note(at, "enumerated", base, 2**count)
            samples.grow(pairs, work)
            values, std_errors = _estimate(samples, count, question.records[at, Slot.OUTPUT] - base)
            players.write(values, std_errors)
            question.note(at, "sampled", base, 2 * pairs)
            if question.is_within(at, params.tolerance, std_errors.max()) or pairs == most:
                break
            yield
        return None

    return question.row_by_row(estimate, work)
