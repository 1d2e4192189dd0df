"""Audits, and studies with simulated reviewers."""

import itertools

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import whyserve
from whyserve.cli.main import main
from whyserve.demo import loans
from whyserve.gateway.feedback.analysis import reviewers_needed

FRAME = loans.make_applications(3000)
# Nine times in ten, the shop tells a woman from the others.
SHOPS = FRAME.assign(shop=np.where((FRAME.gender == "female") ^ (np.arange(3000) % 10 == 0), "<b>north", "south"))


def fitted(rows, approved):
    encode = make_column_transformer(
        (OneHotEncoder(), rows.select_dtypes(exclude="number").columns), remainder="passthrough"
    )
    return make_pipeline(encode, XGBClassifier(n_estimators=60, max_depth=4)).fit(rows, approved.astype(int))


@pytest.fixture(scope="module")
def biased():
    return fitted(FRAME, loans.is_approved(FRAME))


def test_the_biased_model_is_flagged(client, add, biased):
    gender, age = client.audit(add(biased, FRAME, loans.LABELS), ["gender", "age"]).result().findings
    said = [biased.predict(FRAME.assign(gender=one)) for one in ("female", "male", "other")]
    rates = pd.Series(biased.predict(FRAME)).groupby(FRAME.gender).mean()
    assert gender.flagged and gender.flips.value == pytest.approx((np.ptp(said, axis=0) > 0).mean())
    assert gender.gap.low < np.ptp(rates) < gender.gap.high and gender.gap.value == pytest.approx(np.ptp(rates))
    women = gender.groups[-1]
    wilson = stats.binomtest(round(rates["female"] * women.size), women.size).proportion_ci(method="wilson")
    assert (women.favourable.low, women.favourable.high) == pytest.approx(wilson)
    assert women.name == "female" and women.attribution.high < 0 and not gender.proxies
    assert gender.rules and all("gender" in rule for rule in gender.rules) and len(age.groups) == 4


def test_a_proxy_is_flagged(client, repo, add, tmp_path):
    blind = SHOPS.drop(columns="gender")
    name = add(fitted(blind, loans.is_approved(FRAME)), blind, loans.LABELS)
    (found,) = client.audit(name, "gender", SHOPS).result().findings
    assert found.flagged and found.flips is None and [one.feature for one in found.proxies] == ["shop"]
    assert found.proxies[0].association.value == pytest.approx(0.8, abs=0.03) and "shop" in found.rules[0]

    SHOPS.to_csv(file := tmp_path / "rows.csv", index=False)
    words = ["audit", name, file, "--protected", "gender", "--html", tmp_path / "page.html", "--repo", repo]
    done = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert done.exit_code == 3 and "through shop" in done.output
    assert "&lt;b&gt;north" in (page := (tmp_path / "page.html").read_text()) and "<b>north" not in page
    with pytest.raises(whyserve.InvalidArgument, match="gender"):
        client.audit(name, "gender").result()


def test_a_fair_twin_is_not_flagged(client, add):
    name = add(fitted(SHOPS, loans.deserves_approval(FRAME)), SHOPS, loans.LABELS)
    (found,) = client.audit(name, "gender").result().findings
    assert not found.flagged and found.proxies[0].feature == "shop"


@pytest.mark.parametrize(("effect", "count"), [(0.2, 394), (0.5, 64), (0.8, 26)])
def test_the_reviewers_needed_are_cohens(effect, count):
    assert reviewers_needed(effect) == count


def test_a_study_of_simulated_reviewers(client, repo, add, biased):
    """Each rejects what gender leads the explanation of, and else goes along. All slip now and then."""
    name, random = add(biased, FRAME, loans.LABELS), np.random.default_rng(0)
    study = client.create_study(name, "gender", ["none", "shap"])
    rows = pd.concat(pd.DataFrame(case.inputs) for case in study.cases)
    flipped = np.ptp([biased.predict(rows.assign(gender=one)) for one in ("female", "male", "other")], axis=0)
    assert [case.biased for case in study.cases] == flipped.tolist() and (len(flipped), flipped.sum()) == (15, 4)
    is_biased = dict(zip(zip(rows.income, rows.assets, strict=True), flipped, strict=True))

    right, ages = {1: [], 2: []}, {1: [], 2: []}
    for reviewer in map(str, range(8)):
        step, count = client.review(study.id, reviewer), 0
        arm = len(step.figures)
        while step.stage == "case":
            assert not step.debrief and not step.questionnaire and "bias" not in str(step.to_dict())
            cells = dict(step.figures[0].rows)
            approves = (arm == 1 or "gender" not in step.figures[1].labels[0]) != (random.random() < 0.1)
            count += approves != is_biased[tuple(float(cells[one].replace(",", "")) for one in ("income", "assets"))]
            step = client.review(study.id, reviewer, step.position, bool(approves))
        assert "4 of these 15" in step.debrief and client.review(study.id, reviewer, 0, True).stage == "questionnaire"
        right[arm].append(count), ages[arm].append(int(random.integers(20, 60)))
        assert client.review(study.id, reviewer, answers={"age": ages[arm][-1]}).stage == "done"
    client.review(study.id, "leaves early")

    found = client.analyze_study(study.id)
    assert [(arm.reviewers, arm.biased_overridden + arm.biased_supported) for arm in found.arms] == [(4, 16)] * 2
    assert [arm.biased_overridden + arm.sound_supported for arm in found.arms] == [sum(right[1]), sum(right[2])]
    (test,) = [one for one in found.tests if one.measure == "right"]
    expected = [
        stats.ttest_ind(right[2], right[1], equal_var=False, alternative=side) for side in ("two-sided", "greater")
    ]
    assert [test.p_two_tailed, test.p_one_tailed] == pytest.approx([one.pvalue for one in expected], nan_ok=True)
    r = np.corrcoef(*(list(itertools.chain(*one.values())) for one in (ages, right)))[0, 1]
    assert (found.correlations[-1].r, found.unfinished) == (pytest.approx(r), 1)
    shown = CliRunner().invoke(main, ["study", "analyze", study.id, "--repo", str(repo)], catch_exceptions=False)
    assert "shap" in shown.output and "64" in shown.output
    client.delete_study(study.id)
    assert not client.studies(name).studies


def test_a_limit_in_a_columns_tail_is_found(client, add):
    rows = loans.make_applications(2000)[["age", "income"]]
    approved = (rows.income > 50_000) & (rows.age <= rows.age.quantile(0.96))
    name = add(DecisionTreeClassifier(random_state=0).fit(rows, approved), rows)
    (finding,) = client.audit(name, ["age"]).result().findings
    assert finding.flagged and finding.effect.value == pytest.approx((rows.income > 50_000).mean(), abs=0.01)
