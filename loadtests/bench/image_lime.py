"""LIME for one image, beside the lime package on the original module."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from lime.lime_image import LimeImageExplainer

import whyserve
from loadtests.bench import network_cases as cases
from loadtests.bench.measure import duration, heading, line, ratio, relative_error, timed
from loadtests.bench.networks import DEVICE


def run(repo: Path) -> None:
    columns = "case", "lime", "its error", "whyserve", "its error", "ratio"
    heading("LIME over the same superpixels, each at its default samples", *columns)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        for case in cases.image_cases():
            whyserve.add_model(repo, case.title, case.module, preprocessing="imagenet")
            case.module.to(DEVICE)
            compare(whyserve.local(repo), case)


def compare(client: Any, case: cases.Case) -> None:
    """lime is given the superpixels, which spares it its own slower segmentation."""
    picture = cases.pictures()[0]

    def ours(seed: int, samples: int | None = None) -> Any:
        return client.explain(case.title, picture, "lime", seed=seed, samples=samples, cache=False)

    def weights(explained: Any) -> np.ndarray:
        return np.bincount(explained.segments.ravel(), explained.values.ravel())

    converged = ours(10**6, 6000)
    label = converged.card.labels.index(str(converged.targets[0]))

    @torch.no_grad()
    def logits(images: np.ndarray) -> np.ndarray:
        return case.module(torch.from_numpy(images).permute(0, 3, 1, 2).contiguous().to(DEVICE)).cpu().numpy()

    def peer(seed: int) -> list[float]:
        found = LimeImageExplainer(feature_selection="none", random_state=seed).explain_instance(
            picture.permute(1, 2, 0).numpy(),
            logits,
            [label],
            top_labels=None,
            segmentation_fn=lambda _: converged.segments[0],
        )
        return [weight for _, weight in sorted(found.local_exp[label])]

    (theirs, expected), (mine, values) = timed(peer, range(2)), timed(lambda seed: weights(ours(seed)), range(2))
    errors = [f"{relative_error(found, [weights(converged)] * 2):.3f}" for found in (expected, values)]
    line(case.title, duration(theirs), errors[0], duration(mine), errors[1], ratio(theirs / mine, 2))
