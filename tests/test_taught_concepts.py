"""Concepts that are taught from pictures and masks."""

import numpy as np
import pytest
from PIL import Image
from torch import nn

import squares
import whyserve
from networks import Residual
from squares import GREEN, LABELS, MASKS, PICTURES, draw

pytestmark = pytest.mark.filterwarnings("ignore")
MIXED = draw(red=(2, 4), green=(20, 2), blue=(12, 20))


@pytest.fixture
def model(add):
    return add(squares.network(), PICTURES, LABELS)


def teach(client, model, colour, **options):
    return client.teach_concept(model, colour, PICTURES[:16], MASKS[colour][:16], **options).result()


def test_masks_give_the_vector_the_place_and_the_relevance(client, model, device):
    red = teach(client, model, "red")
    assert (red.kind, red.teaching.examples, red.teaching.counterexamples) == ("taught", 8, 8)
    assert (red.teaching.located, red.teaching.overlap, red.teaching.false_finds) == (1, 1, 0)
    pixels = PICTURES[:16] / 255
    elsewhere = pixels[~MASKS["red"][:16]].mean(axis=0)
    np.testing.assert_allclose(red.vector, [1, 2, -elsewhere[1], -elsewhere[2], 0], atol=1e-4)
    with_red, without = client.explain_concepts(model, [MIXED, PICTURES[1]], target="warm", top=0)
    (found,) = with_red.concepts
    assert (found.id, found.name, without.concepts) == (red.id, "red", [])
    np.testing.assert_array_equal(found.heatmap > 0, MIXED[..., 0] > 0)
    np.testing.assert_allclose([found.regions[0].min(axis=0), found.regions[0].max(axis=0)], [[4, 2], [12, 10]])
    report = client.ablate_concepts(model, "RED", draw(red=(2, 4))).result()
    assert report.chosen.output_change == pytest.approx(-found.relevance, 0.01) == pytest.approx(-2, 0.05)


def test_tcav_tells_a_concept_that_matters_from_one_that_does_not(client, model):
    scores = {one.label: one for one in teach(client, model, "red").tcav}
    assert (scores["warm"].score, scores["cool"].score) == (1, 0) and scores["warm"].inputs == 20
    assert all(one.significant and one.p_value < 0.01 for one in scores.values())
    assert scores["warm"].low == pytest.approx(0.025 ** (1 / 20))
    green = teach(client, model, "green", classes=["cool"])
    assert green.vector.argmax() == GREEN and [(one.label, one.significant) for one in green.tcav] == [("cool", False)]


def test_a_class_that_is_never_predicted_gets_no_score(client, add):
    cool, warm = teach(client, add(squares.network(), PICTURES[::2], LABELS), "red", classes=LABELS[::-1]).tcav
    assert (cool.inputs, cool.significant, warm.inputs) == (0, False, 20) and np.isnan(cool.score)


@pytest.mark.parametrize("masked", [True, False])
def test_meaningless_concepts_are_seldom_significant(client, add, masked):
    random = np.random.default_rng(0)
    pictures = random.random((60, 3, 24, 32), np.float32)
    name, p_values = add(Residual(outputs=1), pictures[:20], task="regression"), []
    for _ in range(20):
        some, masks = random.permutation(pictures)[:12], np.zeros((12, 24, 32), bool)
        for mask, (top, left) in zip(masks, random.integers(0, [24, 32], (12, 2)), strict=True):
            mask[:8, :8] = True
            mask[:] = np.roll(mask, (top, left), (0, 1))
        given = {"examples": some, "masks": masks} if masked else {"examples": some[:6], "counterexamples": some[6:]}
        try:
            p_values.append(client.teach_concept(name, "noise", layer="top", **given).result().tcav[0].p_value)
        except whyserve.InvalidArgument as error:
            assert error.reason == "CONCEPT_NOT_LEARNED"
    assert len(p_values) >= 10 and sum(value <= 0.05 for value in p_values) <= 3 and 0.3 < np.mean(p_values) < 0.7


@pytest.mark.parametrize("counterexamples", [PICTURES[np.arange(40) % 4 >= 2], None], ids=["given", "reference"])
def test_pictures_alone_teach_a_concept(client, model, counterexamples):
    examples = squares.scatter(24, seed=1)[np.arange(24) % 4 < 2]
    green = client.teach_concept(model, "green", examples, counterexamples=counterexamples).result()
    assert np.isnan(green.teaching.located) and green.teaching.separation >= (0.7 if counterexamples is None else 1)
    (found,) = client.explain_concepts(model, MIXED, concepts=green)[0].concepts
    np.testing.assert_array_equal(found.heatmap > 0, MIXED[..., 1] > 0)


def as_transparent(mask):
    return Image.fromarray(np.dstack([np.zeros((*mask.shape, 3), np.uint8), mask * np.uint8(200)]))


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("{}.png", lambda mask: Image.fromarray(mask * np.uint8(1))),
        ("{}_mask.png", as_transparent),
        ("{}.JPG", lambda mask: Image.fromarray(mask * np.uint8(255))),
        ("{}.tif", lambda mask: Image.fromarray(mask * np.uint16(1))),
        (
            "{}.png",
            lambda mask: Image.fromarray(np.dstack([mask * np.uint8(128), *[mask * np.uint8(0)] * 2])).quantize(),
        ),
    ],
)
def test_masks_as_people_save_them(client, model, tmp_path, name, form):
    """Those of larger pictures, found by their names."""
    (masks := tmp_path / "masks").mkdir()
    for at, mask in enumerate(MASKS["red"][:12]):
        form(mask.repeat(2, 0).repeat(2, 1)).save(masks / name.format(at))
    pictures = squares.save(PICTURES[:12].repeat(2, 1).repeat(2, 2), tmp_path / "pictures")
    from_files = client.teach_concept(model, "red", pictures, masks).result()
    order = sorted(range(12), key=str)
    files = [pictures / f"{at}.png" for at in order]
    expected = client.teach_concept(model, "red", files, MASKS["red"][order].repeat(2, 1).repeat(2, 2)).result()
    np.testing.assert_allclose(from_files.vector, expected.vector, atol=1e-6)
    assert from_files.id == expected.id and len(client.concepts(model)) == 1 and from_files.teaching.located == 1


def test_a_network_without_lrp_can_still_be_taught(client, add):
    module = squares.network()
    module.head.insert(2, nn.LayerNorm(5))
    name = add(module, PICTURES)
    with pytest.raises(whyserve.InvalidArgument, match="LRP has no rule"):
        client.explain_concepts(name, MIXED)
    teach(client, name, "blue")
    explained = client.explain_concepts(name, MIXED)
    assert explained.layer is None and [one.name for one in explained[0].concepts] == ["blue"]
    assert client.ablate_concepts(name, "blue").result().chosen.output_change != 0


def test_a_lesson_that_cannot_teach_says_why(client, add, model, tmp_path):
    def refusal(examples, masks=None, name=model, called="red", **options):
        with pytest.raises(whyserve.InvalidArgument) as caught:
            client.teach_concept(name, called, examples, masks, **options).result()
        return str(caught.value)

    assert "5 or more pictures, or 3 with masks; got 4" in refusal(PICTURES[:4])
    assert "5 or more different pictures; got 1" in refusal([MIXED] * 6)
    assert "3 or more different pictures with a mask" in refusal(PICTURES[:4], MASKS["red"][:4])
    assert "masks that leave something out" in refusal(PICTURES[:4], np.ones((4, 32, 32)))
    assert "one for each of the 8 inputs; got 7" in refusal(PICTURES[:8], MASKS["red"][:7])
    assert "examples[0]: its mask is 32×16, and the picture 32×32" in refusal(PICTURES[:8], MASKS["red"][:8, :16])
    assert "counterexamples or reference" in refusal(PICTURES, name=add(squares.network(), preprocessing={"size": 32}))
    large = add(squares.network(), preprocessing={"size": 1024})
    assert "40 pictures and counterexamples, but the limit is 32" in refusal(PICTURES, MASKS["red"], large)
    assert "give clearer ones" in refusal(PICTURES[:8], counterexamples=PICTURES[:8])
    assert "printable" in refusal(PICTURES, called="a\0b") and "needs one" in refusal(PICTURES, called=" ")
    pictures, masks = squares.save(PICTURES[:8], tmp_path / "pictures"), squares.save(MASKS["red"][:7], tmp_path / "m")
    assert f"needs one mask named as {pictures / '7.png'}" in refusal(pictures, masks)
    (masks / "7.png").write_text("no mask")
    assert f"{pictures / '7.png'}: in its mask, the file is empty" in refusal(pictures, masks)
    (pictures / "3.png").write_bytes(b"")
    assert f"{pictures / '3.png'}: the file is empty" in refusal(pictures)
    assert not client.concepts(model)
