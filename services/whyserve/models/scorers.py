"""An image or text model as a function from a batch to its native scores."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from whyserve.core.work import Work
from whyserve.models.graphs import open_session
from whyserve.models.networks import devices
from whyserve.models.networks.graph import INPUT, Graph
from whyserve.models.networks.network import Network

type Shape = tuple[int, int, int]
_ONNX_BREADTH = 64, 16_384  # a guess at the numbers that a graph holds for each input value, and for each token


def in_batches(function: Callable[[np.ndarray], np.ndarray], inputs: np.ndarray, size: int | None) -> np.ndarray:
    """For a function that takes only batches of one `size`, if that is given."""
    if size is None:
        return function(inputs)
    batches = (inputs[np.arange(start, start + size) % len(inputs)] for start in range(0, len(inputs), size))
    return np.concatenate([function(batch) for batch in batches])[: len(inputs)]


class Scorer:
    """`shape` is an image's, and None for a text model."""

    network: Network | None = None

    def __init__(self, shape: Shape | None, device: devices.Device) -> None:
        self.shape, self.device = shape, device

    def __call__(self, inputs: Tensor) -> Tensor:
        raise NotImplementedError

    def cells(self, length: int = 1) -> int:
        """The memory that one input takes, in numbers. `length` is a text's."""
        raise NotImplementedError

    def batches(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The positions of rows that can run together, and those rows as the model takes them.

        Texts run at their own lengths, so that no padding costs time or changes an answer.
        """
        if self.shape:
            yield np.arange(len(rows)), rows.reshape(-1, *self.shape)
            return
        lengths = (rows[:, : rows.shape[1] // 2] >= 0).sum(axis=1)
        for length in np.unique(lengths).tolist():
            at = np.flatnonzero(lengths == length)
            yield at, rows[at, :length].astype(np.int64)

    def run(self, rows: np.ndarray, work: Work) -> np.ndarray:
        positions, batches = zip(*self.batches(rows), strict=True)

        def step(batch: np.ndarray, some: slice, _: slice) -> np.ndarray:
            return self(self.device.tensor(batch[some])).numpy(force=True)

        jobs = [devices.Job(len(batch), 1, self.cells(batch.shape[1]), partial(step, batch)) for batch in batches]
        return np.concatenate(list(self.device.run(jobs, work)), dtype=float)[np.concatenate(positions).argsort()]


class TorchScorer(Scorer):
    network: Network

    def __init__(self, graph: Graph, shape: Shape | None, device: devices.Device) -> None:
        super().__init__(shape, device)
        self.network = Network(graph.to(device.torch))

    def __call__(self, inputs: Tensor) -> Tensor:
        return self.network.fused()({INPUT: inputs})

    def cells(self, length: int = 1) -> int:
        return self.network.fused().cells(length, backward=False) + 4 * math.prod(self.shape or ())


class ArrayScorer(Scorer):
    """A model that takes named arrays. `inputs` are their types, and `axes` those of the first."""

    def __init__(
        self, shape: Shape | None, device: devices.Device, inputs: dict[str, np.dtype], axes: list[int | None], pad: int
    ) -> None:
        super().__init__(shape, device)
        self._inputs, self._axes, self._pad = inputs, axes, pad

    def tensors(self, batch: np.ndarray) -> dict[str, np.ndarray]:
        if self.shape:
            parts = {"": batch.transpose(0, 2, 3, 1) if has_channels_last(self._axes) else batch}
        else:
            rest = (0, 0), (0, (self._axes[1] or batch.shape[1]) - batch.shape[1])
            ids = np.pad(batch, rest, constant_values=self._pad)
            parts = {"mask": np.pad(np.ones_like(batch), rest), "type": 0 * ids, "segment": 0 * ids, "": ids}
        return {
            name: np.ascontiguousarray(next(part for word, part in parts.items() if word in name.lower()), dtype)
            for name, dtype in self._inputs.items()
        }

    def on_arrays(self, inputs: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def __call__(self, inputs: Tensor) -> Tensor:
        return torch.from_numpy(self.on_arrays(inputs.numpy())).float().flatten(1)


class OnnxScorer(ArrayScorer):
    def __init__(self, content: bytes, shape: Shape | None, pad: int = 0) -> None:
        self._session = open_session(content)
        values = self._session.get_inputs()
        kinds = {value.name: value.type.removeprefix("tensor(").removesuffix(")") for value in values}
        inputs = {name: np.dtype("float32" if kind == "float" else kind) for name, kind in kinds.items()}
        axes = [axis if isinstance(axis, int) and axis > 0 else None for axis in values[0].shape]
        super().__init__(shape, devices.cpu(), inputs, axes, pad)

    def on_arrays(self, inputs: np.ndarray) -> np.ndarray:
        return in_batches(
            lambda batch: self._session.run(None, self.tensors(batch))[0][..., None], inputs, self._axes[0]
        )

    def cells(self, length: int = 1) -> int:
        return math.prod(self.shape) * _ONNX_BREADTH[0] if self.shape else length * _ONNX_BREADTH[1]


def has_channels_last(axes: list[int | None]) -> bool:
    """As graphs from TensorFlow have."""
    return axes[3] in (1, 3) and axes[1] not in (1, 3)
