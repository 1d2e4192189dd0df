"""Corrections, and the versions that follow them."""

import contextlib
import json
import time

import numpy as np
import pytest
from click.testing import CliRunner

import squares
import whyserve
from servers import eventually
from whyserve.cli.main import main
from whyserve.demo import loans
from whyserve.store import erasure
from whyserve.store.database import Store

FRAME = loans.make_applications(4000)
APPROVED = loans.is_approved(FRAME)
TRUTHS = np.array(loans.LABELS)[APPROVED.astype(int)]
OTHERS = loans.make_applications(2000, 1)


@pytest.fixture(scope="module")
def trained():
    return loans.train_models(FRAME, APPROVED)


@pytest.fixture
def name(add, trained):
    return add(trained["loans-network"], FRAME.assign(y=TRUTHS), loans.LABELS, label_column="y")


def flips(client, model):
    said = [client.predict(model, OTHERS.assign(gender=one)).labels for one in ("female", "male", "other")]
    return (np.array(said) != said[0]).any(axis=0).mean()


def test_feedback_ends_the_flips_once_it_is_promoted(client, repo, name):
    given = client.give_feedback(name, ignore="Gender", note="unlawful")
    made = client.apply_feedback(name).result()
    assert (made.parent, made.feedback_ids) == (f"{name}:1", [given.id])
    assert flips(client, made.model) < 0.01 and flips(client, name) > 0.2
    measured = made.measure("flips with gender")
    assert measured.before == pytest.approx(flips(client, name), abs=0.06) and measured.after == 0
    assert made.measure("gender").after < 1e-4 and "gender" in made.rules_before
    assert made.rules_constrained and "gender" not in made.rules_constrained + made.rules_after
    assert client.model(made.model).parent == made.parent
    whyserve.Repository(repo).promote(made.model)
    assert flips(client, name) < 0.01
    whyserve.Repository(repo).rollback(name)
    assert client.model(name).version == 1


def test_rules_and_labels_hold_and_withdrawn_ones_leave_no_trace(client, add, trained):
    name = add(trained["loans-trees"], FRAME.assign(y=TRUTHS), loans.LABELS, label_column="y")
    old, odd = OTHERS[OTHERS.age > 70], FRAME[APPROVED][:1].assign(age=19, assets=900_000)
    rule = client.give_feedback(name, rule="rejected :- age > 70.")
    client.give_feedback(name, label="approved", one_input=odd)
    assert "are not labelled rejected" in rule.conflicts[0] and client.predict(name, odd).labels == ["rejected"]
    made = client.apply_feedback(name).result()
    assert set(client.predict(made.model, old).labels) == {"rejected"} and made.rules[0].adherence == 1
    assert client.predict(made.model, odd).labels == ["approved"]
    client.withdraw_feedback(name, rule.id)
    again = client.apply_feedback(made.model).result()
    assert np.mean(np.array(client.predict(again.model, old).labels) == client.predict(name, old).labels) > 0.85


def test_contradictions_and_mislabelled_examples_are_pointed_out(client, add, trained):
    swapped = np.flatnonzero((FRAME.income > 90_000) & (FRAME.loan_size < 50_000) & (FRAME.age > 40) & APPROVED)[:3]
    truths = np.where(np.isin(FRAME.index, swapped), 0, APPROVED)  # as the model was fitted, and not by their names
    name = add(trained["loans-trees"], FRAME.assign(y=truths), loans.LABELS, label_column="y")
    assert {one.index for one in client.feedback(name).suspects} == set(swapped)
    first = client.give_feedback(name, ignore="age")
    assert client.give_feedback(name, ignore="age").id == first.id and not first.conflicts
    assert "ignores" in client.give_feedback(name, rule="rejected :- age < 21.").conflicts[0]
    young = int(np.flatnonzero(FRAME.age < 21)[0])
    data, other = client.give_feedback(name, label="approved", index=young).conflicts
    assert "data labels it rejected" in data and "different labels" in other
    client.withdraw_feedback(name), client.withdraw_feedback(name)
    assert [(one.withdrawn, one.conflicts) for one in client.feedback(name).feedback] == [(False, [])] + [
        (True, [])
    ] * 2


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        ({"ignore": "gendr"}, "did you mean"),
        ({"ignore": [0, 0, 1, 1]}, "region"),
        ({"label": "maybe", "index": 0}, "maybe"),
        ({"label": "approved", "index": 10**6}, "index"),
        ({"label": "approved"}, "input"),
        ({"rule": "approved :- age > 1.\napproved :- ag > 1."}, "line 2"),
        ({}, "just one"),
    ],
)
def test_bad_feedback_is_not_stored(client, name, given, problem):
    with pytest.raises(whyserve.InvalidArgument, match=problem):
        client.give_feedback(name, **given)
    assert not client.feedback(name).feedback


def test_a_cancelled_training_leaves_the_model_as_it_was(client, repo, name):
    client.give_feedback(name, ignore="gender")
    job = client.apply_feedback(name, epochs=1000)
    eventually(lambda: job.stage == "training", 60)
    job.cancel()
    with pytest.raises(whyserve.Cancelled):
        job.result()
    assert whyserve.Repository(repo).versions(name) == [1]


def test_a_dialogue_takes_feedback_but_not_from_questions(client, name):
    dialogue = client.dialogue(name, FRAME[APPROVED][:1])
    for question in (
        "does gender matter?",
        "ignore gender",
        "this label is wrong",
        "rejected :- age < 21",
        "withdraw that",
    ):
        assert dialogue.ask(question).answered
    stored = [(one.kind, one.about or one.label, one.withdrawn) for one in client.feedback(name).feedback]
    assert stored == [("ignore", "gender", False), ("label", "rejected", False), ("rule", "", True)]


def test_the_commands(repo, name):
    def run(*words):
        done = CliRunner().invoke(main, ["feedback", *words, "--repo", str(repo)], catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.output

    assert "gender" in run("give", name, "--ignore", "gender") and "income" in run("give", name, "--matters", "income")
    assert "flips with gender" in run("apply", name, "--guidance", "penalty,augmentation", "--epochs", "2")
    assert "income" in run("withdraw", name) and "withdrawn" in run("list", name)
    assert len(json.loads(run("list", name, "--json"))["feedback"]) == 2


@pytest.mark.parametrize(("guidance", "ignored"), [("augmentation", "green"), ("penalty", [0, 0.5, 1, 1])])
def test_a_picture_model_unlearns_a_cue(client, add, guidance, ignored):
    """Green is only on the warm ones, and this network lets it outweigh blue."""
    (network := squares.network()).head[2].weight.data[0, squares.GREEN] = 48
    pictures = squares.scatter(160)[np.isin(np.arange(160) % 4, [0, 3])]
    name = add(network, pictures, np.arange(80) % 2)
    client.teach_concept(name, "green", pictures, pictures[..., 1] > 0).result()
    client.give_feedback(name, ignore=ignored)
    made = client.apply_feedback(name, guidance=[guidance], rate=0.05).result()
    assert np.mean(np.array(client.predict(name, squares.PICTURES).labels) == [0, 1] * 20) == 0.75
    assert client.predict(made.model, squares.PICTURES).labels == [0, 1] * 20
    assert made.measure("green").after < made.measure("green").before / 2


def test_the_retention_takes_the_correction_that_brought_an_input(repo, url, name):
    with whyserve.local(repo, store=url) as client:
        client.give_feedback(name, ignore="gender")
        client.give_feedback(name, label="approved", one_input=FRAME[:1])
        with contextlib.closing(Store(repo, url)) as store:
            erasure.expire(store, time.time())
        assert [one.kind for one in client.feedback(name).feedback] == ["ignore"]
