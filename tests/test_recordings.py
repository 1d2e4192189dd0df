"""A GPU records a step at its third use. Each later call must still get its own answer."""

import numpy as np
import pytest
import torch
from torch import nn

import whyserve
from networks import IMAGES, Function, Residual, reader, relative_error, tokenizer
from whyserve.models.networks import recordings

SENTENCES = ["a dull film", "not bad .", "the plot was", "great acting !", "unforgettable", "good , but"]


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    whyserve.add_model(folder, "cnn", Residual(), IMAGES)
    whyserve.add_model(folder, "reader", reader(), preprocessing=tokenizer())
    return folder


def one_by_one_equals_together(ask, inputs, device):
    together = ask(inputs)
    recordings.forget_all()
    for at in range(len(inputs)):
        for alone, expected in zip(ask(inputs[at : at + 1]), together, strict=True):
            assert relative_error(np.ravel(alone[0]), np.ravel(expected[at])) < 1e-4
    assert recordings.forget_all() == (device == "cuda")


@pytest.mark.parametrize(
    ("model", "method", "params"),
    [
        *(("cnn", method, {}) for method in ("saliency", "guided_backprop", "gradcam", "lrp", "occlusion")),
        ("cnn", "lrp", {"conv_rule": "gamma", "first_rule": "box", "low": 0, "high": 1}),
        ("cnn", "lrp", {"layer": "top", "channels": list(range(8))}),
        ("cnn", "deeplift", {"output": "probability", "baseline": "blur"}),
        ("cnn", "integrated_gradients", {"output": "probability", "baseline": "mean"}),
        *((model, "smoothgrad", {"samples": 8}) for model in ("cnn", "reader")),
        *(("reader", method, {}) for method in ("saliency", "integrated_gradients", "deeplift")),
    ],
)
def test_repeated_calls_answer_for_their_own_inputs(client, device, model, method, params):
    def ask(inputs):
        explained = client.explain(model, inputs, method, cache=False, **params)
        return explained.values, explained.outputs

    one_by_one_equals_together(ask, IMAGES if model == "cnn" else SENTENCES, device)


def test_so_do_concepts_and_predictions(client, device):
    def concepts(inputs):
        found = [one.concepts for one in client.explain_concepts("cnn", inputs, cache=False)]
        return [[[getattr(one, field) for one in row] for row in found] for field in ("heatmap", "relevance")]

    one_by_one_equals_together(concepts, IMAGES, device)
    one_by_one_equals_together(lambda inputs: [client.predict("cnn", inputs).scores], IMAGES, device)


def test_a_repeat_has_its_own_target_and_seed_and_outlives_the_layers_caches(client, device):
    def ask(target, method, **params):
        return client.explain("cnn", IMAGES[:1], method, target, cache=False, **params).values

    expected = ask(2, "lrp"), ask(2, "smoothgrad", seed=5)
    for _ in range(3):
        ask(0, "lrp"), ask(0, "smoothgrad")
    for gamma in (0.1, 0.2, 0.3):
        ask(0, "lrp", conv_rule="gamma", gamma=gamma)
    assert relative_error(ask(2, "lrp"), expected[0]) < 1e-5
    assert relative_error(ask(2, "smoothgrad", seed=5), expected[1]) < 1e-5


def test_a_network_that_waits_for_its_own_values_is_answered_too(client, device, add):
    def masked(module, x):
        maps = module.stem(x)
        maps[maps > 0.5] = 0.5
        return maps.mean(dim=(2, 3))

    module = Function(masked, stem=nn.Conv2d(3, 4, 3))
    name = add(module, IMAGES)
    for image in torch.tensor(IMAGES[:, None]):
        assert relative_error(client.predict(name, image).scores, module(image).softmax(dim=1)) < 1e-5
