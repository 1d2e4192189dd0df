"""Similar cases, misses, prototypes and mistakes, against brute force and the original models."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata
from sklearn.linear_model import LinearRegression, LogisticRegression

import squares
import whyserve
from networks import reader, tokenizer
from samples import classes, people
from servers import FRAME, LOANS, SCORE, X, Y
from whyserve.cli.main import main
from whyserve.dialogue.smallest import smallest

LABELS = np.array(["rejected", "approved"])
SAID, NEW = LABELS[LOANS.predict(FRAME)], people(40, seed=1)[0]


@pytest.fixture
def loans(add):
    truths = LABELS[classes(SCORE)]
    truths[[7, 8]] = np.where(SAID[[7, 8]] == "approved", "rejected", "approved")
    return add(LOANS, FRAME.assign(truth=truths), list(LABELS), label_column="truth")


def gower(at):
    ranks = FRAME[["age", "income", "floor"]].apply(rankdata)
    ranks = (ranks - ranks.min()) / (ranks.max() - ranks.min())
    others = FRAME[["city", "owner"]]
    return pd.concat([(ranks - ranks.iloc[at]).abs(), others != others.iloc[at]], axis=1).mean(axis=1).to_numpy(float)


def test_neighbours_equal_brute_force(client, loans):
    for at in range(5):
        distances, other = gower(at), np.flatnonzero(SAID[at] != SAID)
        expected = {
            "similar": np.argsort(distances),
            "near_miss": other[np.argsort(distances[other])],
            "far_miss": other[np.argsort(-distances[other])],
        }
        for kind, order in expected.items():
            found = client.cases(loans, FRAME[at : at + 1], kind, count=4)[0].cases
            np.testing.assert_allclose([one.distance for one in found], distances[order[:4]], atol=1e-6)
            assert all((one.input, one.label) == (FRAME.iloc[one.index].to_dict(), SAID[one.index]) for one in found)


def test_by_attributions_only_what_the_model_uses_counts(client, add):
    model = LinearRegression().fit(X, X[:, 3])
    (found,) = client.cases(add(model, X), np.arange(24.0) / 10, by="attributions", count=5)
    assert [one.index for one in found.cases] == np.argsort(np.abs(X[:, 3] - 0.3))[:5].tolist()


def test_the_differences_are_the_fewest_that_exchange_the_labels(client, loans):
    def exchange(own, other, names):
        pair = pd.DataFrame([own | {name: other[name] for name in names}, other | {name: own[name] for name in names}])
        return LOANS.predict(pair).tolist() == LOANS.predict(pd.DataFrame([other, own])).tolist()

    for kind in ("near_miss", "far_miss"):
        for own, found in zip(NEW[:5].to_dict("records"), client.cases(loans, NEW[:5], kind), strict=True):
            other, names = found.cases[0].input, [one.name for one in found.cases[0].differences]
            assert found.cases[0].minimal and exchange(own, other, names)
            assert not any(exchange(own, other, fewer) for fewer in itertools.combinations(own, len(names) - 1))


def test_near_misses_are_shorter_than_far_misses_and_than_the_rule(client, loans):
    client.learn_rules(loans, resamples=0).result()
    for by in ("features", "rules"):
        near, far = ([one.cases[0] for one in client.cases(loans, NEW, kind, by)] for kind in ("near_miss", "far_miss"))
        assert all(one.differences for one in near + far)
        assert sum(len(one.differences) for one in near) < sum(len(one.differences) for one in far)
    assert sum(len(one.differences) for one in near) < sum(one.rule_length for one in near)


@given(st.lists(st.integers(-3, 9), min_size=1, max_size=14), st.integers(1, 25), st.sampled_from([0, 30, 10**5]))
def test_the_smallest_set_reaches_a_sum(weights, goal, budget):
    chosen, minimal = smallest(len(weights), lambda sets: (sets @ weights >= goal, 1.0 * sets @ weights), budget)
    best = np.cumsum(sorted(weights, reverse=True))
    assert (chosen is None) == (best.max() < goal) and (minimal or budget < 10**5)
    assert chosen is None or (chosen @ weights >= goal and chosen.sum() == np.argmax(best >= goal) + 1)


def test_prototypes_stand_for_planted_groups_and_mistakes_are_found(client, add, loans):
    random = np.random.default_rng(0)
    rows = random.normal(0, 0.1, (400, 3)) + np.repeat([[1, 1, 1], [1, -1, -1], [-1, 0, 0]], [210, 90, 100], axis=0)
    (found,) = client.cases(add(LogisticRegression().fit(rows, rows[:, 0] > 0), rows), None, "prototypes", count=2)
    first, second, *others = found.cases
    assert (first.index < 210 <= second.index < 300) and first.share == pytest.approx(0.7, abs=0.05)
    assert [one.label for one in others] == [False, False]
    mistakes = client.cases(loans, kind="mistakes", count=20)[0].cases
    assert {7, 8} <= {one.index for one in mistakes} and all(one.truth != one.label for one in mistakes)


def test_a_regressors_misses_lie_across_its_median(client, add):
    model = LinearRegression().fit(X, Y)
    (found,) = client.cases(add(model, X), X[model.predict(X).argmax()], "near_miss")
    assert (found.predicted, found.cases[0].label) == ("high", "low")
    assert model.predict(X)[found.cases[0].index] == pytest.approx(found.cases[0].score)


def test_pictures(client, add):
    name = add(squares.network(), squares.PICTURES, squares.LABELS)
    picture = squares.draw(red=(0, 0), green=(20, 20))
    for colour, masks in squares.MASKS.items():
        shows = masks.any(axis=(1, 2))
        client.teach_concept(name, colour, squares.PICTURES[shows], masks[shows]).result()
    client.learn_rules(name, resamples=0).result()
    for by in ("features", "concepts"):
        assert all(one.index % 4 == 0 for one in client.cases(name, picture, by=by)[0].cases)  # red with green
    (near,), (far,) = (
        client.cases(name, picture, kind, "concepts", blend=True)[0].cases for kind in ("near_miss", "far_miss")
    )
    told = [(one.name, one.own) for one in near.differences]
    assert sorted(told) == [("it shows a blue", "no"), ("it shows a red", "yes")] and len(far.differences) == 3
    assert client.predict(name, [near.blend, far.blend, near.input]).labels == ["cool"] * 3
    assert client.cases(name, picture, "near_miss", "rules")[0].cases[0].differences
    assert client.cases(name, picture, by="attributions", count=1)[0].cases[0].label == "warm"


def test_texts(client, add):
    words = ["plot", "great", "acting", "superb", "dull", "film", "not", "bad", "good"]
    texts = [" ".join(some) for some in itertools.combinations(words, 3)]
    module = reader()
    module.classifier.bias.data -= module(**tokenizer()(texts, return_tensors="pt")).logits.mean(dim=0).detach()
    name = add(module, texts, preprocessing=tokenizer())
    assert client.cases(name, "Film, dull plot", count=1)[0].cases[0].input == "plot dull film"
    assert client.cases(name, texts[5], by="attributions", count=1)[0].cases[0].index == 5
    searches = zip(texts[::8], client.cases(name, texts[::8], "near_miss"), strict=True)
    blended = [(text, found.predicted, found.cases[0]) for text, found in searches if found.cases[0].blend]
    for text, predicted, miss in blended:
        assert client.predict(name, [miss.blend, miss.input]).labels == [miss.label] * 2 != [predicted] * 2
        changed = set(miss.blend.split()) ^ set(text.split())
        assert {one.name for one in miss.differences} == {f"it says “{word}”" for word in changed}
    assert len(blended) > 3 and blended[0][2].blend in client.dialogue(name, blended[0][0]).ask("flip it").text
    dialogue = client.dialogue(name, "superb dull film")
    assert dialogue.ask('what if "dull" were "good"?').figures[0].rows[1][2] == "superb good film"
    assert dialogue.ask("why?").figures[0].labels == ["superb", "good", "film"]
    assert dialogue.ask("without the word superb").figures[0].rows[1][2] == " dull film"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"kind": "near miss"}, "did you mean 'near_miss'"),
        ({"by": "concepts"}, "'features', 'attributions', 'rules'"),
        ({"by": "rules"}, "has no rules"),
        ({"target": "maybe"}, "no label is"),
        ({"count": 21}, "limit is 20"),
        ({"inputs": None}, "inputs"),
        ({"inputs": FRAME}, "limit is 100"),
    ],
)
def test_mistakes_are_named(client, loans, options, words):
    with pytest.raises(whyserve.WhyserveError, match=words):
        client.cases(loans, **{"inputs": NEW[:1]} | options)


def test_the_command_keeps_the_good_rows(loans, repo, tmp_path):
    NEW[:2].assign(city=["Oslo", "Rome"]).to_csv(file := tmp_path / "rows.csv", index=False)
    command = ["cases", loans, str(file), "--kind", "near_miss", "--repo", str(repo)]
    done = CliRunner().invoke(main, command)
    assert done.exit_code == 1 and "Input 0. The most similar case" in done.stdout and "'Rome'" in done.stderr
    assert json.loads(CliRunner().invoke(main, [*command, "--json"]).stdout)["searches"][1] is None
