"""Spectral relevance analysis: clusters a class's explanations, and ranks those that look suspicious."""

import warnings
from typing import Any

import numpy as np
from google.protobuf import json_format
from PIL import Image
from scipy import ndimage

from whyserve.attribution.service import answer
from whyserve.concepts.crops import as_picture
from whyserve.concepts.data import Data, Study
from whyserve.concepts.sequences import temporal_prototypes
from whyserve.concepts.spectral import analyse
from whyserve.core.concepts import FEWEST_CLUSTERED
from whyserve.core.errors import InvalidArgument
from whyserve.core.methods import choose
from whyserve.core.overlays import as_png
from whyserve.core.task import Layout, Task
from whyserve.core.tensors import pack
from whyserve.v1 import attribution_pb2
from whyserve.v1 import concepts_pb2 as pb

_GRID = 32
_SPOT = 0.2  # of a side
_FEW = 0.05  # of a table's features
_RARE = 0.1  # of the inputs
_SUSPICIOUS = 0.5
_PICTURE_SIDE = 224


def _pooled(maps: np.ndarray, most: int) -> np.ndarray:
    """Sums over a grid of at most so many cells a side. A pixel on a border is shared."""
    for axis in (1, 2):
        if (side := maps.shape[axis]) > most:
            edges = np.linspace(0, side, most + 1)[:, None] - np.arange(side)
            maps = np.moveaxis(np.tensordot(maps, np.diff(edges.clip(0, 1), axis=0), (axis, 1)), -1, axis)
    return maps.astype(np.float32)


def _members(study: Study, data: Data, target: int) -> np.ndarray:
    model = study.model
    labels = [model.decide(model.link.scores(model.run(rows, study.work))) for _, rows in data.batches()]
    return np.flatnonzero(np.concatenate(labels) == target)


def _maps(study: Study, data: Data, task: Task, members: np.ndarray) -> np.ndarray:
    image, plane, found = study.card.image, Layout.of(study.card, task.method).plane(0), []
    for at, rows in data.batches(members):
        records, _ = next(answer(study.model, task, rows, study.work, False))
        failed = InvalidArgument("NON_FINITE_OUTPUT", "the model gives NaN or infinity on or near this input")
        data.refuse(dict.fromkeys(at[~np.isfinite(records[:, plane]).all(axis=1)].tolist(), failed))
        maps = records[:, plane]
        found.append(_pooled(maps.reshape(-1, *image.shape[1:]), _GRID) if image else maps.astype(np.float32))
    return np.concatenate(found)


def _directions(maps: np.ndarray) -> np.ndarray:
    """What is compared: the pattern of a map, whatever its strength, and for images give or take a cell."""
    if maps.ndim == 3:
        maps = _pooled(ndimage.gaussian_filter(maps, 1.0, axes=(1, 2), mode="constant"), _GRID // 2)
    flat = maps.reshape(len(maps), -1)
    return flat / np.linalg.norm(flat, axis=1, keepdims=True).clip(1e-30)


def _focus(maps: np.ndarray) -> float:
    """The most that one spot, or the top few features, holds of the maps on average, beyond an even share."""
    sizes = np.abs(maps)
    shares = (sizes / sizes.sum(axis=tuple(range(1, maps.ndim)), keepdims=True).clip(1e-30)).mean(axis=0)
    if shares.ndim == 2:
        window = np.ceil(_SPOT * np.array(shares.shape)).astype(int)
        held, cells = ndimage.uniform_filter(shares, window, mode="constant").max() * window.prod(), window.prod()
    else:
        cells = np.ceil(_FEW * len(shares)).astype(int)
        held = np.sort(shares)[-cells:].sum()
    even = cells / shares.size
    return float(np.clip((held - even) / (1 - even), 0, 1)) if even < 1 else 0.0


def _describe(maps: np.ndarray, directions: np.ndarray, separation: float, share: float) -> tuple[pb.Cluster, int]:
    """With the position of its most typical member."""
    centre, count = directions.mean(axis=0), len(maps)
    coherence = (count * float(centre @ centre) - 1) / (count - 1) if count > 1 else 0.0
    focus = _focus(maps)
    shortcut = max(coherence, 0) * focus**0.5
    rarity = max(separation, 0) ** 0.5 * min(1, _RARE / share) ** 2 if share < 2 * _RARE else 0.0
    kind = "shortcut" if shortcut >= _SUSPICIOUS else "rare" if rarity >= _SUSPICIOUS else "typical"
    figures = {"shortcut": shortcut, "rarity": rarity, "coherence": coherence, "focus": focus}
    cluster = pb.Cluster(kind=kind, size=count, separation=separation, **figures)
    pack(maps.mean(axis=0), cluster.mean_map)
    return cluster, int((directions @ centre).argmax())


def _suspicion(cluster: pb.Cluster) -> tuple[int, float]:
    scores = {"shortcut": (0, cluster.shortcut), "rare": (1, cluster.rarity)}
    rank, score = scores.get(cluster.kind, (2, cluster.shortcut))
    return rank, -score


def find_clusters(study: Study, data: Data, request: pb.FindClustersRequest, engine: str) -> pb.ClusterReport:
    card, target, output = study.card, request.target_index, study.card.outputs[0]
    method, params = choose(card, request.method, json_format.MessageToDict(request.params), output.name)
    made: dict[str, Any] = {
        "model": card.ref,
        "digest": card.digest,
        "method": method.name,
        "output": output.name,
        "seed": request.seed,
    }
    task = Task(service="attribution", media=bool(card.image), params=params.dump(card), target=target, **made)
    study.begin("finding the class's inputs", 0.25)
    everyone = request.sequences or card.task == "regression"
    members = np.arange(data.count) if everyone else _members(study, data, target)
    if len(members) < (least := max(FEWEST_CLUSTERED, request.clusters)):
        problem = f"{len(members)} of the {data.count:,} inputs are predicted as {card.labels[target]!r}"
        raise InvalidArgument("TOO_FEW_EXAMPLES", f"inputs: clustering needs {least} or more; {problem}", "inputs")
    study.begin(f"explaining them by {method.name}", 0.85)
    directions = _directions(maps := _maps(study, data, task, members))
    study.begin("clustering", 1)
    with warnings.catch_warnings(action="ignore"):  # about equal maps, which are allowed
        found = analyse(directions, request.clusters or None, request.seed, study.work)
    clusters = []
    for label, separation in enumerate(found.separations.tolist()):
        own = np.flatnonzero(found.assignments == label)
        cluster, typical = _describe(maps[own], directions[own], separation, len(own) / len(members))
        cluster.prototype = members[own[typical]]
        if card.image:
            picture = as_picture(data.picture(cluster.prototype))
            picture.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE), Image.Resampling.BICUBIC)
            cluster.picture = as_png(picture)
        clusters.append(cluster)
    order = sorted(range(len(clusters)), key=lambda at: _suspicion(clusters[at]))
    assignments = np.argsort(order)[found.assignments]
    report = pb.ClusterReport(
        provenance=attribution_pb2.Provenance(params=task.params, scale=output.scale, engine_version=engine, **made),
        target=card.labels[target],
        label_type=card.label_type,
        clusters=[clusters[at] for at in order],
        indices=members,
        names=[data.names[at] for at in members] if data.names else [],
        assignments=assignments,
        eigenvalues=found.eigenvalues,
        feature_names=[feature.name for feature in card.features],
        temporal_prototypes=temporal_prototypes(request.sequences, assignments) if request.sequences else [],
    )
    pack(found.embedding, report.embedding)
    return report
