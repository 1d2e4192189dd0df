"""A stored model as a function of raw rows, and its form on disk."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import safetensors.numpy

from whyserve.core import limits
from whyserve.core.work import Work, spans
from whyserve.models.encoder import Encoder, Step
from whyserve.models.heads import Head, describe, first_layer, restore

WEIGHTS = "weights.safetensors"
_MANY_ZEROS = 48


def chunk_rows(breadth: int) -> int:
    """Rows to take at once: enough to hide Python's overhead, few enough to stay in the processor's cache."""
    return max(8, min(4096, limits.CHUNK_CELLS // breadth))


@dataclass(frozen=True)
class Predictor:
    """The encoder makes features of raw columns, and the head makes native scores of features."""

    encoder: Encoder
    head: Head

    @cached_property
    def _parts(self) -> tuple[Callable[[np.ndarray], np.ndarray], Callable[[np.ndarray], np.ndarray], int]:
        """Two halves, and their breadth. A first linear layer looks categories up, where that spares it much."""
        encoder, head = self.encoder, self.head
        if encoder.zeros >= _MANY_ZEROS:
            sample = np.random.default_rng(0).random((8, len(encoder.outputs))).round()
            if split := first_layer(head, sample):
                weights, bias, tail, dtype, breadth = split
                product, own = encoder.times(weights.astype(dtype), bias.astype(dtype))
                return product, tail, max(own, breadth)
        return lambda rows: encoder(rows, head.dtype), head, max(encoder.breadth, head.breadth)

    @property
    def breadth(self) -> int:
        return self._parts[2]

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        first, rest, _ = self._parts
        return rest(first(rows))

    def run(self, rows: np.ndarray, work: Work) -> np.ndarray:
        """Native scores for any number of rows, in bounded memory."""
        chunks, done = spans(len(rows), chunk_rows(self.breadth)), {}

        def step(chunk: slice) -> None:
            work.spend(chunk.stop - chunk.start)
            done[chunk.start] = self(rows[chunk])

        work.each(step, chunks)
        return np.concatenate([done[chunk.start] for chunk in chunks], dtype=float)

    def dump(self, extras: dict[str, np.ndarray]) -> bytes:
        """A safetensors file: the arrays, and under `program` a JSON text that refers to them."""
        tensors = {name: np.ascontiguousarray(array) for name, array in extras.items()}

        def put(value: np.ndarray | bytes | range) -> Any:
            if isinstance(value, range):
                return list(value)
            name = f"array.{len(tensors)}"
            tensors[name] = np.frombuffer(value, np.uint8) if isinstance(value, bytes) else np.ascontiguousarray(value)
            return {"$bytes" if isinstance(value, bytes) else "$array": name}

        program = {
            "columns": self.encoder.columns,
            "steps": [asdict(step) for step in self.encoder.steps],
            "outputs": self.encoder.outputs,
            **describe(self.head),
        }
        tensors["program"] = np.frombuffer(json.dumps(program, default=put).encode(), np.uint8)
        return safetensors.numpy.save(tensors)

    @staticmethod
    def load(content: bytes) -> tuple[Predictor, dict[str, np.ndarray]]:
        """The predictor, and all the file's arrays."""
        tensors = safetensors.numpy.load(content)

        def get(fields: dict[str, Any]) -> Any:
            if "$bytes" in fields:
                return tensors[fields["$bytes"]].tobytes()
            return tensors[fields["$array"]] if "$array" in fields else fields

        program = json.loads(tensors["program"].tobytes(), object_hook=get)
        steps, outputs = [Step(**step) for step in program["steps"]], program["outputs"]
        if "trees" in program and steps:  # trees split on few of a wide one-hot's features; the rest need not be made
            used, places = np.unique(program["trees"]["feature"], return_inverse=True)
            program["trees"]["feature"], outputs = places.astype(np.int32), [outputs[at] for at in used]
        encoder = Encoder(program["columns"], steps, outputs)
        return Predictor(encoder, restore(program)), tensors
