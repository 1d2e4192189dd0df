"""LIME over superpixels or words, as the lime package defines it, with every part kept.

It is a ridge regression of the output on which parts are present, with samples weighted by their
cosine distance from the whole input.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import bdtr

from whyserve.attribution.parts.players import players_of
from whyserve.attribution.parts.regression import Block, Design, Samples, fit
from whyserve.attribution.question import Question
from whyserve.core.params import LimeParams
from whyserve.core.task import Slot
from whyserve.core.work import Work
from whyserve.models.media_model import MediaModel

_PENALTY = 1.0


def _estimate(
    samples: Samples, count: int, output: float, width: float, text: bool
) -> tuple[np.ndarray, np.ndarray, float]:
    """The coefficients with the intercept last, their standard errors, and the fit."""

    def blocks() -> Iterator[Block]:
        for present, outputs in samples:
            share = present.mean(axis=2)
            weights = np.exp(-(((1 - np.sqrt(share)) / width) ** 2) / 2)
            weights[(share == 1) & text] = 0  # lime removes at least one word
            yield np.concatenate([present, np.ones((len(present), 2, 1))], axis=2), outputs - output, weights

    prior = np.diag([*[_PENALTY] * count, 0]) + 1  # the ridge, and the whole input as a sample
    coefficients, covariance = fit(blocks, prior)
    sums = np.array([1, 0, 0, coefficients.sum() ** 2])
    for x, y, weights in blocks():
        sums += [np.sum(weights * term) for term in (1, y, y**2, (y - x @ coefficients) ** 2)]
    variation = sums[2] - sums[1] ** 2 / sums[0]
    coefficients[-1] += output
    return coefficients, np.sqrt(covariance.diagonal().clip(0)), 1 - sums[3] / variation if variation > 0 else 1.0


def explain(model: MediaModel, question: Question, params: LimeParams, work: Work) -> Iterator[None]:
    question.predict(work)

    def estimate(at: int) -> Iterator[None]:
        players, width = players_of(model, question, at, params), params.kernel_width or 0.0
        count, most = players.count, max((params.samples or 0) // 2, 2 * players.count)
        if params.engine == "reference":
            from whyserve.attribution.parts.reference import explain_with_lime

            return explain_with_lime(players, question, at, 2 * most, width, model.card.modality, work)

        def sizes(quantiles: np.ndarray) -> np.ndarray:
            """lime tosses a coin for each superpixel, but draws how many words to remove."""
            return (
                bdtr(np.arange(count), count, 0.5).searchsorted(quantiles)
                if model.card.image
                else np.floor(quantiles * (count + 1))
            )

        samples = Samples(players, Design(count, question.seed, sizes))
        for pairs in question.budgets(most, max(2 * count, 32), params.tolerance):
            samples.grow(pairs, work)
            output = float(question.records[at, Slot.OUTPUT])
            coefficients, std_errors, score = _estimate(samples, count, output, width, bool(model.card.text))
            players.write(coefficients[:-1], std_errors[:-1])
            question.note(at, "sampled", coefficients[-1], 2 * pairs, score)
            if question.is_within(at, params.tolerance, std_errors[:-1].max()) or pairs == most:
                break
            yield
        return None

    return question.row_by_row(estimate, work)
