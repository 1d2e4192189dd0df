"""What every registered method owes its callers, on every kind of head."""

from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from xgboost import XGBClassifier

import whyserve
from networks import IMAGES, TEXTS, Residual, reader, tokenizer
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
    whyserve.add_model(folder, "cnn", Residual(), IMAGES, LABELS)
    whyserve.add_model(folder, "reader", reader(), TEXTS, LABELS, preprocessing=tokenizer())
    return folder


def cases():
    """Each method with each kind of model that supports it."""
    for name, method in METHODS.items():
        tables = [] if name == "gradcam" else ["network"] if method.needs_gradients else list(MODELS)
        media = ["cnn", *["reader"] * (name not in ("gradcam", "lrp", "guided_backprop"))] * (
            name not in ("anchors", "ciu")
        )
        for model in [*tables, *media]:
            lacks_reference = name in ("lrp", "anchors", "ciu") or (name == "occlusion" and model != "cnn")
            for engine, output in product(["tuned", "reference"][: 2 - lacks_reference], [None, "probability"]):
                by_captum = (name, engine) == ("deeplift", "reference")
                plain_only = name == "lrp" or by_captum or (engine == "reference" and model != "network")
                if not (output and plain_only) and not (by_captum and model == "reader"):
                    yield model, name, engine, output


@pytest.mark.parametrize(("model", "method", "engine", "output"), list(cases()))
def test_contract(repo, client, model, method, engine, output):
    params = {"samples": 300 if model in MODELS else 40} if "samples" in METHODS[method].params.model_fields else {}

    def ask(rows, seed=5, asked=client):
        return asked.explain(model, rows, method, output=output, seed=seed, cache=False, engine=engine, **params)

    def flat(arrays):
        return np.concatenate([np.ravel(array) for array in arrays])

    given = {"cnn": IMAGES, "reader": np.array(TEXTS)}.get(model, X)
    rows = given[[0, 1, 2, 0]].copy()
    before = client.predict(model, rows)
    batch = ask(rows)
    shapes = [(14,)] * 4 if model in MODELS else [(24, 32)] * 4 if model == "cnn" else [(len(t),) for t in batch.tokens]
    assert [one.values.shape for one in batch] == [one.std_errors.shape for one in batch] == shapes
    assert np.isfinite(flat(batch.values)).all() and batch.targets == before.labels
    assert all(one.values.any() and one.text.startswith("The model predicts") for one in batch)
    assert (batch.method, batch.seed, batch.digest) == (method, 5, before.digest)
    assert params.items() <= batch.params.items() and method in client.model(model).methods
    assert batch.output == (output or ("probability" if model == "forest" else "raw"))
    sums = np.array([one.values.sum() for one in batch])
    if method == "shap":
        np.testing.assert_allclose(sums + batch.base_values, batch.outputs, atol=1e-5)
    if method in ("integrated_gradients", "deeplift", "lrp"):
        np.testing.assert_allclose(sums + batch.base_values - batch.outputs, batch.gaps, atol=1e-5)
    if flat(batch.std_errors).max() > 1e-6:
        assert not np.allclose(flat(ask(rows, seed=6).values), flat(batch.values))
    with ThreadPoolExecutor(4) as threads:
        singles = list(threads.map(ask, [rows[at : at + 1] for at in (3, 2, 1, 0)]))[::-1]
    slack = 1e-6 if model in MODELS else 2e-4 * np.abs(flat(batch.values)).max()
    np.testing.assert_allclose(flat(single.values[0] for single in singles), flat(batch.values), atol=slack)
    np.testing.assert_allclose(flat(ask(rows, asked=whyserve.local(repo)).values), flat(batch.values), atol=slack)
    np.testing.assert_array_equal(client.predict(model, rows).scores, before.scores)
    np.testing.assert_array_equal(rows, given[[0, 1, 2, 0]])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("model", ["network", "cnn", "reader"])
def test_resolved_parameters_give_the_same_answer_and_a_stream_ends_with_it(client, model, method):
    inputs = {"cnn": IMAGES, "reader": TEXTS}.get(model, X)[:1]
    if method not in client.model(model).methods:
        with pytest.raises(whyserve.InvalidArgument, match=f"{method} cannot explain .*would work: shap, lime, occl"):
            client.explain(model, inputs, method)
        return
    first = client.explain(model, inputs, method)
    again = client.explain(first.model, inputs, first.method, None, first.output, first.seed, **first.params)
    assert again.cached.all()
    *earlier, last = client.explain_stream(model, inputs, method=method)
    assert last.final and not any(step.final for step in earlier)
    np.testing.assert_allclose(last.values[0], first.values[0], atol=1e-4 * np.abs(first.values[0]).max())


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


@pytest.mark.parametrize("kind", MODELS)
def test_occlusion_of_a_table_is_the_mean_fall(repo, client, add, kind):
    background, row = X[:6].copy(), X[9]
    background[:, 3] = row[3]
    name, score = add(MODELS[kind], X, background=background), MODELS[kind].predict_proba
    falls = [score(row[None]) - score(np.where(own, background, row)).mean(axis=0) for own in np.eye(14, dtype=bool)]
    (values,) = client.explain(name, row, "occlusion", 1, "probability").values
    np.testing.assert_allclose(values, np.array(falls)[:, 0, 1], atol=1e-6)
    assert values[3] == 0
