"""Verdicts on tables: cases whose answer is known, and what a report promises."""

import json

import numpy as np
import pytest
import torch
from sklearn.datasets import load_breast_cancer, load_diabetes, load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeRegressor

import whyserve
from networks import Function
from samples import classes, numbers, people
from servers import FRAME, LOANS, NETWORK, X
from whyserve.attribution import occlusion
from whyserve.core.checks import CAVEAT, CHECKS

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
ROWS, Y = numbers(400, 6)
AGREEING = {"shap": {}, "integrated_gradients": {"baseline": "mean"}}
CRITERIA = ["emr1", "emr2", "er1", "er2"]


def linear(weights, rows=ROWS):
    return LinearRegression().fit(rows, rows @ weights), rows


@pytest.fixture
def plain(add):
    return add(*linear(np.arange(1.0, 7)))


@pytest.fixture
def explaining(monkeypatch):
    """Puts a function of the rows and a random generator in occlusion's place."""

    def install(function):
        def explain(model, question, params, work):
            question.predict(work)
            for row, values in zip(question.rows, question.values, strict=True):
                values[:] = function(row, np.random.default_rng(np.frombuffer(row.tobytes(), np.uint32)))

        monkeypatch.setattr(occlusion, "explain", explain)

    return install


CANCER, DIABETES, IRIS = (load(return_X_y=True) for load in (load_breast_cancer, load_diabetes, load_iris))
LINEAR_MODELS = {
    "regression": lambda: linear(np.arange(1.0, 7)),
    "one strong column": lambda: linear(np.array([3, 0.1, 0.1, 0, 0, 0])),
    "one column": lambda: linear(np.ones(1), ROWS[:, :1]),
    "far from zero, in odd units": lambda: linear(10.0 ** -np.arange(6), (ROWS + 50) * 10.0 ** np.arange(6)),
    "skewed": lambda: linear(np.arange(1.0, 7), np.exp(ROWS)),
    "wide": lambda: linear(np.ones(300), numbers(400, 300)[0]),
    "collinear": lambda: (LinearRegression().fit(*CANCER), CANCER[0]),
    "diabetes": lambda: (LinearRegression().fit(*DIABETES), DIABETES[0]),
    "pipeline": lambda: (make_pipeline(StandardScaler(), LogisticRegression()).fit(*CANCER), CANCER[0]),
    "three classes": lambda: (LogisticRegression().fit(*IRIS), IRIS[0]),
    "categories": lambda: (
        make_pipeline(OneHotEncoder(), LinearRegression()).fit(codes := numbers(400, 20)[0] // 2, Y),
        codes,
    ),
    "torch": lambda: (Function(lambda m, x: m.layer(x), layer=torch.nn.Linear(6, 2)), ROWS),
}


@pytest.mark.parametrize("case", LINEAR_MODELS)
def test_shap_with_integrated_gradients_on_a_linear_model_is_robust(client, add, case):
    model, rows = LINEAR_MODELS[case]()
    report = client.robustness(add(model, rows), rows[-100:], AGREEING).result()
    assert (report.verdict, report.robust_methods, report.needs) == ("robust", list(AGREEING), []), report.summary
    assert {check.name for check in report.checks} == set(CHECKS) and CAVEAT in report.summary
    assert report.check("er1", "shap", "integrated_gradients").strict is True


@pytest.mark.parametrize("draw", [lambda random: random.normal(size=6), lambda random: random.random(6)])
def test_a_random_explainer_fails_emr1(client, plain, explaining, draw):
    explaining(lambda row, random: draw(random))
    report = client.robustness(plain, ROWS[:100], ["shap", "occlusion"]).result()
    found = report.check("emr1", "occlusion")
    assert (report.verdict, found.passed, found.strict) == ("not_robust", False, False)
    assert found.threshold < found.interval[0] <= found.value <= found.interval[1] and found.samples == 32
    assert report.check("emr1", "shap").passed and report.check("er1").status == "skipped"


def test_a_sampled_method_cannot_hide_its_noise_behind_one_seed(client, plain):
    found = client.robustness(plain, ROWS[:100], {"lime": {"samples": 10}}, ["emr1"], similar_input=1e-9).result()
    first, second = found.check("emr1", "lime").counter_example.sides
    assert found.verdict == "not_robust" and first.seed != second.seed


@pytest.mark.parametrize("constant", [0.0, 1.0])
def test_a_constant_explainer_passes_emr1_and_fails_emr2(client, plain, explaining, constant):
    explaining(lambda row, random: constant)
    report = client.robustness(plain, ROWS[:100], ["occlusion"]).result()
    assert [report.check(name).passed for name in CRITERIA] == [True, False, None, None]
    assert [report.check(name).passed for name in ("global_emr1", "global_emr2", "randomization")] == [
        True,
        False,
        False,
    ]
    assert report.verdict == "not_robust"


def test_two_constant_explainers_that_agree_are_not_robust(client, plain):
    """A linear model's gradient is the same everywhere."""
    values = [client.explain(plain, ROWS[:9], method).values for method in ("saliency", "smoothgrad")]
    np.testing.assert_allclose(*values, rtol=1e-5)
    report = client.robustness(plain, ROWS[:100], ["saliency", "smoothgrad"]).result()
    assert report.verdict == "not_robust" and report.check("er1").passed is None
    assert [(check.name, check.passed) for check in report.checks[2:6]] == [("emr1", True)] * 2 + [("emr2", False)] * 2


def test_methods_that_are_steady_but_disagree_fail_er1(client, plain, explaining):
    explaining(lambda row, random: row[::-1])
    report = client.robustness(plain, ROWS[:100], ["shap", "occlusion"], CRITERIA).result()
    assert [report.check(name).passed for name in CRITERIA] == [True, True, False, True]
    assert report.verdict == "not_robust"


def test_er2_fails_methods_that_agree_across_distinct_cases(client, add, explaining):
    """With two groups of rows, a method that mirrors SHAP says of each group what SHAP says of the other."""
    rows = np.sign(ROWS[:, :1]) * 5 + ROWS / 10
    rows[1::2] = -rows[::2]
    name = add(*linear(np.ones(6), rows), background=rows[:100])
    explaining(lambda row, random: -row)
    assert client.robustness(name, rows[:100], ["shap", "occlusion"], ["er2"]).result().check("er2").value > 0.9


def test_an_explanation_that_ignores_the_model_fails_the_global_form(client, plain, explaining):
    explaining(lambda row, random: (row - ROWS.mean(axis=0)) * np.arange(1, 7))
    checks = [*CRITERIA, "randomization", "global_emr2"]
    report = client.robustness(plain, ROWS[:100], ["shap", "occlusion"], checks).result()
    assert [report.check(name, "occlusion").passed for name in checks] == [True, True, None, None, False, False]
    assert "randomization" in report.check("global_emr2", "occlusion").note and report.verdict == "not_robust"


def test_a_twin_of_the_same_look_and_another_output_counts_as_distinct(client, add):
    """LIME cannot tell two rows in one quartile apart, though the model's step lies between them."""
    name = add(DecisionTreeRegressor().fit(ROWS, ROWS[:, 0] > 0.3), ROWS)
    rows = np.hstack([np.full((20, 1), 0.29), ROWS[:20, 1:]])
    report = client.robustness(name, rows, ["shap", "lime"], ["emr2"], min_samples=128).result()
    first, second = report.check("emr2", "lime").counter_example.sides
    assert report.check("emr2", "lime").passed is False and report.check("emr2", "shap").passed
    assert second.output - first.output == 1 and max(abs(first.input[x] - second.input[x]) for x in first.input) < 0.2


def test_a_zero_baseline_fails_input_shift_and_so_emr1(client, add):
    name = add(NETWORK, X)
    failing = {"integrated_gradients": {}, "deeplift": {}, "occlusion": {"baseline": "zero"}}
    report = client.robustness(name, X[:40], failing, ["input_shift", "emr1"]).result()
    assert [check.passed for check in report.checks] == [False] * 6
    assert report.check("emr1", "occlusion").value < 0.1 and "input_shift" in report.check("emr1", "occlusion").note
    moving = {"saliency": {}, "smoothgrad": {}, "lime": {}, **AGREEING, "deeplift": {"baseline": X[:1]}}
    for check in client.robustness(name, X[:40], moving, ["input_shift"]).result().checks:
        assert check.passed and check.value < 1e-3, check


@pytest.mark.parametrize(
    ("arguments", "settings", "need"),
    [
        ((ROWS[:100], ["shap"]), {}, "second method"),
        ((ROWS[:3], AGREEING), {}, "at least 10 different inputs, not 3"),
        ((ROWS[[0] * 100], AGREEING), {}, "at least 10 different inputs, not 1"),
        ((ROWS[:100], AGREEING, ["emr1", "emr2"]), {}, "run er1, er2"),
        ((ROWS[:100], AGREEING), {"samples": 20}, "samples would decide it"),
        ((ROWS[:100], AGREEING), {"distinct_output": 1e9}, "lower distinct_output"),
    ],
)
def test_an_inconclusive_verdict_says_what_it_needs(client, plain, arguments, settings, need):
    report = client.robustness(plain, *arguments, **settings).result()
    assert report.verdict == "inconclusive" and any(need in line for line in report.needs), report.needs


def test_the_samples_that_a_report_asks_for_decide_it(client, plain):
    need = client.robustness(plain, ROWS[:100], AGREEING, CRITERIA, samples=20).result().needs[0]
    samples = int(need.rpartition("=")[2])
    assert client.robustness(plain, ROWS[:100], AGREEING, CRITERIA, samples=samples).result().verdict == "robust"


def test_methods_with_different_goals_are_not_compared(client, add):
    name = add(Function(lambda m, x: (x**2).sum(dim=1, keepdim=True) + m.layer(x), layer=torch.nn.Linear(6, 1)), ROWS)
    methods = {"saliency": {}, "integrated_gradients": {"baseline": "mean"}}
    report = client.robustness(name, ROWS[:100], methods, CRITERIA).result()
    assert (report.verdict, report.check("er1").status) == ("inconclusive", "not_applicable")
    assert client.robustness(name, ROWS[:100], methods, CRITERIA, magnitudes=True).result().check("er1").passed


def test_the_strict_form_can_decide(client, plain, explaining):
    explaining(lambda row, random: row * (100 if random.random() < 0.015 else 1))
    relaxed, strict = (
        client.robustness(plain, ROWS, ["occlusion"], ["emr1"], strict=strict, min_samples=384).result().check("emr1")
        for strict in (False, True)
    )
    assert (relaxed.passed, relaxed.strict, strict.passed) == (True, False, False)


@pytest.mark.parametrize("metric", ["l2", "cosine", "rank", "top_k"])
def test_no_score_depends_on_the_explainers_scale_and_no_tolerance_on_the_explainer(client, plain, explaining, metric):
    reports = []
    for scale in (1, 10):
        explaining(lambda row, random, scale=scale: scale * (row + random.normal(size=6) / 5))
        reports.append(client.robustness(plain, ROWS[:40], ["occlusion"], metric=metric).result())
    for one, other in zip(*(report.checks for report in reports), strict=True):
        np.testing.assert_allclose(one.scores, other.scores, atol=1e-9)
    assert reports[0].settings == client.robustness(plain, ROWS[200:], ["shap"], metric=metric).result().settings


def test_similar_and_distinct_pairs_are_what_the_settings_say(client, add):
    name = add(LOANS, FRAME)
    report = client.robustness(name, FRAME[:60], ["shap"], ["emr1", "emr2"], target=0).result()
    near, far = (report.check(check).counter_example.sides for check in ("emr1", "emr2"))
    assert abs(near[0].output - near[1].output) < report.settings["similar_output"] and near[0].input != near[1].input
    assert abs(far[0].output - far[1].output) > report.settings["distinct_output"]
    assert near[0].input["city"] == near[1].input["city"] and near[1].input["age"] % 1 == 0
    for side in (*near, *far):
        again = client.explain(name, [side.input], side.method, side.target, seed=side.seed)
        np.testing.assert_allclose(again.values[0], side.values, atol=1e-9)
        assert side.target == "0" and again.outputs[0] == pytest.approx(side.output)


def test_every_counter_example_replays_and_a_report_repeats(client, add):
    name = add(NETWORK, X)
    methods = {"shap": {"samples": 100}, "integrated_gradients": {"baseline": "mean", "steps": 8}}
    report, again = (client.robustness(name, X[:30], methods, seed=2**64 - 3).result() for _ in range(2))
    for one, other in zip(report.checks, again.checks, strict=True):
        np.testing.assert_allclose(one.scores, other.scores, atol=1e-5)
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["verdict"] == report.verdict == "robust"
    for check in report.checks:
        example, replayed = check.counter_example, check.counter_example.replay().result()
        worst = check.scores.min() if CHECKS[check.name].wants == "high" else check.scores.max()
        assert example.score == worst == pytest.approx(replayed.score, abs=1e-5), check
        assert [side.input for side in replayed.sides] == [side.input for side in example.sides]


def test_explanations_are_shared_between_checks(client, plain):
    counts = [
        client.robustness(plain, ROWS[:64], AGREEING, checks).result().explanations
        for checks in (["emr1"], [*CRITERIA, "deletion", "insertion", "compactness"])
    ]
    assert counts == [2 * (64 + 64)] * 2


def test_other_models_take_the_place_of_twins(client, add):
    """The third column repeats the first, so two models can predict alike for different reasons."""
    rows = np.hstack([ROWS[:, :2], ROWS[:, :1]])

    def of(*weights):
        model = LinearRegression().fit(rows, Y)
        model.coef_, model.intercept_ = np.array(weights, float), 0.0
        return add(model, rows)

    own, refit, proxy, unrelated = of(2, 1, 0), of(2.1, 0.95, 0), of(0, 1, 2), of(-1, 2, 0)
    checks = ["global_emr1", "global_emr2"]
    report = client.robustness(own, rows[:100], ["shap"], checks, [refit, unrelated]).result()
    assert [(model["name"], model["role"]) for model in report.models] == [
        (f"{refit}:1", "similar"),
        (f"{unrelated}:1", "distinct"),
    ]
    assert [check.passed for check in report.checks] == [True, True]
    report = client.robustness(own, rows[:100], ["shap"], checks, [proxy]).result()
    assert report.models[0]["divergence"] < 1e-12 and report.check("global_emr1").passed is False
    assert report.check("global_emr1").counter_example.sides[1].model == f"{proxy}:1"


def test_another_model_may_number_its_categories_otherwise(client, add):
    frame, score = people()
    frame = frame[["city", "floor"]].astype(str)
    orders = [[sorted(set(frame[name]), reverse=flip) for name in frame] for flip in (False, True)]
    own, other = (
        add(make_pipeline(OneHotEncoder(categories=order), LinearRegression()).fit(frame, score), frame)
        for order in orders
    )
    report = client.robustness(own, frame, ["shap"], ["global_emr1"], [other]).result()
    assert report.check("global_emr1").scores.max() < 1e-6


def test_models_are_compared_only_in_one_unit(client, add):
    own, margins = (add(model.fit(ROWS, classes(Y)), ROWS) for model in (LogisticRegression(), LinearSVC()))
    counts, values = (add(model.fit(ROWS, np.abs(Y)), ROWS) for model in (PoissonRegressor(), LinearRegression()))
    for model, other, words in ((own, margins, "kinds of score"), (counts, values, "share no output")):
        with pytest.raises(whyserve.InvalidArgument, match=words):
            client.robustness(model, ROWS[:20], other_models=[other])
    forest = add(RandomForestClassifier(10, random_state=0).fit(ROWS, classes(Y)), ROWS)
    assert client.robustness(own, ROWS[:20], ["shap"], ["compactness"], [forest]).result().output == "probability"


def test_a_check_that_does_not_apply_gives_none(client, add):
    report = client.robustness(add(KNeighborsRegressor().fit(ROWS, Y), ROWS[:20]), ROWS[:12], ["occlusion"]).result()
    for name in ("randomization", "global_emr1", "global_emr2", "class_sensitivity", "er1"):
        assert (report.check(name).passed, report.check(name).status) == (None, "not_applicable") and report.check(
            name
        ).note


def test_missing_values_groups_and_a_forests_probabilities(client, add):
    rows = np.where(np.random.default_rng(0).random(ROWS.shape) < 0.15, np.nan, ROWS)
    name = add(
        RandomForestClassifier(20, max_depth=4, random_state=0).fit(rows, classes(Y, 3)),
        rows,
        groups={"g": ["x0", "x1"]},
    )
    before = client.explain(name, rows[:5], cache=False).values
    report = client.robustness(name, rows[:60], ["shap", "occlusion"]).result()
    assert report.target is None and len(report.feature_names) == 5 and "<svg" in report.to_html()
    assert all(
        check.samples and np.isfinite(check.scores).all() for check in report.checks if check.status != "skipped"
    )
    assert report.check("randomization", "shap").passed and report.check("input_shift", "shap").value < 1e-9
    np.testing.assert_array_equal(client.explain(name, rows[:5], cache=False).values, before)


def test_faithfulness_tells_a_true_order_from_a_reversed_one(client, plain, explaining):
    explaining(lambda row, random: -row * np.arange(1, 7))
    report = client.robustness(plain, ROWS[:100], ["shap", "occlusion"], ["deletion", "insertion"]).result()
    assert [check.passed for check in report.checks] == [True, False, True, False]
    assert report.check("deletion", "occlusion").value < -0.1 and report.verdict == "inconclusive"


@pytest.mark.parametrize(("values", "expected"), [([1, 1, 1, -1, 1, 1], 0.8), ([0, 0, 8, 0, -2, 0], 1 / 6)])
def test_compactness(client, plain, explaining, values, expected):
    explaining(lambda row, random: values)
    assert client.robustness(plain, ROWS[:4], ["occlusion"], ["compactness"]).result().checks[0].value == pytest.approx(
        expected
    )


def test_the_search_finds_more_than_chance_does(client, plain, explaining):
    """The explanation is steep along one direction, which a random step seldom takes."""
    explaining(lambda row, random: [np.sin(3 * row[0]), np.cos(3 * row[0]), 0, 0, 0, 0])
    report = client.robustness(plain, ROWS[:16], ["occlusion"], ["emr1", "adversarial"], perturbations=40).result()
    assert report.check("adversarial").value > 0.95 * report.check("emr1").scores.max()


@pytest.mark.parametrize(
    ("keywords", "reason", "words"),
    [
        ({"methods": ["shpa"]}, "UNKNOWN_METHOD", "did you mean 'shap'"),
        ({"methods": ["shap", "shap"]}, "INVALID_PARAMETER", "twice"),
        ({"methods": ["gradcam"]}, "UNSUPPORTED_METHOD", "these would work"),
        ({"methods": {"lime": {"samples": 1}}}, "INVALID_PARAMETER", "samples"),
        ({"methods": {"lime": 3}}, "INVALID_PARAMETER", "list of names"),
        ({"methods": {"occlusion": {"baseline": ROWS[:2]}}}, "INVALID_PARAMETER", "one for all"),
        ({"checks": ["emr3"]}, "UNKNOWN_CHECK", "did you mean"),
        ({"metric": "ssim"}, "INVALID_PARAMETER", "needs images"),
        ({"rate": 2}, "INVALID_PARAMETER", "rate"),
        ({"rate": float("nan")}, "INVALID_PARAMETER", "settings"),
        ({"lambda_": 0.1}, "INVALID_PARAMETER", "unknown"),
        ({"samples": 10**6}, "INVALID_PARAMETER", "20000"),
        ({"target": "yes"}, "UNKNOWN_TARGET", "yes"),
        ({"other_models": ["nobody"]}, "UNKNOWN_MODEL", "nobody"),
        ({"other_models": ["narrow"]}, "INCOMPARABLE_MODEL", "features"),
        ({"inputs": np.vstack([ROWS[:3], np.full((1, 6), np.inf)])}, "NOT_A_NUMBER", "inputs[3]"),
        ({"inputs": ROWS[:0]}, "NO_INPUTS", "inputs"),
        ({"model": "bare"}, "NO_REFERENCE_DATA", "--data"),
    ],
)
def test_a_bad_request_is_refused_before_a_job_is_made(repo, client, plain, keywords, reason, words):
    whyserve.add_model(repo, "narrow", *linear(np.ones(2), ROWS[:, :2]))
    whyserve.add_model(repo, "bare", linear(np.ones(6))[0])
    with pytest.raises(whyserve.WhyserveError) as caught:
        client.robustness(**{"model": plain, "inputs": ROWS[:20], **keywords})
    assert caught.value.reason == reason and words in caught.value.message
    assert client.jobs() == []


def test_bad_inputs_can_be_left_out(client, plain):
    rows = np.vstack([np.full((2, 6), np.inf), ROWS[:20]])
    report = client.robustness(plain, rows, ["shap"], ["emr1"], errors="collect").result()
    example = report.check("emr1").counter_example
    assert ([error["index"] for error in report.errors], report.inputs) == ([0, 1], 20)
    assert list(example.sides[0].input.values()) == rows[example.input_index].tolist()


def test_verify_attaches_a_quick_verdict(client, plain):
    asked = {"shap": (True, "inconclusive"), "saliency": (False, "not_robust"), "deeplift": (False, "not_robust")}
    for method, expected in asked.items():
        explained = client.explain(plain, ROWS[:3], method, verify=True)
        assert [(one.trust.passed, one.verdict) for one in explained] == [expected] * 3
        np.testing.assert_array_equal(explained.values, client.explain(plain, ROWS[:3], method).values)
        alone = client.explain(plain, ROWS[2:3], method, verify=True, cache=False)
        assert alone.to_dict()["trust"][0] == explained.to_dict()["trust"][2]
    assert client.explain(plain, ROWS[:1], "lime", samples=8, verify=True)[0].trust.check("emr1").passed is False
    assert client.explain(plain, ROWS[:1], "deeplift", baseline=ROWS[9:10], verify=True)[0].trust.passed
    assert client.explain(plain, ROWS[:1])[0].trust is None
    mixed = client.explain(plain, np.vstack([np.full((1, 6), np.inf), ROWS[:1]]), verify=True, errors="collect")
    assert mixed.verdicts == [None, "inconclusive"]
    with pytest.raises(whyserve.InvalidArgument, match="verify"):
        client.summarize(plain, verify=True)
