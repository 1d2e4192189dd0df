"""The versions that a process keeps in memory."""

from cachetools import LRUCache

from whyserve.core import limits
from whyserve.core.errors import Unavailable
from whyserve.models.model import Model, TableModel
from whyserve.models.once import Once
from whyserve.models.repository import Repository


class LoadedModels:
    """The most recently used versions. An unknown or damaged one evicts nothing."""

    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self._tables = Once(LRUCache(limits.MODELS_PER_REPLICA))
        self._media = Once(LRUCache(limits.MEDIA_MODELS_PER_REPLICA))

    def get(self, ref: str, digest: str, media: bool = False) -> Model:
        def load() -> Model:
            version = self.repository.open(ref)
            if version.card.digest != digest:
                raise Unavailable("MODEL_REPLACED", f"{ref} was replaced during the call; try again")
            if version.card.modality == "facts":
                from whyserve.models.program_model import ProgramModel  # loads the parser

                return ProgramModel(version)
            if not media:
                return TableModel(version)
            from whyserve.models.media_model import MediaModel  # loads torch

            return MediaModel(version)

        model = (self._media if media else self._tables).get((ref, digest), load)
        model.require_unchanged()
        return model
