"""Pictures and texts as people send them, and results mapped back onto them."""

import io
import json

import numpy as np
import pandas as pd
import png
import pytest
import tokenizers
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from torch import nn

import whyserve
from networks import IMAGES, TEXTS, Function, Residual, reader, relative_error, tokenizer
from whyserve.client.requests import explain_request
from whyserve.models.words import Splitter

pytestmark = pytest.mark.filterwarnings("ignore")
PIXELS = (IMAGES * 255).astype(np.uint8).transpose(0, 2, 3, 1)


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    whyserve.add_model(folder, "cnn", Residual(), preprocessing={"size": 24, "resize": 28})
    whyserve.add_model(folder, "exact", Residual(), IMAGES)
    whyserve.add_model(folder, "reader", reader(), preprocessing=tokenizer())
    redness = Function(lambda _, x: (x[:, 0] - x[:, 1]).mean(dim=(1, 2))[:, None])
    whyserve.add_model(folder, "redness", redness, preprocessing={"size": 40, "resize": 50})
    return folder


def saved(picture, kind="PNG", **options):
    picture.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def scores(client, pictures):
    return client.predict("cnn", pictures).scores


def test_every_png_gives_its_rgb_forms_result(client, public_data):
    files = sorted((public_data / "pngsuite").glob("*.png"))
    expected = []
    for file in files:
        decoder = png.Reader(bytes=file.read_bytes())
        width, height, rows, about = decoder.read()
        values = np.array(list(map(list, rows))).reshape(height, width, -1)
        if "palette" in about and about["planes"] == 1:
            rgb = np.array([colour[:3] for colour in about["palette"]])[values[..., 0]]
        else:
            levels = values >> 8 if about["bitdepth"] == 16 else values * 255 // (2 ** about["bitdepth"] - 1)
            rgb = levels[..., [0, 0, 0] if about["greyscale"] else [0, 1, 2]]
        expected.append(rgb.astype(np.uint8))
    assert len(files) == 161
    np.testing.assert_array_equal(scores(client, files), scores(client, expected))


def test_photos_give_their_upright_rgb_forms_result(client, public_data):
    files = sorted([*(public_data / "photos").glob("*.jpg"), *(public_data / "exif-orientation").glob("*.jpg")])
    upright = [np.asarray(ImageOps.exif_transpose(Image.open(file)).convert("RGB")) for file in files]
    explained = client.explain("cnn", files)
    np.testing.assert_array_equal(explained.values, client.explain("cnn", upright, cache=False).values)
    assert [(frame.height, frame.width) for frame in explained.frames] == [array.shape[:2] for array in upright]
    portraits = explained.scores[[file.name.startswith("Portrait") for file in files]]
    assert len(portraits) == 8 and np.ptp(portraits) < 0.01


def test_every_form_of_a_picture(client, tmp_path):
    picture = Image.fromarray(PIXELS[0])
    (path := tmp_path / "Straße 1.PNG").write_bytes(saved(picture))
    (tmp_path / "._Straße 1.PNG").write_bytes(b"a Mac's twin")
    exif = Image.Exif()
    exif[0x0112] = 6
    turned = saved(picture.transpose(Image.Transpose.ROTATE_90), exif=exif)
    lossless = [saved(picture, kind, lossless=True) for kind in ("WEBP", "BMP", "TIFF")]
    forms = [path, str(path), tmp_path, picture, picture.convert("RGBA"), PIXELS[0], PIXELS[:1], turned, *lossless]
    forms += [Image.open(io.BytesIO(turned)), io.BytesIO(turned), IMAGES[:1] * 0 + PIXELS[0].transpose(2, 0, 1) / 255]
    forms += [torch.tensor(forms[-1]), forms[-1][0], [forms[-1][0]], saved(picture.convert("CMYK"), "TIFF")]
    found = np.concatenate([client.predict("exact", form).scores for form in forms])
    np.testing.assert_allclose(found, found[[0] * len(forms)], atol=1e-6)


def test_a_bad_picture_fails_alone(client):
    picture = Image.fromarray(PIXELS[0]).resize((300, 200))
    good, jpeg = saved(picture), saved(picture, "JPEG")
    bad = {
        good[: len(good) // 2]: "cut short",
        jpeg[: len(jpeg) // 2]: "cut short",
        b"": "empty",
        b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n": "none of JPEG",
        saved(Image.new("1", (9000, 8000))): "64,000,000 pixels",
        saved(Image.new("1", (20_000, 10_000))): "64,000,000 pixels",
        saved(picture, "GIF", save_all=True, append_images=[picture.rotate(90)]): "several frames",
        saved(picture.convert("F"), "TIFF"): "32-bit",
    }
    explained = client.explain("cnn", [good, *bad, jpeg], errors="collect")
    assert list(explained.errors) == list(range(1, len(bad) + 1))
    for error, words in zip(explained.errors.values(), bad.values(), strict=True):
        assert isinstance(error, whyserve.InvalidArgument) and words in error.message
    assert relative_error(explained.values[[0, -1]], client.explain("cnn", [good, jpeg], cache=False).values) < 1e-5
    assert np.isnan(explained.values[1]).all() and json.dumps(explained.to_dict(), allow_nan=False)
    arrays = IMAGES[:4].copy()
    arrays[1, 0, 0, 0], arrays[2, 0, 0, 0] = np.nan, 3e38
    assert list(client.predict("exact", arrays, errors="collect").errors) == [1, 2]


def test_a_sliver_is_not_enlarged_whole(client):
    sliver = np.broadcast_to(PIXELS[0, :1, :1], (1, 3_000_000, 3))
    np.testing.assert_allclose(scores(client, [sliver]), scores(client, [sliver[:, :1]]), atol=1e-6)


@pytest.mark.parametrize("method", ["integrated_gradients", "occlusion", "shap"])
def test_a_map_lands_on_what_caused_it(client, tmp_path, method):
    pixels = np.full((300, 500, 3), 90, np.uint8)
    pixels[60:110, 290:340] = 255, 0, 0
    exif = Image.Exif()
    exif[0x0112] = 8
    file = saved(Image.fromarray(pixels).transpose(Image.Transpose.ROTATE_270), exif=exif)
    (one,) = client.explain("redness", file, method, baseline=0)
    values = one.on_picture()
    assert values.shape == (300, 500) and values.sum() == pytest.approx(one.values.sum(), rel=1e-4)
    assert values[35:135, 265:365].sum() > 0.9 * values.sum() > 0
    drawn = np.asarray(one.overlay(tmp_path / "lit.png")).astype(int)
    assert drawn[85, 315, 0] > 200 > 60 > drawn[200, 200, 0] > drawn[200, 20, 0]
    assert Image.open(tmp_path / "lit.png").size == (500, 300) and "at the top right" in one.text
    assert one.plot(tmp_path / "plot.png") and one.to_shap().values.shape == one.to_shap().data.shape == (40, 40, 3)


def test_the_server_draws_overlays_for_other_clients(client):
    request = explain_request("cnn", [saved(Image.fromarray(PIXELS[0]).resize((2048, 1000))), b"no"], None, {})
    request.include_overlays = request.include_text = True
    response, _ = client._transport.call("Explain", request, None)
    assert Image.open(io.BytesIO(response.overlays[0])).size == (1024, 500) and response.overlays[1] == b""
    assert response.texts[0].startswith("The model predicts") and response.frames[0].width == 2048


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ({"inputs": IMAGES}, r"counts as preprocessed.*takes \[3, 24, 24\]"),
        ({"inputs": PIXELS.transpose(0, 3, 1, 2)}, "uint8 with the channels last"),
        ({"inputs": [{"a": 1, "b": 2}]}, "takes images; got a table"),
        ({"inputs": []}, "at least one"),
        ({"inputs": [b"x"] * 20_000}, "limit is 17,361; split"),
        ({"inputs": "nowhere.png"}, "cannot read nowhere.png"),
        ({"layer": "tpo"}, "did you mean 'top'"),
        ({"method": "occlusion", "window": 99}, "must fit"),
        ({"method": "occlusion", "window": 4, "stride": 5}, "parts are left out"),
        ({"method": "occlusion", "window": "4 by 4"}, "window"),
        ({"method": "deeplift", "baseline": "blurr"}, "did you mean 'blur'"),
        ({"method": "deeplift", "baseline": [PIXELS[0]] * 2}, "one for each of the 1 inputs"),
        ({"method": "deeplift", "baseline": b"no"}, r"baseline\[0\]"),
        ({"method": "deeplift", "baseline": "given"}, "send that again"),
        ({"method": "saliency", "baseline": PIXELS[0]}, "'baseline' is unknown"),
        ({"method": "shap", "perturbation": "path"}, "does not apply"),
        ({"method": "lrp", "output": "probability"}, "'raw' only"),
        ({"method": "lrp", "channels": 16}, "channels 0 to 15"),
        ({"method": "lrp", "conv_rule": "box"}, "only the first layer"),
        ({"model": "reader", "inputs": "a film", "method": "lrp"}, r"no rule for .*layer_norm"),
        ({"model": "reader", "inputs": "a film", "method": "lime", "baseline": "blur"}, "'remove', 'mask'"),
        ({"model": "reader", "inputs": [3.5, "a"]}, "takes texts"),
        ({"model": "reader", "inputs": ["\ud800"]}, "inputs: "),
    ],
)
def test_bad_questions(client, question, words):
    with pytest.raises(whyserve.WhyserveError, match=words) as caught:
        client.explain(**{"model": "cnn", "inputs": PIXELS[0]} | question)
    assert caught.value.code.name in ("INVALID_ARGUMENT", "NOT_FOUND")


def test_no_text_is_cut(client):
    long = "a good film " * 700
    explained = client.explain("reader", ["a film", "", " \n\u200b", long, "x" * 10**6, "good"], errors="collect")
    assert [error.reason for error in explained.errors.values()] == ["EMPTY_TEXT"] * 2 + ["TEXT_TOO_LONG"] * 2
    assert "2,102 tokens, and the model takes 40; its first 151 characters would fit" in explained.errors[3].message
    assert [len(values) for values in explained.values] == [2, 0, 0, 0, 0, 1]
    assert len(client.explain("reader", long[:151])[0].tokens) == 38
    with pytest.raises(whyserve.InvalidArgument, match="41 tokens"):
        client.predict("reader", long[:155])


def test_words_keep_the_callers_spelling_and_places(client, tmp_path):
    text = "  THE\tplot… 👩🏽\u200d🚀 costs $3.50 (e\u0301te\u0301, 電影) \\frac$"
    (one,) = client.explain("reader", text)
    assert one.tokens == [
        "THE",
        "plot",
        "…",
        "👩🏽\u200d🚀",
        "costs",
        "$",
        "3.50",
        "(",
        "e\u0301te\u0301",
        ",",
        "電",
        "影",
        ")",
        "\\",
        "frac",
        "$",
    ]
    assert [text[start:end] for start, end in one.offsets] == one.tokens
    assert "".join(one.to_shap().data) == text and one.reasons(1)[0].feature in one.tokens
    assert one.plot(tmp_path / "words.png") and one.plot(tmp_path / "bars.png", "waterfall")
    same = client.explain("reader", text.lower().strip())
    assert same.cached[0] and same.tokens[0][0] == "the" and same.offsets[0][0] == (0, 3)


def trained(kind):
    backend = kind()
    backend.train_from_iterator([*TEXTS, "so... what?! 電影"] * 5, vocab_size=400, show_progress=False)
    return Splitter(backend.to_str().encode(), 400)


SPLITTERS = [trained(kind) for kind in (tokenizers.ByteLevelBPETokenizer, tokenizers.SentencePieceBPETokenizer)]


@given(
    st.text(st.sampled_from("the plot.?!'\n\u00a0é電👩\u0301\x00"), min_size=1, max_size=40), st.sampled_from(SPLITTERS)
)
def test_words_cover_any_text_in_order(text, splitter):
    row = np.empty(800, np.float32)
    words = splitter.split(text := f"{text}t", row)
    edges = np.ravel(words.spans)
    assert (np.diff(edges) >= 0).all()
    assert not "".join(text[a:b] for a, b in np.reshape([0, *edges, len(text)], (-1, 2))).replace("\0", "").strip()
    places = row[400:][row[:400] >= 0]
    assert (np.diff(places) >= 0).all() and set(places) == set(range(len(words.read)))


def test_files_of_texts(client, tmp_path):
    expected = client.predict("reader", TEXTS).scores
    frame = pd.DataFrame({"id": range(4), " Text": TEXTS})
    (tmp_path / "lines.txt").write_bytes("\r\n\r\n".join(TEXTS).encode("utf-8-sig"))
    (tmp_path / "list.json").write_text(json.dumps(TEXTS))
    frame.to_csv(tmp_path / "table.csv", index=False, sep=";")
    frame.to_json(tmp_path / "rows.jsonl", orient="records", lines=True)
    frame.to_parquet(tmp_path / "table.parquet")
    for inputs in (*tmp_path.iterdir(), frame, frame[" Text"], np.array(TEXTS), tuple(TEXTS), {"text": TEXTS}):
        np.testing.assert_array_equal(client.predict("reader", inputs).scores, expected)
    (tmp_path / "bare.csv").write_text("a film\ngood\n")
    with pytest.raises(whyserve.InvalidArgument, match="name the column that holds the texts 'text'"):
        client.predict("reader", tmp_path / "bare.csv")


def test_a_grey_model_gets_grey_pictures(client, add):
    module = Function(lambda m, x: m.first(x).mean(dim=(2, 3)), first=nn.Conv2d(1, 2, 3))
    grey = np.asarray(Image.fromarray(PIXELS[0]).convert("L"), np.float32) / 255
    expected = module(torch.tensor(grey)[None, None]).softmax(dim=1).detach()
    assert relative_error(client.predict(add(module, PIXELS), PIXELS[0]).scores, expected) < 1e-5
