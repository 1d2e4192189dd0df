"""`engine="reference"`: shap, lime and captum, run on the stored model and whyserve's superpixels or words."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from whyserve.attribution.baselines import image_baselines
from whyserve.attribution.parts.players import Players
from whyserve.attribution.question import Question
from whyserve.attribution.reference import require_room, seeded
from whyserve.core.params import OcclusionParams
from whyserve.core.work import Work
from whyserve.models.media_model import MediaModel


def explain_with_shap(players: Players, question: Question, at: int, samples: int, work: Work) -> None:
    import shap

    require_room(samples * players.count)
    explainer = shap.KernelExplainer(lambda rows: players.outputs(rows > 0, work), np.zeros((1, players.count)))
    with seeded(question.seed, work):
        values = explainer.shap_values(np.ones(players.count), nsamples=samples, l1_reg=False, silent=True)
    players.write(values, np.full(players.count, np.nan))
    question.note(at, "reference", float(explainer.expected_value), min(samples, 2 ** min(players.count, 30)))


def explain_with_lime(
    players: Players, question: Question, at: int, samples: int, width: float, modality: str, work: Work
) -> None:
    """lime gets a stand-in with one pixel or one word for each part, and its copies say which parts to hide."""
    from lime import lime_image, lime_text

    count = players.count
    require_room(4 * samples * count)
    settings = {"feature_selection": "none", "random_state": question.seed % 2**32}
    asked = {"labels": (0,), "num_features": count, "num_samples": samples}

    def outputs(present: Any) -> np.ndarray:
        return players.outputs(np.array(present, bool), work)[:, None]

    if modality == "image":
        found = lime_image.LimeImageExplainer(width, **settings).explain_instance(
            np.ones((1, count, 3)),
            lambda copies: outputs(copies[:, 0, :, 0]),
            hide_color=0,
            top_labels=None,
            batch_size=256,
            segmentation_fn=lambda _: np.arange(count)[None],
            **asked,
        )
    else:
        names = [f"w{part}" for part in range(count)]
        found = lime_text.LimeTextExplainer(100 * width, **settings).explain_instance(
            " ".join(names), lambda copies: outputs([np.isin(names, copy.split()) for copy in copies]), **asked
        )
    players.write(np.array([weight for _, weight in sorted(found.local_exp[0])]), np.full(count, np.nan))
    question.note(at, "reference", found.intercept[0], samples, found.score)


def occlude_with_captum(model: MediaModel, question: Question, at: int, params: OcclusionParams, work: Work) -> int:
    from captum import attr

    spec, before = model.card.image, work.evaluations
    assert spec is not None and params.window and params.stride
    window, stride = (spec.channels, *params.window), (spec.channels, *params.stride)

    def outputs(images: Tensor) -> Tensor:
        return torch.from_numpy(question.outputs_of(at, model.run(images.flatten(1).numpy(), work)))

    image = question.rows[at].reshape(1, *spec.shape)
    hidden = image_baselines(spec, question, np.array([at]), params.baseline)
    found = attr.Occlusion(outputs).attribute(
        torch.tensor(image), window, stride, torch.tensor(hidden), perturbations_per_eval=8
    )
    question.values[at] = found.sum(dim=1).ravel().numpy()
    return work.evaluations - before
