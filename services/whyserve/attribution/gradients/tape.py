"""One forward pass, kept so that any number of signals can follow it back together.

A batch of signals at a node has the shape of that node's value, with one more axis in front.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from whyserve.attribution.gradients.signals import Signal
from whyserve.models.networks import operators
from whyserve.models.networks.graph import Graph, Node
from whyserve.models.networks.layers import Convolution, Layer
from whyserve.models.networks.rewrites import Weighted
from whyserve.models.networks.survey import squash

Shares = Sequence[Tensor | None]
"""What each of a node's reads gets."""


def transposed(layer: Layer, signals: Tensor, x: Tensor, exact: bool = False) -> Tensor:
    """A batch of gradients at a layer's input `x`."""
    if not isinstance(layer, Convolution):
        return layer.transposed(signals, x.shape, exact)
    flat = signals.flatten(0, 1)
    return layer.transposed(flat, (len(flat), *x.shape[1:]), exact).unflatten(0, signals.shape[:2])


class Passage:
    """One node in one pass. `carries` says which of its inputs hold the signal."""

    def __init__(self, node: Node, inputs: list[Any], carries: list[bool]) -> None:
        self.node, self.inputs, self.carries = node, inputs, carries
        if isinstance(node, Weighted):
            self.result = node.layer(inputs[0], exact=True)
        elif node.op in operators.PICKS and any(carries):  # finding the winners again would cost as much
            self.result = self._traced[0].detach()
        else:
            self.result = node(*inputs)

    @cached_property
    def _traced(self) -> tuple[Tensor, list[Tensor]]:
        pairs = list(zip(self.inputs, self.carries, strict=True))
        inputs = [value.detach().requires_grad_() if on else value for value, on in pairs]
        with torch.enable_grad():
            return self.node(*inputs), [value for value, on in zip(inputs, self.carries, strict=True) if on]

    def gradients(self, signals: Tensor) -> Shares:
        """The true ones."""
        if isinstance(self.node, Weighted):
            return [transposed(self.node.layer, signals, self.inputs[0])]
        result, leaves = self._traced
        each = [torch.autograd.grad(result, leaves, one, retain_graph=True, materialize_grads=True) for one in signals]
        found = (_stacked(parts) for parts in zip(*each, strict=True))
        return [next(found) if on else None for on in self.carries]


def _stacked(parts: Sequence[Tensor]) -> Tensor:
    """Unlike `torch.stack`, it keeps the channels last."""
    first = parts[0]
    if len(parts) == 1:
        return first[None]
    return torch.cat(parts).unflatten(0, (len(parts), -1)) if first.ndim == 4 else torch.stack(parts)


def _above(graph: Graph, names: Collection[str]) -> set[str]:
    """The nodes whose values depend on those."""
    found: set[str] = set()
    for node in graph.nodes:
        if any(name in found or name in names for name in node.reads):
            found.add(node.name)
    return found


def _logits(graph: Graph) -> str:
    return last.reads[0] if (last := squash(graph)) else graph.output


def _folded_layers(graph: Graph) -> dict[str, str]:
    stands_for = {name: node.name for node in graph.nodes for name in (node.name, *getattr(node, "absorbed", ()))}
    return {layer: stands_for[name] for layer, name in graph.layers.items()}


class Tape:
    """`layers` gives the node behind each layer's name. A convolution's includes its batch norm."""

    def __init__(self, signal: Signal, down_to: Collection[str] = ()) -> None:
        """If it need only be followed `down_to` some layers, all below them runs the quickest way and is let go."""
        self._program = signal.network.folded()
        self.graph = graph = self._program.graph
        self.layers = signal.model.prepared.get("folded layers", lambda: _folded_layers(graph))
        self._given: dict[str, Any] = {graph.source: (source := signal.source()), **signal.feed(source)}
        if ends := {self.layers[layer] for layer in down_to}:
            head = _above(graph, ends)
            entrances = tuple(sorted(ends.union(*(node.reads for node in graph.nodes if node.name in head)) - head))
            known = signal.network.fused(entrances).values(self._given, entrances)
            self._given = dict(zip(entrances, known, strict=True))
        self.values, self._passages = dict(self._given), list[Passage]()
        self.native: Tensor = self._program(self._given, self._record)
        signal.observe(self.native)
        self.logits = signal.model.prepared.get("logits", lambda: _logits(graph))
        self.slopes = signal.slopes(self.native).reshape(self.values[self.logits].shape)

    def _record(self, node: Node, inputs: list[Any]) -> Any:
        signals = self.graph.signals(node)
        carries = [
            name in signals and value.is_floating_point() for name, value in zip(node.reads, inputs, strict=True)
        ]
        self._passages.append(passage := Passage(node, inputs, carries))
        self.values[node.name] = passage.result
        return passage.result

    def back(
        self, start: str, signals: Tensor, ends: Sequence[str], rule: Callable[[Passage, Tensor], Shares]
    ) -> list[Tensor]:
        """What reaches each of the `ends` from `start`. A shortcut past `start` carries nothing."""
        flowing, between = {start: signals}, _above(self.graph, ends)
        for passage in reversed(self._passages):
            name = passage.node.name
            if name in flowing and name in between and any(passage.carries):
                shares = rule(passage, flowing[name] if name in ends else flowing.pop(name))
                for read, share in zip(passage.node.reads, shares, strict=True):
                    if share is not None:
                        flowing[read] = flowing[read] + share if read in flowing else share
        return [
            flowing[end] if end in flowing else signals.new_zeros((len(signals), *self.values[end].shape))
            for end in ends
        ]

    def gradients(self, nodes: Sequence[str]) -> list[Tensor]:
        """Those of each row's target, before any softmax or sigmoid."""
        return [found[0] for found in self.back(self.logits, self.slopes[None], nodes, Passage.gradients)]

    def again(self, edits: Mapping[str, Callable[[Tensor], Tensor]]) -> Tensor:
        """The native scores with some nodes' values changed."""

        def edited(name: str, value: Any) -> Any:
            return edits[name](value) if name in edits else value

        given = {name: edited(name, value) for name, value in self._given.items()}
        return self._program(given, lambda node, inputs: edited(node.name, node(*inputs)))
