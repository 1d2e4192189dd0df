"""A request's inputs as rows of numbers. It needs no weights, so the gateway can use it."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from cachetools import LRUCache

from whyserve.core import limits
from whyserve.core.card import ModelCard
from whyserve.core.decoding import RowErrors, no_inputs
from whyserve.core.errors import InvalidArgument
from whyserve.core.pictures import Frame, ImageInput, open_picture
from whyserve.core.tensors import unpack
from whyserve.core.work import Work
from whyserve.models.once import Once
from whyserve.models.repository import Version
from whyserve.models.words import TOKENIZER, Splitter
from whyserve.v1 import common_pb2 as pb

_KINDS = {"table": "table", "image": "images", "text": "texts"}
_LARGEST = 1e15  # a network might overflow on more, and a fused ReLU would hide that
_AXES = "images", "channels", "height", "width"
_splitters = Once(LRUCache(limits.MODELS_PER_REPLICA))
# Decoding a photo would otherwise be nearly all the cost of a cached answer.
_crops = Once(LRUCache(64 * 2**20, lambda crop: crop[0].nbytes + 1000))


@dataclass(frozen=True)
class Decoded:
    rows: np.ndarray
    errors: RowErrors
    places: Sequence[Any] = ()
    """What ties each result to its input: an image's `Frame` or a text's `Words`. None where it failed."""


def splitter_of(version: Version) -> Splitter:
    text = version.card.text
    assert text is not None
    return _splitters.get(version.card.digest, lambda: Splitter(version.read(TOKENIZER), text.max_tokens))


def decode(version: Version, inputs: pb.Inputs, answer_width: int, work: Work, field: str = "inputs") -> Decoded:
    """`answer_width` is how many numbers each input will get back, which bounds the batch too."""
    card, kind = version.card, inputs.WhichOneof("kind")
    if card.modality == "facts":
        message = f"model: {card.ref} is a logic program, which only predicts and proves"
        raise InvalidArgument("UNSUPPORTED_METHOD", message, "model")
    if kind is None:
        raise no_inputs()
    if kind != _KINDS[card.modality]:
        message = f"{field}: {card.ref} takes {_KINDS[card.modality]}; got {kind}".replace(" table", " a table")
        raise InvalidArgument("MALFORMED_INPUTS", message, field)
    if card.image and inputs.images.HasField("preprocessed"):
        return _arrays(card, card.image, inputs.images, answer_width)
    if image := card.image:
        image.require_preprocessing()

        def read_picture(content: bytes, row: np.ndarray) -> Frame:
            key = image, hashlib.sha256(content).digest()
            pixels, frame = _crops.get(key, lambda: image.crop(open_picture(content)))
            row[:] = image.normalize(pixels).ravel()
            return frame

        return _one_by_one(card, inputs.images.files, read_picture, answer_width, work)
    if card.text:
        return _one_by_one(card, inputs.texts.texts, splitter_of(version).split, answer_width, work)
    return Decoded(*card.decoder.decode(inputs.table))


def _require_room(card: ModelCard, count: int, answer_width: int) -> None:
    if not count:
        raise no_inputs()
    most = (limits.IMAGE_CELLS if card.image else limits.CELLS) // max(card.row_width, answer_width)
    limits.require_at_most(count, min(most, limits.ROWS), f"{card.modality}s in this call", "split the batch")


def _one_by_one(
    card: ModelCard, items: Sequence[Any], read: Callable[[Any, np.ndarray], Any], answer_width: int, work: Work
) -> Decoded:
    _require_room(card, len(items), answer_width)
    rows, places = np.zeros((len(items), card.row_width), np.float32), [None] * len(items)
    errors: RowErrors = {}

    def step(at: int) -> None:
        try:
            places[at] = read(items[at], rows[at])
        except InvalidArgument as error:
            errors[at] = error.with_traceback(None)

    work.each(step, range(len(items)))
    return Decoded(rows, errors, places)


def _arrays(card: ModelCard, image: ImageInput, images: pb.Images, answer_width: int) -> Decoded:
    field = "inputs.images.preprocessed"
    array = unpack(images.preprocessed, _AXES, field)
    if images.files:
        raise InvalidArgument("MALFORMED_INPUTS", "inputs.images: set files or preprocessed, not both", "inputs.images")
    if array.shape[1:] != image.shape:
        message = (
            f"inputs: a float array counts as preprocessed, and {card.ref} takes {list(image.shape)} "
            f"(channels, height, width); got {list(array.shape[1:])}. Send a picture as a file or as uint8"
        )
        raise InvalidArgument("MALFORMED_INPUTS", message, field)
    _require_room(card, len(array), answer_width)
    rows = array.reshape(len(array), -1).astype(np.float32, copy=False)
    bad = InvalidArgument("NOT_A_NUMBER", f"the image holds NaN, or a value beyond ±{_LARGEST:.0e}", "inputs")
    errors: RowErrors = dict.fromkeys(
        np.flatnonzero(~((rows.min(axis=1) >= -_LARGEST) & (rows.max(axis=1) <= _LARGEST))).tolist(), bad
    )
    return Decoded(rows, errors, [None if at in errors else image.whole for at in range(len(rows))])
