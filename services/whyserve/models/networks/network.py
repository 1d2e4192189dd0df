"""A stored graph on a device, and the programs that run it."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import Any

from cachetools import LRUCache

from whyserve.models.networks import operators, rewrites
from whyserve.models.networks.graph import BATCH, INPUT, Graph, Node
from whyserve.models.once import Once

Step = Callable[[Node, list[Any]], Any]
"""Computes a node from the values that it reads."""

_PROGRAMS = 8


def plainly(node: Node, inputs: list[Any]) -> Any:
    return node(*inputs)


class Program:
    """Runs a graph between any of its nodes, and lets go of each value after its last use."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._schedules = Once()

    def _schedule(self, given: Collection[str], wanted: Sequence[str]) -> list[tuple[Node, list[str]]]:
        needed, schedule = set(wanted), []
        for node in reversed(self.graph.nodes):
            if node.name in needed and node.name not in given:
                schedule.append((node, list(set(node.reads) - needed)))
                needed.update(node.reads)
        return schedule[::-1]

    def values(self, given: Mapping[str, Any], wanted: tuple[str, ...], step: Step = plainly) -> list[Any]:
        values = dict(given)
        for node, spent in self._schedules.get((tuple(given), wanted), lambda: self._schedule(given, wanted)):
            values[node.name] = step(node, [values[name] for name in node.reads])
            for name in spent:
                del values[name]
        return [values[name] for name in wanted]

    def __call__(self, given: Mapping[str, Any], step: Step = plainly) -> Any:
        """The native scores, one row an input."""
        (scores,) = self.values(given, (self.graph.output,), step)
        return scores if scores.ndim == 2 else scores.reshape(len(scores), -1)

    @cached_property
    def _sizes(self) -> list[tuple[int, int]]:
        shapes = [node.shape for node in self.graph.nodes if node.op not in operators.MOVES and node.shape]
        text = self.graph.source != INPUT
        return [
            (math.prod(axis for axis in shape if isinstance(axis, int)), shape.count(None) * text)
            for shape in shapes
            if BATCH in shape or None in shape
        ]

    def cells(self, length: int, backward: bool) -> int:
        """About how many numbers one input keeps in memory at once. `length` is a text's."""
        sizes = [fixed * length**open_axes for fixed, open_axes in self._sizes] or [1]
        return sum(sizes) + 2 * max(sizes) if backward else 10 * max(sizes)


class Network:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._frozen, self._layers, self._programs = rewrites.frozen(graph), Once(), Once(LRUCache(_PROGRAMS))

    def folded(self, keep: tuple[str, ...] = ()) -> Program:
        """With batch norm folded away, and every other operation still a node. The nodes in `keep` stay."""
        return self._programs.get(("folded", keep), lambda: Program(rewrites.folded(self._frozen, keep, self._layers)))

    def fused(self, keep: tuple[str, ...] = ()) -> Program:
        """The quickest, for values and true gradients."""

        def build() -> Program:
            graph = rewrites.pooled_first(self.folded(keep).graph, keep)
            if not self.kinked:  # else its values may be replayed from the graph as it is stored
                graph = rewrites.first_token_only(graph, keep)
            return Program(rewrites.fused(graph, keep))

        return self._programs.get(("fused", keep), build)

    @cached_property
    def bit_for_bit(self) -> Program:
        """With only the rewrites that change no rounding."""
        return Program(rewrites.pooled_first(self.graph, ()))

    @cached_property
    def kinked(self) -> bool:
        """Whether its feature maps pass operations whose slopes jump, as a ReLU's does."""
        return any(node.op in operators.KINKS and len(node.shape) == 4 for node in self.graph.nodes)

    @cached_property
    def stem_ends(self) -> tuple[str, ...]:
        return rewrites.stem_ends(self.folded().graph)
