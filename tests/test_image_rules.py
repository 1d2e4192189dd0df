"""Rules about the concepts in pictures and in sequences of them."""

from collections import OrderedDict

import numpy as np
import pytest
import torch
from torch import nn

import squares
import whyserve
from oracles import by_problog
from squares import LABELS, MASKS, PICTURES, draw
from whyserve.surrogate.geometry import regions, spatial, temporal

pytestmark = pytest.mark.filterwarnings("ignore")
NAME = "l'écarlate"


def boxes(*corners):
    masks = np.zeros((len(corners), 64, 64), bool)
    for mask, (top, left, bottom, right) in zip(masks, corners, strict=True):
        mask[top:bottom, left:right] = True
    return masks


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ((0, 0, 8, 8), (40, 40, 48, 48), "above left_of disjoint north_west_of"),
        ((20, 28, 28, 36), (20, 20, 28, 28), "right_of near touches disjoint east_of"),
        ((34, 20, 42, 28), (20, 20, 28, 28), "below near disjoint south_of"),
        ((10, 10, 40, 40), (21, 21, 29, 29), "contains near overlaps"),
    ],
)
def test_spatial_relations(first, second, expected):
    assert [name for name, holds in spatial(boxes(first, second)).items() if holds[0, 1]] == expected.split()


def test_a_ring_surrounds_and_allens_relations_hold():
    masks = boxes((10, 10, 40, 40), (21, 21, 29, 29))
    masks[0, 15:35, 15:35] = False
    found = spatial(masks)
    assert found["surrounded_by"].tolist() == [[False, False], [True, False]] and found["disjoint"][0, 1]
    pairs = {
        name: np.argwhere(holds).tolist()
        for name, holds in temporal(np.array([0, 3, 2, 4]), np.array([2, 6, 4, 5])).items()
    }
    assert pairs == {
        "before": [[0, 1], [0, 3]],
        "meets": [[0, 1]],
        "during": [[3, 1]],
        "overlaps_in_time": [[0, 2], [2, 1], [2, 3]],
    }


def test_patches_are_one_region_if_close_or_if_something_hides_their_link():
    top, bottom, between, speck = boxes((0, 0, 8, 18), (16, 0, 24, 18), (8, 4, 16, 12), (2, 20, 4, 22))
    inside = top | bottom | speck
    numbers, count = regions(inside, inside)
    assert count == 2 and numbers[0, 0] == numbers[2, 20] != numbers[16, 0] and (numbers > 0).sum() == inside.sum()
    assert regions(inside, inside | between)[1] == 1


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("near(B, C), above(C, B)", "a part is near another part and the second part is above the first part"),
        ("\\+ near(B, C)", "a part is not near the same or another part"),
    ],
)
def test_a_sentence_tells_two_regions_of_one_kind_apart(client, add, body, text):
    client.name_concept(name := add(heights(), stacked(40), LABELS), "colours:3", "blue")
    rules = client.learn_rules(name, require=f"class(A, warm) :- part(A, B), part(A, C), {body}", resamples=0).result()
    assert f"a warm, if {text}" in [one.text for one in rules.rules]


def heights():
    """It says warm where the red is higher up than the blue."""
    head = nn.Linear(5 * 32 * 32, 2, bias=False)
    weights = torch.zeros(2, 5, 32, 32)
    weights[0, squares.BLUE] = weights[1, squares.RED] = torch.arange(32.0)[:, None] / 100
    head.weight.data = weights.flatten(1)
    return nn.Sequential(OrderedDict(colours=squares.network().colours, head=nn.Sequential(nn.Flatten(), head))).eval()


def stacked(count, seed=0):
    tops, lefts = (np.random.default_rng(seed).integers(0, most, (count, 2)) for most in (6, 24))
    rows = [(a, 17 + b) if at % 2 else (17 + a, b) for at, (a, b) in enumerate(tops)]
    return np.array(
        [draw(red=(row[0], left[0]), blue=(row[1], left[1])) for row, left in zip(rows, lefts, strict=True)]
    )


def test_the_rule_names_the_relation_and_its_proof_has_the_regions(client, add, swipl, tmp_path, device):
    name = add(heights(), stacked(120), LABELS)
    with pytest.raises(whyserve.FailedPrecondition, match="discover or teach"):
        client.learn_rules(name)
    client.teach_concept(name, "red", PICTURES[:12], MASKS["red"][:12]).result()
    client.name_concept(name, "colours:3", "blue patch")
    rules = client.learn_rules(name, resamples=1).result()
    said = {one.text.replace("a blue patch is below a red", "a red is above a blue patch") for one in rules.rules}
    assert rules.fidelity == 1 and len(said) == 2 and "a warm, if a red is above a blue patch" in said
    assert rules.ablation.chosen.f1 < 0.6 and len(rules.ablation.labels_before) == 30
    client.name_concept(name, "red", NAME)
    rules, explained = (
        client.rules(name),
        client.explain_rules(name, [*stacked(6, 1), b"no picture"], why_not="cool", errors="collect"),
    )
    warm, good = explained[1], explained.explanations[:6]
    assert (
        NAME in rules.text
        and NAME in warm.text
        and (warm.label, warm.agrees, list(explained.errors)) == ("warm", True, [6])
    )
    (outline,) = [one.outline for one in warm.regions if one.used and one.name == NAME]
    top, left = np.argwhere(stacked(6, 1)[1, ..., 0]).min(axis=0)
    assert [*outline.min(axis=0), *outline.max(axis=0)] == [left, top, left + 8, top + 8]
    assert [step.goal[:5] for step in warm.near_misses[0].failed] in (["above"], ["below"])
    assert swipl(rules.prolog + "".join(one.facts for one in good), "forall(predict(_, L), writeln(L))") == [
        one.label for one in good
    ]
    warm.plot(tmp_path / "proof.png"), rules.plot(tmp_path / "groups.png")
    assert "above" not in client.learn_rules(name, forbid=["above", "below"], resamples=0).result().text


def test_faint_concepts_are_weighted_facts_as_problog_reads_them(client, add):
    levels = np.random.default_rng(0).uniform(0.2, 1, (200, 2))
    pictures = np.array([draw(red=(2, 2)) * a + draw(blue=(20, 20)) * b for a, b in levels]).astype(np.uint8)
    name = add(squares.network(), pictures, LABELS)
    client.discover_concepts(name).result()
    rules, explained = client.learn_rules(name, resamples=0).result(), client.explain_rules(name, pictures[:25])
    ours = [one.probabilities["warm"] for one in explained]
    assert len(set(np.round(ours, 3))) > 6 and rules.baseline < rules.fidelity and rules.calibration_error < 0.15
    assert by_problog(
        rules.problog + "".join(one.weighted_facts for one in explained), "warm", range(25)
    ) == pytest.approx(ours, abs=1e-6)


@pytest.mark.parametrize("flipped", [0, 0.1])
def test_a_planted_order_in_time_is_recovered(client, add, flipped):
    random, name = np.random.default_rng(0), add(squares.network(), PICTURES, LABELS)
    for channel, colour in ((0, "red"), (2, "green"), (3, "blue")):
        client.name_concept(name, f"colours:{channel}", colour)
    starts, places = random.integers(0, [4, 7, 7], (160, 3)), {"red": (0, 0), "green": (12, 12), "blue": (24, 24)}
    frames = np.array(
        [
            draw(
                **{
                    colour: place
                    for (colour, place), start in zip(places.items(), own, strict=True)
                    if start <= at < start + 2
                }
            )
            for own in starts
            for at in range(8)
        ]
    )
    truths, ids = starts[:, 0] + 2 <= starts[:, 2], np.arange(160).repeat(8)
    labels = np.array(LABELS)[1 - (truths ^ (random.permutation(160) < 160 * flipped))]
    rules = client.learn_rules(name, frames, sequences=ids, labels=labels.repeat(8), resamples=0).result()
    assert [one.text for one in rules.rules if one.label == "warm"] == ["a warm, if a red comes before a blue"]
    explained = client.explain_rules(name, frames[:160], sequences=ids[:160])
    assert [one.label == "warm" for one in explained] == truths[:20].tolist() and explained.sequences[3] == "3"
