"""Corrections, and the versions that follow them."""

import contextlib
import json
import shutil
import time

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import squares
import whyserve
from servers import eventually
from whyserve.cli.main import main
from whyserve.demo import loans
from whyserve.internal.v1.feedback_job_pb2 import FeedbackJob
from whyserve.store import erasure
from whyserve.store.database import Store
from whyserve.store.dialogues import Dialogues
from whyserve.store.feedback import Corrections
from whyserve.store.jobs import Jobs
from whyserve.store.origin import Origin, subject_hash
from whyserve.v1 import feedback_pb2 as pb
from whyserve.v1.dialogue_pb2 import StartDialogueRequest, Turn

FRAME = loans.make_applications(4000)
APPROVED = loans.is_approved(FRAME)
TRUTHS = np.array(loans.LABELS)[APPROVED.astype(int)]
OTHERS = loans.make_applications(2000, 1)


@pytest.fixture(scope="module")
def trained():
    return loans.train_models(FRAME, APPROVED)


@pytest.fixture(scope="module")
def added_once(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    whyserve.add_model(
        folder, "loans", trained["loans-network"], FRAME.assign(y=TRUTHS), loans.LABELS, label_column="y"
    )
    return folder


@pytest.fixture
def name(added_once, repo):
    shutil.copytree(added_once, repo, dirs_exist_ok=True)
    return "loans"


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


@pytest.mark.parametrize(
    ("words", "stored"),
    [
        ("This label is wrong. It should be rejected, not approved.", ["rejected"]),
        ("This label is wrong, it should not be approved", ["rejected"]),
        ("This label is wrong, it should not be rejected", []),
        ("It should be approved", ["approved"]),
        ("Is this a good rule: rejected :- age < 21", []),
    ],
)
def test_a_dialogue_stores_what_was_meant_or_nothing(client, name, words, stored):
    client.dialogue(name, FRAME[APPROVED][:1]).ask(words)
    assert [one.label for one in client.feedback(name).feedback] == stored


def test_a_dialogue_withdraws_only_its_own_latest(client, name):
    first, second = (client.dialogue(name, FRAME[:1]) for _ in range(2))
    for words in ("ignore age", "income should matter", "ignore age", "withdraw that"):
        first.ask(words)
    assert not second.ask("withdraw that").answered
    assert [(one.about, one.withdrawn) for one in client.feedback(name).feedback] == [("age", True), ("income", False)]


def test_later_rules_and_labels_win_and_settings_stay(client, repo, name, trained):
    young = int(np.flatnonzero(FRAME.age < 25)[0])
    for rule in ("approved :- age > 60.", "approved :- income > 80000.", "rejected :- age > 65, income > 85000."):
        client.give_feedback(name, rule=rule)
    client.give_feedback(name, rule="rejected :- age < 25.")
    client.give_feedback(name, label="approved", index=young)
    second = whyserve.configure_model(repo, name, background=7).ref
    third = client.apply_feedback(second, epochs=1).result().model
    fourth = whyserve.configure_model(repo, third, threshold=0.9, positive_class="approved", background=9).ref
    card = client.model(client.apply_feedback(fourth, epochs=1).result().model)
    assert (card.threshold, card.positive_class, card.background_rows) == (0.9, "approved", 9)
    own = FRAME[young : young + 1]
    rows = pd.concat([own, own.assign(assets=1), own.assign(age=68, income=90_000), own.assign(age=62)])
    assert client.predict(card.ref, rows).labels == ["approved", "rejected", "rejected", "approved"]

    other = whyserve.add_model(repo, name, trained["loans-network"], OTHERS[:50], loans.LABELS).ref
    assert "does not count" in client.feedback(other).feedback[-1].conflicts[0]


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


def test_a_purge_finds_every_copy_of_a_corrections_input(repo, url):
    def origin(request, *subjects):
        return Origin(request, list(map(subject_hash, subjects)))

    def purge(request=None, subject=None):
        erased = erasure.carry_out(store, erasure.order_purge(store, request, subject, False), print)
        return erased.feedback, erased.jobs

    label = pb.Feedback(kind="label", inputs={"texts": {"texts": ["private"]}})
    with contextlib.closing(Store(repo, url)) as store:
        given = Corrections(store, "m", origin("first")).give(label)
        Corrections(store, "m", origin("again", "ann")).give(label)
        for held in ([given], []):
            job = FeedbackJob(feedback=held)
            Jobs(store, origin("job")).submit("feedback", pb.ApplyFeedbackRequest(), lambda job=job: ("m:1", job))
        assert purge(subject=subject_hash("ann")) == (1, 1) and len(Jobs(store).page("", 9, "")) == 1

        started = Dialogues(store, origin("start")).start(StartDialogueRequest(), "m:1", "d", Turn())
        later = Dialogues(store, origin("turn"))
        later.add(later.open(started), Turn(), "")
        Corrections(store, "m", origin("turn")).give(label)
        assert purge("start") == (1, 0)


def test_the_retention_takes_the_correction_that_brought_an_input(repo, url, name):
    with whyserve.local(repo, store=url) as client:
        client.give_feedback(name, ignore="gender")
        client.give_feedback(name, label="approved", one_input=FRAME[:1])
        with contextlib.closing(Store(repo, url)) as store:
            erasure.expire(store, time.time())
        assert [one.kind for one in client.feedback(name).feedback] == ["ignore"]
