"""Runs a network on copies of one image that each differ in a small patch.

Only the values that a patch can reach are computed again. The patch grows layer by layer; from the
first operation that is not local, or where it covers most of a map, the whole map is used.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from whyserve.models.networks import operators
from whyserve.models.networks.graph import INPUT, Node
from whyserve.models.networks.layers import Convolution
from whyserve.models.networks.network import Program
from whyserve.models.networks.rewrites import Weighted

_WORTHWHILE = 0.7  # the largest share of a map for which cutting out a patch pays
_VALUE_BY_VALUE = operators.POINTWISE | {"add.Tensor", "sub.Tensor", "mul.Tensor", "div.Tensor"}
Size = tuple[int, int]


@dataclass(frozen=True)
class Patch:
    """A batch of maps that equal `base` outside a rectangle each."""

    base: Tensor
    values: Tensor
    corners: np.ndarray
    """Each rectangle's top and left."""

    @property
    def size(self) -> Size:
        return self.values.shape[2], self.values.shape[3]

    def window(self, corners: np.ndarray, size: Size, outside: float = 0.0) -> Tensor:
        """A rectangle of each map, which may reach past its edges."""
        if size == self.size and np.array_equal(corners, self.corners):
            return self.values
        count, channels = self.values.shape[:2]
        low = corners.min(axis=0).clip(0)
        region = self.base[:, :, low[0] : corners[:, 0].max() + size[0], low[1] : corners[:, 1].max() + size[1]]
        rows = corners[:, 0, None, None] + np.arange(size[0])[:, None]
        columns = corners[:, 1, None, None] + np.arange(size[1])

        def inside(top: Any, left: Any, height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
            down, across = rows - top, columns - left
            return (down >= 0) & (down < height) & (across >= 0) & (across < width), down * width + across

        in_patch, patch_pixel = inside(self.corners[:, :1, None], self.corners[:, 1:, None], *self.size)
        in_base, base_pixel = inside(low[0], low[1], *region.shape[2:])
        area = math.prod(self.size)
        patch_pixel = patch_pixel + area * np.arange(count)[:, None, None]
        sources = np.where(in_patch, 1 + patch_pixel, np.where(in_base, 1 + count * area + base_pixel, 0))
        pixels = torch.cat([self.base.new_full((1, channels), outside), _pixels(self.values), _pixels(region)])
        picked = pixels.index_select(0, torch.from_numpy(sources.ravel()).to(pixels.device))
        return picked.reshape(count, *size, channels).permute(0, 3, 1, 2)

    def whole(self) -> Tensor:
        return self.window(np.zeros_like(self.corners), (self.base.shape[2], self.base.shape[3]))


def _pixels(maps: Tensor) -> Tensor:
    return maps.permute(0, 2, 3, 1).reshape(-1, maps.shape[1])


@dataclass(frozen=True)
class _Field:
    """Which inputs an output reads, along the two axes."""

    reach: np.ndarray
    stride: np.ndarray
    padding: np.ndarray

    @staticmethod
    def of(*parts: Sequence[int]) -> _Field:
        return _Field(*(np.resize(part, 2) for part in parts))

    def reached(self, patch: Patch) -> tuple[np.ndarray, np.ndarray]:
        """Where the outputs that read a patch start and stop."""
        first = -((self.reach - 1 - patch.corners - self.padding) // self.stride)
        return first, (patch.corners + patch.size - 1 + self.padding) // self.stride + 1

    def read(self, patch: Patch, corners: np.ndarray, size: Size, outside: float) -> Tensor:
        height, width = ((np.array(size) - 1) * self.stride + self.reach).tolist()
        return patch.window(corners * self.stride - self.padding, (height, width), outside)


_SAME_PLACE = _Field.of([1], [1], [0])


def _field_of(node: Node) -> _Field | None:
    """None for an operation that is not local."""
    args = node.args
    if len(node.shape) != 4:
        return None
    if isinstance(node, Weighted):
        layer = node.layer
        return _Field.of(layer.reach, layer.stride, layer.padding) if isinstance(layer, Convolution) else None
    plain_mean = node.op == "avg_pool2d" and not any(args["padding"]) and not args["ceil_mode"]
    if plain_mean or (node.op == "max_pool2d" and set(args["dilation"]) == {1}):
        return _Field.of(args["kernel_size"], args["stride"] or args["kernel_size"], args["padding"])
    constants = [value for value in args.values() if isinstance(value, Tensor)]
    if node.op in _VALUE_BY_VALUE and all(math.prod(constant.shape[-2:]) == 1 for constant in constants):
        return _SAME_PLACE
    return _SAME_PLACE if node.op == "cat" and args["dim"] == 1 else None


class Patcher:
    """Made once for an image, whose own maps it keeps."""

    def __init__(self, program: Program, image: Tensor) -> None:
        self._program, self._image, self._fields = program, image, {}
        shapes = {INPUT: tuple(image.shape[2:])}
        for node in program.graph.nodes[:-1]:
            field = _field_of(node)
            if field and shapes.keys() >= set(node.reads) and len({shapes[name] for name in node.reads[1:]}) <= 1:
                alike = all(shapes[name] == node.shape[2:] for name in node.reads[field is not _SAME_PLACE :])
                if alike:
                    self._fields[node.name], shapes[node.name] = field, node.shape[2:]
        names = tuple(self._fields)
        self._bases = dict(zip(names, program.values({INPUT: image}, names), strict=True))

    def __call__(self, values: Tensor, corners: np.ndarray) -> Tensor:
        """The native scores of the image with each of `values` pasted at its corner."""
        return self._program({INPUT: Patch(self._image, values, corners)}, self._step)

    def _step(self, node: Node, inputs: list[Any]) -> Any:
        if node.op == "sym_size.int" and isinstance(patch := inputs[0], Patch):
            return node(patch.base.expand(len(patch.values), -1, -1, -1))
        if node.name in self._fields and all(isinstance(value, Patch) for value in inputs):
            base = self._bases[node.name]
            fields = [self._fields[node.name], *[_SAME_PLACE] * (len(inputs) - 1)]
            starts, stops = zip(
                *(field.reached(patch) for field, patch in zip(fields, inputs, strict=True)), strict=True
            )
            bounds, start = np.array(base.shape[2:]), np.min(starts, axis=0).clip(0)
            height, width = (np.minimum(np.max(stops, axis=0), bounds) - start).max(axis=0).clip(1).tolist()
            if height * width <= _WORTHWHILE * bounds.prod():
                corners = np.minimum(start, bounds - (height, width))
                outside = -math.inf if node.op == "max_pool2d" else 0.0
                windows = [f.read(p, corners, (height, width), outside) for f, p in zip(fields, inputs, strict=True)]
                return Patch(base, _unpadded(node, windows), corners)
        return node(*(value.whole() if isinstance(value, Patch) else value for value in inputs))


def _unpadded(node: Node, windows: list[Tensor]) -> Tensor:
    """The windows hold the padding already."""
    if isinstance(node, Weighted) and isinstance(node.layer, Convolution):
        return node.layer(windows[0], (*windows, None)[1], node.rectify, padding=[0, 0])
    if node.op == "max_pool2d":
        return operators.function_of(node.op)(**node.bind(windows) | {"padding": [0, 0], "ceil_mode": False})
    return node(*windows)
