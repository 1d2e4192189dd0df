"""Rewrites that make a graph quicker and leave its values and gradients as they are."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from whyserve.models.networks import operators
from whyserve.models.networks.backward import is_traced, plain, ruled
from whyserve.models.networks.graph import BATCH, Graph, Node, Ref, Shape
from whyserve.models.networks.layers import Convolution, Dense, Layer
from whyserve.models.once import Once

_SCALES = ("mul.Tensor", "div.Tensor")
_SHIFTS = ("add.Tensor", "sub.Tensor")


@dataclass(frozen=True, eq=False, kw_only=True)
class Weighted(Node):
    """A linear layer on its first read, plus its second read if it has one, and perhaps rectified."""

    layer: Layer
    rectify: bool = False
    absorbed: tuple[str, ...] = ()
    """The earlier nodes that it stands for."""

    def __call__(self, *inputs: Any) -> Tensor:
        traced = any(map(is_traced, inputs))
        x, residual = (*plain(inputs), None)[:2]
        # A ReLU that rounding tips the other way changes a gradient by far more than the rounding.
        result = self.layer(x, residual, self.rectify, exact=traced)
        return self.traced(result, inputs) if traced else result

    def traced(self, result: Tensor, inputs: Sequence[Tensor]) -> Tensor:
        """`result`, with its true gradients by `inputs`."""
        layer, shape, count, opened = self.layer, inputs[0].shape, len(inputs), result if self.rectify else None

        def back(gradient: Tensor) -> list[Tensor]:
            if opened is not None:
                gradient = torch.ops.aten.threshold_backward(gradient, opened, 0)
            return [layer.transposed(gradient, shape), gradient][:count]

        return ruled(result, inputs, back)

    def absorbing(self, node: Node, **changes: Any) -> Weighted:
        return replace(self, name=node.name, absorbed=(*self.absorbed, self.name), **changes)


Merge = Callable[[Node, Node], list[Node] | None]


def _merged(graph: Graph, keep: Collection[str], merge: Merge) -> Graph:
    """Offers `merge` each node with each earlier one that only it reads. What it gives replaces both."""
    readers = Counter(name for node in graph.nodes for name in node.reads)
    done: dict[str, Node] = {}
    for node in graph.nodes:
        replacement = [node]
        for name in node.reads:
            private = readers[name] == 1 and name in done and name not in keep and name != graph.source
            if private and (found := merge(done[name], node)):
                del done[name]
                replacement = found
                break
        done.update((new.name, new) for new in replacement)
    return replace(graph, nodes=tuple(done.values()))


def _scale_and_shift(node: Node) -> list[Node]:
    args = node.args
    if node.op != "batch_norm" or len(node.reads) != 1:
        return [node]
    scale = (args["running_var"].double() + args["eps"]).rsqrt() * (1 if args["weight"] is None else args["weight"])
    shift = (0 if args["bias"] is None else args["bias"]) - args["running_mean"] * scale
    scale, shift = (part.float().reshape(-1, *[1] * (len(node.shape) - 2)) for part in (scale, shift))
    scaled = replace(node, name=f"{node.name} scaled", op="mul.Tensor", args={"self": args["input"], "other": scale})
    return [scaled, replace(node, op="add.Tensor", args={"self": Ref(scaled.name), "other": shift, "alpha": 1})]


@torch.inference_mode(False)
def frozen(graph: Graph) -> Graph:
    """With a `Weighted` for each linear layer whose weights are constant, and batch norm as a scale and a shift."""

    def freeze(node: Node) -> Node:
        args = node.args
        if node.op not in ("linear", "convolution") or args.get("transposed") or len(node.reads) != 1:
            return node
        if not isinstance(args["input"], Ref) or args["weight"].ndim < 2:
            return node
        layer: Layer = Dense(args["weight"], args["bias"])
        if node.op == "convolution":
            axes = args["weight"].ndim - 2
            geometry = [(args[key] * axes)[:axes] for key in ("stride", "padding", "dilation")]
            layer = Convolution(args["weight"], args["bias"], geometry[0], geometry[1], geometry[2], args["groups"])
        return Weighted(node.name, node.op, {"input": args["input"]}, node.shape, None, node.module, layer=layer)

    return replace(graph, nodes=tuple(freeze(part) for node in graph.nodes for part in _scale_and_shift(node)))


def _per_output(node: Node, layer: Layer) -> Tensor | None:
    """A node's constant operand, if it is one number for each of the layer's outputs, or one for all."""
    operands = [node.args["self"], node.args["other"]]
    if len(node.reads) != 1 or (node.op[:3] in ("div", "sub") and not isinstance(operands[0], Ref)):
        return None
    constant = next(operand for operand in operands if not isinstance(operand, Ref))
    constant = torch.as_tensor(constant, dtype=layer.stored.dtype, device=layer.stored.device)
    count, after = len(layer.stored), layer.stored.ndim - 1
    if constant.numel() == 1 or (constant.ndim >= after and constant.shape[-after] == count == constant.numel()):
        return constant.flatten().expand(count)
    return None


@torch.inference_mode(False)
def folded(graph: Graph, keep: Collection[str], known: Once) -> Graph:
    """Scales and shifts that follow a linear layer, such as batch norm, go into its weights.

    `known` holds the folded layers, so that the programs of one network share them.
    """

    def fold(earlier: Node, node: Node) -> list[Node] | None:
        if not isinstance(earlier, Weighted) or node.op not in _SCALES + _SHIFTS or node.args.get("alpha", 1) != 1:
            return None
        layer = earlier.layer
        if node.shape != earlier.shape or (constant := _per_output(node, layer)) is None:
            return None
        if node.op in _SHIFTS:
            shift = -constant if node.op == "sub.Tensor" else constant
            layer = replace(layer, bias=shift.contiguous() if layer.bias is None else layer.bias + shift)
        else:
            scale = 1 / constant if node.op == "div.Tensor" else constant
            factors = scale.reshape(-1, *[1] * (layer.stored.ndim - 1))
            layer = layer.changed(factors.mul, bias=None if layer.bias is None else layer.bias * scale)
        return [earlier.absorbing(node, layer=layer)]

    def shared(node: Node) -> Node:
        return known.get(node.name, lambda: node) if isinstance(node, Weighted) else node

    graph = _merged(graph, keep, fold)
    return replace(graph, nodes=tuple(map(shared, graph.nodes)))


def pooled_first(graph: Graph, keep: Collection[str]) -> Graph:
    """A ReLU that a max pool follows runs after it, on fewer values."""

    def swap(earlier: Node, node: Node) -> list[Node] | None:
        if earlier.op != "relu" or node.op not in operators.MAX_POOLS:
            return None
        pool = replace(node, name=f"{node.name} unrectified", args={**node.args, "self": earlier.args["self"]})
        return [pool, replace(earlier, name=node.name, args={"self": Ref(pool.name)}, shape=node.shape)]

    return _merged(graph, keep, swap)


def _keeps_tokens_apart(node: Node, shapes: Mapping[str, Shape]) -> bool:
    if len(node.shape) != 3 or any(shapes.get(name, ())[:2] != node.shape[:2] for name in node.reads):
        return False
    if node.op == "layer_norm":
        return len(node.args["normalized_shape"]) == 1
    if node.op == "add.Tensor":
        return len(node.reads) == 2 and all(shapes[name] == node.shape for name in node.reads)
    dense = isinstance(node, Weighted) and isinstance(node.layer, Dense)
    return dense or node.op in ("gelu", "relu", "silu") or (node.op == "slice.Tensor" and node.args["dim"] == 0)


def first_token_only(graph: Graph, keep: Collection[str]) -> Graph:
    """A transformer's head reads one token, so all that follows its last attention need not run on the others."""
    shapes, wanted_whole, narrowed = {node.name: node.shape for node in graph.nodes}, {graph.output, *keep}, set()
    for node in reversed(graph.nodes):
        if node.name not in wanted_whole and _keeps_tokens_apart(node, shapes):
            narrowed.add(node.name)
        elif node.op != "select.int" or (node.args["dim"], node.args["index"]) != (1, 0):
            wanted_whole.update(node.reads)
    nodes: dict[str, Node] = {}

    def first(leaf: Any) -> Any:
        if not isinstance(leaf, Ref) or leaf.name in narrowed:
            return leaf
        (batch, _, *rest), name = shapes[leaf.name], f"{leaf.name} first"
        args = {"self": leaf, "dim": 1, "start": 0, "end": 1, "step": 1}
        nodes.setdefault(name, Node(name, "slice.Tensor", args, (batch, 1, *rest)))
        return Ref(name)

    for node in graph.nodes:
        own = replace(node.mapped(first), shape=(node.shape[0], 1, node.shape[2])) if node.name in narrowed else node
        nodes[node.name] = own
    return replace(graph, nodes=tuple(nodes.values()))


def fused(graph: Graph, keep: Collection[str]) -> Graph:
    """A linear layer takes in the residual add and the ReLU that follow it."""
    shapes = {node.name: node.shape for node in graph.nodes}

    def fuse(earlier: Node, node: Node) -> list[Node] | None:
        if not isinstance(earlier, Weighted) or earlier.rectify:
            return None
        if node.op == "relu":
            return [earlier.absorbing(node, rectify=True)]
        if node.op != "add.Tensor" or node.args["alpha"] != 1 or len(earlier.reads) > 1:
            return None
        others = [name for name in graph.signals(node) if name != earlier.name]
        if len(others) == 1 and shapes.get(others[0]) == earlier.shape:
            return [earlier.absorbing(node, args={**earlier.args, "residual": Ref(others[0])})]
        return None

    return _merged(graph, keep, fuse)


def stem_ends(graph: Graph) -> tuple[str, ...]:
    """The last nodes that are affine in the source. Gradients can be summed there."""
    affine = {graph.source}
    for node in graph.nodes[:-1]:
        signals = graph.signals(node)
        if signals and affine.issuperset(signals) and graph.is_affine(node) and node.shape[:1] == (BATCH,):
            affine.add(node.name)
    ends = (name for node in graph.nodes if node.name not in affine for name in graph.signals(node) if name in affine)
    return tuple(dict.fromkeys(ends)) or (graph.source,)
