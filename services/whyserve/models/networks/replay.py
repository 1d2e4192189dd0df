"""A backward pass of the rewritten graph, through the values of the unchanged one.

Any rounding but the original module's tips a few of a deep network's ReLUs and max pools, which
moves a gradient by some thousandths. A backward pass is linear, and may round as it likes.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from whyserve.models.networks.backward import is_traced, ruled
from whyserve.models.networks.graph import Node
from whyserve.models.networks.network import Network, Program
from whyserve.models.networks.orders import channels_first, channels_last
from whyserve.models.networks.rewrites import Weighted

_FRESH = ("convolution", "batch_norm", "add.Tensor", "max_pool2d")  # their results share no memory with anything


def _as_the_original(node: Node, inputs: list[Any]) -> Any:
    """The same bits as the node gives when torch has several threads, in less time than it takes on one."""
    if len(node.shape) != 4 or not inputs[0].is_cpu or not torch.backends.mkldnn.is_available():
        return node(*inputs)
    if node.op == "max_pool2d":
        return channels_first(node(channels_last(inputs[0])))
    if node.op == "convolution" and not node.args["transposed"] and torch.get_num_threads() == 1:
        args = node.bind(inputs)
        order = "input", "weight", "bias", "padding", "stride", "dilation", "groups"
        return torch.mkldnn_convolution(*(args[key] for key in order))
    return node(*inputs)


class Replay:
    """A `Step` for one run of `program`. `values` starts with those of its layers, and of the nodes in `also`."""

    def __init__(
        self, network: Network, program: Program, feed: Mapping[str, Tensor], also: tuple[str, ...] = ()
    ) -> None:
        stored = {node.name: node for node in network.bit_for_bit.graph.nodes}
        wanted = {*also} | {
            node.name
            for node in program.graph.nodes
            if isinstance(node, Weighted) or (node.name in stored and stored[node.name].op == "batch_norm")
        }
        readers = Counter(name for node in stored.values() for name in node.reads)
        spare = {name for name, node in stored.items() if node.op in _FRESH and readers[name] == 1}
        self.values = {name: value for name, value in feed.items() if name in wanted}

        def record(node: Node, inputs: list[Any]) -> Any:
            if node.op == "max_pool2d":
                inputs = [self.values.get(node.reads[0], inputs[0])]  # that one has its channels last already
            if node.op == "relu" and node.reads[0] in spare and self.values.get(node.reads[0]) is not inputs[0]:
                result = inputs[0].relu_()
            else:
                result = (
                    _as_the_original(node, inputs) if node.reads and isinstance(inputs[0], Tensor) else node(*inputs)
                )
            if node.name in wanted:
                self.values[node.name] = result if node.op == "linear" else channels_last(result)
            return result

        network.bit_for_bit(feed, record)

    def __call__(self, node: Node, inputs: list[Any]) -> Any:
        if node.name not in self.values or not any(map(is_traced, inputs)):
            return node(*inputs)
        if isinstance(node, Weighted):
            return node.traced(self.values.pop(node.name), inputs)
        return ruled(self.values.pop(node.name), [node(*inputs)], lambda gradient: [gradient])
