"""A stored model as a function of raw rows, and its form on disk."""

import json
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import safetensors.numpy

from whyserve.core import limits
from whyserve.core.work import Work, spans
from whyserve.models.encoder import Encoder, Step
from whyserve.models.heads import Head, describe, restore

WEIGHTS = "weights.safetensors"


def chunk_rows(breadth: int) -> int:
    """Rows to take at once: enough to hide Python's overhead, few enough to stay in the processor's cache."""
    return max(8, min(4096, limits.CHUNK_CELLS // breadth))


@dataclass(frozen=True)
class Predictor:
    """The encoder makes features of raw columns, and the head makes native scores of features."""

    encoder: Encoder
    head: Head

    @cached_property
    def breadth(self) -> int:
        return max(self.encoder.breadth, self.head.breadth)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return self.head(self.encoder(rows, self.head.dtype))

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
