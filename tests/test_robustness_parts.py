"""The metrics, intervals and divergence against independent answers, and max-sensitivity against Quantus."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from scipy.spatial import distance
from sklearn.linear_model import LogisticRegression

import whyserve
from networks import IMAGES, Residual
from samples import classes, numbers
from servers import FRAME, LOANS
from whyserve.models.loaded import LoadedModels
from whyserve.robustness import intervals, metrics
from whyserve.robustness.spaces.images import Images
from whyserve.robustness.spaces.tables import Tables

MAPS = arrays(float, (8, 9), elements=st.integers(-9, 9).map(float))


@pytest.mark.parametrize("name", ["l2", "cosine", "rank", "top_k", "ssim"])
@given(MAPS, MAPS, st.integers(-60, 60))
def test_a_metric_is_symmetric_bounded_and_free_of_scale(name, a, b, power):
    metric = metrics.choose(name, None)
    assert metric(a, a) == pytest.approx(0, abs=1e-12) and -1e-12 <= metric(a, b) <= 2 + 1e-12
    assert metric(a, b) == pytest.approx(metric(b, a)) == metric(a * 2.0**power, b * 2.0**power)


def test_metrics_match_their_definitions():
    a, b = np.random.default_rng(0).normal(size=(2, 40)).round(1)
    assert metrics.cosine(a, b) == pytest.approx(distance.cosine(a, b))
    assert metrics.rank(a, b) == pytest.approx(1 - stats.spearmanr(a, b).statistic)
    assert metrics.l2(np.array([3.0, 0]), np.array([3.0, 4])) == pytest.approx(4 / 34**0.5)
    assert metrics.top_k(np.array([-9, 5, 1, 0]), np.array([9, 0, 7, 1]), 2) == 0.5


@pytest.mark.parametrize("rate", [0.02, 0.1, 0.5])
def test_an_interval_holds_however_often_it_is_looked_at(rate):
    hits = (np.random.default_rng(0).random((2000, 200)) < rate).cumsum(axis=1)
    table = np.array([[intervals.of_rate(min(k, n), n, 0.95) for k in range(hits.max() + 1)] for n in range(4, 201, 4)])
    low, high = table[np.arange(50), hits[:, 3::4]].transpose(2, 0, 1)
    assert 0 < ((low > rate) | (high < rate)).any(axis=1).mean() <= 0.05


def test_the_medians_interval_holds_and_narrows():
    found = np.array([intervals.of_median(scores, 0.95) for scores in np.random.default_rng(0).normal(size=(400, 32))])
    assert ((found[:, 0] <= 0) & (found[:, 1] >= 0)).mean() >= 0.95 and np.ptp(found, axis=1).mean() < 1.6
    assert intervals.of_median([1, 2, 3], 0.95) == (-np.inf, np.inf) and intervals.of_median(range(8), 0.95) == (0, 7)


def test_models_are_compared_by_jensen_shannon_divergence(client, add):
    x, y = numbers()
    models = [LogisticRegression().fit(x, classes(labels, 3)) for labels in (y, x[:, 1])]
    own, other = (add(model, x) for model in models)
    report = client.robustness(own, x[:10], ["shap"], ["global_emr2"], [other]).result()
    expected = distance.jensenshannon(*(model.predict_proba(x) for model in models), base=2, axis=1) ** 2
    assert report.models[0]["divergence"] == pytest.approx(expected.mean())


def test_a_rows_neighbours_are_valid_and_within_reach(repo):
    card = whyserve.add_model(repo, "loans", LOANS, FRAME)
    space = Tables(LoadedModels(whyserve.Repository(repo)).get(card.ref, card.digest))

    @given(st.integers(0, len(FRAME) - 1), st.floats(0.01, 1), st.integers(0, 99))
    def check(at, reach, seed):
        row = space.examples[at]
        near = space.nearby(row, np.random.default_rng(seed), 16, reach, None)
        fine = np.isin([column.name for column in card.columns], ["age", "income"])
        steps = np.where(fine, (near - row) / (2**0.5 * space.examples.std(axis=0)), near != row)
        assert len(near) and (np.sqrt((steps**2).mean(axis=1)) < reach).all() and steps.any(axis=1).all()
        rows, errors = card.decoder.decode(space.inputs(near).table)
        assert not errors and np.array_equal(rows, near)

    check()


def test_max_sensitivity_is_quantus_own_on_the_same_noise(client, add, monkeypatch):
    import quantus

    module, drawn, jittered = Residual(), {}, Images.jittered

    def recording(self, row, *arguments):
        drawn[row.tobytes()] = rows = jittered(self, row, *arguments)
        return rows

    monkeypatch.setattr(Images, "jittered", recording)
    job = client.robustness(add(module, IMAGES), IMAGES, ["saliency"], ["max_sensitivity"], perturbations=9, radius=0.2)
    found = job.result().check("max_sensitivity")
    noisy = np.array([drawn[image.tobytes()] for image in IMAGES]).swapaxes(0, 1).reshape(9, *IMAGES.shape)
    assert stats.kstest((noisy - IMAGES).ravel(), stats.uniform(-0.2, 0.4).cdf).pvalue > 0.01
    turns = iter(noisy)

    def saliency(model, inputs, targets, **_):
        inputs = torch.tensor(inputs, requires_grad=True)
        model(inputs)[range(len(inputs)), targets].sum().backward()
        return inputs.grad.abs().sum(dim=1, keepdim=True).numpy()

    metric = quantus.MaxSensitivity(
        nr_samples=9, perturb_func=lambda arr, **_: next(turns).reshape(arr.shape), disable_warnings=True
    )
    targets = module(torch.tensor(IMAGES)).argmax(dim=1).numpy()
    expected = metric(model=module, x_batch=IMAGES, y_batch=targets, explain_func=saliency, device="cpu")
    np.testing.assert_allclose(found.scores, np.array(expected)[found.input_indices], rtol=1e-3)
