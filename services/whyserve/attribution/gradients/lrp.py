"""Layer-wise relevance propagation on the stored graph, where every add, pool and activation is a node of its own."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from whyserve.attribution.gradients.lrp_rules import RULES, Crossing, Settings, divide
from whyserve.attribution.gradients.signals import Signal, in_one_pass
from whyserve.attribution.gradients.tape import Passage, Shares, Tape
from whyserve.attribution.question import Question
from whyserve.core.params import LrpParams
from whyserve.core.work import Work
from whyserve.models.model import Model
from whyserve.models.networks import operators
from whyserve.models.networks.graph import Graph, Ref
from whyserve.models.networks.layers import Dense
from whyserve.models.networks.rewrites import Weighted
from whyserve.models.networks.survey import gates

_KEEP_SIGN = operators.MAX_POOLS | {"reshape", "flatten.using_ints", "cat", "avg_pool2d", "adaptive_avg_pool2d"}


class Roles:
    """What is known of a graph's nodes before any pass."""

    def __init__(self, graph: Graph) -> None:
        self.gates, self.unsigned, self.first = gates(graph), set[str](), set[str]()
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


def _in_proportion(at: Passage, relevance: Tensor) -> Shares:
    """For sums and means: each term gets its share."""
    ratio, node = divide(relevance, at.result), at.node
    if node.op == "add.Tensor" and node.args["alpha"] == 1 and all(x.shape == at.result.shape for x in at.inputs):
        return [x * ratio for x in at.inputs]
    return [None if slope is None else slope * x for x, slope in zip(at.inputs, at.gradients(ratio), strict=True)]


def _summed_to(relevance: Tensor, value: Tensor) -> Tensor:
    padding = [1] * (relevance.ndim - 1 - value.ndim)
    return relevance.sum_to_size(len(relevance), *padding, *value.shape).reshape(-1, *value.shape)


class Propagation:
    """The rules, applied to a tape. `start` is the relevance at the output, for each row's target."""

    def __init__(self, signal: Signal, params: LrpParams, tape: Tape) -> None:
        self._params, self._tape = params, tape
        self._roles = signal.model.prepared.get("relevance roles", lambda: Roles(tape.graph))
        self._settings = Settings(params.epsilon, params.gamma, *self._bounds(signal))
        self.start = tape.slopes * tape.values[tape.logits]

    def _bounds(self, signal: Signal) -> list[Tensor]:
        image, bounds = signal.model.card.image, []
        for given, level in ((self._params.low, 0), (self._params.high, 255)):
            known = given is None and image is not None and image.preprocessing
            bound = image.normalize(np.full((1, 1, 1), level)) if image and known else np.array([given or 0.0])
            bounds.append(signal.device.tensor(bound))
        return bounds

    def _share(self, at: Passage, relevance: Tensor) -> Shares:
        node, roles, several = at.node, self._roles, sum(at.carries) > 1
        if node.op in operators.MOVES or node.op in operators.PICKS:
            return at.gradients(relevance)
        if isinstance(node, Weighted):
            usual = self._params.dense_rule if isinstance(node.layer, Dense) else self._params.conv_rule
            rule = RULES[str(self._params.first_rule or usual if node.name in roles.first else usual)]
            signed, rectified = node.reads[0] not in roles.unsigned, node.name in roles.rectified
            return [rule(Crossing(node.layer, at.inputs[0], at.result, signed, rectified), relevance, self._settings)]
        sums = node.op in operators.SUMS and (several or not node.op.startswith(("add.", "sub.", "rsub.")))
        if sums or (node.op in operators.PRODUCTS and not node.op.startswith(("mul.", "div.", "neg"))):
            return _in_proportion(at, relevance)
        # An activation, a fixed scale or shift, or a gate: the signal takes all.
        return [
            _summed_to(relevance, value) if on and not (several and name in roles.gates) else None
            for name, value, on in zip(node.reads, at.inputs, at.carries, strict=True)
        ]

    def at(self, node: str) -> Tensor:
        """The relevance that reaches a node from the output."""
        return self._tape.back(self._tape.logits, self.start[None], [node], self._share)[0][0]

    def below(self, node: str, relevances: Tensor) -> Tensor:
        """What reaches the source from each of a batch of relevances at a node."""
        return self._tape.back(node, relevances, [self._tape.graph.source], self._share)[0]


def _attribute(params: LrpParams, signal: Signal) -> None:
    tape = Tape(signal)
    passed = Propagation(signal, params, tape)
    if params.layer and params.channels:
        arrived = passed.at(layer := tape.layers[params.layer])
        relevance = torch.zeros_like(arrived)
        relevance[:, params.channels] = arrived[:, params.channels]
        signal.write(passed.below(layer, relevance[None])[0])
    else:
        relevance = passed.start
        signal.write(passed.at(tape.graph.source))
    signal.question.note_gap(signal.at, relevance.reshape(len(relevance), -1).sum(dim=1).numpy(force=True))


def explain(model: Model, question: Question, params: LrpParams, work: Work) -> None:
    in_one_pass(model, question, partial(_attribute, params), work, memory=2)
