"""Verdicts on images and texts."""

import numpy as np
import pytest
import torch

from networks import IMAGES, TEXTS, Residual, reader, tokenizer
from whyserve.attribution.parts import occlusion
from whyserve.core.checks import CHECKS

pytestmark = pytest.mark.filterwarnings("ignore")
PIXELS = (IMAGES * 255).astype(np.uint8).transpose(0, 2, 3, 1)
PREPROCESSING = {"size": [24, 32], "mean": [0.4, 0.5, 0.6], "std": [0.2, 0.3, 0.25]}


def test_resnet_18(client, add, public_data):
    name = add("timm:timm/resnet18.a1_in1k")
    photos = [public_data / "photos" / f"{animal}.jpg" for animal in ("ocelot", "domestic_dog")]
    report = client.robustness(
        name, photos, ["saliency", "guided_backprop"], ["randomization", "global_emr2"], samples=4
    ).result()
    assert [check.passed for check in report.checks] == [True, False, None, False]
    report = client.robustness(
        name, photos, {"saliency": {}, "integrated_gradients": {"steps": 8}}, ["input_shift"]
    ).result()
    assert [check.passed for check in report.checks] == [True, False] and report.verdict == "not_robust"


def test_a_shift_moves_only_the_methods_with_a_fixed_baseline(client, add, device):
    name = add(Residual(), PIXELS, preprocessing=PREPROCESSING)
    steady = {"saliency": {}, "guided_backprop": {}, "gradcam": {}, "smoothgrad": {"samples": 8}}
    steady |= {"integrated_gradients": {"baseline": "black"}, "deeplift": {"baseline": "blur"}}
    steady |= {"occlusion": {"baseline": "mean"}, "lime": {"samples": 50}}
    for check in client.robustness(name, PIXELS[:3], steady, ["input_shift"]).result().checks:
        assert check.value < 0.01, check
    fixed = client.robustness(
        name, PIXELS[:3], ["integrated_gradients", "deeplift", "occlusion"], ["input_shift"]
    ).result()
    assert [check.passed for check in fixed.checks] == [False] * 3


@pytest.mark.parametrize("metric", ["l2", "ssim"])
def test_every_check_runs_on_images_and_replays(client, add, metric):
    name, loose = (
        add(Residual(), IMAGES),
        {"rate": 0.5, "agreement": 2, "similar_explanation": 2, "distinct_explanation": 1e-4},
    )
    methods = {"deeplift": {"baseline": "blur"}, "lrp": {"composite": "epsilon_plus_flat"}}
    report = client.robustness(name, IMAGES, methods, metric=metric, changed_explanation=1e-4, **loose).result()
    assert report.verdict == "robust" and {check.name for check in report.checks if check.samples} == set(CHECKS)
    assert report.to_html().count("data:image/jpeg") > 40
    for check in report.checks[:: 1 if metric == "l2" else 9]:
        replayed = check.counter_example.replay().result()
        assert replayed.score == pytest.approx(check.counter_example.score, abs=2e-3), check
        assert check.counter_example.sides[0].input is None
        np.testing.assert_array_equal(replayed.sides[0].input, IMAGES[replayed.input_index])
    side = report.check("emr1", "lrp").counter_example.replay().result().sides[1]
    np.testing.assert_allclose(
        client.explain(name, side.input[None], "lrp", side.target).values[0], side.values, atol=1e-6
    )


@pytest.mark.parametrize("modality", ["image", "text"])
@pytest.mark.parametrize(("kind", "expected"), [("random", [False, True]), ("constant", [True, False])])
def test_random_and_constant_explainers(client, add, monkeypatch, modality, kind, expected):
    def explain(model, question, params, work):
        question.predict(work)
        for row, values in zip(question.rows, question.values, strict=True):
            values[:] = np.random.default_rng(row.view(np.uint32)).random(len(values)) if kind == "random" else 1

    monkeypatch.setattr(occlusion, "explain", explain)
    inputs = IMAGES if modality == "image" else TEXTS
    name = add(Residual(), IMAGES) if modality == "image" else add(reader(), TEXTS, preprocessing=tokenizer())
    report = client.robustness(name, inputs, ["occlusion"], ["emr1", "emr2"], rate=0.25, similar_output=1e9).result()
    assert [check.passed for check in report.checks] == expected


def test_a_map_that_only_repeats_the_picture_is_caught_by_an_adversarial_twin(client, add, monkeypatch):
    def explain(model, question, params, work):
        question.predict(work)
        question.values[:] = question.rows.reshape(len(question.rows), 3, -1).sum(axis=1) - 1.5

    monkeypatch.setattr(occlusion, "explain", explain)
    job = client.robustness(
        add(Residual(), IMAGES), IMAGES, ["occlusion"], ["emr2"], distinct_output=0.1, similar_input=0.05
    )
    found = job.result().check("emr2")
    own, twin = found.counter_example.replay().result().sides
    assert found.passed is False and own.output - twin.output > 0.1
    assert 0 < np.abs(own.input - twin.input).max() < 0.05 * 1.5 * IMAGES.std()


def test_an_onnx_image_model_gets_twins_too(client, add, tmp_path):
    torch.onnx.export(
        Residual(), (torch.tensor(IMAGES),), tmp_path / "m.onnx", dynamic_shapes=({0: "n"},), verbose=False
    )
    name = add(tmp_path / "m.onnx", IMAGES)
    methods = {"occlusion": {"window": 8}, "lime": {"samples": 64, "segments": 8}}
    report = client.robustness(name, IMAGES[:3], methods, ["input_shift", "randomization"]).result()
    assert [check.passed for check in report.checks] == [False, True, True, True]


@pytest.mark.parametrize("data", [TEXTS, None])
def test_every_check_runs_on_texts(client, add, data):
    name = add(reader(), data, preprocessing=tokenizer())
    loose = {"rate": 0.5, "agreement": 2, "similar_explanation": 2, "similar_output": 1}
    report = client.robustness(name, TEXTS, changed_explanation=1e-4, **loose).result()
    assert list(report.methods) == ["occlusion", "integrated_gradients"] and "<mark" in report.to_html()
    assert {check.name for check in report.checks if check.samples} == set(CHECKS), report.summary
    assert [check.passed for check in report.checks[:2]] == [None, True]
    own, near = report.check("emr1", "occlusion").counter_example.sides
    assert sum(a != b for a, b in zip(own.words, near.words, strict=True)) == 1
    for side in (own, near):
        np.testing.assert_allclose(
            client.explain(name, [side.input], "occlusion", side.target).values[0], side.values, atol=1e-5
        )
    assert client.robustness(name, TEXTS, ["integrated_gradients"], ["input_shift"]).result().verdict == "not_robust"


def test_verify_on_images_and_texts(client, add):
    pictures, texts = add(Residual(), preprocessing=PREPROCESSING), add(reader(), preprocessing=tokenizer())
    assert client.explain(pictures, PIXELS[:1], "integrated_gradients", verify=True)[0].verdict == "not_robust"
    assert client.explain(pictures, PIXELS[:1], "lrp", verify=True)[0].trust.check("emr1").passed
    assert client.explain(texts, TEXTS[:1], "saliency", verify=True)[0].trust.check("input_shift").passed


def test_a_text_model_is_compared_with_one_that_takes_fewer_tokens(client, add):
    short = tokenizer()
    short.model_max_length = 30
    own, other = (add(reader(), TEXTS, preprocessing=words) for words in (tokenizer(), short))
    report = client.robustness(own, TEXTS, ["saliency"], ["global_emr1"], [other]).result()
    assert client.model(other).row_width == 60 and report.models[0]["role"] == "similar"
    assert report.check("global_emr1").passed and report.check("global_emr1").scores.max() < 1e-4
