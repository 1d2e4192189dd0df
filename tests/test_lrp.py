"""LRP, against zennit and against plain matrix algebra."""

import copy

import numpy as np
import pytest
import torch
from torch import nn
from zennit import attribution, canonizers, composites

import whyserve
from networks import IMAGES, Function, Residual, Sum, relative_error, seeded
from samples import numbers

pytestmark = pytest.mark.filterwarnings("ignore")
SIGNED = 4 * IMAGES[:3] - 2
ZENNIT = {
    "epsilon_plus_flat": composites.EpsilonPlusFlat,
    "epsilon_plus": composites.EpsilonPlus,
    "epsilon_gamma_box": lambda **more: composites.EpsilonGammaBox(-2.0, 2.0, **more),
    "epsilon_alpha2_beta1": composites.EpsilonAlpha2Beta1,
    "epsilon_alpha2_beta1_flat": composites.EpsilonAlpha2Beta1Flat,
}


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    whyserve.add_model(folder, "cnn", Residual(), preprocessing={"size": [24, 32], "mean": 0.5, "std": 0.25})
    whyserve.add_model(folder, "unbiased", Residual(bias=False), SIGNED)
    return folder


@pytest.mark.parametrize("composite", ZENNIT)
def test_composites_match_zennit(client, device, composite):
    rules = ZENNIT[composite](canonizers=[canonizers.SequentialMergeBatchNorm()])
    with attribution.Gradient(Residual(Sum()), rules) as explainer:
        _, expected = explainer(torch.tensor(SIGNED), lambda logits: logits * torch.tensor([0, 1, 0]))
    explained = client.explain("cnn", SIGNED, "lrp", 1, composite=composite)
    assert relative_error(explained.values, expected.sum(dim=1)) < 1e-3
    assert explained.values.min() < 0 < explained.values.max()


@pytest.mark.parametrize(
    ("rule", "contributions"),
    [
        ("epsilon", lambda x, w: x * w),
        ("zplus", lambda x, w: np.maximum(x * w, 0)),
        ("gamma", lambda x, w: x * w + 0.5 * np.where(x * w * (x @ w) > 0, x * w, 0)),
        ("flat", lambda x, w: np.ones_like(x)),
        ("box", lambda x, w: x * w + 4 * np.maximum(w, 0) - 5 * np.minimum(w, 0)),
    ],
)
def test_each_rule_shares_the_output_by_its_contributions(client, add, rule, contributions):
    rows, module = numbers(20)[0], seeded(nn.Sequential(nn.Linear(5, 2, bias=False)))
    weights = module[0].weight[1].detach().numpy()
    explained = client.explain(add(module, rows), rows[:4], "lrp", 1, first_rule=rule, gamma=0.5, low=-4, high=5)
    for row, values in zip(rows, explained.values, strict=False):
        shares = contributions(row, weights)
        np.testing.assert_allclose(values, shares / shares.sum() * (row @ weights), rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("composite", [*ZENNIT, "epsilon"])
def test_no_relevance_is_lost_at_adds_and_batch_norm(client, add, composite):
    swapped = add(Residual(lambda branch, x: x + branch, bias=False), SIGNED)
    first, second = (
        client.explain(m, SIGNED, "lrp", composite=composite, low=-2, high=2) for m in ("unbiased", swapped)
    )
    assert relative_error(first.values, second.values) < 1e-5
    np.testing.assert_allclose(first.values.sum(axis=(1, 2)), first.outputs, rtol=2e-3)
    np.testing.assert_allclose(first.gaps, 0, atol=2e-3 * np.abs(first.outputs).max())


def test_what_changes_no_signal_changes_no_relevance(client, add):
    plain, expected = Residual(bias=False), client.explain("unbiased", SIGNED, "lrp").values
    padded, squashed = copy.deepcopy(plain), nn.Sequential(plain, nn.LogSoftmax(dim=1))
    padded.branch.insert(1, nn.Identity())
    padded.head.insert(2, nn.Dropout(0.5))
    for module in (padded, squashed):
        assert relative_error(client.explain(add(module, SIGNED), SIGNED, "lrp").values, expected) < 1e-5


def test_a_gate_takes_no_relevance_and_a_join_loses_none(client, add):
    def forward(m, x):
        x = torch.cat([m.left(x).relu(), m.right(x)], dim=1)
        x = nn.functional.silu(m.norm(x)) * m.gate(x.mean(dim=(2, 3), keepdim=True)).sigmoid()
        return m.head(nn.functional.avg_pool2d(x, 2).mean(dim=(2, 3)))

    halves = {name: nn.Conv2d(3, 4, 3, bias=False) for name in ("left", "right")}
    module = Function(
        forward, **halves, norm=nn.BatchNorm2d(8), gate=nn.Conv2d(8, 8, 1), head=nn.Linear(8, 2, bias=False)
    )
    explained = client.explain(add(module, SIGNED), SIGNED, "lrp")
    np.testing.assert_allclose(explained.values.sum(axis=(1, 2)), explained.outputs, rtol=2e-3)


def test_a_layer_without_a_rule_is_named(client, add):
    module = Residual()
    module.branch[1] = nn.GroupNorm(4, 32)
    with pytest.raises(
        whyserve.InvalidArgument, match=r"no rule for 'branch.1' \(group_norm\); these would .*gradcam$"
    ):
        client.explain(add(module, IMAGES), IMAGES[:1], "lrp")


def test_channels_split_a_layers_relevance_and_no_shortcut_leaks_in(client, add):
    def through(name, where, channels):
        return client.explain(name, SIGNED[:1], "lrp", layer=where, channels=channels).values

    parts = through("cnn", "top", range(5)) + through("cnn", "top.0", list(range(5, 16)))
    assert relative_error(parts, client.explain("cnn", SIGNED[:1], "lrp").values) < 1e-5
    dead = Residual()
    dead.branch[1].bias.data[7] = -100
    name = add(dead, SIGNED)
    assert not through(name, "branch.2", 7).any() and through(name, "branch.2", [6, 8]).any()


def test_the_operator_can_switch_a_method_off(repo, monkeypatch):
    monkeypatch.setenv("WHYSERVE_DISABLED_METHODS", "LRP, gradcam")
    client = whyserve.local(repo)
    with pytest.raises(whyserve.FailedPrecondition, match="switched lrp off; these would work: shap") as caught:
        client.explain("cnn", SIGNED, "lrp")
    assert caught.value.reason == "METHOD_DISABLED"
    assert not {"lrp", "gradcam"} & {*client.model("cnn").methods, *(method["name"] for method in client.methods())}
    assert client.explain("cnn", SIGNED).method == "integrated_gradients"
    monkeypatch.setenv("WHYSERVE_DISABLED_METHODS", "lpr")
    with pytest.raises(whyserve.InvalidArgument, match="did you mean 'lrp'"):
        client.methods()
