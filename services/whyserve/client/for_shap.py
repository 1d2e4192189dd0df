"""Explanations as the shap package's plots take them."""

from itertools import pairwise
from typing import Any

import numpy as np
import shap

from whyserve.client.explanations import Explanations
from whyserve.core.pictures import ImageInput


def _of_images(batch: Explanations, image: ImageInput) -> Any:
    """shap sums the channels and draws a map over the whole of its picture, so it gets what the model saw."""
    if batch._inputs.images.files:
        pictures = np.array([image.crop(one.picture())[0] for one in batch]).transpose(0, 2, 3, 1) / 255
    else:
        pictures = np.array([one.picture() for one in batch]) / 255
    values = np.broadcast_to(batch.values[..., None] / pictures.shape[3], pictures.shape)
    return shap.Explanation(values, batch.base_values, pictures)


def _of_texts(batch: Explanations) -> Any:
    """Each word brings the spaces after it."""
    values, pieces = np.empty((2, len(batch)), object)
    for at, (text, spans) in enumerate(zip(batch._inputs.texts.texts, batch.offsets, strict=True)):
        cuts = [0, *(start for start, _ in spans[1:]), len(text)]
        values[at], pieces[at] = batch.values[at], np.array([text[a:b] for a, b in pairwise(cuts)], object)
    return shap.Explanation(values, batch.base_values, pieces)


def _of_rows(batch: Explanations) -> Any:
    features = batch.card.features
    data = batch._rows[:, [feature.columns[0] for feature in features]]
    data[:, [len(feature.columns) > 1 for feature in features]] = np.nan
    shown = data.astype(object)
    for index, feature in enumerate(features):
        if len(feature.columns) > 1 or batch.card.columns[feature.columns[0]].kind in ("boolean", "text"):
            shown[:, index] = [
                None if at in batch.errors else batch[at].account.cells(feature) for at in range(len(batch))
            ]
    return shap.Explanation(batch.values, batch.base_values, data, shown, feature_names=batch.feature_names)


def convert(batch: Explanations) -> Any:
    if batch.card.image:
        return _of_images(batch, batch.card.image)
    return _of_texts(batch) if batch.card.text else _of_rows(batch)
