"""Dialogues in this process: their English, their context, and their store."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn.linear_model import LinearRegression

import squares
import whyserve
from whyserve.cli.main import main
from whyserve.demo import loans
from whyserve.gateway.dialogue.cues import WORDS
from whyserve.store import erasure
from whyserve.store.database import Store
from whyserve.store.origin import subject_hash
from whyserve.v1 import dialogue_pb2 as pb

ROW = {"age": 34, "income": 48000, "assets": 20000, "employment": "permanent", "gender": "female", "loan_size": 96000}
DATA = loans.make_applications(2000)
MODEL = loans.train_models(DATA, loans.is_approved(DATA))["loans-trees"]


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    whyserve.add_model(
        folder := tmp_path_factory.mktemp("models"), "loans", MODEL, DATA, loans.LABELS, settings=loans.SETTINGS
    )
    return folder


@pytest.fixture(scope="module")
def client(repo):
    with whyserve.local(repo) as opened:
        opened.learn_rules("loans", max_rules=6, resamples=0).result()
        yield opened


@pytest.fixture
def talk(client):
    return client.dialogue("loans", ROW)


def understood(client, text):
    """As a first question: its kind, and the values that it supposes."""
    request = pb.AskRequest(id=client.dialogue("loans", ROW).id, text=text)
    question = client._transport.call("Ask", request, None)[0].turn.question
    return question.kind, {change.column: change.category or change.number for change in question.changes}


@pytest.mark.parametrize("file", sorted((Path(__file__).parent / "questions").iterdir()), ids=lambda file: file.stem)
def test_questions_that_a_model_wrote_and_labelled_are_understood(client, file):
    lines = [line.split("\t") for line in file.read_text().splitlines()]
    expected = {
        text: ({"more": "why", "back": "prediction"}.get(kind, kind), json.loads(new)) for kind, text, new in lines
    }
    missed = {text: found for text, wanted in expected.items() if (found := understood(client, text)) != wanted}
    assert len(expected) == 60 and len(missed) <= 6, missed


@pytest.mark.parametrize(
    ("text", "changes"),
    [
        ("what if income were 60,000 and age 40?", {"income": 60000, "age": 40}),
        ("what if income was $1.2m", {"income": 1_200_000}),
        ("income=52 500", {"income": 52500}),
        ("suppose assets went from 20k to 35,5k", {"assets": 35500}),
        ("if she earned 10% less", {"income": 43200}),
        ("what if she were ten years older", {"age": 44}),
        ("raise income by 2 thousand but halve the loan size", {"income": 50000, "loan_size": 48000}),
        ("what if gender were male instead of female", {"gender": "male"}),
        ("what if it were Fixed Term", {"employment": "fixed-term"}),
        ("what if assets were -500", {"assets": -500}),
    ],
)
def test_suppositions(client, text, changes):
    assert understood(client, text) == ("what_if", changes)


def test_any_words_get_an_answer_and_every_follow_up_is_understood(client):
    talk = client.dialogue("loans", ROW)
    words = st.sampled_from([*sorted(WORDS), *[*ROW, "what if", "approved", "male", "1e999", "0", "=", "5%"] * 30])

    @given(st.lists(words | st.text(max_size=5), max_size=7), st.integers(0, 20))
    def ask(some, choice):
        answer = talk.ask(" ".join(some))
        assert answer.text and answer.follow_ups
        assert talk.ask(answer.follow_ups[choice % len(answer.follow_ups)]).answered

    ask()


def test_every_statement_is_a_computed_one(client, talk):
    assert talk.answers[0].figures[0].values == pytest.approx(MODEL.predict_proba(pd.DataFrame([ROW]))[0], abs=1e-6)
    values = client.explain("loans", ROW).values[0]
    assert talk.ask("why?").figures[0].values == sorted(values, key=abs, reverse=True)
    assert f"gender = female ({values[4]:+.3g})" in talk.ask("for an expert").text
    assert f"by {abs(values[0]):.3g}" in talk.ask("does age matter?").text
    assert talk.ask("why not approved?").figures[0].values == pytest.approx(sorted(-values, key=abs, reverse=True))
    chance = MODEL.predict_proba(pd.DataFrame([ROW | {"gender": "male"}]))[0, 1]
    assert (
        f"would predict approved (probability {chance:.4g})"
        in talk.ask(kind="what_if", changes={"gender": "male"}).text
    )
    assert "probability" not in talk.ask("in plain words").text
    talk.ask("start over")
    assert talk.ask("can I trust this?").verdict == client.explain("loans", ROW, verify=True)[0].verdict
    general = talk.ask("how does it decide in general?")
    assert general.figures[0].values == pytest.approx(sorted(client.summarize("loans").importance, reverse=True))
    assert [row[1] for row in general.figures[1].rows[:-1]] == [rule.text for rule in client.rules("loans").rules]


def test_the_proof_is_walked_down_and_up(client, talk):
    why, proof = talk.ask("why?"), client.explain_rules("loans", ROW)[0].proof
    walk = ["how?", "the second step", "why?", "more", "back", "step 3", "back", "step 9"]
    steps = [figures[0].step if (figures := talk.ask(text).figures) else None for text in walk]
    assert steps == [[], [1], [1, 0], [1, 0], [1], [2], [], None]
    assert proof.because[1].because[0].text in talk.answers[4].text and talk.ask("back").text == why.text


def test_suppositions_last_until_they_are_left(talk):
    talk.ask("what if she were a man?")
    assert talk.ask("gibberish").kind is None and talk.ask("why?").text.startswith("Suppose that gender were male")
    assert "gender were male instead of female and age were 50" in talk.ask("and if age were 50?").text
    assert not talk.ask("what if employment were retired?").answered
    assert "gender" not in talk.ask("what if age were 60?").text
    assert "age were 50" in talk.ask("back").text and "Suppose" not in talk.ask("back to the original case").text


def test_counterfactuals_keep_what_is_named(talk):
    for text, moved in (
        ("how much income would she need?", {"income"}),
        ("what would change the outcome without changing income?", {"loan size", "gender"}),
        ("and keeping gender", {"loan size"}),
    ):
        (figure,) = talk.ask(text).figures
        assert {figure.rows[at][0] for at in figure.marked} == moved


def test_a_regressor_whose_columns_are_called_as_questions_are(client, add):
    frame = pd.DataFrame(np.random.default_rng(0).random((200, 3)), columns=["back", "trust", "TotalCost"])
    talk = client.dialogue(add(LinearRegression().fit(frame, frame @ [1, 2, 4]), frame), [[0.5, 0.5, 0.5]])
    assert "would predict 4. As it is, it says 3.5" in talk.ask("what if back were 1?").text
    assert "would predict 1.5" in talk.ask("what if the total cost were 0").text
    assert [talk.ask(text).kind for text in ("start over", "can I trust it?", "go back")][1:] == ["trust", "prediction"]
    assert "at least 5" in talk.ask("what would it take to get above 5?").text


def test_what_is_not_learned_yet_is_started_once(client, add, tmp_path):
    talk = client.dialogue(add(squares.network(), squares.PICTURES, squares.LABELS), squares.PICTURES[0])
    kinds = []
    while (answer := talk.ask("how?")).job_id:
        assert "The model predicts warm" in answer.text
        kinds.append((job := client.job(answer.job_id)).kind)
        job.result()
    assert kinds == ["discover", "rules"] and "Rule" in answer.text
    client.name_concept(talk.model, "colours:0+1", "red patch")
    talk.ask("where is the red patch?").figures[0].plot(tmp_path / "where.png")
    assert Image.open(tmp_path / "where.png").width > 500


def test_a_stored_dialogue_goes_on_and_goes_with_its_subject(repo, url):
    with whyserve.local(repo, store=url) as first, whyserve.local(repo, store=url) as second:
        talk, kept = first.about("ann").dialogue("loans", ROW), first.dialogue("loans", ROW)
        talk.ask("what if age were 61?")
        assert "age were 61" in second.resume_dialogue(talk.id).ask("why?").text

        def ask(key):
            request = pb.AskRequest(id=talk.id, text="more", idempotency_key=key)
            return first._transport.call("Ask", request, None)[0].turn.number

        with ThreadPoolExecutor(6) as threads:
            numbers = list(threads.map(ask, "aabbcc"))
        assert numbers[::2] == numbers[1::2] and set(numbers) == {3, 4, 5}
        store = Store(repo, url)
        assert (
            erasure.carry_out(store, erasure.order_purge(store, None, subject_hash("ann"), False), print).dialogues == 1
        )
        assert kept.ask("why?").answered
        erasure.expire(store, time.time())
        for gone in (talk, kept):
            with pytest.raises(whyserve.NotFound, match="no dialogue"):
                gone.ask("why?")
        store.close()


def test_mistakes_are_named(client, talk):
    for wrong, words in (
        (lambda: client.dialogue("loans", [ROW, ROW]), "one input; got 2"),
        (lambda: client.dialogue("loans", ROW | {"gender": "x"}), "no category"),
        (lambda: client.dialogue("loans", ROW, "exprt"), "did you mean 'expert'"),
        (lambda: talk.ask(kind="wy"), "did you mean 'why'"),
        (lambda: talk.ask(kind="what_if", changes={"agee": 1}), "did you mean 'age'"),
        (lambda: talk.ask(knd="why"), "knd"),
        (lambda: talk.ask("why " * 200), "limit is 500"),
        (lambda: talk.delete() or talk.ask("why?"), "no dialogue"),
    ):
        with pytest.raises(whyserve.WhyserveError, match=words):
            wrong()


def test_the_command(client, repo, tmp_path):
    def run(*arguments, typed=None):
        done = CliRunner().invoke(main, ["ask", *arguments, "--repo", str(repo)], typed, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.output

    shown = run("loans", json.dumps(ROW), "--plot", str(tmp_path / "a.png"), typed="how?\n\nin general\nquit\nwhy?\n")
    assert "1. gender is female" in shown and "cases covered" in shown and "What speaks" not in shown
    assert Image.open(tmp_path / "a.png").height > 500
    answer = json.loads(run("--resume", shown.split()[-1], "back", "--json"))
    assert (answer["kind"], answer["number"], answer["figures"][0]["kind"]) == ("how", 3, "proof")
