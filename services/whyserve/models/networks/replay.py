"""A backward pass of the rewritten graph, through the values of the unchanged one.

Any rounding but the original module's tips a few of a deep network's ReLUs and max pools, which
moves a gradient by some thousandths. A backward pass is linear, and may round as it likes.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import torch
from cachetools import LRUCache
from torch import Tensor

from whyserve.models.networks.backward import is_traced, ruled
from whyserve.models.networks.graph import Node
from whyserve.models.networks.network import Network, Program, Step, plainly
from whyserve.models.networks.orders import channels_first, channels_last
from whyserve.models.networks.rewrites import Weighted
from whyserve.models.once import Once

_FRESH = ("convolution", "batch_norm", "add.Tensor", "max_pool2d")  # their results share no memory with anything
_IN_ANY_ORDER = ("batch_norm", "add.Tensor", "max_pool2d", "relu", "hardtanh", "clamp")
_rounds_alike = Once(LRUCache(4096))


def _convolve(node: Node, inputs: list[Any]) -> Tensor:
    """The original's bits. Its maps have their channels first, and oneDNN may then add in another order."""
    args = node.bind(inputs)
    x, weight = args["input"], args["weight"]
    rest = [args[key] for key in ("bias", "padding", "stride", "dilation", "groups")]

    def usual(x: Tensor) -> Tensor:
        """With one thread, torch would leave some convolutions to a library that it does not use with more."""
        x = channels_first(x)
        return node(x, *inputs[1:]) if torch.get_num_threads() > 1 else torch.mkldnn_convolution(x, weight, *rest)

    def quick(x: Tensor) -> Tensor:
        return torch.mkldnn_convolution(channels_last(x), weight, *rest)

    def agree() -> bool:
        probe = torch.rand(x.shape, generator=torch.Generator().manual_seed(0))
        return torch.equal(usual(probe), quick(probe))

    case = x.shape, weight.shape, weight.stride(), rest[0] is None, str(rest[1:]), torch.get_num_threads()
    return quick(x) if _rounds_alike.get(case, agree) else usual(x)


def _as_the_original(node: Node, inputs: list[Any]) -> Any:
    if not inputs or not isinstance(inputs[0], Tensor) or not inputs[0].is_cpu or node.op == "sym_size.int":
        return node(*inputs)
    if node.op == "convolution" and len(node.shape) == 4 and not node.args["transposed"]:
        return _convolve(node, inputs) if torch.backends.mkldnn.is_available() else node(*inputs)
    order = channels_last if node.op in _IN_ANY_ORDER else channels_first
    return node(*(order(value) if isinstance(value, Tensor) else value for value in inputs))


def _is_plain_sum(node: Node, inputs: list[Any]) -> bool:
    return node.args["alpha"] == 1 and len(inputs) == 2 and inputs[0].shape == getattr(inputs[1], "shape", None)


class Replay:
    """A `Step` for one run of `program`. `values` starts with those of its layers, and of the nodes in `also`."""

    def __init__(self, network: Network, program: Program, feed: Mapping[str, Tensor], also: tuple[str, ...]) -> None:
        stored = {node.name: node for node in network.bit_for_bit.graph.nodes}
        wanted = {*also} | {
            node.name
            for node in program.graph.nodes
            if isinstance(node, Weighted) or (node.name in stored and stored[node.name].op == "batch_norm")
        }
        readers = Counter(name for node in stored.values() for name in node.reads)
        spare = {name for name, node in stored.items() if node.op in _FRESH and readers[name] == 1} - wanted
        # A layer's result is known, so what only layers read is needed for its gradient alone.
        self._unread = (
            set(stored)
            - {program.graph.output}
            - {name for node in program.graph.nodes if not isinstance(node, Weighted) for name in node.reads}
        )
        self.values = {name: value for name, value in feed.items() if name in wanted}

        def record(node: Node, inputs: list[Any]) -> Any:
            if node.op == "relu" and node.reads[0] in spare:
                result = inputs[0].relu_()
            elif node.op == "add.Tensor" and node.reads[0] in spare and _is_plain_sum(node, inputs):
                result = channels_last(inputs[0]).add_(channels_last(inputs[1]))
            else:
                result = _as_the_original(node, inputs)
            if node.name in wanted:
                self.values[node.name] = result = result if node.op == "linear" else channels_last(result)
            return result

        network.bit_for_bit(feed, record)

    def __call__(self, node: Node, inputs: list[Any]) -> Any:
        if node.op == "hardtanh" and node.name in self._unread and is_traced(inputs[0]):
            before, bounds = inputs[0].detach(), (node.args["min_val"], node.args["max_val"])
            return ruled(before, inputs, lambda gradient: [torch.ops.aten.hardtanh_backward(gradient, before, *bounds)])
        if node.name not in self.values or not any(map(is_traced, inputs)):
            return node(*inputs)
        if isinstance(node, Weighted):
            return node.traced(self.values.pop(node.name), inputs)
        return ruled(self.values.pop(node.name), [node(*inputs)], lambda gradient: [gradient])


def faithful(network: Network, program: Program, feed: Mapping[str, Tensor], also: tuple[str, ...] = ()) -> Step:
    """The step for a traced run of `program` on `feed`. A smooth network's gradients hardly feel rounding."""
    return Replay(network, program, feed, also) if network.kinked else plainly
