"""Spectral clusters of some unit vectors, and their t-SNE map.

Both are worked out on a bounded sample, and all other vectors follow their nearest neighbours in it. So time and
memory grow in proportion to the vectors.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh
from sklearn.cluster import KMeans
from sklearn.manifold import TSNE
from sklearn.metrics import pairwise_distances, silhouette_samples
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from whyserve.core.work import Work

LANDMARKS = 2_000
_NEIGHBOURS = 10
_MOST = 12  # clusters that the eigengap may ask for
_GLUE = 0.01  # of a vector's ties go to all others, by distance, so that islands are not all equally far apart
_ISLAND = 0.02  # of its ties leave it, at most
_DISTINCT = 0.3  # a mean silhouette under this shows no structure
_ZERO = 0.01  # eigenvalues this small count as alike


@dataclass(frozen=True)
class Spectrum:
    assignments: np.ndarray
    embedding: np.ndarray
    eigenvalues: np.ndarray
    separations: np.ndarray
    """Each cluster's mean silhouette."""


def _affinities(distances: np.ndarray) -> np.ndarray:
    """Near neighbours, each weighed at the scale of its own surroundings. Equally near ones count alike."""
    count = min(_NEIGHBOURS, len(distances) // 4)
    reach = np.partition(distances, count, axis=1)[:, count] + 1e-3
    near = np.exp(-(distances**2) / np.outer(reach, reach)) * (distances <= reach[:, None])
    far = np.exp(-(distances**2) / (np.mean(distances**2) / 2 + 1e-6))
    ties = near / near.sum(axis=1, keepdims=True) + _GLUE * far / far.sum(axis=1, keepdims=True)
    return ties + ties.T


def _cluster(distances: np.ndarray, count: int | None, seed: int) -> tuple[np.ndarray, np.ndarray]:
    ties, size = _affinities(distances), len(distances)
    scale, most = ties.sum(axis=1) ** -0.5, min(_MOST, size // 4)
    wanted = min(max(most + 1, count or 0), size)
    values, vectors = eigh(np.eye(size) - scale[:, None] * ties * scale, subset_by_index=(0, wanted - 1))
    values = values.clip(0)

    def split(count: int) -> np.ndarray:
        places = vectors[:, :count] / np.linalg.norm(vectors[:, :count], axis=1, keepdims=True).clip(1e-12)
        return np.unique(
            KMeans(min(count, size), n_init=10, random_state=seed).fit_predict(places), return_inverse=True
        )[1]

    if count:
        return split(count), values
    splits = [split(count) for count in range(2, most + 1)]
    fewest = 1 + int((np.diff(values[: most + 1]) / (values[1 : most + 1] + _ZERO)).argmax())
    # The largest gap passes over a small island beside large ones.
    fitting = [labels for count, labels in enumerate(splits, 2) if count == fewest or _are_islands(ties, labels)]
    if fitting:
        return fitting[-1], values
    # The graph is in one piece, but it may still have lobes.
    best = max(splits, key=lambda labels: _silhouettes(distances, labels).mean())
    return best * (_silhouettes(distances, best).mean() >= _DISTINCT), values


def _are_islands(ties: np.ndarray, labels: np.ndarray) -> bool:
    members = np.eye(labels.max() + 1)[labels]
    between = members.T @ ties @ members
    return bool((1 - np.diag(between) / between.sum(axis=1) <= _ISLAND).all())


def _silhouettes(distances: np.ndarray, labels: np.ndarray) -> np.ndarray:
    several = 1 < labels.max() + 1 < len(labels)
    return silhouette_samples(distances, labels, metric="precomputed") if several else np.zeros(len(labels))


def analyse(vectors: np.ndarray, count: int | None, seed: int, work: Work) -> Spectrum:
    """Without a `count` of clusters, the largest gap among the eigenvalues sets it."""
    random = np.random.default_rng(seed)
    sample, seed = np.sort(random.permutation(len(vectors))[:LANDMARKS]), int(random.integers(2**31))
    distances = pairwise_distances(vectors[sample].astype(float))
    labels, eigenvalues = _cluster(distances, count, seed)
    work.check()
    places = np.zeros((len(sample), 2))
    if distances.max() > 1e-6:
        places = TSNE(perplexity=min(30, len(sample) / 4), max_iter=500, random_state=seed).fit_transform(
            vectors[sample]
        )
    work.check()
    assignments, embedding = np.zeros(len(vectors), int), np.zeros((len(vectors), 2), np.float32)
    assignments[sample], embedding[sample] = labels, places
    if len(rest := np.setdiff1d(np.arange(len(vectors)), sample)):
        assignments[rest] = (
            KNeighborsClassifier(3, weights="distance").fit(vectors[sample], labels).predict(vectors[rest])
        )
        for label in np.unique(assignments[rest]).tolist():
            own, others = labels == label, rest[assignments[rest] == label]
            near = KNeighborsRegressor(min(3, int(own.sum())), weights="distance").fit(
                vectors[sample[own]], places[own]
            )
            embedding[others] = near.predict(vectors[others])
    silhouettes = _silhouettes(distances, labels)
    return Spectrum(assignments, embedding, eigenvalues, np.bincount(labels, silhouettes) / np.bincount(labels))
