"""Adding, configuring, promoting and reopening models."""

import importlib
import os
import pickle
import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import joblib
import lightgbm
import numpy as np
import onnx
import pandas as pd
import pytest
import torch
import xgboost
import yaml
from skl2onnx import to_onnx
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import LinearSVC

import whyserve
from samples import classes, numbers, people
from whyserve.models.heads import Linear

pytestmark = pytest.mark.filterwarnings("ignore")
X, Y = numbers()
FRAME = pd.DataFrame(X, columns=["age", "loan size", "c", "d", "e"])
ANSWERS = np.array(["no", "yes"])[classes(Y)]
MODEL = LogisticRegression().fit(FRAME, ANSWERS)


def test_promote_and_roll_back(repo, client):
    models = [LinearRegression().fit(X, Y + shift) for shift in (0, 10, 20)]
    assert [whyserve.add_model(repo, "m", model, X).ref for model in models] == ["m:1", "m:2", "m:3"]
    repository = whyserve.Repository(repo)

    def serving():
        explained = client.explain("m", X[:1])
        version = int(explained.model[2:])
        assert explained.outputs[0] == pytest.approx(models[version - 1].predict(X[:1])[0])
        return version

    assert serving() == 1
    repository.promote("m:3")
    assert serving() == 3
    repository.promote("m:2")
    repository.promote("m:2")
    assert serving() == 2 and client.models() == [{"name": "m", "versions": [1, 2, 3], "promoted": 2}]
    assert [(repository.rollback("m").version, serving()) for _ in range(2)] == [(3, 3), (1, 1)]
    with pytest.raises(whyserve.FailedPrecondition, match="no version of m was promoted before"):
        repository.rollback("m")
    with pytest.raises(whyserve.NotFound):
        repository.promote("m:4")


def test_a_repository_made_anew_is_not_mistaken_for_the_old(repo, client):
    for shift in (0, 10):
        shutil.rmtree(repo, ignore_errors=True)
        whyserve.add_model(repo, "m", model := LinearRegression().fit(X, Y + shift), X)
        assert client.explain("m", X[:1]).outputs[0] == pytest.approx(model.predict(X[:1])[0])


def test_concurrent_adds_get_a_version_each(repo):
    with ThreadPoolExecutor(6) as threads:
        cards = list(threads.map(lambda count: whyserve.add_model(repo, "m", MODEL, FRAME[:count]), range(10, 16)))
    assert sorted(card.version for card in cards) == [1, 2, 3, 4, 5, 6]
    assert [whyserve.Repository(repo).open(card.ref).card.reference_rows for card in cards] == list(range(10, 16))


@pytest.mark.parametrize("file", ["weights.safetensors", "reference.safetensors", "model.yaml"])
def test_a_changed_version_is_refused_and_others_serve(repo, client, add, file):
    broken, sound = add(MODEL, FRAME), add(MODEL, FRAME)
    path = repo / broken / "1" / file
    path.chmod(0o644)
    content = path.read_bytes()
    path.write_bytes(
        content.replace(b"threshold: null", b"threshold: 0.9") if file == "model.yaml" else content[:-1] + b"x"
    )
    with pytest.raises(whyserve.FailedPrecondition, match=file):
        whyserve.local(repo).predict(broken, FRAME)
    assert client.predict(sound, FRAME).labels == MODEL.predict(FRAME).tolist()


def test_test_predictions_are_checked_at_load(client, add, monkeypatch):
    name = add(MODEL, FRAME)
    monkeypatch.setattr(Linear, "__call__", lambda self, features: features @ self.weights + self.bias + 0.01)
    with pytest.raises(whyserve.FailedPrecondition, match="recorded test predictions"):
        client.predict(name, FRAME)


def test_threshold_decides_labels_and_targets(client, add):
    chance = MODEL.predict_proba(FRAME)
    for column, positive in enumerate(["no", "yes"]):
        name = add(MODEL, FRAME, threshold=0.8, positive_class=positive)
        expected = np.where(chance[:, column] >= 0.8, positive, ["yes", "no"][column]).tolist()
        assert client.predict(name, FRAME).labels == client.explain(name, FRAME).targets == expected
    own = FixedThresholdClassifier(MODEL, threshold=0.2).fit(FRAME, ANSWERS)
    assert client.predict(add(own, FRAME), FRAME).labels == own.predict(FRAME).tolist()


def test_settings_file_and_configure(repo, client, tmp_path):
    FRAME[40:43].to_csv(tmp_path / "usual.csv", sep=";", decimal=",", index=False)
    (tmp_path / "settings.yaml").write_text(
        "threshold: 0.7\npositive_class: yes\nadverse: no\nbackground: usual.csv\ngroups: {rest: [c, d, e]}\n"
        "display_names: {loan_size: Loan}\nreason_codes: {age: 010, rest: {code: R2, text: Other things}}\n"
    )
    first = whyserve.add_model(repo, "m", MODEL, FRAME, settings=tmp_path / "settings.yaml")
    assert (first.threshold, first.positive_class, first.adverse, first.background_rows) == (0.7, "yes", "no", 3)
    assert [(f.name, f.display_name, f.reason_code) for f in first.features] == [
        ("age", "age", "010"),
        ("loan size", "Loan", ""),
        ("rest", "rest", "R2"),
    ]
    base = MODEL.decision_function(FRAME[40:43]).mean()
    assert client.explain("m", FRAME[:1], target="yes").base_values[0] == pytest.approx(base)

    stored = (repo / "m/1/model.yaml").read_text()
    assert yaml.safe_load(stored)["format_version"] == 4
    (tmp_path / "copy.yaml").write_text(stored.replace("threshold: 0.7", "threshold: 0.2"))
    second = whyserve.configure_model(repo, "m", tmp_path / "copy.yaml")
    assert (second.version, second.threshold, second.features) == (
        2,
        0.2,
        first.features,
    ) and second.digest != first.digest
    assert client.explain("m:2", FRAME[:1], target="yes").base_values[0] == pytest.approx(base)
    assert whyserve.configure_model(repo, "m:2", background=20).background_rows == 20


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        (MODEL, {"threshold": 0.3}, "needs positive_class"),
        (MODEL, {"threshold": 30, "positive_class": "yes"}, "less than 1"),
        (MODEL, {"positive_class": "maybe"}, "'no', 'yes'"),
        (MODEL, {"treshold": 0.3}, "did you mean 'threshold'"),
        (MODEL, {"groups": {"g": ["agee"]}}, "did you mean 'age'"),
        (MODEL, {"groups": {"g": ["age"], "h": ["age"]}}, "in both"),
        (MODEL, {"groups": {"age": ["c"]}}, "rename the group"),
        (MODEL, {"display_names": {"age": None}}, "valid string"),
        (MODEL, {"background": FRAME}, "limit is 100"),
        (MODEL, {"background": 500}, "100"),
        (MODEL, {"labels": ["a", "b", "c"]}, "2 outputs"),
        (MODEL, {"label_column": "y"}, "no column 'y'"),
        (MODEL, {"data": FRAME.drop(columns="c")}, "needs the column 'c'"),
        (MODEL, {"data": FRAME.assign(c=np.nan)}, "data[0]: column 'c' is empty"),
        (MODEL, {"settings": os.devnull}, "must hold lines"),
        (MODEL, {"name": "../up"}, "letters, digits"),
        (LinearSVC().fit(FRAME, classes(Y)), {"threshold": 0.3}, "gives none"),
        (LinearRegression().fit(FRAME, Y), {"threshold": 0.3}, "binary model"),
        (LinearRegression().fit(X, Y), {"data": FRAME.assign(y=Y)}, "--label-column"),
        (LinearRegression(), {}, "not fitted"),
        (KMeans(2).fit(FRAME), {}, "no classifier or regressor"),
        (RandomForestClassifier(2).fit(FRAME, X[:, :2] > 0), {}, "several labels"),
        (
            GradientBoostingRegressor(init=LinearRegression(), n_estimators=2).fit(FRAME, Y),
            {},
            "differs from the original",
        ),
        (LogisticRegression().fit(FRAME, Y > 0), {"data": FRAME.assign(c="many")}, "needs a number"),
        (torch.nn.Linear(4, 2), {}, "fails on the data's 5 columns"),
        (torch.nn.Linear(5, 2).state_dict(), {}, "state dict"),
        (__file__, {}, "is not a pickle"),
    ],
)
def test_a_refused_model_leaves_nothing(repo, model, options, words):
    with pytest.raises(whyserve.WhyserveError) as caught:
        whyserve.add_model(**{"repo": repo, "name": "m", "model": model, "data": FRAME} | options)
    assert words in str(caught.value) and not repo.exists()


class Doubler(TransformerMixin, BaseEstimator):
    def fit(self, x, y=None):
        return self

    def transform(self, x):
        return 2 * x


class ShiftedScaler(StandardScaler):
    def transform(self, x):
        return super().transform(x) + 1


@pytest.mark.parametrize("step", [Doubler(), ShiftedScaler(), FunctionTransformer(lambda x: x.clip(-9, 9))])
def test_custom_steps_are_refused_by_name(add, step):
    with pytest.raises(whyserve.FailedPrecondition, match=rf"(?s){type(step).__name__}.*WHYSERVE_TRUSTED_PACKAGES"):
        add(make_pipeline(step, LinearRegression()).fit(X, Y), X)


def test_a_function_from_a_listed_package(repo, client, add, tmp_path, monkeypatch):
    (tmp_path / "house_rules.py").write_text(
        "def ratio(frame, top):\n    return frame.assign(r=(frame.age / frame.c).clip(-top, top))\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    step = FunctionTransformer(importlib.import_module("house_rules").ratio, kw_args={"top": 3})
    model = make_pipeline(step, LinearRegression()).fit(FRAME, Y)
    monkeypatch.setenv("WHYSERVE_TRUSTED_PACKAGES", "other, house_rules")
    name = add(model, FRAME)
    np.testing.assert_allclose(client.explain(name, FRAME[:5]).outputs, model.predict(FRAME[:5]))
    monkeypatch.delenv("WHYSERVE_TRUSTED_PACKAGES")
    with pytest.raises(whyserve.FailedPrecondition, match="list it in WHYSERVE_TRUSTED_PACKAGES"):
        whyserve.local(repo).predict(name, FRAME)


def test_one_binary_task_has_one_schema_in_every_library(client, add):
    models = [
        LogisticRegression(),
        xgboost.XGBClassifier(n_estimators=5),
        lightgbm.LGBMClassifier(n_estimators=5, verbose=-1),
    ]
    for model in models:
        name = add(model.fit(FRAME, classes(Y)), FRAME)
        predicted, both = (
            client.predict(name, FRAME[:3]),
            [client.explain(name, FRAME[:3], target=label) for label in (0, 1)],
        )
        assert (predicted.classes, predicted.scale, predicted.scores.shape) == ([0, 1], "probability", (3, 2))
        assert (both[1].feature_names, both[1].output, both[1].scale) == (list(FRAME), "raw", "log-odds")
        np.testing.assert_allclose(both[0].values, -both[1].values)
        np.testing.assert_allclose(1 / (1 + np.exp(-both[1].outputs)), predicted.scores[:, 1])


def test_labels(client, add):
    assert client.model(add(MODEL, FRAME, ANSWERS)).labels == ("no", "yes")
    assert client.predict(add(MODEL, FRAME, ["yes", "no"]), FRAME).labels == MODEL.predict(FRAME).tolist()
    truths = LogisticRegression().fit(X, Y > 0)
    assert client.explain(add(truths, X), X[:1], target=1).targets[0] is True
    # A network's output 1 means "approved", though that word sorts first.
    layer = torch.nn.Linear(5, 1)
    layer.weight.data, layer.bias.data = torch.eye(1, 5), torch.zeros(1)
    decisions = np.where(X[:, 0] > 0, "approved", "rejected")
    name = add(layer, FRAME.assign(decision=decisions), label_column="Decision")
    assert client.predict(name, FRAME).labels == decisions.tolist()


def test_dropped_columns_are_neither_stored_nor_needed(repo, client, add):
    frame = FRAME.assign(customer=[f"secret{at}" for at in range(len(X))])
    model = make_pipeline(make_column_transformer(("passthrough", list(FRAME))), LinearRegression()).fit(frame, Y)
    name = add(model, frame)
    assert not any(b"secret" in file.read_bytes() for file in (repo / name / "1").iterdir())
    for method in ("shap", "lime"):
        explained = client.explain(name, FRAME[:2], method)
        assert explained.feature_names[-1] == "customer" and not explained.values[:, -1].any()


def save_all(folder):
    """Each kind of file, with the scores that it should give."""
    y = classes(Y)
    boosted, light = (
        xgboost.XGBClassifier(n_estimators=5).fit(FRAME, y),
        lightgbm.LGBMClassifier(n_estimators=5, verbose=-1).fit(FRAME, y),
    )
    network, example = (
        torch.nn.Sequential(torch.nn.Linear(5, 4), torch.nn.Tanh(), torch.nn.Linear(4, 2)),
        torch.zeros(3, 5),
    )
    savers = {
        "m.pkl": (MODEL, lambda path: path.write_bytes(pickle.dumps(MODEL))),
        "m.joblib": (MODEL, lambda path: joblib.dump(MODEL, path, compress=3)),
        "m.json": (boosted, boosted.save_model),
        "m.ubj": (boosted, boosted.save_model),
        "m.txt": (light, light.booster_.save_model),
        "m.onnx": (MODEL, lambda path: onnx.save(to_onnx(MODEL, X[:1].astype(np.float32)), path)),
        "fixed.onnx": (None, lambda path: torch.onnx.export(network, (example[:1],), path, verbose=False)),
        "m.pt": (None, lambda path: torch.save(network, path)),
        "m.pt2": (
            None,
            lambda path: torch.export.save(
                torch.export.export(network, (example,), dynamic_shapes=({0: torch.export.Dim("n")},)), path
            ),
        ),
    }
    for file, (model, save) in savers.items():
        save(folder / file)
        yield (
            folder / file,
            model.predict_proba(FRAME) if model else network(torch.tensor(X).float()).softmax(1).detach(),
        )


def test_model_files_serve_without_their_libraries(repo, client, add, tmp_path):
    for file, expected in save_all(tmp_path):
        np.testing.assert_allclose(
            client.predict(add(file, FRAME), FRAME).scores, expected, atol=1e-5, err_msg=file.name
        )
    script = (
        "import sys, whyserve\n"
        "client = whyserve.local(sys.argv[1])\n"
        "names = [model['name'] for model in client.models()]\n"
        "print(sum(len(client.explain(name, [[0] * 5], method)) for name in names for method in ('shap', 'lime')))\n"
        "print(sorted({'torch', 'sklearn', 'xgboost', 'lightgbm', 'ray', 'pandas'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, repo], text=True).split() == ["18", "[]"]


def test_torchscript_is_refused_by_name(add, tmp_path):
    with zipfile.ZipFile(tmp_path / "script.pt", "w") as archive:
        for entry in ("data.pkl", "constants.pkl"):
            archive.writestr(f"script/{entry}", "")
    with pytest.raises(whyserve.WhyserveError, match=r"TorchScript.*torch\.export"):
        add(tmp_path / "script.pt", FRAME)


def test_native_categories_from_files_alone(client, add, tmp_path):
    frame, y = people()
    frame = frame.astype({"city": "category"})
    frame.assign(y=y).to_csv(tmp_path / "data.csv", index=False)
    boosted = xgboost.XGBRegressor(n_estimators=5, enable_categorical=True).fit(frame, y)
    light = lightgbm.LGBMRegressor(n_estimators=5, verbose=-1, min_data_per_group=1).fit(frame, y)
    boosted.save_model(tmp_path / "m.json"), light.booster_.save_model(tmp_path / "m.txt")
    for file, model in (("m.json", boosted), ("m.txt", light)):
        name = add(tmp_path / file, tmp_path / "data.csv", label_column="y")
        np.testing.assert_allclose(client.predict(name, tmp_path / "data.csv").labels, model.predict(frame), atol=1e-5)


class Embedded(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.table = torch.nn.Embedding(4, 1)

    def forward(self, x):
        return self.table(x[:, 0].long()) * torch.log(x[:, 1:])


def test_a_row_that_breaks_the_model_fails_alone(client, add):
    name = add(Embedded(), np.c_[np.arange(20) % 4, np.arange(1.0, 21)])
    for ask in (client.predict, client.explain):
        result = ask(name, [[1, 2], [99, 2], [2, -1], [3, 5]], errors="collect")
        assert {at: error.reason for at, error in result.errors.items()} == dict.fromkeys([1, 2], "NON_FINITE_OUTPUT")
