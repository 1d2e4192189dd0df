"""The gradient methods, against captum on the original module."""

import ctypes
import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from captum import attr
from sklearn import linear_model
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from torch import nn

import whyserve
from networks import IMAGES, TEXTS, Function, Residual, Terse, reader, relative_error, seeded, tokenizer
from samples import classes, numbers, people
from servers import eventually
from whyserve.attribution.gradients.smoothgrad import noise
from whyserve.core.work import Work

pytestmark = pytest.mark.filterwarnings("ignore")
CNN, READER, X = Residual(), reader(), torch.tensor(IMAGES[:3])
MLP = seeded(nn.Sequential(nn.Linear(5, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 3)))
ROWS = numbers(50)[0].astype(np.float32)
CAPTUM = {
    "saliency": attr.Saliency,
    "guided_backprop": attr.GuidedBackprop,
    "integrated_gradients": attr.IntegratedGradients,
    "deeplift": attr.DeepLift,
}
ENGINES = pytest.mark.parametrize("engine", ["tuned", "reference"])


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    whyserve.add_model(folder, "cnn", CNN, IMAGES)
    whyserve.add_model(folder, "terse", Terse(), IMAGES)
    whyserve.add_model(folder, "mlp", MLP, ROWS)
    whyserve.add_model(folder, "reader", READER, preprocessing=tokenizer())
    return folder


@ENGINES
@pytest.mark.parametrize("method", CAPTUM)
def test_images_and_rows_match_captum_on_every_device(client, device, method, engine):
    explained = client.explain("cnn", X, method, target=1, engine=engine)
    assert relative_error(explained.values, CAPTUM[method](CNN).attribute(X, target=1).sum(dim=1)) < 1e-3
    rows = client.explain("mlp", ROWS[:9], method, engine=engine)
    assert (
        relative_error(rows.values, CAPTUM[method](MLP).attribute(torch.tensor(ROWS[:9]), target=rows.targets)) < 1e-4
    )


@pytest.mark.parametrize("method", [*CAPTUM, "smoothgrad", "gradcam", "lrp", "occlusion"])
def test_in_place_and_functional_operations_change_nothing(client, method):
    assert relative_error(*(client.explain(model, X, method).values for model in ("terse", "cnn"))) < 1e-5


def test_a_module_used_twice_is_two_layers(client, add):
    def net(second_relu, second_pool):
        def forward(m, x):
            x = m.pool(m.relu(m.first(x)))
            return m.head(getattr(m, second_pool)(getattr(m, second_relu)(m.second(x))).flatten(1))

        convolutions = {"first": nn.Conv2d(3, 4, 3, 1, 1), "second": nn.Conv2d(4, 4, 3, 1, 1)}
        others = {"relu": nn.ReLU(), "relu2": nn.ReLU(), "pool": nn.MaxPool2d(2), "pool2": nn.MaxPool2d(2)}
        return Function(forward, **convolutions, **others, head=nn.Linear(192, 2))

    shared, twin = add(net("relu", "pool"), IMAGES), add(plain := net("relu2", "pool2"), IMAGES)
    for method in ("guided_backprop", "deeplift", "lrp"):
        np.testing.assert_array_equal(client.explain(shared, X, method).values, client.explain(twin, X, method).values)
    expected = attr.DeepLift(plain).attribute(X, target=0).sum(dim=1)
    assert relative_error(client.explain(shared, X, "deeplift", 0).values, expected) < 1e-4
    second = client.explain(shared, X, "gradcam", layer="relu@1").values
    np.testing.assert_array_equal(second, client.explain(twin, X, "gradcam", layer="relu2").values)


@ENGINES
@pytest.mark.parametrize("layer", [None, "stem.0", "stem.1", "pool", "branch.0", "branch", "joined"])
def test_gradcam_at_any_layer(client, device, layer, engine):
    small = attr.LayerGradCam(CNN, CNN.get_submodule(layer or "top")).attribute(X, target=2)
    for sign, kept in (("positive", small.relu()), ("signed", small)):
        explained = client.explain("cnn", X, "gradcam", 2, layer=layer, sign=sign, engine=engine)
        assert (
            relative_error(explained.values, attr.LayerAttribution.interpolate(kept, (24, 32), "bilinear")[:, 0]) < 1e-3
        )
    assert explained.params["layer"] == (layer or "top")


def test_layers_are_ranked_by_their_gradcam(client):
    ranking = client.rank_layers("cnn", X, target=2)
    expected = [
        attr.LayerGradCam(CNN, CNN.get_submodule(name)).attribute(X, 2, relu_attributions=True).sum().item() / len(X)
        for name in ranking.layers
    ]
    np.testing.assert_allclose(ranking.importance, expected, rtol=1e-3)
    assert sorted(expected, reverse=True) == expected and "top" in ranking.layers and "top.1" not in ranking.layers
    assert client.rank_layers("cnn", X[:1]).target == client.predict("cnn", X[:1]).labels[0]
    with pytest.raises(whyserve.InvalidArgument, match="several images needs one"):
        client.rank_layers("cnn", X)
    with pytest.raises(whyserve.InvalidArgument, match="no convolutional layer"):
        client.rank_layers("mlp", ROWS[:1])


def test_smoothgrad_is_the_mean_of_noisy_saliencies(client, device):
    explained = client.explain("cnn", X[:1], "smoothgrad", 0, seed=3, samples=20, noise=0.1)
    noisy = X[:1] + 0.1 * np.ptp(IMAGES[0]) * torch.tensor(noise(3, range(20), IMAGES.shape[1:]))
    maps = attr.Saliency(CNN).attribute(noisy, target=0).sum(dim=1)
    assert relative_error(explained.values[0], maps.mean(dim=0)) < 1e-3
    assert relative_error(explained.std_errors[0], maps.std(dim=0) / 20**0.5) < 1e-2
    sharp = client.explain("cnn", X[:1], "smoothgrad", 0, tolerance=explained.std_errors.max() / 3, noise=0.1)
    assert sharp.converged[0] and 100 <= sharp.evaluations[0] < sharp.params["samples"]


@pytest.mark.parametrize("method", ["integrated_gradients", "deeplift"])
def test_baselines(client, method):
    blurred = client.explain("cnn", X, method, 0, baseline="blur")
    assert 0 < np.abs(blurred.outputs - blurred.base_values).max() < 0.5
    others = torch.tensor(IMAGES[3:])
    means = X.mean(dim=(2, 3), keepdim=True).expand_as(X)
    for given, expected in ((0.25, 0.25), ("white", 1.0), ("mean", means), (others, others), (others[0], others[:1])):
        explained = client.explain("cnn", X, method, 0, baseline=given)
        assert relative_error(explained.values, CAPTUM[method](CNN).attribute(X, expected, target=0).sum(dim=1)) < 1e-3
    row = client.explain("mlp", ROWS[:2], method, 1, baseline=ROWS[5].tolist())
    expected = CAPTUM[method](MLP).attribute(torch.tensor(ROWS[:2]), torch.tensor(ROWS[5:6]), target=1)
    assert relative_error(row.values, expected) < 1e-4
    assert not client.explain("mlp", ROWS[:2], method, 1, baseline=ROWS[6]).cached.any()


@pytest.mark.parametrize("method", ["integrated_gradients", "deeplift", "occlusion", "shap", "lime"])
def test_an_input_equal_to_its_baseline_gives_zeros_and_a_blank_picture(client, method):
    (one,) = client.explain("cnn", np.full((1, 3, 24, 32), 0.5, np.float32), method, baseline=0.5)
    np.testing.assert_array_equal(one.values, 0)
    assert np.ptp(one.overlay()) == 0 and "no part of the picture" in one.text


def test_more_steps_close_the_gap(client):
    rough = client.explain("cnn", X, "integrated_gradients", steps=2)
    _, delta = attr.IntegratedGradients(CNN).attribute(
        X, target=rough.targets, n_steps=2, return_convergence_delta=True
    )
    np.testing.assert_allclose(rough.gaps, delta, atol=1e-4)
    sharp = client.explain("cnn", X, "integrated_gradients", tolerance=1e-3)
    assert sharp.converged.all() and np.abs(sharp.gaps).max() <= 1e-3 < np.abs(rough.gaps).min()
    assert not client.explain("cnn", X, "integrated_gradients", tolerance=1e-12, steps=24).converged.any()


@pytest.mark.parametrize("output", ["raw", "probability"])
def test_deeplift_adds_up_where_captum_has_no_rule(client, add, output):
    def gated(m, x):
        x = nn.functional.max_pool2d(m.first(x), 3, 2, 1)
        x = nn.functional.silu(m.norm(x)) * m.gate(x.mean(dim=(2, 3), keepdim=True)).sigmoid()
        return m.head(nn.functional.gelu(x).mean(dim=(2, 3)))

    layers = {
        "first": nn.Conv2d(3, 4, 3),
        "norm": nn.GroupNorm(2, 4),
        "gate": nn.Conv2d(4, 4, 1),
        "head": nn.Linear(4, 2),
    }
    name = add(Function(gated, **layers), IMAGES)
    for explained in (
        client.explain(name, X, "deeplift", output=output, baseline=IMAGES[3:]),
        client.explain("cnn", X, "deeplift", output=output, baseline=IMAGES[3:], pooling="complete"),
        client.explain("reader", TEXTS, "deeplift", output=output),
    ):
        np.testing.assert_allclose(explained.gaps, 0, atol=1e-4)
    with pytest.raises(whyserve.FailedPrecondition, match=r"captum's deeplift has no rule for 'norm' \(group_norm\)"):
        client.explain(name, X, "deeplift", engine="reference")


@pytest.mark.parametrize(("outputs", "target"), [(3, 2), (1, 0), (1, 1)])
def test_probabilities(client, add, outputs, target):
    module = Residual(outputs=outputs)
    name = add(module, IMAGES, task="binary" if outputs == 1 else None)

    def probability(x):
        return module(x).softmax(dim=1)[:, target] if outputs > 1 else (module(x)[:, 0] * (2 * target - 1)).sigmoid()

    explained = client.explain(name, X, "integrated_gradients", target, "probability")
    assert relative_error(explained.values, attr.IntegratedGradients(probability).attribute(X).sum(dim=1)) < 1e-3
    np.testing.assert_allclose(explained.outputs, probability(X).detach(), rtol=1e-4)


@ENGINES
@pytest.mark.parametrize("baseline", ["zero", "pad", "mask"])
def test_words_get_the_sum_of_their_tokens(client, device, baseline, engine):
    text = "Unforgettable, wasn't it"
    ids, table = tokenizer()(text, return_tensors="pt").input_ids, READER.get_input_embeddings()
    start = table(ids).detach()
    start[0, 1:-1] = 0 if baseline == "zero" else table.weight[{"pad": 0, "mask": 4}[baseline]].detach()
    explainer = attr.IntegratedGradients(lambda embedded: READER(inputs_embeds=embedded).logits)
    tokens = explainer.attribute(table(ids), start, target=1)[0, 1:-1].sum(dim=1)
    (one,) = client.explain("reader", text, "integrated_gradients", 1, baseline=baseline, engine=engine)
    assert one.tokens == ["Unforgettable", ",", "wasn't", "it"] == [text[a:b] for a, b in one.offsets]
    assert relative_error(one.values, torch.stack([part.sum() for part in tokens.split([3, 1, 3, 1])])) < 1e-3


def test_a_pipelines_network_answers_in_raw_columns(client, add):
    frame, score = people()
    encode = make_column_transformer((OneHotEncoder(), ["city"]), remainder=StandardScaler())
    pipeline = make_pipeline(encode, MLPRegressor(hidden_layer_sizes=(8,), max_iter=50, random_state=0)).fit(
        frame, score
    )
    (w1, w2), (b1, _), features = pipeline[-1].coefs_, pipeline[-1].intercepts_, encode.transform(frame[:5])
    slopes = ((features @ w1 + b1 > 0) * w2[:, 0]) @ w1.T
    name = add(pipeline, frame)
    expected = np.column_stack([slopes[:, 4], slopes[:, :4].sum(axis=1), slopes[:, 5:]])
    assert relative_error(client.explain(name, frame[:5], "saliency", sign="signed").values, expected) < 1e-5
    lifted = client.explain(name, frame[:5], "deeplift", baseline=frame[7:8])
    np.testing.assert_allclose(
        lifted.values.sum(axis=1), pipeline.predict(frame[:5]) - pipeline.predict(frame[7:8]), atol=1e-5
    )
    assert not lifted.values[(frame[:5] == frame.iloc[7]).to_numpy()].any()


def test_pairs_that_would_give_a_wrong_answer_are_refused(client, add):
    x, y = numbers(80)
    mixed = make_pipeline(PCA(3), MLPClassifier((4,), max_iter=5)).fit(x, classes(y))
    smooth = nn.Sequential(nn.Linear(5, 4), nn.GELU(), nn.Linear(4, 2))
    lookup = Function(lambda m, x: m.table(x[:, 0].long().clamp(0, 3)) + x[:, 1:3], table=nn.Embedding(4, 2))
    sliding = Function(lambda m, x: m.first(x[:, None, None]).flatten(1), first=nn.Conv2d(1, 1, (1, 3)))
    for model, method, reason in (
        (mixed, "saliency", "mixes its columns"),
        (smooth, "guided_backprop", "would be the plain gradient"),
        (lookup, "integrated_gradients", "whole number"),
        (sliding, "gradcam", "no convolutional layer over an image"),
    ):
        with pytest.raises(whyserve.InvalidArgument, match=f"{reason}.*these would work: shap, lime") as caught:
            client.explain(name := add(model, x), x[:1], method)
        card = client.model(name)
        assert caught.value.reason == "UNSUPPORTED_METHOD" and method not in card.methods and method in card.refusals


def test_the_callers_torch_settings_neither_matter_nor_change(repo):
    expected, threads = whyserve.local(repo).explain("cnn", X, "integrated_gradients").values, torch.get_num_threads()
    for mode in (torch.no_grad(), torch.inference_mode(), torch.autocast("cpu")):
        with mode:
            np.testing.assert_allclose(
                whyserve.local(repo).explain("cnn", X, "integrated_gradients").values, expected, atol=1e-6
            )
    with ThreadPoolExecutor(1) as fresh:
        assert torch.get_num_threads() == fresh.submit(torch.get_num_threads).result() == threads


@pytest.mark.parametrize(
    ("method", "params"),
    [("smoothgrad", {"samples": 60}), ("integrated_gradients", {"steps": 60}), ("lime", {"samples": 60})],
)
def test_a_batch_counts_its_inputs_memory_too(client, add, monkeypatch, method, params):
    """The maps of this network are a hundredth of its input, of which 60 take 300 megabytes."""
    large = np.random.default_rng(0).random((1, 3, 640, 640), np.float32)
    name = add(Function(lambda m, x: m.first(x).tanh().mean(dim=(2, 3)), first=nn.Conv2d(3, 2, 8, 8)), large)
    batches = []
    monkeypatch.setattr(Work, "spend", lambda _, count: batches.append(count))
    client.explain(name, large, method, **params)
    assert sum(batches) > 45 and max(batches) * large.nbytes < 120 * 2**20


class _Heap(ctypes.Structure):
    _fields_ = [(name, ctypes.c_size_t) for name in ("a", "b", "c", "d", "mapped", "e", "f", "used", "g", "h")]


def bytes_in_use():
    """By malloc's own count. The resident size also grows whenever a thread first meets a larger batch."""
    gc.collect()
    report = ctypes.CFUNCTYPE(_Heap)(("mallinfo2", ctypes.CDLL(None)))()
    return report.used + report.mapped


def test_interleaved_calls_equal_serial_ones_and_leak_nothing(client):
    def ask(number):
        method = ("saliency", "lrp", "deeplift", "gradcam", "guided_backprop", None)[number % 6]
        if number % 50 == 9:
            with pytest.raises(whyserve.DeadlineExceeded):
                client.explain("cnn", IMAGES, "integrated_gradients", steps=4096, timeout=0.02)
        return (
            client.explain("cnn", X, method, number % 3, cache=False).values
            if method
            else client.predict("cnn", X).scores
        )

    serial = [ask(number) for number in range(6)]
    with ThreadPoolExecutor(6) as threads:
        list(threads.map(ask, range(60)))
        before = bytes_in_use()
        for number, values in enumerate(threads.map(ask, range(260))):
            np.testing.assert_allclose(values, serial[number % 6], atol=1e-4 * np.abs(values).max())
    # One pass holds over half a megabyte. A batch of the last abandoned call may still be running.
    eventually(lambda: bytes_in_use() - before < 60 * 2**20, 20)


@pytest.mark.parametrize(
    ("model", "count", "output"),
    [
        (linear_model.Ridge(), 0, "raw"),
        (linear_model.PoissonRegressor(), 0, "value"),
        (linear_model.LogisticRegression(), 2, "probability"),
        (linear_model.LogisticRegression(), 3, "probability"),
        (linear_model.SGDClassifier("log_loss", alpha=0.1, random_state=0), 3, "probability"),
    ],
)
def test_a_linear_model_has_the_gradients_of_its_own_predictions(client, add, model, count, output):
    x, y = numbers()
    name = add(model.fit(x, classes(y, count) if count else np.abs(y)), x)
    predict = (lambda rows: model.predict_proba(rows)[:, 0]) if count else model.predict
    steps = 1e-5 * np.eye(x.shape[1])
    expected = [(predict(row + steps) - predict(row - steps)) / 2e-5 for row in x[:4]]
    found = client.explain(name, x[:4], "saliency", target_index=0, output=output, sign="signed")
    np.testing.assert_allclose(found.values, expected, atol=1e-5)
    for method in ("integrated_gradients", "deeplift"):
        shares = client.explain(name, x[:4], method, baseline="mean").values
        np.testing.assert_allclose(shares, client.explain(name, x[:4], "shap").values, atol=1e-5)
