"""A taught concept in a layer's activations: where it is, and how to take it out."""

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from whyserve.v1 import concepts_pb2 as pb

_WITHIN_AN_IMAGE = np.pad(ndimage.generate_binary_structure(2, 1)[None], ((1, 1), (0, 0), (0, 0)))


def enlarged(maps: Tensor, size: tuple[int, int]) -> np.ndarray:
    return functional.interpolate(maps[:, None], size, mode="bilinear")[:, 0].numpy(force=True)


def regions_of(scores: np.ndarray, peak: float) -> np.ndarray:
    """Where each image's scores are positive, in patches that reach the peak."""
    patches, count = ndimage.label(scores > 0, _WITHIN_AN_IMAGE)
    reaching = np.zeros(count + 1, bool)
    reaching[patches[scores > max(peak, 0)]] = True
    return reaching[patches]


def scores_of(detector: pb.Detector, activations: Tensor, size: tuple[int, int]) -> tuple[Tensor, np.ndarray]:
    """For each of the layer's cells, and for each pixel."""
    cells = torch.einsum("nchw,c->nhw", activations, activations.new_tensor(list(detector.weights))) + detector.bias
    return cells, enlarged(cells, size)


class Detection:
    """`heatmaps` is Grad-CAM with the concept's weights for a class's, within the concept's regions."""

    def __init__(self, detector: pb.Detector, activations: Tensor, size: tuple[int, int]) -> None:
        weights, self._vector = (activations.new_tensor(list(part)) for part in (detector.weights, detector.vector))
        cells, scores = scores_of(detector, activations, size)
        inside = regions_of(scores, detector.peak)
        self.heatmaps = np.where(inside, scores, np.float32(0))
        # A cell sees past its own pixels, so the regions' neighbours hold some of the concept too.
        touched = functional.adaptive_max_pool2d(cells.new_tensor(inside), cells.shape[1:])
        near = functional.max_pool2d(touched[:, None], 3, 1, 1)[:, 0]
        self._amounts = near * (cells - detector.floor).relu() / (weights @ self._vector)

    def relevance(self, gradients: Tensor) -> Tensor:
        """How far the output would fall without it, to first order."""
        return (torch.einsum("nchw,c->nhw", gradients, self._vector) * self._amounts).sum(dim=(1, 2))

    def removed(self, activations: Tensor) -> Tensor:
        """Moved against the concept's vector until they score as they do where it is absent."""
        return activations - self._amounts[:, None] * self._vector[:, None, None]
