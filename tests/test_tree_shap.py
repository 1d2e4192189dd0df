import lightgbm
import numpy as np
import pandas as pd
import pytest
import shap
import xgboost
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import whyserve
from oracles import brute_force_path_shap, brute_force_shap
from samples import classes, numbers
from whyserve.attribution import tree_shap


def test_missing_value_in_a_tree(client, add):
    x = np.array([[1], [np.nan], [100]])
    explained = client.explain(add(DecisionTreeClassifier().fit(x, [1, 0, 0]), x), x, target=1)
    np.testing.assert_allclose(explained.values[:, 0], [2 / 3, -1 / 3, -1 / 3])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rows_on_a_split_threshold(client, add, dtype):
    x, y = load_iris(return_X_y=True)
    for seed in range(20):
        forest = RandomForestClassifier(4, random_state=seed).fit(x.astype(dtype), y)
        nodes = forest.estimators_[0].tree_
        row = x[seed * 7 : seed * 7 + 1].copy()
        row[0, nodes.feature[nodes.feature >= 0]] = nodes.threshold[nodes.feature >= 0]
        rows = np.vstack([row, np.nextafter(row, 10), np.nextafter(row, 0), x[77]]).astype(dtype)
        background = x[::10].astype(dtype)
        for one, row in zip(client.explain(add(forest, background), rows, target=2), rows, strict=True):
            expected, _ = brute_force_shap(lambda mixed, f=forest: f.predict_proba(mixed)[:, 2], row[None], background)
            np.testing.assert_allclose(one.values, expected, atol=1e-12)


@pytest.mark.parametrize("budget", [0, 300_000, 2**30], ids=["walks", "both", "tables"])
def test_tables_and_walks_equal_brute_force_on_deep_trees(client, add, monkeypatch, budget):
    monkeypatch.setattr(tree_shap, "TABLE_BYTES", budget)
    monkeypatch.setattr(tree_shap, "_WORTHWHILE", 0)
    x, y = numbers(600, 8)
    x[::7, 2] = np.nan
    forest = RandomForestRegressor(3, max_features=3, random_state=0).fit(x, y)
    assert min(tree.get_depth() for tree in forest.estimators_) > 14
    name, rows = add(forest, x[:100]), x[200:240]
    explained = client.explain(name, rows)
    np.testing.assert_allclose(explained.values.sum(axis=1) + explained.base_values, forest.predict(rows))
    for at in (0, 3, 39):
        np.testing.assert_allclose(
            explained.values[at], brute_force_shap(forest.predict, rows[[at]], x[:100])[0], atol=1e-10
        )
    by_path = client.explain(name, rows, perturbation="path")
    expected, base = brute_force_path_shap(forest.estimators_, rows[0], range(8))
    np.testing.assert_allclose([*by_path.values[0], by_path.base_values[0]], [*expected, base], atol=1e-10)
    np.testing.assert_allclose(by_path.values, shap.TreeExplainer(forest).shap_values(rows), atol=1e-8)


def test_a_path_through_sixty_columns(client, add):
    """A decision list: far past any table, and past a machine word of players."""
    x = np.vstack([np.eye(70), np.zeros(70)])
    model = DecisionTreeRegressor(random_state=0).fit(x, 1.3 ** np.arange(71) * (np.arange(71) < 70) / 1e7)
    assert model.get_depth() > 60
    rows = np.vstack([np.zeros(70), np.arange(70) % 9 == 0])
    name = add(model, x)
    for options, peer in (({}, shap.TreeExplainer(model, x)), ({"perturbation": "path"}, None)):
        explained = client.explain(name, rows, **options)
        np.testing.assert_allclose(
            explained.values.sum(axis=1) + explained.base_values, model.predict(rows), atol=1e-10
        )
        if peer:
            np.testing.assert_allclose(explained.values, peer.shap_values(rows), atol=1e-5)


def test_groups_play_as_one(client, add):
    x, y = numbers(200, 5)
    frame = pd.DataFrame(x, columns=list("abcde"))
    forest = RandomForestRegressor(3, max_depth=6, random_state=0).fit(frame, y)
    name = add(forest, frame[:30], groups={"ends": ["a", "E"], "middle": ["c", "d"]})
    explained = client.explain(name, frame[50:51])
    assert explained.feature_names == ["ends", "b", "middle"]
    expected, _ = brute_force_shap(forest.predict, frame[50:51], frame[:30], [[0, 4], [1], [2, 3]])
    np.testing.assert_allclose(explained.values[0], expected, atol=1e-10)
    np.testing.assert_allclose(client.explain(name, frame[50:51], engine="reference").values[0], expected, atol=1e-8)
    by_path, _ = brute_force_path_shap(forest.estimators_, x[50], [0, 1, 2, 2, 0])
    np.testing.assert_allclose(client.explain(name, frame[50:51], perturbation="path").values[0], by_path, atol=1e-10)


def test_path_values_equal_the_libraries_own(client, add):
    x, y = numbers(500, 12)
    booster = xgboost.train({"max_depth": 7, "objective": "binary:logistic"}, xgboost.DMatrix(x, classes(y)), 20)
    light = lightgbm.train(
        {"verbose": -1, "objective": "binary", "num_leaves": 60, "min_data_in_leaf": 2},
        lightgbm.Dataset(x, classes(y)),
        20,
    )
    for model, expected in (
        (booster, booster.predict(xgboost.DMatrix(x), pred_contribs=True)),
        (light, light.predict(x, pred_contrib=True)),
    ):
        explained = client.explain(add(model), x, target=1)  # without data, the server picks this variant
        assert (explained.method, explained.params["perturbation"], explained.algorithms[0]) == (
            "shap",
            "path",
            "tree_path",
        )
        np.testing.assert_allclose(np.c_[explained.values, explained.base_values], expected, atol=1e-5)


def test_without_data_plain_shap_says_what_to_do(client, add):
    x, y = numbers()
    with pytest.raises(whyserve.FailedPrecondition, match=r"--data.*perturbation='path'"):
        client.explain(add(DecisionTreeRegressor().fit(x, y)), x[:1], "shap")


@pytest.mark.parametrize("perturbation", ["interventional", "path"])
def test_reference_engine_gives_shaps_numbers(client, add, perturbation):
    x, y = numbers(400, 14)
    model = xgboost.XGBClassifier(n_estimators=15).fit(x, classes(y))
    name, peer = add(model, x), shap.TreeExplainer(model, x if perturbation == "interventional" else None)
    for engine in ("reference", "tuned"):
        explained = client.explain(name, x[:20], target=1, engine=engine, perturbation=perturbation)
        np.testing.assert_allclose(explained.values, peer.shap_values(x[:20]), atol=1e-5)
        np.testing.assert_allclose(explained.base_values, peer.expected_value, atol=1e-5)


def test_more_thresholds_than_fit_sixteen_bits(client, add):
    x = np.random.default_rng(0).permutation(70_000).astype(float)[:, None] * [1, 0]
    model = DecisionTreeRegressor().fit(x, x[:, 0])
    name = add(model, x[:10])
    assert client.predict(name, x).labels == x[:, 0].tolist()
    np.testing.assert_allclose(client.explain(name, x[-3:]).values[:, 0], x[-3:, 0] - x[:10, 0].mean())


@pytest.mark.filterwarnings("ignore:The argument")
def test_early_stopping_is_honoured(client, add):
    x, y = numbers()
    stopping = {"n_estimators": 200, "early_stopping_rounds": 5, "learning_rate": 0.9}
    for model in (xgboost.XGBRegressor(**stopping), lightgbm.LGBMRegressor(verbose=-1, **stopping)):
        model.fit(x[:200], y[:200], eval_set=[(x[200:], y[200:])])
        np.testing.assert_allclose(client.predict(add(model, x), x).labels, model.predict(x), atol=1e-5)
