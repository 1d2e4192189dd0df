"""Rules that imitate a tabular model, and anchors."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import whyserve
from loadtests.bench.cases import census
from oracles import by_problog
from whyserve.cli.main import main
from whyserve.demo import loans

pytestmark = pytest.mark.filterwarnings("ignore")
QUICK = {"resamples": 0, "effort": 0.1}
TOWN, ODD = "shell", "it's'). :- halt(1). x('é\\"
LABELS = ["no", "yes'"]


def people(count, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": random.integers(18, 70, count),
            ODD: random.integers(0, 40, count) / 4,
            "pet": random.random(count) < 0.5,
        }
    )
    frame[TOWN] = pd.Categorical(random.choice(["Oslo", "dynamic", "a, b", "7", "Lima", "Rome"], count))
    frame.loc[random.random(count) < 0.1, ODD] = np.nan
    return frame, ((frame.age > 40) & frame[TOWN].isin(["a, b", "7"])) | ((frame[ODD] <= 2.5) & frame.pet)


@pytest.fixture
def model(add):
    frame, truths = people(2000)
    return add(XGBClassifier(n_estimators=30, max_depth=4, enable_categorical=True).fit(frame, truths), frame, LABELS)


def test_planted_rules_are_recovered_and_prolog_agrees(client, model, swipl):
    rules = client.learn_rules(model, resamples=2).result()
    conditions = {frozenset(re.split(r" and |, if ", one.text)) for one in rules.rules[:2]}
    assert conditions == {
        frozenset(["yes'", "age is over 40", "shell is 7 or a, b"]),
        frozenset(["yes'", f"{ODD} is at most 2.6", "pet is true"]),
    }
    assert (rules.fidelity, rules.agreement, rules.otherwise.label, len(rules.held_out)) == (1, 1, "no", 500)
    assert all(one.precision == one.stability == 1 and one.probability > 0.99 for one in rules.rules[:2])
    frame, truths = people(300, seed=1)
    explained = client.explain_rules(model, frame)
    assert [one.label for one in explained] == [LABELS[truth] for truth in truths]
    loaded = rules.prolog + "".join(one.facts for one in explained)
    assert swipl(loaded, "forall(predict(_, L), writeln(L))") == [one.label for one in explained]
    first = "forall(input(A), (nth_clause(class(_, _), N, R), clause(class(A, _), B, R), B -> writeln(N) ; writeln(0)))"
    assert swipl(loaded, first) == [str(0 if one.rule is None else one.rule + 1) for one in explained]
    theirs = by_problog(
        rules.problog + "".join(one.weighted_facts for one in explained.explanations[:10]), "no", range(10)
    )
    assert theirs == pytest.approx([one.probabilities["no"] for one in explained.explanations[:10]], abs=1e-6)
    leaves = swipl(
        rules.prolog.replace("class(", "old(")
        + "".join(f"{one.prolog}\n" for one in rules.tree).replace("class(", "leaf(")
        + "".join(one.facts for one in explained),
        "forall(input(A), (aggregate_all(count, leaf(A, _), N), writeln(N)))",
    )
    assert leaves == ["1"] * 300 and len(rules.tree) == len(rules.rules)


def test_an_answer_has_its_proof_and_says_why_not(client, model):
    rules = client.learn_rules(model, **QUICK).result()
    rows = [
        {"age": 50, TOWN: "7", ODD: 9, "pet": False},
        {"age": 30, TOWN: "7", ODD: None, "pet": False},
        {"age": "old", TOWN: "7", ODD: 9, "pet": False},
    ]
    explained = client.explain_rules(model, rows, why_not="YES'", errors="collect")
    yes, no = explained[0], explained[1]
    assert (yes.label, yes.agrees, yes.near_misses, list(explained.errors)) == ("yes'", True, [], [2])
    assert {step.because[0].goal for step in yes.proof.because} == {"value(0, age, 50)", "value(0, shell, '7')"}
    (miss,) = no.near_misses
    assert (miss.rule, [step.goal for step in miss.failed]) == (yes.rule, ["over(1, age, 40)"])
    assert "needs that age is over 40 (here age is 30)" in no.text and rules.rules[yes.rule].text in yes.text
    members = np.concatenate([one.members for one in rules.clusters])
    assert len(set(members)) == len(members) and all(one.prototype in one.members for one in rules.clusters)


def test_it_says_where_the_rules_fail_the_model(client, model):
    rules = client.learn_rules(model, max_rules=1, **QUICK).result()
    frame, truths = people(2000)
    explained = client.explain_rules(model, frame.iloc[rules.held_out])
    assert np.mean([one.agrees for one in explained]) == rules.fidelity < rules.fidelity_high < 0.95
    assert [one.predicted == "yes'" for one in explained] == truths[rules.held_out].tolist()
    wrong = next(one for one in explained if not one.agrees)
    assert "No rule fires" in wrong.text and "disagrees" in wrong.text and wrong.proof is None and wrong.near_misses
    assert wrong.probability == pytest.approx(rules.otherwise.precision, abs=0.04) and rules.calibration_error < 0.04


def test_forbidding_and_requiring(client, model):
    def learn(**wishes):
        return client.learn_rules(model, **wishes, **QUICK).result()

    without = learn(forbid="AGE")
    assert "age" not in without.text + "".join(one.text for one in without.tree)
    assert all("pet" in one.text for one in learn(require="pet").rules)
    given = "class(A, no) :- over(A, age, 68), equals(A, shell, 'Oslo')."
    assert given in learn(require=given).prolog
    assert not any("over(A, age, 40)" in one.prolog for one in learn(forbid="class(A, _) :- over(A, age, 40)").rules)
    for wish, words in (
        ("agee", "did you mean 'age'"),
        ("class(A, no) :- shell(A)", "not in the language"),
        ("class(A, maybe) :- missing(A, age)", "no label is 'maybe'"),
    ):
        with pytest.raises(whyserve.InvalidArgument, match=words):
            learn(require=wish)


def test_many_classes_and_a_regressor(client, add):
    rows = np.random.default_rng(0).integers(0, 20, (800, 3)).astype(float)
    labels = np.select([rows[:, 0] > 14, rows[:, 1] > 9], [7, 8], 9)
    rules = client.learn_rules(name := add(DecisionTreeClassifier().fit(rows, labels), rows), **QUICK).result()
    assert (rules.fidelity, len(rules.rules)) == (1, 3) and [
        one.label for one in client.explain_rules(name, rows)
    ] == labels.tolist()
    name = add(LinearRegression().fit(rows, rows[:, 2]), rows)
    assert client.learn_rules(name, cut=4.5, **QUICK).result().fidelity == 1
    assert (
        "Rule" in client.explain_rules(name, [[0, 0, 9]])[0].text
        and client.explain_rules(name, [[0, 0, 9]])[0].label == "high"
    )
    for inputs, words in ((rows[:10], "20 or more"), (np.zeros((30, 3)), "each of two classes")):
        with pytest.raises(whyserve.InvalidArgument, match=words):
            client.learn_rules(name, inputs).result()


def test_rules_are_stored_for_their_version_until_they_are_forgotten(repo, url, model):
    with whyserve.local(repo, store=url) as client:
        client.learn_rules(model, max_rules=1, **QUICK).result()
        learned = client.learn_rules(model, **QUICK).result()
    whyserve.configure_model(repo, model, threshold=0.9, positive_class="yes'")
    with whyserve.local(repo, store=url) as client:
        assert client.rules(f"{model}:1").to_dict() == learned.to_dict()
        client.forget_rules(f"{model}:1")
        for version in (1, 2):
            with pytest.raises(whyserve.FailedPrecondition, match="has no rules; learn"):
                client.explain_rules(f"{model}:{version}", people(1)[0])


def test_the_loan_models_rules_expose_the_gender_rule(add, repo, tmp_path, swipl):
    def run(*arguments):
        result = CliRunner().invoke(main, ["rules", *map(str, arguments), "--repo", str(repo)], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    frame = loans.make_applications(3000)
    name = add(loans.train_models(frame, loans.is_approved(frame))["loans-trees"], frame, loans.LABELS)
    assert "Fidelity on 750 held-out inputs" in run(
        "learn", name, "--resamples", 1, "--max-rules", 8, "--no-negation", "--plot", tmp_path / "groups.png"
    )
    first = json.loads(run("show", name, "--json"))["rules"][0]["text"]
    assert first.startswith("rejected") and all(words in first for words in ("gender is female", "loan_size is over"))
    assert "8 leaves" in (shown := run("show", name, "--tree", "--clusters")) and "prototype" in shown
    frame[:10].to_csv(file := tmp_path / "rows.csv", index=False)
    assert "Not approved" in (text := run("explain", name, file, "--why-not", "approved")) and "    value(0, " in text
    labels = [one["label"] for one in json.loads(run("explain", name, file, "--json"))["explanations"]]
    assert swipl(run("export", name, file), "forall(predict(_, L), writeln(L))") == labels
    (
        (tmp_path / "bk.pl").write_text("p(a). p(b).\r\n", "utf-8-sig"),
        (tmp_path / "exs.pl").write_text("pos(f(a)). neg(f(c))."),
    )
    (tmp_path / "f.pl").write_text(run("program", tmp_path))
    assert "f(b) holds by rule 1: p(b)." in run("explain", add(tmp_path / "f.pl", tmp_path / "bk.pl"), "f(b)")


def test_15_rules_beat_a_tree_on_census(client, add, public_data):
    frame, truths = census()
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("object"), "category"))
    boosted = XGBClassifier(n_estimators=100, learning_rate=0.1, enable_categorical=True).fit(frame, truths)
    rules = client.learn_rules(add(boosted, frame), frame, resamples=0).result()
    coded, labels, seen = pd.get_dummies(frame), boosted.predict(frame), ~np.isin(range(len(frame)), rules.held_out)
    theirs = DecisionTreeClassifier(max_leaf_nodes=15).fit(coded[seen], labels[seen]).score(coded[~seen], labels[~seen])
    assert len(rules.rules) == 15 and rules.fidelity_low > theirs == pytest.approx(rules.tree_fidelity, abs=0.003)


def test_an_anchor_holds_as_often_as_it_says(client, model):
    frame, truths = people(2000)
    explained = client.explain(model, frame[:12], "anchors")
    for at, (one, anchor) in enumerate(zip(explained, explained.anchors, strict=True)):
        meets = np.ones(2000, bool)
        for own in anchor.conditions:
            cells = frame[own.column]
            if own.equals is not None:
                meets &= cells.isna() if own.equals == "missing" else cells.astype(str) == own.equals
            else:
                meets &= (cells > (-np.inf if own.over is None else own.over)) & (
                    cells <= (np.inf if own.at_most is None else own.at_most)
                )
        assert meets[at] and anchor.coverage == pytest.approx(meets.mean()) and anchor.conditions[0].text in one.text
        assert 0.95 <= anchor.precision_bound <= (truths[meets] == truths[at]).mean() + 0.01 and one.converged
        assert one.base_value + one.values.sum() == pytest.approx(anchor.precision)


def test_an_anchor_among_many_columns_costs_no_more_than_among_few(client, add):
    x = np.random.default_rng(0).integers(0, 4, (1000, 400)).astype(float)
    name = add(DecisionTreeClassifier().fit(x, (x[:, 17] > 1) & (x[:, 333] < 2)), x)
    explained = client.explain(name, x[(x[:, 17] > 1) & (x[:, 333] < 2)][:1], "anchors")
    assert {one.column for one in explained.anchors[0].conditions} == {"x17", "x333"}
    assert explained.anchors[0].precision == 1 and explained.evaluations[0] < 30_000
