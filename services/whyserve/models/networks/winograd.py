"""3×3 convolutions on a CPU by Winograd's F(4×4, 3×3), with a quarter of the multiplications.

Each 6×6 tile of the input is evaluated at 36 points, where the convolution is one matrix product a
point, and 4×4 outputs are interpolated back. Arrays are images by rows by columns by channels.
"""

from typing import Any

import numpy as np

from whyserve.models.jit import compiled, inlined
from whyserve.models.networks.lanes import LANES, load, rectified, repeated, store

TILE, POINTS = 4, 36
# With 0 and infinity, these and their negatives are the points. They round less than the usual 1 and 2.
_A, _B = 0.625, 1.5


def evaluation_matrix() -> np.ndarray:
    """From a filter's nine weights to its values at the points."""
    points = np.array([0, _A, -_A, _B, -_B])
    gaps = (points[:, None] - points + np.eye(5)).prod(axis=1, keepdims=True)
    along = np.vstack([np.vander(points, 3, increasing=True) / gaps, [0, 0, 1]])
    return np.kron(along, along)


@inlined
def _evaluate(d0: Any, d1: Any, d2: Any, d3: Any, d4: Any, d5: Any) -> Any:
    aa, bb, both, total = repeated(_A**2), repeated(_B**2), repeated(_A**2 * _B**2), repeated(_A**2 + _B**2)
    even_a, odd_a = d4 - bb * d2, repeated(_A) * (d3 - bb * d1)
    even_b, odd_b = d4 - aa * d2, repeated(_B) * (d3 - aa * d1)
    first, last = both * d0 - total * d2 + d4, both * d1 - total * d3 + d5
    return first, even_a + odd_a, even_a - odd_a, even_b + odd_b, even_b - odd_b, last


@inlined
def _interpolate(m: Any) -> Any:
    even_a, odd_a, even_b, odd_b = m[1] + m[2], m[1] - m[2], m[3] + m[4], m[3] - m[4]
    return (
        m[0] + even_a + even_b,
        repeated(_A) * odd_a + repeated(_B) * odd_b,
        repeated(_A**2) * even_a + repeated(_B**2) * even_b,
        repeated(_A**3) * odd_a + repeated(_B**3) * odd_b + m[5],
    )


@inlined
def _six(array: np.ndarray, at: int, step: int) -> Any:
    return (
        load(array, at),
        load(array, at + step),
        load(array, at + 2 * step),
        load(array, at + 3 * step),
        load(array, at + 4 * step),
        load(array, at + 5 * step),
    )


@inlined
def _put(array: np.ndarray, at: int, step: int, values: Any) -> None:
    for index in range(len(values)):
        store(array, at + index * step, values[index])


@inlined
def _pixel(images: np.ndarray, image: int, row: int, column: int, channel: int) -> Any:
    _, height, width, channels = images.shape
    if 0 <= row < height and 0 <= column < width:
        return load(images, ((image * height + row) * width + column) * channels + channel)
    return repeated(0.0)


@compiled()
def spread(images: np.ndarray, pad_rows: int, pad_columns: int, points: np.ndarray) -> None:
    """Fills `points`, which is images by tiles down by tiles across by (points × channels)."""
    count, down, across, depth = points.shape
    channels = images.shape[3]
    half = np.empty(POINTS * channels, np.float32)
    for tile in range(count * down * across):
        at, top, left = tile // (down * across), tile // across % down * TILE, tile % across * TILE - pad_columns
        for line in range(6):
            row = top + line - pad_rows
            for c in range(0, channels, LANES):
                values = _evaluate(
                    _pixel(images, at, row, left, c),
                    _pixel(images, at, row, left + 1, c),
                    _pixel(images, at, row, left + 2, c),
                    _pixel(images, at, row, left + 3, c),
                    _pixel(images, at, row, left + 4, c),
                    _pixel(images, at, row, left + 5, c),
                )
                _put(half, 6 * line * channels + c, channels, values)
        for place in range(0, 6 * channels, LANES):
            _put(points, tile * depth + place, 6 * channels, _evaluate(*_six(half, place, 6 * channels)))


@compiled()
def collect(points: np.ndarray, bias: np.ndarray, residual: np.ndarray, rectify: bool, images: np.ndarray) -> None:
    """Fills `images` from the products at the points. An empty `residual` is none."""
    count, down, across, depth = points.shape
    _, height, width, channels = images.shape
    half = np.empty(TILE * 6 * channels, np.float32)
    for tile in range(count * down * across):
        at, top, left = tile // (down * across), tile // across % down * TILE, tile % across * TILE
        for place in range(0, 6 * channels, LANES):
            _put(half, place, 6 * channels, _interpolate(_six(points, tile * depth + place, 6 * channels)))
        for line in range(min(TILE, height - top)):
            start = ((at * height + top + line) * width + left) * channels
            for c in range(0, channels, LANES):
                values = _interpolate(_six(half, 6 * line * channels + c, channels))
                for column in range(TILE):
                    if left + column < width:
                        place = start + column * channels + c
                        value = values[column] + load(bias, c)
                        if residual.size:
                            value = value + load(residual, place)
                        store(images, place, rectified(value) if rectify else value)
