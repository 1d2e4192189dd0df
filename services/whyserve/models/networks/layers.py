"""Linear layers with frozen weights: forward, and transposed for a backward pass.

On a CPU the weights are packed once for oneDNN, which also applies a residual and a ReLU in the same sweep.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from typing import Any, Self
from weakref import WeakValueDictionary

import numpy as np
import torch
from cachetools import LRUCache
from torch import Tensor
from torch.nn.functional import linear, pad

from whyserve.models.networks import winograd
from whyserve.models.networks.lanes import LANES
from whyserve.models.networks.orders import channels_last
from whyserve.models.once import Once

_PACKED_FROM = 2**15  # weights of a dense layer; below this, oneDNN's call costs more than it saves
_WINOGRAD_CHANNELS = 32
_CHANNELS_A_TILE = 7  # with fewer tiles in a batch, reading four times the weights costs more than is saved
_ENOUGH_TILES = 48
_VARIANTS = 2
_SHAPES = 64
_NONE = np.zeros((0, 0, 0, 0), np.float32)
_onednn = torch.ops.mkldnn


def _finish(result: Tensor, residual: Tensor | None, rectify: bool) -> Tensor:
    result = result if residual is None else result.add_(residual)
    return result.relu_() if rectify else result


@dataclass(frozen=True, eq=False)
class Layer:
    """Its weights, with the outputs on their first axis, are the `stored` ones after some `changes`.

    They are made only to be packed, so that each form of a layer is in memory once.
    """

    stored: Tensor
    bias: Tensor | None
    changes: tuple[Callable[[Tensor], Tensor], ...] = field(default=(), kw_only=True)

    def _weight(self) -> Tensor:
        return reduce(lambda weight, change: change(weight), self.changes, self.stored)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._weight().shape)

    def changed(self, change: Callable[[Tensor], Tensor], **fields: Any) -> Self:
        """It has no bias, unless `fields` give one."""
        return replace(self, changes=(*self.changes, change), **{"bias": None, **fields})

    @property
    def _plain(self) -> Tensor:
        return self._forms.get("plain", lambda: channels_last(self._weight()))

    def __call__(self, x: Tensor, residual: Tensor | None = None, rectify: bool = False, exact: bool = False) -> Tensor:
        """`exact` rules out arithmetic that rounds more than the plain sum does."""
        raise NotImplementedError

    def transposed(self, gradient: Tensor, shape: Sequence[int], exact: bool = False) -> Tensor:
        """The gradient at an input of this shape."""
        raise NotImplementedError

    @cached_property
    def _tuned(self) -> bool:
        return self.stored.is_cpu and torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled

    @cached_property
    def _forms(self) -> Once:
        return Once()

    @cached_property
    def _variants(self) -> Once:
        return Once(LRUCache(_VARIANTS))

    def variant(self, key: Hashable, change: Callable[[Tensor], Tensor]) -> Self:
        """The layer with changed weights and no bias. The last few are kept, packed."""
        return self._variants.get(key, lambda: self.changed(change))

    def per_output(self, vector: Tensor) -> Tensor:
        """One number an output, shaped to be added to a result."""
        return vector.reshape(-1, *[1] * (self.stored.ndim - 2))


@dataclass(frozen=True, eq=False)
class Dense(Layer):
    def __call__(self, x: Tensor, residual: Tensor | None = None, rectify: bool = False, exact: bool = False) -> Tensor:
        if not self._tuned or self.stored.numel() < _PACKED_FROM:
            return _finish(linear(x, self._plain, self.bias), residual, rectify)
        packed = self._forms.get("packed", lambda: _onednn._reorder_linear_weight(self._weight().contiguous(), 128))
        return _finish(_onednn._linear_pointwise(x, packed, self.bias, "none", [], ""), residual, rectify)

    def transposed(self, gradient: Tensor, shape: Sequence[int], exact: bool = False) -> Tensor:
        if gradient.numel() < 4 * self.shape[0]:  # so few rows are bound by reading the weights, packed or not
            return gradient @ self._plain
        return self._forms.get("transposed", lambda: self.changed(torch.t))(gradient)


class _Packings:
    """A convolution's weights in each layout that oneDNN asks for.

    The layout depends on the input's shape and the count of threads. Given the wrong one, oneDNN
    converts it on every call, which can take ten times as long as the convolution.
    """

    def __init__(self) -> None:
        self._by_use, self._by_layout = Once(LRUCache(_SHAPES)), WeakValueDictionary[bytes, Tensor]()

    def get(self, weight: Callable[[], Tensor], geometry: tuple[Any, ...], x: Tensor) -> Tensor:
        def pack() -> Tensor:
            packed = _onednn._reorder_convolution_weight(weight().contiguous(), *geometry, list(x.shape))
            return self._by_layout.setdefault(_onednn._get_mkldnn_serialized_md(packed).numpy().tobytes(), packed)

        return self._by_use.get((x.shape, *geometry[0], torch.get_num_threads()), pack)


@dataclass(frozen=True, eq=False)
class Convolution(Layer):
    stride: list[int]
    padding: list[int]
    dilation: list[int]
    groups: int

    @cached_property
    def reach(self) -> list[int]:
        """How many inputs one output spans along each axis."""
        return [gap * (size - 1) + 1 for gap, size in zip(self.dilation, self.shape[2:], strict=True)]

    @cached_property
    def _suits_winograd(self) -> bool:
        plain = self.reach == [3, 3] and self.stride == self.dilation == [1, 1] and self.groups == 1
        return plain and all(count >= _WINOGRAD_CHANNELS and count % LANES == 0 for count in self.shape[:2])

    def __call__(
        self,
        x: Tensor,
        residual: Tensor | None = None,
        rectify: bool = False,
        exact: bool = False,
        padding: list[int] | None = None,
    ) -> Tensor:
        x, padding = channels_last(x), self.padding if padding is None else padding
        if not self._tuned or x.ndim != 4:
            geometry = self.stride, padding, self.dilation, False, [0] * len(padding), self.groups
            return _finish(torch.convolution(x, self._plain, self.bias, *geometry), residual, rectify)
        if self._suits_winograd and not exact:
            size = [length + 2 * margin - 2 for length, margin in zip(x.shape[2:], padding, strict=True)]
            tiles = [-(-length // winograd.TILE) for length in size]
            enough = min(max(self.shape[:2]) / _CHANNELS_A_TILE, _ENOUGH_TILES)
            if len(x) * math.prod(tiles) >= enough and math.prod(size) >= 7 * math.prod(tiles):
                return self._by_winograd(x, residual, rectify, padding, size, tiles)
        geometry2d = padding, self.stride, self.dilation, self.groups
        packed = self._forms.get("packed", _Packings).get(self._weight, geometry2d, x)
        if residual is None:
            last = "relu" if rectify else "none"
            return _onednn._convolution_pointwise(x, packed, self.bias, *geometry2d, last, [], "")
        steps: tuple[Any, ...] = "add", 1.0, "relu" if rectify else None, [], None
        return _onednn._convolution_pointwise.binary(x, channels_last(residual), packed, self.bias, *geometry2d, *steps)

    def _at_points(self) -> Tensor:
        matrix = torch.from_numpy(winograd.evaluation_matrix()).float()
        return linear(matrix, self._weight().reshape(-1, 9)).reshape(-1, self.shape[1], 1, 1)

    def _by_winograd(
        self, x: Tensor, residual: Tensor | None, rectify: bool, padding: list[int], size: list[int], tiles: list[int]
    ) -> Tensor:
        """The products at the points are one 1×1 convolution with a group for each."""
        outputs, inputs = self.shape[:2]
        geometry = [0, 0], [1, 1], [1, 1], winograd.POINTS
        points = _blank(len(x), winograd.POINTS * inputs, *tiles)

        packed = self._forms.get("winograd", _Packings).get(self._at_points, geometry, points)
        bias = np.zeros(outputs, np.float32) if self.bias is None else self.bias.contiguous().numpy()
        winograd.spread(_array(x), *padding, _array(points))
        points = _onednn._convolution_pointwise(points, packed, None, *geometry, "none", [], "")
        result = _blank(len(x), outputs, *size)
        winograd.collect(_array(points), bias, _NONE if residual is None else _array(residual), rectify, _array(result))
        return result

    def transposed(self, gradient: Tensor, shape: Sequence[int], exact: bool = False) -> Tensor:
        padding = [reach - 1 - margin for reach, margin in zip(self.reach, self.padding, strict=True)]
        if self._tuned and set(self.stride) == {1} and min(padding) >= 0:
            return self._forms.get("transposed", lambda: self._mirrored(padding))(gradient, exact=exact)
        if self._tuned and self.reach == [1, 1] and self.padding == [0, 0]:  # it read only every few pixels
            result = _blank(*shape).zero_()
            dense = self._forms.get("transposed", lambda: replace(self._mirrored([0, 0]), stride=[1, 1]))
            result[:, :, :: self.stride[0], :: self.stride[1]] = dense(gradient)
            return result
        if self._tuned and self.shape[1] < LANES and self.dilation == [1, 1] and self.groups == 1:
            return self._by_phases(gradient, shape)
        lost = [
            (length + 2 * margin - reach) % stride
            for length, margin, reach, stride in zip(shape[2:], self.padding, self.reach, self.stride, strict=True)
        ]
        geometry = self.stride, self.padding, self.dilation, True, lost, self.groups
        return torch.convolution(channels_last(gradient), self._plain, None, *geometry)

    def _by_phases(self, gradient: Tensor, shape: Sequence[int]) -> Tensor:
        """For a strided stem, whose three channels would leave most of a vector idle.

        The pixels at each offset within a stride become channels of a convolution without one.
        """
        (down, across), (top, left) = self.stride, self.padding

        def split(weight: Tensor) -> Tensor:
            padded = pad(weight, (0, -weight.shape[3] % across, 0, -weight.shape[2] % down))
            return padded.unflatten(3, (-1, across)).unflatten(2, (-1, down)).permute(0, 3, 5, 1, 2, 4).flatten(1, 3)

        def build() -> Convolution:
            unstrided = self.changed(split, stride=[1, 1])
            return unstrided._mirrored([size - 1 for size in unstrided.shape[2:]])

        phases = self._forms.get("phases", build)(gradient, exact=True).permute(0, 2, 3, 1)
        pixels = phases.unflatten(3, (down, across, -1)).transpose(2, 3).flatten(3, 4).flatten(1, 2)
        margins = -left, left + shape[3] - pixels.shape[2], -top, top + shape[2] - pixels.shape[1]
        return pad(pixels, (0, 0, *margins)).permute(0, 3, 1, 2)

    def _mirrored(self, padding: list[int]) -> Convolution:
        return self.changed(partial(_mirror, groups=self.groups), padding=padding)


def _mirror(weight: Tensor, groups: int) -> Tensor:
    swapped = weight.unflatten(0, (groups, -1)).transpose(1, 2).flatten(0, 1)
    return swapped.flip(list(range(2, weight.ndim)))


def _blank(*shape: int) -> Tensor:
    return torch.empty(shape, dtype=torch.float32, device="cpu", memory_format=torch.channels_last)


def _array(images: Tensor) -> np.ndarray:
    """With the channels last. It shares the memory of a tensor that is stored so."""
    return images.detach().permute(0, 2, 3, 1).contiguous().numpy()
