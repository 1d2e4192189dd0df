"""How well a model's concepts match the true parts of scenes that it has not seen."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage

from whyserve.core.work import spans
from whyserve.demo.scenes import MARK, PARTS, Scenes

_BATCH = 100
_SLACK = 2  # pixels; relevance lies on both sides of a part's edge


@dataclass(frozen=True)
class Located:
    scenes: int
    """Those that show the part."""
    located: float
    """The share of them in which the heatmap's highest pixel is on the part."""
    overlap: float
    false_finds: float
    """The share of the other scenes in which it is found."""


@dataclass(frozen=True)
class Match:
    part: str
    share: float
    """Of the concept's heat, the share on that part."""
    chance: float
    """The share of the picture that the part covers."""


def _found(client: Any, model: str, scenes: Scenes, concepts: Sequence[Any]) -> Iterator[dict[str, Any]]:
    for some in spans(len(scenes.pictures), _BATCH):
        for one in client.explain_concepts(model, scenes.pictures[some], concepts=concepts, cache=False):
            yield {concept.id: concept for concept in one.concepts}


def locate(client: Any, model: str, scenes: Scenes, taught: Any) -> Located:
    """`taught` is named as its part."""
    heatmaps = np.array([found[taught.id].heatmap.ravel() for found in _found(client, model, scenes, [taught])])
    masks = scenes.masks(taught.name).reshape(heatmaps.shape)
    shows, regions = masks.any(axis=1), heatmaps > 0
    hits = (masks & regions)[np.arange(len(masks)), heatmaps.argmax(axis=1)]
    overlaps = (masks & regions)[shows].sum(axis=1) / (masks | regions)[shows].sum(axis=1)
    false_finds = np.nan if shows.all() else regions[~shows].any(axis=1).mean()
    return Located(int(shows.sum()), hits[shows].mean(), overlaps.mean(), false_finds)


def match(client: Any, model: str, scenes: Scenes, concepts: Sequence[Any]) -> list[Match]:
    """Each concept's part is the one that holds most heat beyond its area's share. Pixels near a part count too."""
    names = ["background", *PARTS, MARK]
    owners = sum(code * scenes.masks(part) for code, part in enumerate(names) if code)
    heat, area = np.zeros((len(concepts), len(names))), np.zeros(len(names))
    for parts, found in zip(np.asarray(owners), _found(client, model, scenes, concepts), strict=True):
        distances, nearest = ndimage.distance_transform_edt(parts == 0, return_indices=True)
        widened = np.where(distances <= _SLACK, parts[tuple(nearest)], 0).ravel()
        heat += [np.bincount(widened, np.abs(found[one.id].heatmap).ravel(), len(names)) for one in concepts]
        area += np.bincount(widened, minlength=len(names))
    best = 1 + (heat / heat.sum(axis=1, keepdims=True) - area / area.sum())[:, 1:].argmax(axis=1)
    return [Match(names[at], own[at] / own.sum(), area[at] / area.sum()) for at, own in zip(best, heat, strict=True)]
