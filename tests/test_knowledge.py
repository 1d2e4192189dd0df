"""Rules about tables, and networks that are trained with them."""

import itertools
import re
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import whyserve
from whyserve.cli.main import main
from whyserve.core.columns import Column
from whyserve.demo import loans, paper
from whyserve.feedback.knowledge import read_knowledge

COLUMNS = [
    Column(name="income"),
    Column(name="loan size"),
    Column(name="employment", kind="text", categories=("fixed-term", "none", "permanent")),
]
ROWS = np.array(list(itertools.product([10, 40_000, 50_000, np.nan], [1, 2], range(3))))
INCOME, SIZE, EMPLOYMENT = ROWS.T
LABELS = "rejected", "approved"


def covers(text):
    return read_knowledge(text, COLUMNS, LABELS).covers(ROWS).T


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("approved :- income > 40000, employment = permanent.", (INCOME > 40_000) & (EMPLOYMENT == 2)),
        ("\ufeffApproved :- % why\r\n Income >= 4e4,\r\n loan_size =< 1.", (INCOME >= 40_000) & (SIZE == 1)),
        ("rejected :- \\+ employment in [permanent, fixed-term].", EMPLOYMENT == 1),
        ("rejected :- missing(income), 'loan size' != 2.", np.isnan(INCOME) & (SIZE == 1)),
        (
            "safe :- income > 45000. safe :- employment = permanent. rejected :- not safe.",
            ~((INCOME > 45_000) | (EMPLOYMENT == 2)),
        ),
        (
            "approved :- 2 of (income > 10, loan_size < 2, not employment = none).",
            np.sum([INCOME > 10, SIZE < 2, EMPLOYMENT != 1], axis=0) >= 2,
        ),
    ],
)
def test_a_rule_covers_what_it_says(text, expected):
    assert covers(text).tolist() == [expected.tolist()]


_conditions = st.sampled_from(
    [("income > 10", INCOME > 10), ("loan_size = 2", SIZE == 2), ("employment = none", EMPLOYMENT == 1)]
)


def _some(parts, least):
    least = 1 + least % len(parts)
    return f"{least} of ({', '.join(text for text, _ in parts)})", np.sum([own for _, own in parts], axis=0) >= least


@given(
    st.recursive(
        _conditions,
        lambda inner: (
            inner.map(lambda one: (f"not {one[0]}", ~one[1]))
            | st.builds(_some, st.lists(inner, min_size=1, max_size=4), st.integers(0, 3))
        ),
    )
)
def test_the_layers_give_the_logics_answer(goal):
    assert covers(f"approved :- {goal[0]}.")[0].tolist() == goal[1].tolist()


@given(
    st.lists(
        st.sampled_from(["approved", "a", ":-", "income", "of", "not", "in", "class", *">12(),.[]'=\n"]), max_size=12
    )
)
def test_any_text_is_read_or_refused(words):
    try:
        assert covers(" ".join(words)).shape[1] == len(ROWS)
    except whyserve.InvalidArgument as error:
        assert "line " in error.message


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("approved :- income >.", "cannot read"),
        ("approved :- income > 1", "no full stop"),
        ("approved :- incom > 1.", "did you mean 'income'"),
        ("approved :- employment = permanant.", "did you mean 'permanent'"),
        ("approved :- employment > none.", "no order"),
        ("aproved :- income > 1.", "is no class"),
        ("approved :- 3 of (income > 1, income > 2).", "no condition that can hold"),
        ("a :- not a. approved :- a.", "defined by itself"),
    ],
)
def test_a_fault_names_its_line(line, problem):
    with pytest.raises(whyserve.InvalidArgument, match=f"line 3.*{problem}"):
        covers(f"rejected :- income < 5.\n\n{line}")


def test_the_splice_theory_is_the_published_one(public_data):
    """Its notes say that it finds 40% of the IE sequences and 4% of the EI ones, and takes no other for EI."""
    table = paper.splice(public_data)
    ei, ie, _ = read_knowledge(table.theory, table.card.columns, table.card.labels).covers(table.rows).T
    assert ie[table.labels == "IE"].mean() == pytest.approx(0.4, abs=0.015)
    assert ei[table.labels == "EI"].mean() == pytest.approx(0.035, abs=0.015)
    assert set(table.labels[ei]) == {"EI"}
    bases = table.frame.astype(str).sum(axis=1)
    rich, stop = bases.str[15:25].str.count("[CT]") >= 6, bases.str[30:35].str.contains("TAA|TAG|TGA")
    assert ie.tolist() == (rich & bases.str[27:31].str.fullmatch("[CT]AGG") & ~stop).tolist()


@pytest.fixture(scope="module")
def applications():
    frame = loans.make_applications(1500)
    return frame.assign(decision=np.array(loans.LABELS)[loans.deserves_approval(frame).astype(int)])


@pytest.mark.parametrize("injector", ["kins", "kill"])
def test_a_wrong_rule_is_not_trusted(client, applications, injector):
    rules = "rejected :- income < 20000.\nrejected :- income > 60000, employment = permanent."
    made = client.inject_knowledge("new", rules, applications, "decision", injector=injector).result()
    right, wrong = made.rules
    assert (right.support, right.adherence) == (1, 1) and right.trust > 0 >= wrong.trust
    assert wrong.support < 0.2 and wrong.adherence < 0.2 and made.measure("accuracy").after > 0.88

    rows = applications.drop(columns="decision")[:5]
    explained = client.explain("new", rows, "integrated_gradients", steps=64)
    assert explained.card.ref == made.model and np.abs(explained.values).max() > 0
    assert client.predict("new", rows).labels == applications.decision[:5].tolist()


def test_a_surrogates_program_is_knowledge(client, add, applications):
    rows, approved = applications.drop(columns="decision"), applications.decision == "approved"
    name = add(loans.train_models(rows, approved)["loans-trees"], applications, loans.LABELS, label_column="decision")
    rules = client.learn_rules(name, resamples=0, max_rules=4).result()
    made = client.inject_knowledge(name, rules, epochs=5).result()
    assert (made.parent, client.model(name).ref) == (f"{name}:1",) * 2
    assert [one.label for one in made.rules[: len(rules.rules)]] == [one.label for one in rules.rules]
    assert min(one.support for one in made.rules[: len(rules.rules)]) > 0.6


def test_the_papers_tables_are_printed(public_data, monkeypatch):
    """On a part of each data set, and only for the cells of scarce data."""
    for name in ("census", "splice"):
        whole = getattr(paper, name)(public_data)
        part = replace(whole, frame=whole.frame[::3][:1000], labels=whole.labels[::3][:1000])
        monkeypatch.setattr(paper, name, lambda _, part=part: part)
    monkeypatch.setattr(paper, "CELLS", paper.CELLS[3:5])
    words = ["feedback", "reproduce", str(public_data), "--splits", "2", "--epochs", "30"]
    shown = CliRunner().invoke(main, words, catch_exceptions=False).output
    rows = re.findall(r"scarce +([\d.]+) +([\d.]+) ± [\d.]+ +([\d.]+) ±", shown)
    assert [theirs for theirs, *_ in rows] == ["83.62", "85.07", "91.62", "93.04"]
    assert all(float(accuracy) > 77 for _, *ours in rows for accuracy in ours)
