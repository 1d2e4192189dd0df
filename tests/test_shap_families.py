"""For every model family: the stored model predicts as the original, and SHAP equals brute force on the original."""

import lightgbm
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
import xgboost
from scipy import sparse
from scipy.special import logit
from skl2onnx import to_onnx
from sklearn import ensemble, linear_model, neural_network, preprocessing, svm, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline, make_union

import whyserve
from oracles import brute_force_shap
from samples import classes, numbers, people

pytestmark = pytest.mark.filterwarnings("ignore")
BACKGROUND = 12


def assert_exact(client, name, function, data, algorithm, rows=(20, 21, 22), atol=1e-5, **question):
    take = data.iloc if isinstance(data, pd.DataFrame) else data
    explained = client.explain(name, take[list(rows)], **question)
    assert explained.algorithms == [algorithm] * len(rows)
    assert not explained.std_errors.any()
    for one, row in zip(explained, rows, strict=True):
        values, base = brute_force_shap(function, take[[row]], take[:BACKGROUND])
        np.testing.assert_allclose(one.values, values, atol=atol)
        np.testing.assert_allclose([one.base_value, one.output], [base, base + values.sum()], atol=atol)


@pytest.fixture
def add(add):
    """With the data's first rows as the background."""
    return lambda model, data, *labels, **options: add(model, data, *labels, background=data[:BACKGROUND], **options)


def raw(model):
    """The last class's margin, from the library itself."""
    last = model[-1] if hasattr(model, "steps") else model

    def margin(rows):
        if isinstance(last, xgboost.XGBModel):
            scores = model.predict(rows, output_margin=True)
        elif isinstance(last, lightgbm.LGBMModel):
            scores = model.predict(rows, raw_score=True)
        elif isinstance(last, neural_network.MLPClassifier):
            scores = logit(model.predict_proba(rows))
        else:
            scores = (model.decision_function if hasattr(model, "decision_function") else model.predict)(rows)
        return scores.reshape(len(scores), -1)[:, -1]

    return margin


def xgb(kind, **options):
    return getattr(xgboost, f"XGB{kind}")(**{"n_estimators": 12, "max_depth": 4, "n_jobs": 1} | options)


def lgb(kind, **options):
    return getattr(lightgbm, f"LGBM{kind}")(n_estimators=12, min_child_samples=4, verbose=-1, n_jobs=1, **options)


MEMBERS = [("a", linear_model.LogisticRegression()), ("b", xgb("Classifier")), ("c", GaussianNB())]
CLASSIFIERS = {
    "tree": (lambda: tree.DecisionTreeClassifier(), None, "tree"),
    "random forest": (lambda: ensemble.RandomForestClassifier(8), None, "tree"),
    "extra trees": (lambda: ensemble.ExtraTreesClassifier(8), None, "tree"),
    "bagging": (lambda: ensemble.BaggingClassifier(n_estimators=6, max_features=0.7), None, "tree"),
    "gradient boosting": (lambda: ensemble.GradientBoostingClassifier(n_estimators=10), "tree", "enumerated"),
    "histogram boosting": (
        lambda: ensemble.HistGradientBoostingClassifier(max_iter=10),
        "tree",
        "enumerated",
    ),
    "AdaBoost": (
        lambda: ensemble.AdaBoostClassifier(tree.DecisionTreeClassifier(max_depth=2), n_estimators=8),
        "tree",
        "enumerated",
    ),
    "XGBoost": (lambda: xgb("Classifier"), "tree", "enumerated"),
    "XGBoost dart": (lambda: xgb("Classifier", booster="dart", rate_drop=0.3), "tree", "enumerated"),
    "XGBoost forest": (lambda: xgb("RFClassifier"), "tree", "enumerated"),
    "XGBoost vector leaves": (
        lambda: xgb("Classifier", multi_strategy="multi_output_tree"),
        "tree",
        "enumerated",
    ),
    "XGBoost linear": (lambda: xgb("Classifier", booster="gblinear"), "linear", "enumerated"),
    "LightGBM": (lambda: lgb("Classifier"), "tree", "enumerated"),
    "logistic": (lambda: linear_model.LogisticRegression(), "linear", "enumerated"),
    "SGD": (lambda: linear_model.SGDClassifier(loss="log_loss", alpha=0.01), "linear", "enumerated"),
    "discriminant": (LinearDiscriminantAnalysis, "linear", "enumerated"),
    "linear SVM": (svm.LinearSVC, "linear", None),
    "ridge": (linear_model.RidgeClassifier, "linear", None),
    "SVM": (svm.SVC, "enumerated", None),
    "naive Bayes": (GaussianNB, None, "enumerated"),
    "calibrated": (lambda: CalibratedClassifierCV(svm.LinearSVC(), cv=2), None, "enumerated"),
    "calibrated forest": (
        lambda: CalibratedClassifierCV(ensemble.RandomForestClassifier(7, random_state=0), cv=2),
        None,
        "enumerated",
    ),
    "calibrated booster": (
        lambda: CalibratedClassifierCV(lgb("Classifier"), method="isotonic", cv=2),
        None,
        "enumerated",
    ),
    "voting": (lambda: ensemble.VotingClassifier(MEMBERS, voting="soft", weights=[1, 2, 3]), None, "enumerated"),
    "stacking": (
        lambda: ensemble.StackingClassifier([*MEMBERS, ("d", svm.LinearSVC())], cv=2, passthrough=True),
        "enumerated",
        "enumerated",
    ),
    "modified Huber": (lambda: linear_model.SGDClassifier(loss="modified_huber"), "linear", None),
    "search": (
        lambda: GridSearchCV(linear_model.LogisticRegression(), {"C": [0.1, 1]}, cv=2),
        "linear",
        "enumerated",
    ),
}


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("family", CLASSIFIERS)
def test_classifiers(client, add, family, count):
    make, on_raw, on_probability = CLASSIFIERS[family]
    x, y = numbers()
    np.random.seed(0)
    model = make().fit(x, classes(y, count))
    name = add(model, x)
    predicted = client.predict(name, x)
    assert predicted.labels == model.predict(x).tolist()
    if on_raw:
        assert_exact(client, name, raw(model), x, on_raw, target=count - 1)
    if on_probability:
        np.testing.assert_allclose(predicted.scores, model.predict_proba(x), atol=1e-5)
        assert_exact(
            client,
            name,
            lambda rows: model.predict_proba(rows)[:, 0],
            x,
            on_probability,
            target=0,
            output="probability",
        )


REGRESSORS = {
    "tree": (tree.DecisionTreeRegressor, "tree"),
    "random forest": (lambda: ensemble.RandomForestRegressor(8), "tree"),
    "gradient boosting": (lambda: ensemble.GradientBoostingRegressor(n_estimators=10, loss="huber"), "tree"),
    "histogram boosting": (lambda: ensemble.HistGradientBoostingRegressor(max_iter=10), "tree"),
    "XGBoost": (lambda: xgb("Regressor"), "tree"),
    "LightGBM": (lambda: lgb("Regressor"), "tree"),
    "LightGBM stumps": (lambda: lgb("Regressor", min_split_gain=1e9), "tree"),
    "LightGBM forest": (
        lambda: lgb("Regressor", boosting_type="rf", subsample=0.7, subsample_freq=1),
        "tree",
    ),
    "lasso": (lambda: linear_model.Lasso(0.01), "linear"),
    "network": (lambda: neural_network.MLPRegressor(hidden_layer_sizes=(16, 8), max_iter=40), "enumerated"),
    "SVM": (svm.SVR, "enumerated"),
    "scaled target": (
        lambda: TransformedTargetRegressor(lgb("Regressor"), transformer=preprocessing.StandardScaler()),
        "enumerated",
    ),
    "bent target": (
        lambda: TransformedTargetRegressor(svm.SVR(), func=np.tanh, inverse_func=np.expm1, check_inverse=False),
        "enumerated",
    ),
    "neighbours": (KNeighborsRegressor, "enumerated"),
    "voting": (
        lambda: ensemble.VotingRegressor([("a", linear_model.Ridge()), ("b", svm.SVR())]),
        "enumerated",
    ),
}


@pytest.mark.parametrize("family", REGRESSORS)
def test_regressors(client, add, family):
    make, algorithm = REGRESSORS[family]
    x, y = numbers()
    np.random.seed(0)
    model = make().fit(x, y)
    name = add(model, x)
    np.testing.assert_allclose(client.predict(name, x).labels, model.predict(x), atol=1e-5)
    assert_exact(client, name, model.predict, x, algorithm)


@pytest.mark.parametrize(
    "model",
    [
        xgb("Regressor", objective="count:poisson"),
        lgb("Regressor", objective="tweedie"),
        ensemble.HistGradientBoostingRegressor(loss="poisson", max_iter=10),
        TransformedTargetRegressor(ensemble.RandomForestRegressor(3), func=np.log, inverse_func=np.exp),
    ],
    ids=["XGBoost", "LightGBM", "histogram", "transformed target"],
)
def test_log_link_regressors_name_their_scale(client, add, model):
    x, y = numbers()
    name = add(model.fit(x, np.exp(y / 3)), x)
    assert client.explain(name, x[:1]).scale == "log"
    assert_exact(client, name, lambda rows: np.log(model.predict(rows)), x, "tree")
    assert_exact(client, name, model.predict, x, "enumerated", output="value")


@pytest.mark.parametrize(
    ("model", "algorithm"),
    [
        (ensemble.RandomForestRegressor(5, random_state=0), "tree"),
        (xgb("Regressor"), "tree"),
        (MultiOutputRegressor(lgb("Regressor")), "tree"),
        (MultiOutputRegressor(svm.SVR()), "enumerated"),
        (linear_model.Ridge(), "linear"),
    ],
    ids=["forest", "XGBoost", "one booster each", "one SVM each", "ridge"],
)
def test_two_targets(client, add, model, algorithm):
    x, y = numbers()
    name = add(model.fit(x, np.c_[y, x[:, 3] * x[:, 1]]), x, ["price", "days"])
    explained = client.explain(name, x[:1])
    assert (explained.targets, explained.output, explained.scale) == (["price"], "raw", "value")
    assert_exact(client, name, lambda rows: model.predict(rows)[:, 1], x, algorithm, target="days")


def encode(*parts, **options):
    return make_column_transformer(*parts, **{"remainder": "passthrough"} | options)


def hot(**options):
    return preprocessing.OneHotEncoder(**options)


NUMERIC = ["age", "income"]
STEPS = {
    "one-hot": lambda: encode((hot(), ["city", "floor", "owner"]), (preprocessing.StandardScaler(), NUMERIC)),
    "sparse": lambda: make_pipeline(
        encode((hot(), ["city", "floor", "owner"]), sparse_threshold=1), preprocessing.MaxAbsScaler()
    ),
    "dropped and rare": lambda: encode(
        (hot(drop="first", max_categories=3), ["city", "floor"]),
        (preprocessing.MinMaxScaler(clip=True), NUMERIC),
    ),
    "ordinal": lambda: encode(
        (preprocessing.OrdinalEncoder(), ["city", "floor"]), (preprocessing.RobustScaler(), NUMERIC)
    ),
    "target": lambda: encode((preprocessing.TargetEncoder(), ["city"]), (preprocessing.PowerTransformer(), NUMERIC)),
    "bins": lambda: encode(
        (hot(), ["city"]),
        (preprocessing.KBinsDiscretizer(4), NUMERIC),
        (preprocessing.Binarizer(threshold=2), ["floor"]),
    ),
    "splines": lambda: encode((hot(), ["city"]), (preprocessing.SplineTransformer(include_bias=False), NUMERIC)),
    "quantiles": lambda: encode(
        (hot(), ["city"]),
        (preprocessing.QuantileTransformer(n_quantiles=50, output_distribution="normal"), NUMERIC),
    ),
    "logarithm": lambda: encode(
        (hot(), ["city"]), (preprocessing.FunctionTransformer(np.log1p), NUMERIC), (hot(), ["age"])
    ),
    "selected": lambda: make_pipeline(
        encode((hot(sparse_output=False), ["city"])), SelectKBest(f_regression, k=4)
    ).set_output(transform="pandas"),
    "union": lambda: encode(
        (make_union(preprocessing.StandardScaler(), preprocessing.MinMaxScaler()), NUMERIC), remainder="drop"
    ),
}


@pytest.mark.parametrize("steps", STEPS)
@pytest.mark.parametrize("head", ["trees", "linear"])
def test_pipelines_give_one_value_a_raw_column(client, add, steps, head):
    frame, y = people()
    model = make_pipeline(STEPS[steps](), xgb("Regressor") if head == "trees" else linear_model.Ridge()).fit(frame, y)
    name = add(model, frame)
    assert client.explain(name, frame[:1]).feature_names == list(frame)
    assert_exact(client, name, model.predict, frame, "tree" if head == "trees" else "linear")


@pytest.mark.parametrize("head", ["linear", "network"])
def test_many_categories_are_looked_up_with_the_same_scores(client, add, head):
    frame, y = people()
    frame = frame.assign(street=[f"street {at % 70}" for at in range(len(frame))])
    last = (
        linear_model.Ridge()
        if head == "linear"
        else neural_network.MLPRegressor(hidden_layer_sizes=8, max_iter=5, random_state=0)
    )
    steps = encode((hot(handle_unknown="ignore"), ["city", "street"]), remainder=preprocessing.StandardScaler())
    model, asked = make_pipeline(steps, last).fit(frame, y), pd.concat([frame, frame[:1].assign(street="new")])
    name = add(model, frame)
    np.testing.assert_allclose(np.ravel(client.predict(name, asked).scores), model.predict(asked), atol=1e-4)
    assert_exact(client, name, model.predict, frame, "linear" if head == "linear" else "enumerated")
    assert client.robustness(name, frame[:3], ["occlusion"], ["input_shift"]).result().checks[0].passed


@pytest.mark.parametrize("mixer", [PCA(2), preprocessing.PolynomialFeatures(2), preprocessing.Normalizer()], ids=str)
def test_steps_that_mix_columns_are_enumerated(client, add, mixer):
    frame, y = people()
    mixing = make_pipeline(preprocessing.StandardScaler(), mixer)
    model = make_pipeline(encode((hot(), ["city"]), (mixing, [*NUMERIC, "floor"])), lgb("Regressor")).fit(frame, y)
    assert_exact(client, add(model, frame), model.predict, frame, "enumerated")


@pytest.mark.parametrize("gap", [np.nan, None, "?"])
def test_imputers_and_a_network(client, add, gap):
    frame, y = people(gaps=True)
    frame["city"] = frame.city.astype(object).where(frame.city.notna(), gap)
    texts = make_pipeline(SimpleImputer(missing_values=gap, strategy="constant", fill_value="nowhere"), hot())
    amounts = make_pipeline(SimpleImputer(add_indicator=True), preprocessing.StandardScaler())
    network = neural_network.MLPClassifier((16,), max_iter=30, random_state=0)
    model = make_pipeline(encode((texts, ["city"]), (amounts, NUMERIC)), network).fit(frame, classes(y))
    rows = [
        frame.index[frame.income.isna()][-1],
        frame.index[~frame.city.isin(["Oslo", "Lima", "Pune", "São Paulo"])][-1],
    ]
    assert_exact(client, add(model, frame), raw(model), frame, "enumerated", rows, target=1)


@pytest.mark.parametrize(
    "model",
    [
        xgb("Regressor", enable_categorical=True, max_cat_to_onehot=1),
        xgb("Regressor", enable_categorical=True, max_cat_to_onehot=8),
        lgb("Regressor", min_data_per_group=1, cat_smooth=1, max_cat_to_onehot=1),
        ensemble.HistGradientBoostingRegressor(max_iter=10, min_samples_leaf=3),
    ],
    ids=["XGBoost sets", "XGBoost one-hot", "LightGBM", "histogram"],
)
def test_native_categories_and_missing_values(client, add, model):
    frame, y = people(gaps=True)
    frame = frame.astype({"city": "category", "floor": "category"})
    name = add(model.fit(frame, y), frame)
    assert_exact(client, name, model.predict, frame, "tree", range(20, 32))
    # Plain values mean the same as the training frame's category columns.
    plain = client.predict(name, frame.astype(object).to_dict("records"))
    np.testing.assert_allclose(plain.labels, model.predict(frame), atol=1e-5)


@pytest.mark.parametrize(
    "model",
    [xgb("Regressor", missing=0.0), lgb("Regressor", zero_as_missing=True), lgb("Regressor")],
    ids=["XGBoost", "LightGBM", "unseen gaps"],
)
def test_zero_or_nan_as_missing(client, add, model):
    x, y = numbers()
    x[np.abs(x) < 0.3] = 0
    model.fit(x, y)
    x[::3, 1] = np.nan
    assert_exact(client, add(model, x), model.predict, x, "tree")


def test_float32_pipelines_round_as_the_original_does(client, add):
    x, y = numbers()
    x = (x * 37.3 + 11).astype(np.float32)
    model = make_pipeline(preprocessing.StandardScaler(), xgb("Regressor")).fit(x, y)
    assert_exact(client, add(model, x), model.predict, x, "tree")


class Residual(torch.nn.Module):
    def __init__(self, outputs):
        super().__init__()
        self.register_buffer("mean", torch.full((5,), 0.3))
        self.first, self.norm = torch.nn.Linear(5, 8), torch.nn.BatchNorm1d(8)
        self.second, self.last = torch.nn.Linear(8, 8), torch.nn.Linear(8, outputs)

    def forward(self, x):
        hidden = self.norm(self.first((x - self.mean) / 2))
        hidden = hidden + torch.nn.functional.dropout(torch.nn.functional.gelu(self.second(hidden)), 0.5, self.training)
        return self.last(hidden).squeeze(-1)


class Product(torch.nn.Module):
    def forward(self, x):
        return x[:, :1] * x[:, 1:2] * torch.tanh(x[:, 2:3])


@pytest.mark.parametrize(
    ("make", "options", "task", "scale"),
    [
        (lambda: Residual(3), {}, "multiclass", "logit"),
        (lambda: Residual(1).double(), {}, "regression", "value"),
        (lambda: Residual(1), {"task": "binary"}, "binary", "log-odds"),
        (lambda: torch.nn.Sequential(Residual(2), torch.nn.Softmax(1)), {}, "binary", "probability"),
        (lambda: torch.nn.Sequential(torch.nn.Linear(5, 1), torch.nn.Sigmoid()), {}, "binary", "probability"),
        (Product, {}, "regression", "value"),
    ],
)
def test_torch_modules(client, add, make, options, task, scale):
    torch.manual_seed(0)
    x, module = numbers()[0], make()
    name = add(module, x, **options)
    assert module.training
    card = client.model(name)
    assert (card.task, card.outputs[0].scale) == (task, scale)
    dtype = next((weight.dtype for weight in module.parameters()), torch.float32)

    def last_output(rows):
        return module.eval()(torch.tensor(rows, dtype=dtype)).detach().reshape(len(rows), -1)[:, -1].numpy()

    assert_exact(client, name, last_output, x, "enumerated", target_index=len(card.labels) - 1)


@pytest.mark.parametrize("zipmap", [True, False])
@pytest.mark.parametrize(
    "model",
    [linear_model.LogisticRegression(), neural_network.MLPClassifier((8,), max_iter=30, random_state=0)],
    ids=["linear", "network"],
)
def test_onnx_classifiers_with_and_without_zipmap(client, add, model, zipmap):
    x, y = numbers()
    x, y = x.astype(np.float32), np.array(["low", "mid", "high"])[classes(y, 3)]
    name = add(to_onnx(model.fit(x, y), x[:1], options={"zipmap": zipmap}), x)
    assert client.predict(name, x).labels == model.predict(x).tolist()
    assert_exact(client, name, lambda rows: model.predict_proba(rows)[:, 1], x, "enumerated", target="low")


def test_onnx_pipeline_with_a_string_input(client, add):
    frame, y = people()
    frame = frame[["age", "city", "income"]].astype({"city": object, "income": np.float32})
    steps = encode(
        (hot(handle_unknown="ignore"), ["city"]),
        (preprocessing.StandardScaler(), ["income"]),
        (hot(), ["age"]),
    )
    model = make_pipeline(steps, linear_model.Ridge()).fit(frame, y)
    graph = to_onnx(model, frame[:1])
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    assert_exact(
        client,
        add(graph, frame),
        lambda rows: session.run(None, {n: rows[[n]].to_numpy() for n in rows})[0],
        frame,
        "enumerated",
    )
    # A category that the graph knows and the reference data lacks keeps its meaning, and a new one is taken.
    name = add(graph, frame[frame.city != "Pune"])
    odd = frame[:2].assign(city=["Pune", "Kyiv"])
    np.testing.assert_allclose(client.predict(name, odd).labels, model.predict(odd), atol=1e-5)


def test_onnx_regressor_with_two_targets_and_a_whole_number_input(client, add):
    frame, y = people()
    frame = frame[["floor", "income"]].astype({"income": np.float32})
    steps = encode((hot(), ["floor"]), (preprocessing.StandardScaler(), ["income"]))
    model = make_pipeline(steps, linear_model.Ridge()).fit(frame, np.c_[y, -2 * y])
    name = add(to_onnx(model, frame[:1]), frame)
    assert client.model(name).task == "regression"
    assert_exact(client, name, lambda rows: model.predict(rows)[:, 1], frame, "enumerated", target=1)
    assert "whole number" in str(client.predict(name, [[1.5, 100]], errors="collect").errors[0])


def test_a_calibrated_pipeline_with_strings(client, add):
    frame, y = people(gaps=True)
    model = CalibratedClassifierCV(make_pipeline(encode((hot(), ["city"])), xgb("Classifier")), cv=3).fit(
        frame, classes(y)
    )
    assert_exact(client, add(model, frame), lambda rows: model.predict_proba(rows)[:, 1], frame, "enumerated", target=1)


def test_xgboost_fitted_on_a_sparse_matrix(client, repo):
    x, y = numbers()
    matrix = sparse.csr_matrix(np.maximum(x, 0))
    model = xgb("Regressor").fit(matrix, y)
    predicted = client.predict(whyserve.add_model(repo, "sparse", model, matrix).ref, matrix)
    np.testing.assert_allclose(predicted.labels, model.predict(matrix), atol=1e-5)


@pytest.mark.parametrize("target", [0, 1])
def test_a_calibrated_model_of_one_column(client, add, target):
    """Its head is linear in the calibrated probabilities, and the first class has one minus that."""
    x, y = numbers()
    x = x[:, :1]
    model = CalibratedClassifierCV(svm.LinearSVC(), cv=2).fit(x, classes(y))
    assert_exact(client, add(model, x), lambda rows: model.predict_proba(rows)[:, target], x, "linear", target=target)
