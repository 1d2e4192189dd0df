"""How much of a class's evidence each layer shows: the sum of its Grad-CAM map.

That sum is in the output's unit whatever the layer's size and scale, so layers can be compared.
"""

import numpy as np
import torch

from whyserve.attribution.gradients.gradcam import class_maps
from whyserve.attribution.gradients.signals import Signal, in_one_pass
from whyserve.attribution.question import Question
from whyserve.core.params import Params
from whyserve.core.work import Work
from whyserve.models.model import Model


def explain(model: Model, question: Question, params: Params, work: Work) -> None:
    """Of several names for one result, all but the last get -1."""
    nodes = model.network()[0].graph.layers
    last_names = {nodes[layer.name]: (at, layer.name) for at, layer in enumerate(model.card.layers)}
    places, names = zip(*last_names.values(), strict=True)
    question.values[:] = -1

    def step(signal: Signal) -> None:
        sums = [small.relu().sum(dim=(1, 2, 3)) for small in class_maps(signal, list(names))]
        question.values[np.ix_(signal.at, places)] = torch.stack(sums, dim=1).numpy(force=True)

    in_one_pass(model, question, step, work, memory=6)
