"""A vision transformer and a long text, beside the peers on the original modules."""

from pathlib import Path
from typing import Any

import numpy as np
import shap
import transformers
from captum import attr
from lime.lime_text import LimeTextExplainer

import whyserve
from loadtests.bench import network_cases as cases
from loadtests.bench.measure import heading
from loadtests.bench.networks import DEVICE, REVIEW, compare

_VIT = "google/vit-base-patch16-224"
_STEPS, _SAMPLES = 8, 200


def _of_a_picture(client: Any, repo: Path) -> None:
    whyserve.add_model(repo, "vit", f"hf:{_VIT}")
    module = transformers.AutoModelForImageClassification.from_pretrained(_VIT).to(DEVICE).requires_grad_(False)
    picture, window = cases.pictures()[:1], (3, 56, 56)

    def measure(method: str, kind: Any, theirs: dict[str, Any], **params: Any) -> None:
        def peer(_: int) -> np.ndarray:
            given = picture.to(DEVICE, copy=True).requires_grad_(kind is not attr.Occlusion)
            return cases.flat(kind(lambda x: module(x).logits).attribute(given, target=281, **theirs))

        def ours(_: int) -> np.ndarray:
            return client.explain("vit", picture[0], method, target_index=281, cache=False, **params).values

        compare(f"ViT-base | {method}", ours, 1, ("captum", peer, None))

    measure("saliency", attr.Saliency, {})
    measure("integrated_gradients", attr.IntegratedGradients, {"n_steps": _STEPS}, steps=_STEPS)
    sliding = {"sliding_window_shapes": window, "strides": window, "perturbations_per_eval": 4}
    measure("occlusion", attr.Occlusion, sliding, window=56, stride=56)


def _of_texts(client: Any, repo: Path) -> None:
    """Only times are compared."""
    whyserve.add_model(repo, "sentiment", f"hf:{cases.TEXT_MODEL}")
    module = transformers.AutoModelForSequenceClassification.from_pretrained(cases.TEXT_MODEL)
    module = module.to(DEVICE).requires_grad_(False)
    tokenizer, words = transformers.AutoTokenizer.from_pretrained(cases.TEXT_MODEL), np.array(REVIEW.split())
    ids = tokenizer(long := REVIEW * 30, return_tensors="pt").input_ids.to(DEVICE)

    def logits(texts: list[str]) -> np.ndarray:
        return module(**tokenizer(texts, padding=True, return_tensors="pt").to(DEVICE)).logits.cpu().numpy()

    def by_captum(_: int) -> None:
        explainer = attr.LayerIntegratedGradients(lambda ids: module(ids).logits, module.get_input_embeddings())
        explainer.attribute(ids, target=1, n_steps=_STEPS, internal_batch_size=2)

    def by_lime(_: int) -> None:
        LimeTextExplainer(feature_selection="none").explain_instance(REVIEW, logits, num_samples=_SAMPLES)

    def by_shap(_: int) -> None:
        explainer = shap.KernelExplainer(
            lambda masks: logits([" ".join(words[mask > 0]) for mask in masks])[:, 1], np.zeros((1, len(words)))
        )
        explainer.shap_values(np.ones(len(words)), nsamples=_SAMPLES, l1_reg=False, silent=True)

    for text, method, name, peer, params in (
        (long, "integrated_gradients", "captum", by_captum, {"steps": _STEPS}),
        (REVIEW, "lime", "lime", by_lime, {"samples": _SAMPLES}),
        (REVIEW, "shap", "shap", by_shap, {"samples": _SAMPLES}),
    ):

        def ours(_: int, asked: Any = (text, method), params: Any = params) -> Any:
            return client.explain("sentiment", *asked, cache=False, **params)

        compare(f"DistilBERT, {len(tokenizer(text).input_ids)} tokens | {method}", ours, 2, (name, peer, None))


def run(repo: Path) -> None:
    heading("Unusual networks", "case", "method", "peer", "its time", "whyserve", "first call", "difference", "ratio")
    with whyserve.local(repo) as client:
        _of_a_picture(client, repo)
        _of_texts(client, repo)
