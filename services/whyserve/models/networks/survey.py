"""What a graph allows: its layers, and what stands in the way of each gradient method."""

from whyserve.core.card import Layer
from whyserve.core.methods import GRADIENT_METHODS
from whyserve.models.manifest import NetworkFacts
from whyserve.models.networks import operators
from whyserve.models.networks.graph import INPUT, Graph, Node

_RESHAPES = ("reshape", "flatten.using_ints", "squeeze", "squeeze.dim", "squeeze.dims", "unsqueeze", "_to_copy")


def squash(graph: Graph) -> Node | None:
    """The softmax or sigmoid that a network ends in, if it does."""
    nodes = {node.name: node for node in graph.nodes}
    node = graph.nodes[-1]
    while node.op in _RESHAPES and node.reads[0] in nodes:
        node = nodes[node.reads[0]]
    return node if node.op in operators.SOFTMAXES or node.op == "sigmoid" else None


def gates(graph: Graph) -> frozenset[str]:
    """The nodes that hold a sigmoid's values, by which another signal may be scaled."""
    found: set[str] = set()
    for node in graph.nodes:
        signals = graph.signals(node)
        if node.op in operators.GATES or (node.op in operators.MOVES and signals and found.issuperset(signals)):
            found.add(node.name)
    return frozenset(found)


def bottlenecks(graph: Graph) -> set[str]:
    """The nodes that the whole signal passes through, right before it is mixed again."""
    last_reads = {name: at for at, node in enumerate(graph.nodes) for name in graph.signals(node)}
    mixed = {name for node in graph.nodes if node.op == "convolution" for name in graph.signals(node)}
    found, reach = set(), last_reads.get(graph.source, 0)
    for at, node in enumerate(graph.nodes):
        if node.name in mixed and reach <= at:
            found.add(node.name)
        reach = max(reach, last_reads.get(node.name, 0))
    return found


def _without_lrp_rule(graph: Graph) -> Node | None:
    last, gating = squash(graph), gates(graph)
    for node in graph.nodes:
        signals = graph.signals(node)
        gated = node.op == "mul.Tensor" and len(gating.intersection(signals)) == 1
        known = graph.is_affine(node) or node.op in operators.PICKS or node.op in operators.ACTIVATIONS or gated
        if signals and not known and node is not last:
            return node
    return None


def _obstacles(graph: Graph, text: bool) -> dict[str, str]:
    carriers = [node for node in graph.nodes if graph.signals(node)]
    if text and graph.source == INPUT:
        return dict.fromkeys(GRADIENT_METHODS, "it has no embedding table to take gradients at")
    for node in carriers:
        if node.op == "_to_copy" and node.args["dtype"] is not None and not node.args["dtype"].is_floating_point:
            return dict.fromkeys(GRADIENT_METHODS, "it turns an input into a whole number, which has no gradient")
    found = {}
    activations = [node for node in carriers if node.op in operators.ACTIVATIONS - operators.GATES]
    if 3 * sum(node.rectifies for node in activations) < max(len(activations), 1):
        found["guided_backprop"] = "it has few ReLUs or none, so the result would be the plain gradient"
    if jump := next((node for node in carriers if node.op in operators.JUMPS), None):
        found["deeplift"] = f"DeepLIFT has no rule for {jump}"
    if unruled := _without_lrp_rule(graph):
        found["lrp"] = f"LRP has no rule for {unruled}"
    if not graph.layers:
        found["gradcam"] = "it has no convolutional layer over an image"
    return found


def _last_maps(graph: Graph) -> str:
    """The last layer that is no pooling, by its shortest name. None if attention follows: then the maps are early."""
    nodes = {node.name: node for node in graph.nodes}
    names = [name for name, end in graph.layers.items() if "pool" not in nodes[end].op]
    if not names:
        return ""
    after = list(nodes.values())[list(nodes).index(graph.layers[names[-1]]) + 1 :]
    mixes = ("scaled_dot_product_attention", "matmul", "bmm")
    return "" if any(node.op in mixes for node in after) else names[-1]


def survey(graph: Graph, text: bool) -> NetworkFacts:
    shapes = {node.name: node.shape for node in graph.nodes}
    layers = [Layer.model_validate({"name": name, "shape": shapes[end][1:]}) for name, end in graph.layers.items()]
    return NetworkFacts(layers=tuple(layers), default_layer=_last_maps(graph), obstacles=_obstacles(graph, text))
