"""A remote model of images or texts."""

from collections.abc import Iterator, Sequence

import numpy as np
from tokenizers import Tokenizer

from whyserve.core.media import picture_bytes
from whyserve.core.open_inference import DTYPES, Tensors
from whyserve.core.pictures import ImageInput
from whyserve.models.networks.devices import Device
from whyserve.models.remote.caller import Caller
from whyserve.models.remote.settings import RemoteSettings, Slot
from whyserve.models.scorers import ArrayScorer

_TILE_CELLS = 2**24


class RemoteScorer(ArrayScorer):
    """It has threads of its own to wait on, so that a slow server holds up no other model."""

    def __init__(
        self, settings: RemoteSettings, image: ImageInput | None, tokenizer: bytes = b"", pad: int = 0
    ) -> None:
        slots: Sequence[Slot] = settings.slots
        inputs = {slot.name: DTYPES[slot.datatype] for slot in slots}
        super().__init__(image.shape if image else None, Device("cpu"), inputs, slots[0].axes, pad)
        self.caller, self._image, self._layout = Caller(settings), image, settings.layout
        self._tokenizer = Tokenizer.from_buffer(tokenizer) if tokenizer else None

    def batches(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        if self._layout != "strings":
            return super().batches(rows)
        return iter([(np.arange(len(rows)), rows[:, : rows.shape[1] // 2].astype(np.int64))])

    def tensors(self, batch: np.ndarray) -> Tensors:
        items: list[bytes] | list[str]
        if self._layout == "files" and self._image:
            items = [picture_bytes(np.rint(255 * self._image.colours(one)).astype(np.uint8)) for one in batch]
        elif self._layout == "strings" and self._tokenizer:
            items = self._tokenizer.decode_batch([ids[ids >= 0].tolist() for ids in batch])
        else:
            return super().tensors(batch)
        return {next(iter(self._inputs)): np.array(items, object).reshape(-1, *[1] * (len(self._axes) - 1))}

    def on_arrays(self, inputs: np.ndarray) -> np.ndarray:
        return self.caller(self.tensors(inputs))

    def cells(self, length: int = 1) -> int:
        return max(_TILE_CELLS // self.caller.rows_at_once, 4 * int(np.prod(self.shape or length)))
