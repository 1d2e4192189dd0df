"""Counterfactuals and contextual importance, against closed forms, brute force and the original models."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import whyserve
from samples import classes, numbers
from servers import FRAME, LOANS
from whyserve.cli.main import main

REJECTED = FRAME[LOANS.predict(FRAME) == 0][:25]
GRID = pd.DataFrame(itertools.product(range(10), repeat=3), columns=list("abc"))
SUM = LinearRegression().fit(GRID, GRID @ np.array([1, 2, 0]))


@pytest.fixture
def loans(add):
    return add(LOANS, FRAME, ["rejected", "approved"], groups={"home": ["floor", "owner"]})


def test_each_is_valid_needs_all_its_changes_and_keeps_to_the_wishes(client, loans):
    wishes = {"increase_only": "Age", "ranges": {"income": (None, 40_000)}, "categories": {"city": ["pune", "Oslo"]}}
    searches = client.counterfactuals(loans, REJECTED, fixed=["home"], **wishes)
    assert sum(bool(one.rows) for one in searches) > 20
    for one, row in zip(searches, REJECTED.to_dict("records"), strict=True):
        assert (one.predicted, one.target) == ("rejected", "approved") and len({str(c) for c in one.changes}) == len(
            one.rows
        )
        assert sorted(sizes := list(map(len, one.changes))) == sizes
        for changed, changes, score in zip(one.rows, one.changes, one.scores, strict=True):
            assert changed == row | changes and not changes.keys() & {"floor", "owner"}
            assert changed["age"] >= row["age"] and type(changed["age"]) is int
            assert changes.get("income", 0) <= 40_000 and changes.get("city", "Pune") in ("Pune", "Oslo")
            scores = LOANS.predict_proba(pd.DataFrame([changed, *(changed | {name: row[name]} for name in changes)]))[
                :, 1
            ]
            assert scores[0] == pytest.approx(score, abs=1e-6) and score > 0.5 >= scores[1:].max()


def test_the_first_is_as_sparse_as_brute_force_finds(client, add):
    rows = pd.DataFrame(itertools.product(range(4), repeat=5)).add_prefix("x")
    wanted = (rows @ np.array([3, 2, 2, 1, 1]) + 2 * (rows.x0 * rows.x4 == 0) > 20).to_numpy()
    name = add(DecisionTreeClassifier().fit(rows, wanted), rows, wanted)
    asked = rows[~wanted][::20]
    fewest = [(rows[wanted] != row).sum(axis=1).min() for row in asked.to_numpy()]
    assert max(fewest) >= 3
    found = [len(one.changes[0]) if one.changes else 9 for one in client.counterfactuals(name, asked)]
    assert np.mean(np.equal(found, fewest)) > 0.9 and max(found) < 9


def test_a_regressor_gets_the_least_change_that_reaches_its_bound(client, add):
    name, row = add(SUM, GRID), {"a": 1, "b": 1, "c": 5}
    found = client.counterfactuals(name, row, at_least=8.5, count=2)
    assert found.changes == [{"b": 4}, {"a": 7}] and found.scores == pytest.approx([9, 9])
    assert found.text.startswith(
        "The model would predict at least 8.5 if b were 4 instead of 1 (value 9); or if a were 7"
    )
    assert client.counterfactuals(name, row, at_least=40, ranges={"b": (0, 30.5)}, fixed="a").changes == [{"b": 30}]
    assert client.counterfactuals(name, row, at_most=5).text == "The model predicts at most 5 already."
    none = client.counterfactuals(name, row, at_least=100)
    assert not none.rows and not none.reached and none.text.startswith("No plausible change to up to 5")


def test_values_that_never_go_together_are_avoided(client, add):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"sex": random.choice(["f", "m"], 400), "married": random.random(400) < 0.5})
    rows = rows.assign(role=np.where(rows.married, rows.sex.map({"f": "wife", "m": "husband"}), "single"))
    encode = make_column_transformer((OneHotEncoder(), ["sex", "role"]), remainder="passthrough")
    name = add(make_pipeline(encode, LogisticRegression()).fit(rows, rows.role == "husband"), rows)
    wife = {"sex": "f", "married": True, "role": "wife"}
    assert client.counterfactuals(name, wife, plausible=False).changes[0] == {"role": "husband"}
    assert client.counterfactuals(name, wife).changes == [{"sex": "m", "role": "husband"}]
    assert not client.counterfactuals(name, wife, fixed=["sex"]).rows


def test_many_columns_several_classes_and_a_threshold(client, add):
    x, y = numbers(600, 100)
    model = LogisticRegression().fit(x, classes(x[:, 7] - x[:, 80], 3))
    for one in client.counterfactuals(add(model, x), x[model.predict(x) == 0][:3], target=2):
        assert one.changes[0].keys() <= {"x7", "x80"} and set(model.predict(pd.DataFrame(one.rows).to_numpy())) == {2}
    forest = RandomForestClassifier(20, random_state=0).fit(x[:, :5], classes(y))
    row = x[forest.predict(x[:, :5]) == 0][:1, :5]
    assert min(client.counterfactuals(add(forest, x[:, :5], threshold=0.8), row).scores) >= 0.8


@pytest.mark.parametrize(
    ("wishes", "words"),
    [
        ({"fixed": ["agee"]}, "did you mean 'age'"),
        ({"fix": ["age"]}, "did you mean 'fixed'"),
        ({"increase_only": ["city"]}, "have no order"),
        ({"ranges": {"age": (50, 20)}}, "50 is above 20"),
        ({"categories": {"city": ["Rome"]}}, "has no 'Rome'"),
        ({"at_least": 0.7}, "a classifier takes `target`"),
        ({"count": 0}, "count"),
        ({"fixed": object()}, "cannot send"),
    ],
)
def test_bad_wishes_are_named(client, loans, wishes, words):
    with pytest.raises(whyserve.InvalidArgument, match=words):
        client.counterfactuals(loans, REJECTED[:1], **wishes)


def test_the_command_and_a_bad_row(loans, repo, client, tmp_path):
    REJECTED[:2].assign(city=["Oslo", "Rome"]).to_csv(file := tmp_path / "rows.csv", index=False)
    command = [
        "counterfactuals",
        loans,
        str(file),
        "--repo",
        str(repo),
        "--fixed",
        "age",
        "--range",
        "income",
        "0",
        "9e4",
    ]
    done = CliRunner().invoke(main, [*command, "--category", "city", "Pune", "--json"])
    first, second = json.loads(done.stdout)["searches"]
    wishes = {"fixed": "age", "ranges": {"income": (0, 9e4)}, "categories": {"city": ["Pune"]}}
    assert done.exit_code == 1 and second is None
    assert first["rows"] == client.counterfactuals(loans, REJECTED[:1].assign(city="Oslo"), **wishes).rows
    assert "Row 0. The model" in CliRunner().invoke(main, command).stdout


def test_ciu_of_a_linear_model(client, add):
    explained = client.explain(add(SUM, GRID), {"a": 9, "b": 3, "c": 5}, "ciu")
    np.testing.assert_allclose(explained.importance[0], [1 / 3, 2 / 3, 0], atol=1e-9)
    np.testing.assert_allclose(explained.utility[0, :2], [1, 1 / 3], atol=1e-9)
    np.testing.assert_allclose(explained.values[0], [4.5, -3, 0], atol=1e-9)


def test_ciu_of_categories_and_groups(client, loans):
    explained, row = (
        client.explain(loans, FRAME[:1], "ciu", "approved", "probability", steps=300),
        FRAME.iloc[0].to_dict(),
    )
    own = LOANS.predict_proba(FRAME[:1])[0, 1]
    for name, columns in (("city", ["city"]), ("home", ["floor", "owner"])):
        scores = LOANS.predict_proba(pd.DataFrame([row | other for other in FRAME[columns].to_dict("records")]))[:, 1]
        at = explained.feature_names.index(name)
        assert explained[0].importance[at] == pytest.approx(np.ptp(scores), abs=1e-6)
        assert explained[0].utility[at] == pytest.approx((own - scores.min()) / np.ptp(scores), abs=1e-4)


def test_a_column_that_repeats_another_changes_with_it(client, add):
    """Chance would give its rare values too few rows together for their absence to count."""
    levels = np.repeat(range(4), [20, 20, 20, 400])
    rows = pd.DataFrame({"level": levels, "code": 10 * levels})
    name = add(DecisionTreeClassifier().fit(rows, levels == 1), rows)
    assert client.counterfactuals(name, {"level": 0, "code": 0}).changes == [{"level": 1, "code": 10}]
