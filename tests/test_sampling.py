"""The sampled methods: right on average, honest about their error, and able to sharpen."""

import time
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import shap
from lime.lime_tabular import LimeTabularExplainer
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import whyserve
from oracles import brute_force_shap
from samples import classes, numbers, people
from whyserve.models.graphs import Graph

pytestmark = pytest.mark.filterwarnings("ignore")


def network(columns, rows=400):
    x, y = numbers(rows, columns)
    return MLPRegressor(hidden_layer_sizes=(24, 24), max_iter=80, learning_rate_init=0.01, random_state=0).fit(x, y), x


def coverage(runs, truth):
    """How often one and 1.96 standard errors reach the truth."""
    distances = np.abs(np.array([run.values for run in runs]) - truth) / np.array([run.std_errors for run in runs])
    return (distances <= 1).mean(), (distances <= 1.96).mean()


@pytest.mark.parametrize(("background", "samples"), [(100, 40), (100, 200), (5, 400)])
def test_shap_errors_cover_the_truth_as_often_as_they_claim(client, add, background, samples):
    model, x = network(10)
    name, rows = add(model, x[:background]), x[200:204]
    truth = [brute_force_shap(model.predict, row[None], x[:background])[0] for row in rows]
    runs = [client.explain(name, rows, seed=seed, samples=samples) for seed in range(60)]
    assert runs[0].algorithms == ["sampled"] * 4
    within_one, within_95 = coverage(runs, truth)
    assert 0.64 < within_one < 0.72 and 0.925 < within_95 < 0.97
    for run in runs:
        np.testing.assert_allclose(run.values.sum(axis=1) + run.base_values, model.predict(rows), atol=1e-4)


def test_shap_errors_cover_on_tree_probabilities(client, add):
    x, y = numbers(600, 10)
    model = HistGradientBoostingClassifier(max_iter=30, min_samples_leaf=5).fit(x, classes(y))
    name = add(model, x[:50])
    truth, _ = brute_force_shap(lambda rows: model.predict_proba(rows)[:, 1], x[[70]], x[:50])
    runs = [
        client.explain(name, x[[70]], target=1, output="probability", seed=seed, samples=100) for seed in range(200)
    ]
    assert 0.92 < coverage(runs, truth)[1] < 0.975


@pytest.mark.parametrize(("columns", "samples"), [(6, 5000), (6, 12_000), (150, 1000)])
def test_lime_errors_cover_the_converged_values(client, add, columns, samples):
    model, x = network(columns)
    name, rows = add(model, x), x[:3]
    truth = client.explain(name, rows, "lime", seed=10**6, samples=600_000).values
    runs = [client.explain(name, rows, "lime", seed=seed, samples=samples) for seed in range(80 if columns < 10 else 8)]
    assert 0.92 < coverage(runs, truth)[1] < 0.985


@pytest.mark.parametrize("columns", [13, 16, 30, 80])
def test_default_shap_is_no_worse_than_kernel_explainer(client, add, columns):
    """Both errors are random, so each row gets a seed of its own and they are compared over many."""
    model, x = network(columns)
    name, rows = add(model, x[:100]), x[200:212]
    truth = client.explain(name, rows, seed=99, samples=20_000).values
    np.random.seed(0)
    theirs = shap.KernelExplainer(model.predict, x[:100]).shap_values(rows, l1_reg=False, silent=True)
    ours = [client.explain(name, row, seed=seed).values[0] for seed, row in enumerate(rows)]
    assert np.linalg.norm(ours - truth) < np.linalg.norm(theirs - truth)


def test_a_linear_network_has_no_sampling_error(client, add):
    x, y = numbers(200, 40)
    model = MLPRegressor(hidden_layer_sizes=(8,), activation="identity", max_iter=20, random_state=0).fit(x, y)
    explained = client.explain(add(model, x[:100]), x[150:151])
    np.testing.assert_allclose(
        explained.values[0], (x[150] - x[:100].mean(axis=0)) * (model.coefs_[0] @ model.coefs_[1])[:, 0], atol=1e-6
    )
    assert explained.std_errors.max() < 1e-6


def test_folding_the_first_layer_changes_nothing(repo, add, monkeypatch):
    model, x = network(20)
    name, found = add(model, x), []
    split = Graph.split_stem
    monkeypatch.setattr(Graph, "split_stem", lambda *arguments: found.append(split(*arguments)) or found[0])
    folded = whyserve.local(repo).explain(name, x[:2])
    assert found[0] is not None
    monkeypatch.setattr(Graph, "split_stem", lambda *_: None)
    np.testing.assert_allclose(whyserve.local(repo).explain(name, x[:2]).values, folded.values, atol=1e-5)


def test_lime_agrees_with_the_lime_package(client, add):
    frame, y = people(1000)
    model = make_pipeline(
        make_column_transformer((OneHotEncoder(), ["city", "floor", "owner"]), remainder="passthrough"),
        HistGradientBoostingRegressor(max_iter=30),
    ).fit(frame, y)
    cities = np.array(sorted(set(frame.city)))
    coded = frame.assign(city=cities.searchsorted(frame.city.to_numpy(str))).to_numpy(float)

    def predict(rows):
        return model.predict(pd.DataFrame(rows, columns=frame.columns).assign(city=cities[rows[:, 1].astype(int)]))

    peer = LimeTabularExplainer(coded, "regression", categorical_features=[1, 3, 4], random_state=0)
    theirs = peer.explain_instance(coded[5], predict, num_features=5, num_samples=100_000)
    name = add(model, frame)
    for engine in ("tuned", "reference"):
        ours = client.explain(name, frame[5:6], "lime", samples=100_000, engine=engine)[0]
        np.testing.assert_allclose(ours.values, [weight for _, weight in sorted(theirs.local_exp[1])], atol=0.04)
        np.testing.assert_allclose([ours.base_value, ours.fit], [theirs.intercept[1], theirs.score], atol=0.03)


def test_lime_solves_the_same_ridge_regression():
    from whyserve.attribution.lime import _fit

    random = np.random.default_rng(0)
    same = (random.random((40, 300)) < random.random((40, 1))).astype(np.uint8)
    outputs = 1e6 + random.normal(size=40) @ same + random.normal(size=300)
    ridge = Ridge(1.0).fit(same.T, outputs, np.sqrt(np.exp(-(1.0 - same).sum(axis=0) / 3.0**2)))
    (scaled, information, _, _), _ = _fit(same, outputs, 3.0)
    np.testing.assert_allclose(scaled / (information + 1), ridge.coef_, atol=5e-4)


def test_reference_engines_repeat_the_libraries_seeded_numbers(client, add):
    model, x = network(14)
    name = add(model, x[:100])
    np.random.seed(3)
    kernel = shap.KernelExplainer(model.predict, x[:100]).shap_values(x[200], l1_reg=False, silent=True)
    np.testing.assert_allclose(client.explain(name, x[200], seed=3, engine="reference").values[0], kernel, atol=1e-5)
    found = LimeTabularExplainer(x[:100], "regression", random_state=3).explain_instance(
        x[200], model.predict, num_features=14
    )
    explained = client.explain(name, x[200], "lime", seed=3, engine="reference")
    np.testing.assert_allclose(explained.values[0], [weight for _, weight in sorted(found.local_exp[1])], atol=1e-5)
    assert explained.algorithms == ["reference"] and np.isnan(explained.std_errors).all()


def test_lime_with_missing_values_and_a_constant_column(client, add):
    x, y = numbers(1000, 4)
    x[:, 3] = 7
    gaps = np.random.default_rng(1).random(1000) < 0.1
    x[gaps, 0], y[gaps] = np.nan, y[gaps] + 20
    explained = client.explain(add(HistGradientBoostingRegressor().fit(x, y), x), x[gaps][:1], "lime")
    assert explained.values[0, 0] == pytest.approx(20, abs=1)
    assert explained.values[0, 3] == 0 and np.isfinite(explained.std_errors).all()


@pytest.mark.parametrize("method", ["shap", "lime"])
def test_tolerance(client, add, method):
    model, x = network(20)
    name = add(model, x)
    usual = client.explain(name, x[:3], method)
    goal = float(usual.std_errors.max() / 4)
    tight = client.explain(name, x[:3], method, tolerance=goal)
    assert tight.converged.all() and tight.std_errors.max() <= goal
    assert (usual.evaluations < tight.evaluations).all() and (tight.evaluations < 50 * usual.evaluations).all()
    np.testing.assert_allclose(
        client.explain(name, x[1], method, tolerance=goal, cache=False).values[0], tight.values[1], atol=1e-6
    )
    capped = client.explain(name, x[:1], method, tolerance=1e-9, samples=10_000)
    assert not capped.converged[0]


@pytest.mark.parametrize("method", ["shap", "lime"])
def test_a_stream_sharpens_to_the_plain_answer(client, add, method):
    model, x = network(20)
    name = add(model, x)
    steps = list(client.explain_stream(name, x[:2], method=method, samples=40_000))
    errors = [step.std_errors.mean() for step in steps]
    assert len(steps) >= 4 and errors == sorted(errors, reverse=True)
    assert [step.final for step in steps] == [False] * (len(steps) - 1) + [True]
    np.testing.assert_allclose(steps[-1].values, client.explain(name, x[:2], method, samples=40_000).values, atol=1e-6)


@pytest.mark.parametrize("method", ["shap", "lime"])
def test_memory_does_not_follow_the_sample_count(client, add, method):
    model, x = network(200)
    name = add(model, x[:10])
    client.explain(name, x[:1], method)
    tracemalloc.start()
    client.explain(name, x[:1], method, samples=2**20)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150 * 2**20


def test_a_timeout_stops_work_in_process(client, add):
    model, x = network(60)
    name = add(model, x)
    client.explain(name, x[:1])
    with pytest.raises(whyserve.DeadlineExceeded):  # left alone, this would take hours
        client.explain(name, x, samples=2**20, timeout=0.3)
    before = time.process_time()
    time.sleep(0.5)
    assert time.process_time() - before < 0.25
