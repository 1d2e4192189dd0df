"""Layer-wise relevance propagation on the stored graph, where every add, pool and activation is a node of its own.

Relevance travels as the gradient of a pass in which each node has a backward rule for it.
"""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from whyserve.attribution.gradients.lrp_rules import RULES, Crossing, Settings, divide
from whyserve.attribution.gradients.signals import Signal, in_one_pass
from whyserve.attribution.question import Question
from whyserve.core.params import LrpParams
from whyserve.core.work import Work
from whyserve.models.model import Model
from whyserve.models.networks import operators
from whyserve.models.networks.backward import is_traced, plain, pull_back, ruled
from whyserve.models.networks.graph import Graph, Node, Ref
from whyserve.models.networks.layers import Dense
from whyserve.models.networks.rewrites import Weighted
from whyserve.models.networks.survey import gates, squash

_KEEP_SIGN = operators.MAX_POOLS | {"reshape", "flatten.using_ints", "cat", "avg_pool2d", "adaptive_avg_pool2d"}


class Roles:
    """What is known of a graph's nodes before any pass."""

    def __init__(self, graph: Graph) -> None:
        self.gates, self.unsigned, self.first = gates(graph), set[str](), set[str]()
        last = squash(graph)
        self.logits = last.reads[0] if last else graph.output
        early = {graph.source}
        for node in graph.nodes:
            signals = graph.signals(node)
            parts = node.args.get("tensors", [node.args.get("self")])
            if node.rectifies or (
                node.op in _KEEP_SIGN and all(isinstance(part, Ref) and part.name in self.unsigned for part in parts)
            ):
                self.unsigned.add(node.name)
            if signals and early.issuperset(signals):
                (self.first if isinstance(node, Weighted) else early).add(node.name)
        self.rectified = (
            {node.name for node in graph.nodes}
            - {name for node in graph.nodes if not node.rectifies for name in node.reads}
            - {graph.output}
        )
        self.names = {name: node.name for node in graph.nodes for name in (node.name, *getattr(node, "absorbed", ()))}
        """The node that stands for each stored one, now that batch norm is folded away."""


def _in_proportion(node: Node, values: list[Any], traced: list[bool], result: Tensor, relevance: Tensor) -> list[Any]:
    """For sums and means: each term gets its share."""
    ratio = divide(relevance, result)
    if node.op == "add.Tensor" and node.args["alpha"] == 1 and all(value.shape == result.shape for value in values):
        return [value * ratio for value in values]
    slopes = pull_back(node, values, traced, ratio)
    return [None if slope is None else value * slope for value, slope in zip(values, slopes, strict=True)]


class Propagation:
    """One forward pass, which `back` follows in reverse."""

    def __init__(self, signal: Signal, params: LrpParams, keep: tuple[str, ...] = ()) -> None:
        """`keep` names layers of the model, which `layers` then holds."""
        program, self._params = signal.network.folded(), params
        self._roles = roles = signal.model.prepared.get("relevance roles", lambda: Roles(program.graph))
        self.source = signal.source().requires_grad_()
        self._settings = Settings(params.epsilon, params.gamma, *self._bounds(signal))
        kept = [roles.names[program.graph.layers[name]] for name in keep]
        wanted = program.graph.output, roles.logits, *kept
        native, logits, *layers = program.values(signal.feed(self.source), wanted, self._step)
        self.native, self.logits = native.reshape(len(native), -1), logits.reshape(len(logits), -1)
        self.layers = dict(zip(keep, layers, strict=True))

    def _bounds(self, signal: Signal) -> list[Tensor]:
        image, bounds = signal.model.card.image, []
        for given, level in ((self._params.low, 0), (self._params.high, 255)):
            known = given is None and image is not None and image.preprocessing
            bound = image.normalize(np.full((1, 1, 1), level)) if image and known else np.array([given or 0.0])
            bounds.append(signal.device.tensor(bound))
        return bounds

    def _step(self, node: Node, inputs: list[Any]) -> Any:
        traced = list(map(is_traced, inputs))
        if not any(traced) or node.op in operators.MOVES or node.op in operators.PICKS or node.op in operators.FILLS:
            return node(*inputs)
        values = plain(inputs)
        result = node.layer(values[0], exact=True) if isinstance(node, Weighted) else node(*values)
        if isinstance(node, Weighted):
            usual = self._params.dense_rule if isinstance(node.layer, Dense) else self._params.conv_rule
            rule = RULES[str(self._params.first_rule or usual if node.name in self._roles.first else usual)]
            crossing = Crossing(
                node.layer,
                values[0],
                result,
                node.reads[0] not in self._roles.unsigned,
                node.name in self._roles.rectified,
            )
            settings = self._settings
            return ruled(result, inputs, lambda relevance: [rule(crossing, relevance, settings)])
        sums = node.op in operators.SUMS and (sum(traced) > 1 or not node.op.startswith(("add.", "sub.", "rsub.")))
        if sums or (node.op in operators.PRODUCTS and not node.op.startswith(("mul.", "div.", "neg"))):
            return ruled(result, inputs, partial(_in_proportion, node, values, traced, result))
        # An activation, a fixed scale or shift, or a gate: the signal takes all.
        gated = sum(traced) > 1
        takers = [on and not (gated and name in self._roles.gates) for name, on in zip(node.reads, traced, strict=True)]
        shapes = [value.shape if takes else None for value, takes in zip(values, takers, strict=True)]
        return ruled(result, inputs, lambda r: [None if shape is None else r.sum_to_size(shape) for shape in shapes])

    @staticmethod
    def back(start: Tensor, relevance: Tensor, end: Tensor) -> Tensor:
        """The relevance that reaches `end` from `start`. A shortcut past `start` carries none."""
        (found,) = torch.autograd.grad(start, end, relevance, retain_graph=True, materialize_grads=True)
        return found


def _attribute(params: LrpParams, signal: Signal) -> None:
    passed = Propagation(signal, params, (params.layer,) if params.layer else ())
    signal.observe(passed.native)
    start, relevance = passed.logits, signal.slopes(passed.native) * passed.logits.detach()
    if params.layer and params.channels:
        layer = passed.layers[params.layer]
        arrived = passed.back(start, relevance, layer)
        start, relevance = layer, torch.zeros_like(arrived)
        relevance[:, params.channels] = arrived[:, params.channels]
    signal.write(passed.back(start, relevance, passed.source))
    signal.question.note_gap(signal.at, relevance.flatten(1).sum(dim=1).numpy(force=True))


def explain(model: Model, question: Question, params: LrpParams, work: Work) -> None:
    in_one_pass(model, question, partial(_attribute, params), work, memory=2)
