"""Occlusion, LIME and SHAP over pixels and words, against captum, lime and brute force."""

from itertools import permutations

import numpy as np
import pytest
import torch
from captum import attr
from lime import lime_image, lime_text
from sklearn.ensemble import GradientBoostingRegressor
from torch import nn

import whyserve
from networks import IMAGES, TEXTS, Function, Residual, reader, relative_error, tokenizer
from samples import numbers

pytestmark = pytest.mark.filterwarnings("ignore")
CNN, READER, TOKENIZER, X = Residual(), reader(), tokenizer(), torch.tensor(IMAGES[:2])


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    whyserve.add_model(folder, "cnn", CNN, IMAGES)
    whyserve.add_model(folder, "reader", READER, preprocessing=TOKENIZER)
    torch.onnx.export(CNN, (X[:1],), folder / "fixed.onnx", verbose=False)
    whyserve.add_model(folder, "onnx", folder / "fixed.onnx", IMAGES)
    return folder


@torch.no_grad()
def logit_of_words(words):
    return READER(TOKENIZER(" ".join(words), return_tensors="pt").input_ids).logits[0, 1].item()


def shapley(worth, count):
    values, known = np.zeros(count), {}
    orders = list(permutations(range(count)))
    for order in orders:
        for size, player in enumerate(order):
            for sign, coalition in ((1, frozenset(order[: size + 1])), (-1, frozenset(order[:size]))):
                if coalition not in known:
                    known[coalition] = worth(sorted(coalition))
                values[player] += sign * known[coalition] / len(orders)
    return values


def per_segment(explained, field="values"):
    return np.bincount(explained.segments[0].ravel(), getattr(explained, field)[0].ravel())


@pytest.mark.parametrize(("model", "engine"), [("cnn", "tuned"), ("onnx", "tuned"), ("cnn", "reference")])
@pytest.mark.parametrize(("window", "stride"), [((4, 4), (4, 4)), ((5, 7), (3, 6)), ((24, 32), (1, 1))])
def test_occlusion_matches_captum(client, device, model, engine, window, stride):
    explained = client.explain(model, X, "occlusion", 0, window=window, stride=stride, baseline=0.3, engine=engine)
    expected = attr.Occlusion(CNN).attribute(X, (3, *window), (3, *stride), 0.3, target=0)
    assert relative_error(explained.values, expected.sum(dim=1)) < 1e-3


def test_patches_cross_every_kind_of_local_layer(client, add):
    def forward(m, x):
        x = m.grouped(m.dilated((x - 0.5) / 0.2).tanh())
        x = torch.cat([nn.functional.max_pool2d(x, 2, ceil_mode=True), m.strided(x)], dim=1)
        x = nn.functional.avg_pool2d(m.norm(x) + m.wide(x), 2, 1)
        return m.head((x * x.mean(dim=(2, 3), keepdim=True).sigmoid()).flatten(1))

    module = Function(
        forward,
        dilated=nn.Conv2d(3, 8, 3, 1, 1, 2),
        grouped=nn.Conv2d(8, 8, (2, 3), groups=4),
        strided=nn.Conv2d(8, 4, 1, 2),
        norm=nn.BatchNorm2d(12),
        wide=nn.Conv2d(12, 12, (1, 5), padding="same"),
        head=nn.Linear(12 * 22 * 29, 2),
    )
    images = np.random.default_rng(0).random((2, 3, 48, 64), np.float32)
    explained = client.explain(add(module, images), images[:1], "occlusion", 0, window=5, stride=5)
    expected = attr.Occlusion(module).attribute(torch.tensor(images[:1]), (3, 5, 5), (3, 5, 5), target=0)
    assert relative_error(explained.values, expected.sum(dim=1)) < 1e-3


@pytest.mark.parametrize(("baseline", "filler"), [("remove", ""), ("mask", "[MASK]")])
def test_words_are_occluded_and_shared_exactly(client, device, baseline, filler):
    words = ["not", "a", "dull", "film", "!"]

    def worth(kept):
        return logit_of_words([word if at in kept else filler for at, word in enumerate(words)])

    (one,) = client.explain("reader", "not a dull film!", "shap", 1, baseline=baseline)
    assert one.algorithm == "enumerated" and one.base_value == pytest.approx(worth([]), abs=1e-5)
    np.testing.assert_allclose(one.values, shapley(worth, 5), atol=1e-5)
    drops = [worth(range(5)) - worth({*range(5)} - {at}) for at in range(5)]
    (one,) = client.explain("reader", "not a dull film!", "occlusion", 1, baseline=baseline)
    np.testing.assert_allclose(one.values, drops, atol=1e-5)


@pytest.mark.parametrize("model", ["cnn", "onnx"])
def test_shap_of_a_few_superpixels_is_exact(client, device, model):
    explained = client.explain(model, X[:1], "shap", 0, segments=6, baseline="black")
    segments = explained.segments[0]
    expected = shapley(lambda kept: CNN(X[:1] * torch.tensor(np.isin(segments, kept)))[0, 0].item(), segments.max() + 1)
    assert 3 <= len(expected) <= 7 and explained.exact[0]
    np.testing.assert_allclose(per_segment(explained), expected, atol=1e-4)


@pytest.mark.parametrize("method", ["shap", "lime"])
def test_standard_errors_cover_the_truth(client, method):
    text = TEXTS[0] + " not bad"
    truth = client.explain("reader", text, method, 1, samples=2**13 if method == "shap" else 40_000).values[0]
    runs = [client.explain("reader", text, method, 1, seed=seed, samples=300)[0] for seed in range(1, 41)]
    scores = np.array([(run.values - truth) / run.std_errors for run in runs])
    assert 0.9 <= (np.abs(scores) < 1.96).mean() <= 0.99 and 0.58 <= (np.abs(scores) < 1).mean() <= 0.78
    sharp = client.explain("reader", text, method, 1, tolerance=runs[0].std_errors.max() / 2)
    assert sharp.converged[0] and sharp.evaluations[0] > 300


def test_lime_of_superpixels_agrees_with_the_lime_package(client):
    explained = client.explain("cnn", X[:1], "lime", 0, segments=12, samples=4000)
    theirs = lime_image.LimeImageExplainer(feature_selection="none", random_state=0).explain_instance(
        IMAGES[0].transpose(1, 2, 0),
        lambda batch: CNN(torch.tensor(batch).permute(0, 3, 1, 2)).detach().numpy(),
        labels=[0],
        top_labels=None,
        num_samples=4000,
        batch_size=500,
        segmentation_fn=lambda _: explained.segments[0],
    )
    expected = [weight for _, weight in sorted(theirs.local_exp[0])]
    assert relative_error(per_segment(explained), expected) < 0.04
    assert explained.fit[0] == pytest.approx(theirs.score, abs=0.02)
    assert explained.base_values[0] == pytest.approx(theirs.intercept[0], abs=0.01)
    by_reference = client.explain("cnn", X[:1], "lime", 0, segments=12, samples=4000, engine="reference")
    assert relative_error(per_segment(by_reference), expected) < 1e-3


def test_lime_of_words_agrees_with_the_lime_package(client):
    text = "not a dull film at all"
    scores = {}

    def logits(texts):
        scores.update({text: logit_of_words(text.split()) for text in set(texts) - set(scores)})
        return np.array([[scores[text]] for text in texts])

    explainer = lime_text.LimeTextExplainer(feature_selection="none", random_state=0)
    expected = dict(explainer.explain_instance(text, logits, [0], num_samples=30_000).as_list(0))
    tuned, reference = (
        client.explain("reader", text, "lime", 1, samples=30_000, engine=e)[0] for e in ("tuned", "reference")
    )
    assert relative_error(reference.values, [expected[word] for word in reference.tokens]) < 1e-3
    assert (np.abs(tuned.values - reference.values) < 5 * tuned.std_errors).all()


@pytest.mark.parametrize("method", ["shap", "lime", "occlusion"])
def test_a_single_word_gets_the_whole_difference(client, method):
    (one,) = client.explain("reader", "superb", method, 1)
    difference = logit_of_words(["superb"]) - logit_of_words([])
    # LIME's kernel gives the empty text so little weight that its ridge shrinks the slope.
    assert (
        0 < one.values[0] / difference < 1 if method == "lime" else one.values[0] == pytest.approx(difference, abs=1e-5)
    )


def test_occlusion_of_a_table(client, add):
    x, y = numbers(60)
    model = GradientBoostingRegressor(n_estimators=20, random_state=0).fit(x, y)
    name = add(model, x)
    for baseline, others in ((None, x), (0, np.zeros((1, 5))), (x[9], x[9:10])):
        hidden = [np.where(np.arange(5) == column, others, x[0]) for column in range(5)]
        expected = [model.predict(x[:1])[0] - model.predict(rows).mean() for rows in hidden]
        np.testing.assert_allclose(
            client.explain(name, x[:1], "occlusion", baseline=baseline).values[0], expected, atol=1e-6
        )
