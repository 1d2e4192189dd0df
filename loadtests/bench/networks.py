"""One image or text, beside captum and zennit on the original module. It runs on a GPU if there is one."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
import zennit.attribution
import zennit.composites
from captum import attr

import whyserve
from loadtests.bench import network_cases as cases
from loadtests.bench.measure import duration, heading, line, once, ratio, relative_error, timed
from whyserve.models.networks import devices

DEVICE = devices.chosen().torch
BATCHES = (2, 5, 10) if DEVICE.type == "cpu" else (10, 25, 50)
REVIEW = "The plot wasn't great and the pace dragged, but the acting was superb. "


def run(repo: Path) -> None:
    columns = "case", "method", "peer", "its time", "whyserve", "first call", "difference", "ratio"
    heading(f"Networks on {DEVICE.type}, one input", *columns)
    client, images = whyserve.local(repo), cases.image_cases()
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):  # the peers at the same precision
        for case in images:
            whyserve.add_model(repo, case.title, case.module, preprocessing="imagenet")
            compare_on_images(client, case, everything=case is images[0])
        compare_on_text(client, repo)


def compare(title: str, ours: Callable[[int], Any], count: int, *peers: tuple[str, Any, float | None]) -> None:
    """A peer is its name, a function of the input's number, and the target."""
    first, _ = once(lambda: ours(0))
    mine, values = timed(ours, range(count))
    for name, peer, target in peers:
        peer(0)
        theirs, expected = timed(peer, range(count))
        error = "" if expected[0] is None else f"{relative_error(values, np.concatenate(expected)):.0e}"
        line(title, name, duration(theirs), duration(mine), duration(first), error, ratio(theirs / mine, target))


def quickest(function: Callable[..., Any], batches: tuple[int, ...]) -> int:
    return min(batches, key=lambda batch: once(lambda: function(0, batch))[0])


def compare_on_images(client: Any, case: cases.Case, everything: bool) -> None:
    module, pictures = case.module.to(DEVICE).requires_grad_(False), cases.pictures()
    labels = module(pictures.to(DEVICE)).argmax(dim=1).tolist()
    layer, relevant = module.get_submodule(client.model(case.title).default_layer), cases.for_zennit(case)

    def given(at: int) -> tuple[torch.Tensor, int]:
        return pictures[at % 3 : at % 3 + 1].to(DEVICE, copy=True).requires_grad_(), labels[at % 3]

    def by(explainer: Any, at: int, **options: Any) -> np.ndarray:
        x, label = given(at)
        return cases.flat(explainer.attribute(x, target=label, **options))

    def integrated(at: int, batch: int | None = None) -> np.ndarray:
        return by(attr.IntegratedGradients(module), at, internal_batch_size=batch)

    def occluded(at: int, batch: int) -> np.ndarray:
        window = {"sliding_window_shapes": (3, 16, 16), "strides": (3, 16, 16)}
        return by(attr.Occlusion(module), at, perturbations_per_eval=batch, **window)

    def gradcam(at: int) -> np.ndarray:
        small = attr.LayerGradCam(module, layer).attribute(*given(at), relu_attributions=True)
        return cases.flat(attr.LayerAttribution.interpolate(small, (224, 224), "bilinear"))

    def measure(method: str, count: int, *peers: Any, **params: Any) -> None:
        def ours(at: int) -> np.ndarray:
            return client.explain(case.title, pictures[at % 3], method, cache=False, **params).values

        compare(f"{case.title} | {method}", ours, count, *peers)

    batch = quickest(integrated, BATCHES)
    best = f"captum, batches of {batch}", partial(integrated, batch=batch), 1.4
    measure("integrated_gradients", 3, ("captum", integrated, 2), best)
    measure("gradcam", 21, ("captum", gradcam, 1.4))
    with zennit.attribution.Gradient(relevant, zennit.composites.EpsilonPlusFlat(canonizers=case.canonizers)) as zen:

        def relevance(at: int) -> np.ndarray:
            x, label = given(at)
            return cases.flat(zen(x, lambda logits: logits * (torch.arange(1000, device=DEVICE) == label))[1])

        measure("lrp", 21, ("zennit", relevance, 3))
    batch = quickest(occluded, (1, *BATCHES[1:]))
    measure("occlusion", 3, (f"captum, batches of {batch}", partial(occluded, batch=batch), 2), window=16, stride=16)
    if everything:
        measure("saliency", 21, ("captum", partial(by, attr.Saliency(module)), None))
        measure("guided_backprop", 21, ("captum", partial(by, attr.GuidedBackprop(module)), None))
        unshared = cases.from_hub("resnet18.a1_in1k").to(DEVICE).requires_grad_(False)  # captum refuses a reused ReLU
        measure("deeplift", 21, ("captum", partial(by, attr.DeepLift(unshared)), None))

        def smoothed(at: int) -> None:
            by(attr.NoiseTunnel(attr.Saliency(module)), at, nt_samples=50, nt_samples_batch_size=BATCHES[1], stdevs=0.6)

        measure("smoothgrad", 3, (f"captum, batches of {BATCHES[1]}", smoothed, None))


def compare_on_text(client: Any, repo: Path) -> None:
    whyserve.add_model(repo, "sentiment", f"hf:{cases.TEXT_MODEL}")
    module = transformers.AutoModelForSequenceClassification.from_pretrained(cases.TEXT_MODEL)
    module, tokenizer = (
        module.to(DEVICE).requires_grad_(False),
        transformers.AutoTokenizer.from_pretrained(cases.TEXT_MODEL),
    )
    explainer = attr.LayerIntegratedGradients(lambda ids: module(ids).logits, module.get_input_embeddings())

    def ours(text: str, _: int) -> Any:
        return client.explain("sentiment", text, "integrated_gradients", "POSITIVE", cache=False, baseline="pad")

    def integrated(text: str, ends: list[int], _: int, batch: int | None = None) -> np.ndarray:
        encoded = tokenizer(text, return_offsets_mapping=True)
        ids = torch.tensor([encoded.input_ids], device=DEVICE)
        start = ids * torch.isin(ids, ids[0, [0, -1]])
        tokens = cases.flat(explainer.attribute(ids, start, target=1, internal_batch_size=batch).mT)[0]
        return np.bincount(np.searchsorted(ends, [end for _, end in encoded.offset_mapping]), tokens)[None]

    for text in (REVIEW, REVIEW * 6):
        peer = partial(integrated, text, [end for _, end in client.explain("sentiment", text, "saliency").offsets[0]])
        batch = quickest(peer, (5, 10, 25))
        compare(
            f"DistilBERT, {len(tokenizer(text).input_ids)} tokens | integrated_gradients",
            lambda at, text=text: ours(text, at).values[0],
            3,
            ("captum", peer, 1.5),
            (f"captum, batches of {batch}", partial(peer, batch=batch), 1.5),
        )
