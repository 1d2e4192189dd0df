"""A remote model of tables."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from whyserve.core import limits
from whyserve.core.open_inference import Tensors
from whyserve.models.graphs import Feed
from whyserve.models.remote.caller import Caller
from whyserve.models.remote.settings import RemoteSettings


def tensors_of(settings: RemoteSettings, feeds: Sequence[Feed], features: np.ndarray) -> Tensors:
    """Without names, a V1 row holds its numbers and texts side by side."""
    tensors = {feed.name: feed.take(features) for feed in feeds}
    for feed in feeds if not settings.is_v2 else ():  # JSON has a null, which a V2 tensor of texts lacks
        if feed.texts:
            tensors[feed.name][np.isnan(features[:, feed.features[0]])] = None
    if settings.layout == "rows" and len(tensors) > 1:
        return {"": np.stack([cells.astype(object) for cells in tensors.values()], axis=1)}
    return tensors


class Remote:
    dtype = np.dtype(float)

    def __init__(self, settings: RemoteSettings, feeds: Sequence[Feed]) -> None:
        self.settings, self._caller, self._feeds = settings, Caller(settings), feeds
        self.breadth = max(1, limits.CHUNK_CELLS // self._caller.rows_at_once)
        """It makes a chunk one round of requests, so that a caller who leaves soon stops them."""

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """Coalitions repeat, most of all among categories, and each distinct one is sent once."""
        rows = np.ascontiguousarray(features)
        _, first, places = np.unique(rows.view(f"V{rows[0].nbytes}").ravel(), return_index=True, return_inverse=True)
        return self._caller(tensors_of(self.settings, self._feeds, rows[first]))[places]

    def describe(self) -> dict[str, Any]:
        return {"settings": self.settings.model_dump(), "feeds": [asdict(feed) for feed in self._feeds]}

    @staticmethod
    def restore(described: dict[str, Any]) -> Remote:
        return Remote(RemoteSettings(**described["settings"]), [Feed(**feed) for feed in described["feeds"]])
