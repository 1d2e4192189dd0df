"""Feature maps with their channels first or last in memory."""

import numpy as np
import torch
from torch import Tensor

from whyserve.models.jit import compiled

_SIDE = 16
_LARGE = 2**15  # values, from which torch's own copy is bound by cache misses


@compiled()
def _transpose(source: np.ndarray, target: np.ndarray) -> None:
    """Block by block, so that each line of the cache is read and written once."""
    count, rows, columns = source.shape
    block = np.empty((_SIDE, _SIDE), np.float32)
    down, across = -(-rows // _SIDE), -(-columns // _SIDE)
    for image in range(count):
        for number in range(down * across):  # along the shorter axis first, which keeps few pages open
            top, left = divmod(number, across) if rows > columns else divmod(number, down)[::-1]
            top, left = top * _SIDE, left * _SIDE
            if top + _SIDE > rows or left + _SIDE > columns:
                for column in range(left, min(left + _SIDE, columns)):
                    for row in range(top, min(top + _SIDE, rows)):
                        target[image, column, row] = source[image, row, column]
                continue
            for row in range(_SIDE):
                line = source[image, top + row, left:]
                for column in range(_SIDE):
                    block[column, row] = line[column]
            for column in range(_SIDE):
                line = target[image, left + column, top:]
                for row in range(_SIDE):
                    line[row] = block[column, row]


def _in_order(maps: Tensor, wanted: torch.memory_format, other: torch.memory_format) -> Tensor:
    if maps.ndim != 4 or maps.is_contiguous(memory_format=wanted):
        return maps
    plain = maps.is_cpu and maps.dtype == torch.float32 and not maps.requires_grad
    if not (plain and maps.shape[1] >= _SIDE and maps.numel() >= _LARGE and maps.is_contiguous(memory_format=other)):
        return maps.contiguous(memory_format=wanted)
    result = torch.empty_like(maps, memory_format=wanted)
    first, last = (maps, result) if wanted == torch.channels_last else (result, maps)
    arrays = first.flatten(2).numpy(), last.permute(0, 2, 3, 1).flatten(1, 2).numpy()
    _transpose(*(arrays if first is maps else arrays[::-1]))
    return result


def channels_last(maps: Tensor) -> Tensor:
    return _in_order(maps, torch.channels_last, torch.contiguous_format)


def channels_first(maps: Tensor) -> Tensor:
    return _in_order(maps, torch.contiguous_format, torch.channels_last)
