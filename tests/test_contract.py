"""What every registered method owes its callers, on every kind of head."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from xgboost import XGBClassifier

import whyserve
from samples import classes, numbers
from whyserve.core.methods import METHODS

X, Y = numbers(200, 14)
LABELS = ["low", "mid", "high"]
MODELS = {
    "forest": RandomForestClassifier(5, random_state=0),
    "boosted": XGBClassifier(n_estimators=5),
    "linear": LogisticRegression(),
    "network": MLPClassifier((8,), max_iter=20, random_state=0),
}
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for name, model in MODELS.items():
        whyserve.add_model(folder, name, model.fit(X, classes(Y, 3)), X, LABELS, background=8)
    return folder


@pytest.mark.parametrize("output", [None, "probability"])
@pytest.mark.parametrize("engine", ["tuned", "reference"])
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("model", MODELS)
def test_contract(repo, client, model, method, engine, output):
    def ask(rows, seed=5, asked=client):
        return asked.explain(model, rows, method, output=output, seed=seed, cache=False, engine=engine, samples=300)

    rows = X[[0, 1, 2, 0]].copy()
    before = client.predict(model, rows)
    batch = ask(rows)
    assert batch.values.shape == batch.std_errors.shape == (4, 14) and np.isfinite(batch.values).all()
    assert batch.values.any(axis=1).all() and batch.targets == before.labels
    assert (batch.method, batch.seed, batch.digest, batch.params["samples"]) == (method, 5, before.digest, 300)
    assert batch.output == (output or ("probability" if model == "forest" else "raw"))
    if method == "shap":
        np.testing.assert_allclose(batch.values.sum(axis=1) + batch.base_values, batch.outputs, atol=1e-5)
    if batch.std_errors.max() > 1e-6:
        assert not np.allclose(ask(rows, seed=6).values, batch.values)
    with ThreadPoolExecutor(4) as threads:
        singles = list(threads.map(ask, rows[::-1]))[::-1]
    np.testing.assert_allclose([single.values[0] for single in singles], batch.values, atol=1e-6)
    np.testing.assert_allclose(ask(rows, asked=whyserve.local(repo)).values, batch.values, atol=1e-6)
    np.testing.assert_array_equal(client.predict(model, rows).scores, before.scores)
    np.testing.assert_array_equal(rows, X[[0, 1, 2, 0]])


@pytest.mark.parametrize("method", METHODS)
def test_resolved_parameters_give_the_same_answer(client, method):
    first = client.explain("network", X[:1], method)
    again = client.explain(first.model, X[:1], first.method, None, first.output, first.seed, **first.params)
    assert again.cached.all()


@pytest.mark.parametrize(
    ("question", "reason", "words"),
    [
        ({"model": "netwrok"}, "UNKNOWN_MODEL", "did you mean 'network'"),
        ({"model": "network:7"}, "UNKNOWN_VERSION", "it has 1"),
        ({"model": "../network"}, "INVALID_NAME", "name:version"),
        ({"method": "shapp"}, "UNKNOWN_METHOD", "'shap', 'lime'"),
        ({"target": "hihg"}, "UNKNOWN_TARGET", "did you mean 'high'"),
        ({"target": 1}, "UNKNOWN_TARGET", "'low', 'mid', 'high'"),
        ({"target_index": 3}, "UNKNOWN_TARGET", "0 to 2"),
        ({"target": "low", "target_index": 0}, "INVALID_PARAMETER", "not both"),
        ({"model": "forest", "output": "raw"}, "UNKNOWN_OUTPUT", "'probability'"),
        ({"nsamples": 10}, "UNKNOWN_PARAMETER", "did you mean 'samples'"),
        ({"method": "lime", "perturbation": "path"}, "UNKNOWN_PARAMETER", "kernel_width"),
        ({"samples": 10**9}, "INVALID_PARAMETER", "1048576"),
        ({"samples": 10.5}, "INVALID_PARAMETER", "integer"),
        ({"samples": object()}, "INVALID_PARAMETER", "cannot send"),
        ({"tolerance": True}, "INVALID_PARAMETER", "tolerance"),
        ({"tolerance": -1}, "INVALID_PARAMETER", "greater than 0"),
        ({"tolerance": float("nan")}, "INVALID_PARAMETER", "NaN"),
        ({"tolerance": 0.1, "engine": "reference"}, "INVALID_PARAMETER", "no standard errors"),
        ({"samples": 2**20, "engine": "reference", "method": "lime"}, "LIMIT_EXCEEDED", "lower `samples`"),
        ({"perturbation": "path"}, "INVALID_PARAMETER", "needs a tree ensemble"),
        ({"model": "boosted", "perturbation": "path", "output": "probability"}, "INVALID_PARAMETER", "output='raw'"),
        ({"seed": -1}, "INVALID_PARAMETER", "whole number"),
        ({"errors": "ignore"}, "INVALID_PARAMETER", "'collect'"),
        ({"inputs": X[:, :13]}, "MISSING_COLUMN", "need 14 values"),
        ({"inputs": []}, "NO_INPUTS", "at least one"),
        ({"inputs": None}, "NO_INPUTS", "at least one"),
        ({"inputs": [[1, 2], [3]]}, "MALFORMED_INPUTS", "equal length"),
        ({"inputs": np.zeros((2, 2, 14))}, "MALFORMED_INPUTS", "2-D"),
        ({"inputs": np.zeros((100_001, 14))}, "LIMIT_EXCEEDED", "split the batch"),
        ({"inputs": "no such file.csv"}, "FILE_NOT_FOUND", "no such file.csv"),
    ],
)
def test_bad_questions_say_what_to_change(client, question, reason, words):
    with pytest.raises(whyserve.WhyserveError) as caught:
        client.explain(**{"model": "network", "inputs": X[:1]} | question)
    assert caught.value.reason == reason and words in str(caught.value)
    assert caught.value.code.name in ("INVALID_ARGUMENT", "NOT_FOUND")


def test_the_cache_tells_apart_all_that_changes_an_answer(client):
    questions = [
        {},
        {"model": "linear"},
        {"method": "lime"},
        {"target": "low"},
        {"target": "high"},
        {"output": "probability"},
        {"seed": 1},
        {"samples": 64},
        {"engine": "reference"},
        {"inputs": np.nextafter(X[:1], 9)},
    ]
    for expected in (False, True):
        for question in questions:
            assert client.explain(**{"model": "network", "inputs": X[:1]} | question).cached.tolist() == [expected]
    assert client.explain("network", X[:3]).cached.tolist() == [True, False, False]
    assert not client.explain("network", X[:3], cache=False).cached.any()
