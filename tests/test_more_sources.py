"""CatBoost, trees inside ONNX files, and MLflow folders, against their libraries and brute force."""

import json
import shutil
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import onnx
import onnxmltools
import onnxruntime
import pandas as pd
import pytest
import skl2onnx
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import ensemble
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

import whyserve
from oracles import brute_force_shap
from samples import classes, numbers, people

X, Y = numbers()
GAPS = np.where(np.random.default_rng(1).random(X.shape) < 0.1, np.nan, X)
FRAME, SCORE = people(600)
QUIET = {"iterations": 25, "depth": 4, "verbose": False, "allow_writing_files": False, "thread_count": 1}
BACKGROUND = 6


@pytest.fixture
def check(client, add):
    def run(model, data, function, algorithm="tree", **question):
        frame = data if hasattr(data, "columns") else pd.DataFrame(data).add_prefix("x")
        name = add(model, data, background=data[:BACKGROUND])
        explained = client.explain(name, data[10:13], "shap", **question)
        assert set(explained.algorithms) == {algorithm}
        for at, values in enumerate(explained.values, 10):
            np.testing.assert_allclose(
                values, brute_force_shap(function, frame[at : at + 1], frame[:BACKGROUND])[0], atol=1e-5
            )
        return name

    return run


def margins(model, column=None, plain=False):
    def function(frame):
        scores = model.predict(frame.to_numpy() if plain else frame, prediction_type="RawFormulaVal")
        return scores if column is None else scores[:, column]

    return function


@pytest.mark.parametrize(
    "settings", [{}, {"nan_mode": "Max"}, {"grow_policy": "Depthwise"}, {"grow_policy": "Lossguide"}], ids=str
)
def test_catboost_on_numbers_with_gaps(check, settings):
    model = catboost.CatBoostRegressor(**QUIET, **settings).fit(GAPS, Y)
    check(model, GAPS, margins(model, plain=True))


@pytest.mark.parametrize(
    ("settings", "algorithm"),
    [
        ({"one_hot_max_size": 10}, "tree"),
        ({"max_ctr_complexity": 1}, "tree"),
        ({"max_ctr_complexity": 1, "simple_ctr": ["Buckets", "BinarizedTargetMeanValue", "Counter"]}, "tree"),
        ({"max_ctr_complexity": 3, "iterations": 60, "one_hot_max_size": 2}, "enumerated"),
    ],
    ids=str,
)
def test_catboost_with_categories(check, client, settings, algorithm):
    frame = FRAME.assign(owner=FRAME.owner.map({True: "own", False: "rent"}))
    model = catboost.CatBoostClassifier(**QUIET | settings, cat_features=["city", "floor", "owner"])
    model.fit(frame, np.array(["no", "yes"])[classes(SCORE)])
    name = check(model, frame, margins(model), algorithm, target="yes")
    predicted = client.predict(name, frame)
    assert predicted.labels == model.predict(frame).tolist()
    np.testing.assert_allclose(predicted.scores, model.predict_proba(frame), atol=1e-6)
    with pytest.raises(whyserve.InvalidArgument, match="no category 'Rome'"):  # the model might know it
        client.predict(name, frame[:1].assign(city="Rome"))


def test_catboost_of_several_classes_from_a_file_and_in_a_pipeline(check, client, add, tmp_path):
    model = catboost.CatBoostClassifier(**QUIET, cat_features=["city"], max_ctr_complexity=1).fit(
        FRAME, classes(SCORE, 3)
    )
    model.save_model(file := str(tmp_path / "model.cbm"))
    name = check(file, FRAME, margins(model, 2), target=2)
    np.testing.assert_allclose(client.predict(name, FRAME).scores, model.predict_proba(FRAME), atol=1e-6)
    scaled = make_pipeline(StandardScaler(), catboost.CatBoostRegressor(**QUIET)).fit(X, Y)
    check(scaled, X, lambda frame: scaled.predict(frame.to_numpy()))


class OwnLogloss:
    def calc_ders_range(self, margins, targets, weights):
        shares = 1 / (1 + np.exp(-np.array([margins[at] for at in range(len(targets))])))
        return [(targets[at] - share, -share * (1 - share)) for at, share in enumerate(shares)]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["threshold", "own objective", "one against all", "sum"])
def test_catboosts_other_classifiers_keep_their_answers(client, add, kind):
    loss = {"own objective": OwnLogloss(), "one against all": "MultiClassOneVsAll"}.get(kind)
    model = catboost.CatBoostClassifier(**QUIET, loss_function=loss, eval_metric="Accuracy")
    model.fit(X, classes(Y, 2 + (kind == "one against all")))
    if kind == "threshold":
        model.set_probability_threshold(0.6)
    if kind == "sum":
        model = catboost.sum_models([model, model])
    predicted = client.predict(add(model, X), X)
    np.testing.assert_allclose(predicted.scores, model.predict(X, prediction_type="Probability"), atol=1e-6)
    assert predicted.labels == model.predict(X, prediction_type="Class").ravel().tolist()


def test_catboosts_variances_are_refused(add):
    with pytest.raises(whyserve.WhyserveError, match="a mean and a variance"):
        add(catboost.CatBoostRegressor(**QUIET, loss_function="RMSEWithUncertainty").fit(X, Y), X)


def test_an_xgboost_classifier_with_a_regressors_objective(client, add):
    model = xgboost.XGBClassifier(n_estimators=3, objective="reg:logistic").fit(X, classes(Y))
    np.testing.assert_allclose(client.predict(add(model, X), X).scores, model.predict_proba(X), atol=1e-6)


def test_catboosts_own_values_are_those_by_path(client, add):
    model = catboost.CatBoostRegressor(**QUIET | {"depth": 2}).fit(X, Y)
    expected = model.get_feature_importance(catboost.Pool(X[:5]), type="ShapValues")[:, :-1]
    np.testing.assert_allclose(client.explain(add(model), X[:5]).values, expected, atol=1e-5)


def running(graph, pick=lambda scores: scores):
    session = onnxruntime.InferenceSession(graph.SerializeToString())

    def function(frame):
        kinds = {"tensor(float)": np.float32, "tensor(string)": object, "tensor(int64)": np.int64}
        inputs = session.get_inputs()
        feed = {
            one.name: (frame if len(inputs) == 1 else frame[[one.name]]).to_numpy(kinds[one.type]) for one in inputs
        }
        scores = session.run(None, feed)[-1]
        return pick(np.array([list(row.values()) for row in scores]) if isinstance(scores, list) else scores)

    return function


def log_odds(scores):
    return np.log(scores[:, 1].astype(float) / scores[:, 0])


def from_sklearn(model, y, x=X):
    return skl2onnx.to_onnx(model.fit(x, y), x[:1].astype(np.float32))


MATRIX = [("input", FloatTensorType([None, 5]))]
GRAPHS = {
    "forest": lambda: (
        from_sklearn(ensemble.RandomForestClassifier(5, max_depth=4, random_state=0), classes(Y)),
        lambda p: p[:, 1],
    ),
    "forest of three": lambda: (
        from_sklearn(ensemble.ExtraTreesClassifier(5, max_depth=4, random_state=0), classes(Y, 3)),
        lambda p: p[:, 1],
    ),
    "boosting": lambda: (from_sklearn(ensemble.GradientBoostingClassifier(n_estimators=5), classes(Y)), log_odds),
    "scaled": lambda: (
        from_sklearn(make_pipeline(StandardScaler(), ensemble.GradientBoostingRegressor(n_estimators=9)), Y),
        np.ravel,
    ),
    "xgboost": lambda: (
        onnxmltools.convert_xgboost(xgboost.XGBClassifier(n_estimators=5).fit(GAPS, classes(Y)), initial_types=MATRIX),
        log_odds,
    ),
    "lightgbm": lambda: (
        onnxmltools.convert_lightgbm(
            lightgbm.LGBMRegressor(n_estimators=5, verbose=-1).fit(GAPS, Y), initial_types=MATRIX
        ),
        np.ravel,
    ),
}


@pytest.mark.parametrize("kind", GRAPHS)
def test_onnx_trees_are_explained_exactly(check, kind):
    graph, pick = GRAPHS[kind]()
    check(
        graph,
        GAPS if kind in ("xgboost", "lightgbm") else X,
        running(graph, pick),
        **{} if pick is np.ravel else {"target": 1},
    )


def test_an_onnx_pipeline_with_one_input_a_column(check):
    frame = FRAME.drop(columns="owner").astype({"age": np.float32, "income": np.float32})
    steps = (
        (OneHotEncoder(), ["city"]),
        (OrdinalEncoder(), ["floor"]),
        (make_pipeline(SimpleImputer(), StandardScaler()), ["age", "income"]),
    )
    model = make_pipeline(
        make_column_transformer(*steps), ensemble.RandomForestRegressor(5, max_depth=5, random_state=0)
    )
    graph = skl2onnx.to_onnx(model.fit(frame, SCORE), frame[:1])
    check(graph, frame, running(graph))


def test_onnx_boosting_of_several_classes_and_lightgbms_categories(client, add):
    data = np.column_stack([X[:, :4], classes(X[:, 4], 5)])
    model = lightgbm.LGBMClassifier(n_estimators=4, min_data_per_group=5, verbose=-1)
    model.fit(data, (classes(Y, 3) + (data[:, 4] % 2 > 0)) % 3, categorical_feature=[4])
    explained = [
        client.explain(add(one, data), data[:9], target=1)
        for one in (model, onnxmltools.convert_lightgbm(model, initial_types=MATRIX))
    ]
    assert explained[1].algorithms[0] == "tree"
    np.testing.assert_allclose(explained[1].values, explained[0].values, atol=1e-5)


def test_the_tree_ensemble_operator(check):
    modes, splits = np.array([3, 1, 2], np.uint8), X[[10, 11, 12], [0, 1, 2]].astype(np.float32)  # >, <, >= on rows
    node = onnx.helper.make_node(
        "TreeEnsemble", ["input"], ["variable"], domain="ai.onnx.ml", n_targets=1, tree_roots=[0],
        nodes_modes=onnx.numpy_helper.from_array(modes), nodes_splits=onnx.numpy_helper.from_array(splits),
        nodes_featureids=[0, 1, 2], nodes_trueleafs=[0, 1, 1], nodes_truenodeids=[1, 0, 2],
        nodes_falseleafs=[0, 1, 1], nodes_falsenodeids=[2, 1, 3], leaf_targetids=[0] * 4,
        leaf_weights=onnx.numpy_helper.from_array(np.array([1, 2, 4, 8], np.float32)),
    )  # fmt: skip
    values = [
        onnx.helper.make_tensor_value_info(name, 1, [None, width]) for name, width in (("input", 5), ("variable", 1))
    ]
    opsets = [onnx.helper.make_opsetid("ai.onnx.ml", 5), onnx.helper.make_opsetid("", 21)]
    graph = onnx.helper.make_model(
        onnx.helper.make_graph([node], "g", values[:1], values[1:]), opset_imports=opsets, ir_version=10
    )
    check(graph, X, running(graph))


def test_onnx_trees_behind_a_step_that_mixes_columns_are_still_explained(check):
    graph = from_sklearn(make_pipeline(PCA(3), ensemble.GradientBoostingRegressor(n_estimators=5)), Y)
    check(graph, X, running(graph), "enumerated")


NAMED = pd.DataFrame(X, columns=list("abcde"))
FLAVORS = {
    "sklearn": lambda: ensemble.GradientBoostingRegressor(n_estimators=5).fit(X, Y),
    "xgboost": lambda: xgboost.XGBRegressor(n_estimators=5).fit(X, Y),
    "lightgbm": lambda: lightgbm.LGBMRegressor(n_estimators=5, verbose=-1).fit(X, Y).booster_,
    "catboost": lambda: catboost.CatBoostRegressor(**QUIET).fit(X, Y),
    "onnx": lambda: from_sklearn(ensemble.GradientBoostingRegressor(n_estimators=5), Y),
}


@pytest.fixture
def mlflow(monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.chdir(tmp_path)
    import mlflow

    return mlflow


@pytest.mark.parametrize("flavor", FLAVORS)
def test_an_mlflow_folder_brings_its_column_names(mlflow, client, add, flavor):
    model = FLAVORS[flavor]()
    more = {"skops_trusted_types": ["sklearn.tree._tree.Tree"]} if flavor == "sklearn" else {}
    getattr(mlflow, flavor).save_model(
        model, "saved", signature=mlflow.models.infer_signature(NAMED), pip_requirements=[], **more
    )
    explained = client.explain(add("saved", NAMED[list("edcba")]), NAMED[:3])
    assert explained.feature_names == list("abcde") and explained.algorithms[0] == "tree"
    np.testing.assert_allclose(explained.values, client.explain(add(model, X), X[:3]).values, atol=1e-6)


def test_an_mlflow_network(mlflow, client, add):
    import torch

    module, rows = (
        torch.nn.Sequential(torch.nn.Linear(5, 4), torch.nn.Tanh(), torch.nn.Linear(4, 1)),
        X.astype(np.float32),
    )
    mlflow.pytorch.save_model(module, "saved", input_example=rows[:2], pip_requirements=[])
    expected = module(torch.from_numpy(rows)).detach().numpy()
    np.testing.assert_allclose(client.predict(add("saved", rows), rows).scores, expected, atol=1e-5)


def test_folders_without_a_model(add, tmp_path):
    with pytest.raises(whyserve.InvalidArgument, match="without MLflow's MLmodel"):
        add(tmp_path, X)
    (tmp_path / "MLmodel").write_text("flavors: {python_function: {}}")
    with pytest.raises(whyserve.FailedPrecondition, match="serve it and add its URL"):
        add(tmp_path, X)


def test_format_4_keeps_catboosts_combinations(client, repo):
    shutil.copytree(Path(__file__).parent / "stored/format-4", repo)
    expected = json.loads((repo / "expected.json").read_text())
    np.testing.assert_allclose(client.predict("catboost", expected["rows"]).scores, expected["scores"], atol=1e-6)
