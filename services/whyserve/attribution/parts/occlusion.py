"""How far the output falls when a window of an image or a text is hidden, averaged over the windows on each place."""

from collections.abc import Callable
from itertools import product

import numpy as np
from torch import Tensor

from whyserve.attribution.baselines import image_baselines
from whyserve.attribution.parts.players import Words
from whyserve.attribution.question import Question
from whyserve.core.params import OcclusionParams
from whyserve.core.task import Slot
from whyserve.core.work import Work
from whyserve.models.media_model import MediaModel
from whyserve.models.networks.devices import Job
from whyserve.models.networks.patches import Patch, Patcher
from whyserve.models.scorers import Scorer


def _windows(length: int, window: int, stride: int) -> np.ndarray:
    """Windows by places. As in captum, the last window is cut off by the edge."""
    starts = stride * np.arange(max(-(-(length - window) // stride), 0) + 1)[:, None]
    return (starts <= np.arange(length)) & (np.arange(length) < starts + window)


def _scores_of_patches(scorer: Scorer, image: Tensor) -> Callable[[Tensor, np.ndarray], Tensor]:
    if scorer.network is None:
        return lambda values, corners: scorer(Patch(image, values, corners).whole())
    return Patcher(scorer.network.fused(), image)


def _occlude_image(model: MediaModel, question: Question, at: int, params: OcclusionParams, work: Work) -> int:
    spec, scorer, device = model.card.image, model.scorer, model.scorer.device
    assert spec is not None and params.window and params.stride
    pixels = question.rows[at].reshape(spec.shape)
    (hidden,) = image_baselines(spec, question, np.array([at]), params.baseline)
    down, across = map(_windows, spec.shape[1:], params.window, params.stride, strict=True)
    (height, width), sides = params.window, np.array(spec.shape[1:])
    starts = np.array(list(product(down.argmax(axis=1), across.argmax(axis=1))))
    corners = np.minimum(starts, sides - params.window)
    # A window near an edge reaches less of each map, and a batch costs as much as its widest reach.
    order = np.lexsort(np.minimum(corners, sides - params.window - corners).T)
    scores_of = device.once(lambda: _scores_of_patches(scorer, device.tensor(pixels[None])), work)

    def step(some: slice, _: slice) -> np.ndarray:
        patches, unchanged = [], []
        for (top, left), (row, column) in zip(corners[order[some]], starts[order[some]], strict=True):
            own = pixels[:, top : top + height, left : left + width]
            patches.append(patch := own.copy())
            patch[:, row - top :, column - left :] = hidden[:, row : top + height, column : left + width]
            unchanged.append(np.array_equal(patch, own))
        native = scores_of(device.tensor(np.stack(patches)), corners[order[some]]).numpy(force=True)
        return np.where(unchanged, 0, question.records[at, Slot.OUTPUT] - question.outputs_of(at, native))

    drops = np.empty(len(order))
    drops[order] = np.concatenate(list(device.run([Job(len(order), 1, scorer.cells() // 2, step)], work)))
    means = (down / down.sum(axis=0)).T @ drops.reshape(len(down), -1) @ (across / across.sum(axis=0))
    question.values[at] = spec.channels * means.ravel()  # each channel gets the whole drop, as in captum
    return len(drops)


def _occlude_text(model: MediaModel, question: Question, at: int, params: OcclusionParams, work: Work) -> int:
    assert params.window and params.stride
    words = Words(model, question, at, params.baseline)
    windows = _windows(words.count, params.window[0], params.stride[0])
    drops = question.records[at, Slot.OUTPUT] - words.outputs(~windows, work)
    words.write(drops @ windows / windows.sum(axis=0), np.zeros(words.count))
    return len(drops)


def explain(model: MediaModel, question: Question, params: OcclusionParams, work: Work) -> None:
    question.predict(work)
    occlude = _occlude_image if model.card.image else _occlude_text
    if params.engine == "reference":
        from whyserve.attribution.parts.reference import occlude_with_captum as occlude
    for at in range(len(question.rows)):
        count = occlude(model, question, at, params, work)
        question.note(at, "reference" if params.engine == "reference" else "direct", evaluations=count)
