"""Adding image and text models: from the hub, folders, modules, exported programs and ONNX."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
import timm
import torch
import torchvision
import transformers
import zennit.attribution
import zennit.composites
import zennit.torchvision
from captum import attr
from click.testing import CliRunner
from PIL import Image
from torch import nn

import whyserve
from networks import IMAGES, TEXTS, Function, Residual, Terse, reader, relative_error, seeded, tokenizer
from snippets import blocks, commands, run
from whyserve.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore")
X = torch.tensor(IMAGES[:3])
PIXELS = (IMAGES * 255).astype(np.uint8).transpose(0, 2, 3, 1)
SST = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def probabilities(module, x):
    return module(x).softmax(dim=1).detach()


def test_resnet_from_timm_matches_captum_and_zennit(client, repo, public_data, tmp_path):
    name, photo = "resnet", public_data / "photos/ocelot.jpg"
    for words in commands("networks", **{"ocelot.jpg": str(photo), "out.png": f"{tmp_path}/out.png"})[:2]:
        run(words, "--repo", repo)
    exec(blocks("networks", "python")[0], {"client": client, "pictures": [photo]})
    module = timm.create_model("hf-hub:timm/resnet18.a1_in1k", pretrained=True).eval()
    x = timm.data.create_transform(**timm.data.resolve_model_data_config(module))(Image.open(photo))[None]
    assert relative_error(client.predict(name, photo).scores, probabilities(module, x)) < 1e-4
    twin = torchvision.models.resnet18().eval()
    twin.load_state_dict(module.state_dict())
    rules = zennit.composites.EpsilonPlusFlat(canonizers=[zennit.torchvision.ResNetCanonizer()])
    with zennit.attribution.Gradient(twin, rules) as explainer:
        relevance = explainer(x.clone(), lambda logits: logits * (torch.arange(1000) == 288))[1]
    small = attr.LayerGradCam(module, module.layer4).attribute(x, 288, relu_attributions=True)
    expected = {
        "saliency": attr.Saliency(module).attribute(x, 288),
        "guided_backprop": attr.GuidedBackprop(module).attribute(x, 288),
        "deeplift": attr.DeepLift(module).attribute(x, target=288),
        "integrated_gradients": attr.IntegratedGradients(module).attribute(x, target=288, n_steps=6),
        "gradcam": attr.LayerAttribution.interpolate(small, (224, 224), "bilinear"),
        "lrp": relevance,
    }
    for method, values in expected.items():
        explained = client.explain(name, photo, method, "leopard", **{"steps": 6} if "integrated" in method else {})
        assert relative_error(explained.values, values.sum(dim=1)) < 1e-3, method
    (one,) = client.explain(name, photo)
    values = one.on_picture()
    height, width = values.shape
    on_the_animal = values[int(0.5 * height) : int(0.85 * height), : int(0.6 * width)].sum()
    assert one.batch.method == "gradcam" and on_the_animal > 0.75 * values.sum()
    assert len(set(client.model(name).labels)) == 1000


@pytest.mark.parametrize("source", ["microsoft/resnet-50", "a small ViT"])
def test_image_models_from_transformers(client, add, public_data, tmp_path, source):
    if "ViT" in source:
        sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
        small = seeded(
            transformers.ViTForImageClassification(
                transformers.ViTConfig(id2label={at: f"thing {at}" for at in range(400)}, **sizes)
            )
        )
        for part in (small, transformers.ViTImageProcessor()):
            part.save_pretrained(source := str(tmp_path))
    name, photo = add(f"hf:{source}"), public_data / "photos/african_elephants.jpg"
    module = transformers.AutoModelForImageClassification.from_pretrained(source)
    x = transformers.AutoImageProcessor.from_pretrained(source)(Image.open(photo), return_tensors="pt").pixel_values
    predicted, expected = client.predict(name, photo), module(x).logits.softmax(dim=1).detach()
    assert predicted.labels == [module.config.id2label[expected.argmax().item()]]
    assert relative_error(predicted.scores, expected) < 0.02  # torchvision's resizing differs from Pillow's by a level
    saliency = attr.Saliency(lambda x: module(x).logits).attribute(x, 386).sum(dim=1)
    assert relative_error(client.explain(name, x, "saliency", target_index=386).values, saliency) < 1e-3
    assert ("lrp" in client.model(name).methods) == bool(client.model(name).default_layer) == ("microsoft" in source)


def test_sentiment_from_transformers(client, repo):
    name, text = "sentiment", "The plot was tedious, but the acting is superb."
    for words in commands("networks")[2:]:
        run(words, "--repo", repo)
    module = transformers.AutoModelForSequenceClassification.from_pretrained(SST)
    ids = transformers.AutoTokenizer.from_pretrained(SST)(text, return_tensors="pt").input_ids
    start = torch.where((ids == 101) | (ids == 102), ids, 0)
    explainer = attr.LayerIntegratedGradients(lambda ids: module(ids).logits, module.get_input_embeddings())
    tokens = explainer.attribute(ids, start, target=1)[0, 1:-1].sum(dim=1)
    (one,) = client.explain(name, text, baseline="pad")
    assert one.target == "POSITIVE"
    assert relative_error(one.values, torch.stack([part.sum() for part in tokens.split([1, 1, 1, 2, *[1] * 7])])) < 1e-3
    (one,) = client.explain(name, text)
    assert (one.tokens[one.values.argmin()], one.tokens[one.values.argmax()]) == ("tedious", "superb")
    with pytest.raises(whyserve.InvalidArgument, match="2,002 tokens, and the model takes 512"):
        client.explain(name, "good " * 2000)


def test_local_folders(client, add, tmp_path):
    module = reader(id2label=dict(enumerate(["bad", "fair", "good"])))
    for part in (module, tokenizer()):
        part.save_pretrained(tmp_path / "text")
    name = add(f"hf:{tmp_path / 'text'}")
    expected = [module(**tokenizer()(text, return_tensors="pt")).logits.softmax(dim=1)[0] for text in TEXTS]
    assert relative_error(client.predict(name, TEXTS).scores, torch.stack(expected)) < 1e-5
    assert (client.model(name).labels, client.model(name).source) == (("bad", "fair", "good"), "hf:text")

    ids = tokenizer()(TEXTS[0], return_tensors="pt")
    axes = {"input_ids": {0: "n", 1: "length"}, "attention_mask": {0: "n", 1: "length"}}
    inputs = {key: ids[key].repeat(2, 1) for key in axes}
    torch.onnx.export(module, (), tmp_path / "text/model.onnx", kwargs=inputs, dynamic_shapes=axes, verbose=False)
    (tmp_path / "text/model.safetensors").unlink()
    by_onnx = client.explain(add(f"hf:{tmp_path / 'text'}"), TEXTS[1])
    assert by_onnx.card.family == "onnx" and by_onnx.method == "shap"
    assert relative_error(by_onnx.values[0], client.explain(name, TEXTS[1], "shap").values[0]) < 1e-4

    small = seeded(timm.create_model("test_resnet", num_classes=2))
    timm.models.save_for_hf(
        small, tmp_path / "image", model_config={"label_names": ["cat", "dog"]}, safe_serialization=True
    )
    x = timm.data.create_transform(**timm.data.resolve_model_data_config(small))(Image.fromarray(PIXELS[0]))[None]
    predicted = client.predict(add(f"timm:{tmp_path / 'image'}"), PIXELS[0])
    assert predicted.classes == ["cat", "dog"] and relative_error(predicted.scores, probabilities(small, x)) < 1e-4


def test_what_is_no_trained_classifier_is_refused(add, tmp_path):
    reader().distilbert.save_pretrained(tmp_path / "base")
    with pytest.raises(whyserve.FailedPrecondition, match=r"no trained classifier\.bias"):
        add(f"hf:{tmp_path / 'base'}")
    reader().save_pretrained(tmp_path / "mute")
    with pytest.raises(whyserve.WhyserveError, match="tokenizer"):
        add(f"hf:{tmp_path / 'mute'}")
    with pytest.raises(whyserve.NotFound, match="cannot load timm:no_such_net"):
        add("timm:no_such_net")
    with pytest.raises(whyserve.InvalidArgument, match=r"is a folder without .* write hf:"):
        add(tmp_path / "mute")


def test_a_multi_label_model_gets_a_probability_for_each(client, add):
    module = reader(problem_type="multi_label_classification")
    name = add(module, preprocessing=tokenizer())
    logits = module(tokenizer()(TEXTS[0], return_tensors="pt").input_ids).logits
    assert relative_error(client.predict(name, TEXTS[0]).scores, logits.sigmoid()) < 1e-5
    assert abs(client.explain(name, TEXTS[0], "deeplift", 2, "probability").gaps[0]) < 1e-4


def test_a_module_is_served_without_its_source_or_the_server_libraries(repo, tmp_path, monkeypatch):
    (tmp_path / "private.py").write_text(
        "import torch\n"
        "class Net(torch.nn.Conv2d):\n"
        "    def forward(self, x): return super().forward(x).relu().sum((2, 3))\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (net := __import__("private").Net(3, 2, 1)).weight.data[:] = 2
    torch.save(net, "net.pt")
    command = ["model", "add", "net.pt", "--name", "net", "--repo", str(repo), "--preprocessing", '{"size": 8}']
    assert CliRunner().invoke(main, command).exit_code == 0
    (tmp_path / "private.py").unlink()
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["ray", "redis", "timm", "transformers", "torchvision", "captum"]))
import numpy, whyserve
client = whyserve.local({str(repo)!r})
for method in client.model("net").methods:
    client.explain("net", numpy.ones((1, 3, 8, 8)), method)
print(client.explain("net", numpy.ones((1, 3, 8, 8)), "saliency").values.mean())
"""
    assert subprocess.run([sys.executable, "-c", script], check=True, capture_output=True).stdout == b"6.0\n"
    stored = b"".join(file.read_bytes() for file in repo.glob("net/1/*"))
    assert b"private" not in stored and str(tmp_path).encode() not in stored


@pytest.mark.parametrize("batch", [1, 2, None])
def test_exported_programs_of_any_batch_size(client, add, tmp_path, batch):
    axes = None if batch else ({0: torch.export.Dim.AUTO},)
    torch.export.save(torch.export.export(Terse(), (X[: batch or 3],), dynamic_shapes=axes), tmp_path / "net.pt2")
    name = add(tmp_path / "net.pt2")
    expected = attr.IntegratedGradients(Residual()).attribute(X, target=0).sum(dim=1)
    assert relative_error(client.explain(name, X, "integrated_gradients", 0).values, expected) < 1e-3
    assert "branch.3" in [layer.name for layer in client.model(name).layers]
    with pytest.raises(whyserve.InvalidArgument, match="added without its preprocessing"):
        client.predict(name, PIXELS[0])


def test_onnx_with_its_channels_last(client, add, tmp_path):
    module = Function(lambda m, x: m.net(x.permute(0, 3, 1, 2)).softmax(dim=1), net=Residual())
    torch.onnx.export(module, (X.permute(0, 2, 3, 1),), tmp_path / "net.onnx", verbose=False)
    name = add(onnx.load(tmp_path / "net.onnx"), preprocessing={})
    expected = module(torch.tensor(PIXELS[:4]) / 255)
    assert relative_error(client.predict(name, PIXELS[:4]).scores, expected) < 1e-5
    assert client.model(name).methods == ("shap", "lime", "occlusion")
    assert client.explain(name, PIXELS[0]).output == "probability"
    with pytest.raises(whyserve.InvalidArgument, match=r"an ONNX graph, .*these would work: shap, lime, occlusion"):
        client.explain(name, PIXELS[0], "gradcam")


@pytest.mark.parametrize(
    "transform",
    [
        torchvision.models.ResNet50_Weights.DEFAULT.transforms(crop_size=20, resize_size=23),
        torchvision.transforms.Compose([torchvision.transforms.Resize((20, 30)), torchvision.transforms.ToTensor()]),
    ],
)
def test_torchvision_transforms(client, add, transform):
    picture = Image.fromarray(PIXELS[0]).resize((101, 77))
    predicted = client.predict(add(Residual(), preprocessing=transform), picture)
    assert relative_error(predicted.scores, probabilities(Residual(), transform(picture)[None])) < 1e-5


def test_a_folder_of_classes_names_the_outputs(client, repo, tmp_path):
    for label, colour in (("red", (200, 0, 0)), ("green", (0, 200, 0))):
        (tmp_path / "data" / label).mkdir(parents=True)
        for number in range(3):
            Image.new("RGB", (12, 10), colour).save(tmp_path / "data" / label / f"{number}.png")
    module = Function(lambda _, x: x[:, :2].mean(dim=(2, 3)))
    card = whyserve.add_model(repo, "colours", module, tmp_path / "data")
    assert (card.labels, card.reference_rows, card.image.shape) == (("red", "green"), 6, (3, 10, 12))
    strict = whyserve.configure_model(repo, "colours", threshold=0.9, positive_class="green")
    assert client.predict("colours", tmp_path / "data/green").labels == ["green"] * 3
    assert client.predict(strict.ref, tmp_path / "data/green").labels == ["red"] * 3 and strict.reference_rows == 6
    (tmp_path / "data/red/1.png").write_bytes(b"broken")
    with pytest.raises(whyserve.InvalidArgument, match=r"red/1\.png: the file is"):
        whyserve.add_model(repo, "colours", module, tmp_path / "data")


SHIFTED = torchvision.transforms.Compose(
    [torchvision.transforms.Resize((24, 32)), torchvision.transforms.RandomInvert(1), torchvision.transforms.ToTensor()]
)


@pytest.mark.parametrize(
    ("model", "more", "words"),
    [
        (Function(lambda _, x: torch.fft.fft2(x).abs().mean((2, 3))), {}, "fft.* has no stored form; export"),
        (Function(lambda _, x: x.mean((2, 3)) if x.sum() > 0 else x.sum((2, 3))), {}, "cannot export"),
        (Function(lambda _, x: (x - x.mean(0)).amax((2, 3))), {}, "must treat inputs apart"),
        (Function(lambda _, x: nn.functional.dropout(x).mean((2, 3))), {}, "random or in training mode"),
        (Function(lambda _, x: x * 2), {}, r"gives \[3, 24, 32\] values"),
        (nn.Sequential(nn.Flatten(), nn.Linear(9, 2)), {}, "itself fails on inputs of shape"),
        (Residual(), {"preprocessing": {"size": 8}}, r"gives \[3, 8, 8\], and the model or its data has \[3, 24, 32\]"),
        (Residual(), {"preprocessing": {"maen": 0.5}}, "did you mean 'mean'"),
        (Residual(), {"preprocessing": {"std": 0}}, "greater than 0"),
        (Residual(), {"preprocessing": "imagnet"}, "expected 'imagenet'"),
        (Residual(), {"preprocessing": SHIFTED}, "does more than resize"),
        (Residual(), {"background": 5}, "for tables"),
        (Residual(), {"data": TEXTS}, "needs its tokenizer"),
        (torchvision.models.squeezenet1_1(), {"data": PIXELS}, "say how .* wants its pictures"),
    ],
)
def test_what_cannot_be_stored_rightly_is_refused(add, repo, model, more, words):
    with pytest.raises(whyserve.WhyserveError, match=words):
        add(model, **{"data": IMAGES} | more)
    assert not whyserve.Repository(repo).names()


@pytest.mark.parametrize("architecture", ["test_efficientnet", "test_convnext", "test_vit", "test_nfnet"])
def test_other_architectures(client, add, architecture):
    module = seeded(timm.create_model(architecture, num_classes=3))
    x = torch.randn(1, *module.pretrained_cfg["input_size"], generator=torch.Generator().manual_seed(0))
    name = add(module)
    expected = attr.IntegratedGradients(module).attribute(x, target=0, n_steps=6).sum(dim=1)
    assert relative_error(client.explain(name, x, "integrated_gradients", 0, steps=6).values, expected) < 1e-3
    expected = attr.Occlusion(module).attribute(x, (3, 40, 40), (3, 40, 40), target=0).sum(dim=1)
    assert relative_error(client.explain(name, x, "occlusion", 0, window=40, stride=40).values, expected) < 1e-3
    for method in {*client.model(name).methods} - {"shap", "lime", "smoothgrad", "integrated_gradients"}:
        assert np.isfinite(client.explain(name, x, method).values).all()
