"""A network's graph, and its form on disk."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from whyserve.models.networks import operators

INPUT = "input"
BATCH = "n"
Shape = tuple[int | str | None, ...]
"""An axis is a length, `BATCH`, or None for one that varies otherwise, as a text's does."""


@dataclass(frozen=True)
class Ref:
    """The value of an earlier node."""

    name: str


def leaves(value: Any) -> Iterator[Any]:
    for item in value if isinstance(value, list) else [value]:
        yield from leaves(item) if isinstance(item, list) else [item]


def substitute(value: Any, change: Callable[[Any], Any]) -> Any:
    return [substitute(item, change) for item in value] if isinstance(value, list) else change(value)


@dataclass(frozen=True, eq=False)
class Node:
    name: str
    op: str
    args: Mapping[str, Any]
    """Each is a `Ref`, a weight, a literal, or a list of those."""
    shape: Shape = ()
    item: int | None = None
    """Which result, of an operator that has several."""
    module: str = ""
    """The path of the user's module that it came from."""

    @cached_property
    def reads(self) -> tuple[str, ...]:
        return tuple(leaf.name for leaf in leaves(list(self.args.values())) if isinstance(leaf, Ref))

    @cached_property
    def _open(self) -> tuple[str, ...]:
        return tuple(key for key, value in self.args.items() if any(isinstance(leaf, Ref) for leaf in leaves(value)))

    def bind(self, inputs: Sequence[Any]) -> dict[str, Any]:
        """The arguments, given one value for each of `reads`."""
        given = iter(inputs)
        filled = {
            key: substitute(self.args[key], lambda leaf: next(given) if isinstance(leaf, Ref) else leaf)
            for key in self._open
        }
        return {**self.args, **filled}

    def __call__(self, *inputs: Any) -> Any:
        result = operators.function_of(self.op)(**self.bind(inputs))
        return result if self.item is None else result[self.item]

    def mapped(self, change: Callable[[Any], Any]) -> Node:
        return replace(self, args={key: substitute(value, change) for key, value in self.args.items()})

    def __str__(self) -> str:
        kind = self.op.partition(".")[0].strip("_")
        return f"{self.module!r} ({kind})" if self.module else kind

    @property
    def rectifies(self) -> bool:
        """Whether it is a ReLU, plain or capped."""
        return self.op == "relu" or (
            self.op in ("hardtanh", "clamp") and self.args.get("min_val", self.args.get("min")) == 0
        )


@dataclass(frozen=True, eq=False)
class Graph:
    """Nodes in an order in which they can run. The last is the output."""

    nodes: tuple[Node, ...]
    source: str
    """Where gradients are taken: the input, or the embeddings of a text's tokens."""
    layers: Mapping[str, str]
    """The node behind each layer's name."""

    @property
    def output(self) -> str:
        return self.nodes[-1].name

    @cached_property
    def varying(self) -> frozenset[str]:
        """The source, and the nodes whose values depend on it."""
        found = {self.source}
        for node in self.nodes:
            if node.op not in operators.FILLS and found.intersection(node.reads):
                found.add(node.name)
        return frozenset(found)

    def signals(self, node: Node) -> list[str]:
        """What a node reads of the source's signal."""
        return [name for name in node.reads if name in self.varying] if node.name in self.varying else []

    def is_affine(self, node: Node) -> bool:
        signals = self.signals(node)
        if node.op in operators.PRODUCTS:
            divisor = node.args["other"] if node.op.startswith("div") else None
            return len(signals) == 1 and not (isinstance(divisor, Ref) and divisor.name in signals)
        return node.op in operators.MOVES or node.op in operators.SUMS

    def to(self, device: Any) -> Graph:
        def move(leaf: Any) -> Any:
            return leaf.to(device) if isinstance(leaf, Tensor) else device if isinstance(leaf, torch.device) else leaf

        return replace(self, nodes=tuple(node.mapped(move) for node in self.nodes))

    def dump(self) -> bytes:
        """A safetensors file: the weights, and under `graph` a JSON text that refers to them."""
        tensors: dict[str, Tensor] = {}
        names: dict[int, str] = {}

        def put(value: Any) -> Any:
            if isinstance(value, Ref):
                return {"$node": value.name}
            if isinstance(value, torch.dtype):
                return {"$dtype": str(value).removeprefix("torch.")}
            if isinstance(value, torch.device):
                return {"$device": None}
            if id(value) not in names:
                names[id(value)] = name = f"weight.{len(names)}"
                tensors[name] = value.detach().clone(memory_format=torch.contiguous_format)
            return {"$weight": names[id(value)]}

        fields = ("name", "op", "args", "shape", "item", "module")
        nodes = [{field: getattr(node, field) for field in fields} for node in self.nodes]
        text = json.dumps({"nodes": nodes, "source": self.source, "layers": self.layers}, default=put)
        tensors["graph"] = torch.frombuffer(bytearray(text.encode()), dtype=torch.uint8)
        return safetensors.torch.save(tensors)

    @staticmethod
    @torch.inference_mode(False)
    def linear(weights: np.ndarray, bias: np.ndarray) -> Graph:
        """`weights` are features by outputs."""
        args = {"input": Ref(INPUT), "weight": torch.tensor(weights.T).float(), "bias": torch.tensor(bias).float()}
        return Graph((Node("scores", "linear", args, (BATCH, len(bias))),), INPUT, {})

    @staticmethod
    @torch.inference_mode(False)
    def load(content: bytes) -> Graph:
        tensors = safetensors.torch.load(content)

        def get(fields: dict[str, Any]) -> Any:
            match fields:
                case {"$node": name}:
                    return Ref(name)
                case {"$weight": name}:
                    return tensors[name]
                case {"$dtype": name} if isinstance(dtype := getattr(torch, name), torch.dtype):
                    return dtype
                case {"$device": _}:
                    return torch.device("cpu")
            return fields

        stored = json.loads(tensors["graph"].numpy().tobytes(), object_hook=get)
        nodes = tuple(Node(**node | {"shape": tuple(node["shape"])}) for node in stored["nodes"])
        return Graph(nodes, stored["source"], stored["layers"])
