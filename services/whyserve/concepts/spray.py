"""Spectral relevance analysis: clusters a class's explanations, and ranks those that look suspicious."""

import warnings
from typing import Any

import numpy as np
from google.protobuf import json_format
from scipy import ndimage

from whyserve.attribution.service import answer
from whyserve.concepts import spots
from whyserve.concepts.crops import thumbnail
from whyserve.concepts.data import Data, Study
from whyserve.concepts.sequences import temporal_prototypes
from whyserve.concepts.spectral import Spectrum, analyse
from whyserve.core.concepts import FEWEST_CLUSTERED
from whyserve.core.errors import InvalidArgument
from whyserve.core.methods import choose
from whyserve.core.task import Layout, Task
from whyserve.core.tensors import pack
from whyserve.core.work import Work
from whyserve.v1 import attribution_pb2
from whyserve.v1 import concepts_pb2 as pb

_GRID = 32
_APART = 1.5  # how far a mark moves a map; two that have nothing in common are 1.4 apart
_RARE = 0.1  # of the inputs
_SUSPICIOUS = 0.5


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


def _on_one_feature(values: np.ndarray) -> tuple[float, float]:
    """The share that one feature holds in three of four rows, and how far that is beyond an even share."""
    shares = np.abs(values) / np.abs(values).sum(axis=1, keepdims=True).clip(1e-30)
    focus, even = float(np.quantile(shares, 0.25, axis=0).max()), 1 / values.shape[1]
    return focus, max(focus - even, 0) / (1 - even) if even < 1 else 0.0


def _clusters(maps: np.ndarray, request: pb.FindClustersRequest, work: Work) -> tuple[Spectrum, list[pb.Cluster]]:
    """Each cluster's prototype is a position among the maps."""
    directions, contrast = _directions(maps), spots.contrasts(maps) if maps.ndim == 3 else None
    vectors = directions if contrast is None else np.hstack([directions, np.float32(_APART) * spots.marked(contrast)])
    with warnings.catch_warnings(action="ignore"):  # about equal maps, which are allowed
        found = analyse(vectors, request.clusters or None, request.seed, work)
    clusters = []
    for label, separation in enumerate(found.separations.tolist()):
        own = np.flatnonzero(found.assignments == label)
        centre, size = directions[own].mean(axis=0), len(own)
        focus, shortcut = _on_one_feature(maps[own]) if contrast is None else spots.judge(contrast, own)
        rarity = max(separation, 0) ** 0.5 * np.clip(2 - size / len(maps) / _RARE, 0, 1)
        cluster = pb.Cluster(
            kind="shortcut" if shortcut >= _SUSPICIOUS else "rare" if rarity >= _SUSPICIOUS else "typical",
            shortcut=shortcut,
            rarity=rarity,
            size=size,
            coherence=(size * float(centre @ centre) - 1) / (size - 1) if size > 1 else np.nan,
            focus=focus,
            separation=separation,
            prototype=own[(directions[own] @ centre).argmax()],
        )
        pack(maps[own].mean(axis=0), cluster.mean_map)
        clusters.append(cluster)
    return found, clusters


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
    maps = _maps(study, data, task, members)
    study.begin("clustering", 1)
    found, clusters = _clusters(maps, request, study.work)
    for cluster in clusters:
        cluster.prototype = members[cluster.prototype]
        if card.image:
            cluster.picture = thumbnail(data.picture(cluster.prototype))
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
