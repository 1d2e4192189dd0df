"""Explanations in concepts, their discovery, and their ablation."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis.extra.numpy import arrays
from matplotlib.path import Path as Outline
from PIL import Image
from scipy import ndimage
from sklearn.linear_model import LinearRegression
from sklearn.metrics import f1_score
from torch import nn
from zennit import canonizers, composites

import squares
import whyserve
from loadtests.bench.concepts import by_zennit
from networks import IMAGES, Function, Residual, Sum, relative_error, seeded
from samples import numbers
from squares import BLUE, GREEN, LABELS, PICTURES, RED, RED_AGAIN, TRUTHS, draw
from whyserve.core.pictures import Frame
from whyserve.core.regions import outlines

pytestmark = pytest.mark.filterwarnings("ignore")
SIGNED = 4 * IMAGES[:3] - 2
MIXED = draw(red=(2, 4), green=(20, 2), blue=(12, 20))


@pytest.fixture
def model(add):
    return add(squares.network(), PICTURES, LABELS)


def box(region):
    return [*region.min(axis=0), *region.max(axis=0)]


@pytest.mark.parametrize("layer", ["top", "joined", "branch.2"])
def test_heatmaps_match_zennit(client, add, device, layer):
    explained = client.explain_concepts(add(Residual(), SIGNED), SIGNED, layer=layer)
    with composites.EpsilonPlusFlat(canonizers=[canonizers.SequentialMergeBatchNorm()]).context(
        Residual(Sum())
    ) as peer:
        for picture, one in zip(SIGNED, explained, strict=True):
            groups = [concept.channels for concept in one.concepts]
            expected = by_zennit(peer, layer, torch.tensor(picture), groups, batched=False)
            assert len(groups) == 10
            for concept, theirs in zip(one.concepts, expected, strict=True):
                assert relative_error(concept.heatmap.ravel(), theirs) < 1e-3


@pytest.mark.parametrize("composite", ["epsilon_plus_flat", "epsilon_gamma_box", "epsilon_alpha2_beta1", "epsilon"])
def test_all_concepts_add_up_to_the_layer_and_to_plain_lrp(client, add, composite):
    def forward(m, x):
        x = torch.cat([m.left(x).relu(), m.right(x)], dim=1)
        x = nn.functional.silu(x) * m.gate(x.mean(dim=(2, 3), keepdim=True)).sigmoid()
        return m.head(m.top(nn.functional.avg_pool2d(x, 2)).mean(dim=(2, 3)))

    sizes = {"left": (3, 4, 3), "right": (3, 4, 3), "gate": (8, 8, 1), "top": (8, 12, 1, 2)}
    modules = {name: nn.Conv2d(*size, bias=False) for name, size in sizes.items()}
    name, rules = add(Function(forward, **modules, head=nn.Linear(12, 2, bias=False)), SIGNED), {"low": -2, "high": 2}
    every, few = (client.explain_concepts(name, SIGNED, top=top, composite=composite, **rules) for top in (100, 3))
    whole = client.explain(name, SIGNED, "lrp", composite=composite, **rules)
    for at, (one, part) in enumerate(zip(every, few, strict=True)):
        relevances = [concept.relevance for concept in one.concepts]
        assert sum(relevances) == pytest.approx(one.layer_relevance, 1e-4) == pytest.approx(one.output, 1e-3)
        assert relative_error(sum(concept.heatmap for concept in one.concepts), whole.values[at]) < 1e-3
        assert [concept.id for concept in part.concepts] == [concept.id for concept in one.concepts[:3]]
        assert part.rest == pytest.approx(sum(relevances[3:]), abs=1e-5) and len(relevances) == 12
        (alone,) = client.explain_concepts(name, SIGNED[at], top=3, composite=composite, **rules)
        assert relative_error(alone.concepts[2].heatmap, part.concepts[2].heatmap) < 1e-3


def test_a_dead_channel_of_a_residual_branch_has_a_blank_map(client, add):
    dead = Residual()
    dead.branch[1].bias.data[7] = -100
    (one,) = client.explain_concepts(add(dead, SIGNED), SIGNED[:1], concepts=["branch.2:7", "branch.2:6"])
    live, blank = one.concepts
    assert (blank.id, blank.relevance, blank.regions) == ("branch.2:7", 0, []) and not blank.heatmap.any()
    assert live.heatmap.any() and live.regions


def test_relevances_are_signed_and_regions_lie_on_the_callers_picture(client, model):
    large = Image.fromarray(MIXED).resize((96, 96), Image.Resampling.NEAREST)
    (one,) = client.explain_concepts(model, MIXED, target="warm")
    area = squares.SQUARE**2 / squares.SIDE**2
    expected = {"colours:0": 16 * area, "colours:1": 16 * area, "colours:3": -8 * area}
    assert {concept.id: concept.relevance for concept in one.concepts} == pytest.approx(expected, 1e-4)
    assert "colours:0 (+1)" in one.text and "(+1). Against warm: colours:3 (-0.5)." in one.text
    for picture, scale in ((MIXED, 1), (large, 3)):
        red, _, blue = client.explain_concepts(model, picture, target="warm")[0].concepts
        np.testing.assert_allclose(
            [box(*red.regions), box(*blue.regions)], scale * np.array([[4, 2, 12, 10], [20, 12, 28, 20]])
        )


@given(arrays(bool, (9, 12)))
def test_outlines_enclose_exactly_their_pixels(mask):
    frame, (down, across) = Frame(100, 100, 10, 20, 34, 47), np.indices(mask.shape)
    centres = np.column_stack([10 + 2 * (across.ravel() + 0.5), 20 + 3 * (down.ravel() + 0.5)])
    patches, count = ndimage.label(mask)
    regions = outlines(mask * 1.0, 1, True, frame)
    assert len(regions) == min(count, 8)
    for region in regions:
        inside = Outline(region).contains_points(centres).reshape(mask.shape)
        filled = (ndimage.binary_fill_holes(patches == at + 1) for at in range(count))
        assert any((inside <= whole).all() and inside[patches == at + 1].all() for at, whole in enumerate(filled))


def test_one_bad_picture_fails_alone_and_answers_are_cached(client, model):
    inputs = [MIXED, b"no picture", PICTURES[1]]
    first, second = (client.explain_concepts(model, inputs, errors="collect", heatmaps=on) for on in (True, False))
    assert list(first.errors) == [1] and first[2].predicted == "cool" and not first[0].cached and second[0].cached
    assert second[0].concepts[0].heatmap is None and second[0].concepts[0].regions
    assert first.to_dict()["explanations"][1] is None
    with pytest.raises(whyserve.InvalidArgument, match=r"inputs\[1\]"):
        first[1]


def test_discovery_merges_redundant_channels_and_shows_them(client, model):
    index = client.discover_concepts(model).result()
    assert (index.layer, index.inputs) == ("colours", 40)
    found = {tuple(one.channels): [(own.label, own.share, own.inputs) for own in one.classes] for one in index}
    assert found == {(RED, RED_AGAIN): [("warm", pytest.approx(1), 20)], (BLUE,): [("cool", pytest.approx(1), 20)]}
    for concept, colour in ((index["colours:0+1"], 0), (index["colours:3"], 2)):
        assert len(concept.examples) == 6
        for example in concept.examples:
            assert TRUTHS[example.index] == example.label == concept.classes[0].label
            middle = np.asarray(whyserve.client.concepts.open_image(example.picture))[40:72, 40:72].mean(axis=(0, 1))
            assert middle.argmax() == colour and middle.max() > 150
    (one,) = client.explain_concepts(model, MIXED, target="warm")
    assert [(own.id, round(own.relevance, 3)) for own in one.concepts] == [("colours:0+1", 2), ("colours:3", -0.5)]
    (none,) = client.explain_concepts(model, MIXED, target="warm", top=0)
    assert (none.concepts, none.rest) == ([], pytest.approx(1.5, 1e-4))
    with pytest.raises(whyserve.InvalidArgument, match="share a channel"):
        client.explain_concepts(model, MIXED, concepts=["colours:0+1", "colours:1"])
    assert len(client.discover_concepts(model, merge=1).result()) == 3


def test_discovery_passes_over_a_layer_that_has_shrunk_to_one_concept_a_class(client, add):
    first, last = seeded(nn.Conv2d(3, 64, 5, 2)), nn.Conv2d(64, 8, 1, bias=False)
    first.weight.data -= first.weight.data.mean(dim=(2, 3), keepdim=True)
    first.bias.data.zero_(), last.weight.data.fill_(0.1)
    module = nn.Sequential(first, nn.ReLU(), last, nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 2))
    name = add(module, np.random.default_rng(0).random((20, 3, 16, 16), np.float32))
    assert [len(one.channels) for one in client.discover_concepts(name, "3").result()] == [8]
    assert client.discover_concepts(name).result().layer == "1"
    assert client.explain_concepts(name, np.ones((1, 3, 16, 16), np.float32)).layer == "1"


def test_ablation_equals_zeroing_the_channels_of_the_original(client, add, device):
    module, inputs = Residual(), np.random.default_rng(0).normal(size=(30, 3, 24, 32)).astype(np.float32)
    module.head[2].bias.data -= module(torch.tensor(inputs)).detach().mean(dim=0)
    name, truths, before = add(module, inputs), np.arange(30) % 3, module(torch.tensor(inputs)).softmax(dim=1).detach()
    chosen = ["branch.2:3", "branch.2:4", "top:1", "top:9"]
    report = client.ablate_concepts(name, chosen, inputs, labels=truths, draws=3).result()
    for layer, channels in (("branch.2", [3, 4]), ("top", [1, 9])):
        module.get_submodule(layer).register_forward_hook(
            lambda _, __, maps, channels=channels: maps.index_fill(1, torch.tensor(channels), 0)
        )
    after, predicted = module(torch.tensor(inputs)).softmax(dim=1).detach().numpy(), before.argmax(dim=1).numpy()
    assert report.labels_before == predicted.tolist() != report.labels_after == after.argmax(axis=1).tolist()
    np.testing.assert_allclose(report.scores_after, after[np.arange(30), predicted], atol=1e-4)
    assert report.f1 == pytest.approx(f1_score(truths, predicted, average="macro")) and report.truth == "labels"
    assert report.chosen.f1 == pytest.approx(f1_score(truths, after.argmax(axis=1), average="macro"))
    assert [(arm.count, arm.channels) for arm in report.arms] == [(4, 4)] * 4
    assert [one.layer for one in report.irrelevant.concepts] == ["branch.2", "branch.2", "top", "top"]


def test_ablation_picks_what_supports_the_class_and_no_dead_control(client, model):
    report = client.ablate_concepts(model).result()
    assert [one.channels for one in report.chosen.concepts] == [[BLUE]] and report.truth == "predictions"
    assert report.chosen.f1 == pytest.approx(1 / 3) and report.chosen.changed == 0.5
    assert report.random.f1 == report.irrelevant.f1 == 1 and report.irrelevant.concepts[0].channels[0] in (
        RED,
        RED_AGAIN,
    )
    one = client.ablate_concepts(model, ["colours:0", f"colours:{GREEN}"], PICTURES[0]).result()
    assert one.chosen.output_change == pytest.approx(-1) and one.labels_after == ["warm"]


def test_the_gallery_of_resnet_shows_the_animals(client, add, public_data):
    name = add("timm:timm/resnet18.a1_in1k", public_data / "photos")
    index = client.discover_concepts(name).result()
    assert {one.classes[0].label.partition(",")[0] for one in index[:3]} == {"tusker", "German shepherd", "cheetah"}
    animals = {"ocelot.jpg": (0.03, 0.5, 0.55, 0.82), "domestic_dog.jpg": (0.27, 0.02, 0.75, 0.65)}
    for file, (left, top, right, bottom) in animals.items():
        (one,) = client.explain_concepts(name, public_data / "photos" / file)
        x, y = (one.concepts[0].regions[0] / [one.frame.width, one.frame.height]).T
        assert left < x.min() and x.max() < right and top < y.min() and y.max() < bottom
        assert one.concepts[0].id in [own.id for own in index[:3]]


def test_a_wrong_layer_or_concept_lists_the_right_ones(client, add, model):
    for ask in (
        lambda: client.explain_concepts(model, MIXED, layer="colour"),
        lambda: client.discover_concepts(model, "colour"),
        lambda: client.teach_concept(model, "red", PICTURES, layer="colour"),
        lambda: client.ablate_concepts(model, layer="colour"),
        lambda: client.concepts(model, "colour"),
    ):
        with pytest.raises(
            whyserve.InvalidArgument, match=r"mean 'colours'\? Choose from: 'colours', 'colours.1', 'colours.0'$"
        ):
            ask()
    with pytest.raises(whyserve.NotFound, match="channels 0 to 4; got 5"):
        client.explain_concepts(model, MIXED, concepts="colours:5")
    with pytest.raises(whyserve.NotFound, match="no concept 'red'; discover or teach"):
        client.ablate_concepts(model, "red")
    with pytest.raises(whyserve.InvalidArgument, match="one layer"):
        client.explain_concepts(model, MIXED, concepts=["colours:0", "colours.0:1"])
    with pytest.raises(whyserve.InvalidArgument, match="setting merge"):
        client.discover_concepts(model, merge=2)
    with pytest.raises(whyserve.FailedPrecondition, match="no reference data"):
        client.discover_concepts(add(squares.network(), preprocessing={"size": 32}))
    assert not client.jobs()


def test_a_model_without_spatial_layers_says_so(client, add):
    rows, values = numbers(20)
    dense = add(nn.Sequential(nn.Flatten(), nn.Linear(3 * 24 * 32, 2)), IMAGES)
    for name, inputs in ((add(LinearRegression().fit(rows, values), rows), [{"a": 1}]), (dense, IMAGES)):
        for ask in (
            client.explain_concepts,
            lambda m, x: client.teach_concept(m, "a", x),
            lambda m, _: client.discover_concepts(m),
        ):
            with pytest.raises(whyserve.FailedPrecondition, match="spatial layers") as caught:
                ask(name, inputs)
            assert caught.value.reason == "NO_SPATIAL_LAYERS"
