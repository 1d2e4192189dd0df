"""The twin of `input_shift`: its inputs are moved by a constant, which its first step takes away again.

The two models compute the same function of the same cases, so their explanations should be the same.
The shift is about as large as the values, and all that the model knows of its inputs moves with them.
"""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from whyserve.models.model import Model, TableModel
from whyserve.robustness.lab import Lab, Subject
from whyserve.robustness.spaces.tables import Tables
from whyserve.robustness.trials import NotApplicable


class _Wrapped:
    """An encoder with another call."""

    def __init__(self, inner: Any, call: Callable[..., Any]) -> None:
        self.__dict__.update(vars(inner))
        self._call, self.zeros = call, 0  # so that a predictor takes no short cut past the call

    def __call__(self, *arguments: Any) -> Any:
        return self._call(*arguments)


def _networks() -> Any:
    return import_module(f"{__package__}.networks")  # loads torch


def _column_shifts(values: np.ndarray) -> np.ndarray:
    """Powers of two, so that taking them away again rounds nothing that a float32 held. Their signs alternate."""
    sizes = np.sqrt(np.mean(np.nan_to_num(values) ** 2, axis=0))
    return 2 ** np.ceil(np.log2(np.where(sizes > 0, sizes, 1))) * np.resize([1, -1], len(sizes))


def _of_features(model: TableModel) -> Model:
    """A gradient method meets a pipeline's network, and takes its baseline there."""
    encoder = model.predictor.encoder
    shift = _column_shifts(encoder(model.reference.background))
    twin = _networks().undoing(model, shift)
    twin.predictor = replace(twin.predictor, encoder=_Wrapped(encoder, lambda *given: encoder(*given) + shift))
    return twin


def _of_columns(model: TableModel, shift: np.ndarray) -> Model:
    encoder, reference = model.predictor.encoder, model.reference
    undoing: Any = _Wrapped(encoder, lambda rows, *rest: encoder(rows - shift, *rest))
    moved = replace(reference, rows=reference.rows + shift, background=reference.background + shift)
    return model.twin(predictor=replace(model.predictor, encoder=undoing), reference=moved)


def _of_pixels(model: Any, shift: float) -> Model:
    image = model.card.image
    if model.scorer.network:
        twin = _networks().undoing(model, np.full(image.shape, shift))
    else:
        twin = model.twin(scorer=copy.copy(model.scorer))
        twin.scorer.on_arrays = lambda inputs: model.scorer.on_arrays(inputs - np.float32(shift))
    if steps := image.preprocessing:
        mean = tuple((np.array(steps.mean) - shift * np.array(steps.std)).tolist())
        image = image.model_copy(update={"preprocessing": steps.model_copy(update={"mean": mean})})
        twin.card = model.card.model_copy(update={"image": image})
    return twin


def shifted(lab: Lab, gradients: bool) -> Subject:
    """A quick check's twin stays with the model, since the next needs it too."""
    model, space = lab.model, lab.space
    shift: Any = 0.0
    if isinstance(model, TableModel) and isinstance(space, Tables) and gradients:
        build = partial(_of_features, model)
    elif isinstance(model, TableModel) and isinstance(space, Tables):
        shift = model.prepared.get("shift", lambda: _column_shifts(space.examples) * space.numeric)
        if not shift.any():
            raise NotApplicable("no column holds numbers to shift")
        build = partial(_of_columns, model, shift)
    elif model.card.image:
        shift = model.prepared.get("shift", lambda: float(_column_shifts(space.examples.reshape(-1, 1))[0]))
        build = partial(_of_pixels, model, shift)
    elif gradients:
        build = partial(_networks().with_shifted_embeddings, model)
    else:
        raise NotApplicable("this method sees only words, which cannot be shifted")
    key, name = ("shifted", build.func), f"{model.card.ref} with shifted inputs"
    twin = partial(model.prepared.get, key, build, keep=not lab.under_test)
    return lab.shared.get(key, lambda: Subject(name, twin, lambda rows: rows + shift))
