"""A model of images or texts that stays on its server."""

from typing import Any

import numpy as np
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from whyserve.core.card import TextInput
from whyserve.core.open_inference import Tensors
from whyserve.core.pictures import ImageInput
from whyserve.models.importers.media_examples import Texts, holds_images
from whyserve.models.importers.preprocessing import Tokenizing, bad_preprocessing
from whyserve.models.importers.remote_models import negotiate, read_answers
from whyserve.models.importers.trace import Hints
from whyserve.models.remote.scorer import RemoteScorer
from whyserve.models.remote.settings import Layout, RemoteSettings, Slot

_PICTURES, _TEXTS = 16, 128  # in a request
_TOKENS = 1024
_NOTHING = "\ue000(nothing)"  # the token 0, which engines put for an absent word, and decoding drops


def input_axes(settings: RemoteSettings) -> list[int | None]:
    return next((slot.axes for slot in settings.slots[:1] if slot.datatype != "BYTES"), [])


def own_steps(settings: RemoteSettings, data: Any, label_column: str | None) -> Tokenizing | None:
    """For a server that takes strings, a tokenizer that loses nothing, and in which the data's words are tokens."""
    if holds_images(data) or settings.layout == "files" or len(input_axes(settings)) == 4:
        return None
    if input_axes(settings) or settings.layout == "tensors":
        raise bad_preprocessing('a server that takes token ids needs its tokenizer, as "hf:ID"')
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(special_tokens=[_NOTHING], initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator(Texts(data, label_column).items, trainer)
    return Tokenizing(tokenizer.to_str().encode(), TextInput(max_tokens=_TOKENS))


def connect(
    given: RemoteSettings,
    image: ImageInput | None,
    tokenizer: bytes,
    pad: int,
    takes_tokens: bool,
    sample: np.ndarray,
    hints: Hints,
) -> tuple[RemoteScorer, list[Any]]:
    """The scorer, and the classes if the server names them. `sample` holds decoded inputs."""
    layouts: list[Layout] = ["files", "tensors"] if image else ["tensors" if takes_tokens else "strings"]
    if image and (given.slots or not image.preprocessing):
        layouts = ["tensors" if input_axes(given) or not image.preprocessing else "files"]

    def filled(settings: RemoteSettings) -> RemoteSettings:
        if settings.layout != "tensors":
            slots = [Slot(name=settings.input or "input-0", datatype="BYTES", shape=(-1,))]
        elif image:
            slots = [Slot(name=settings.input or "input-0", datatype="FP32", shape=(-1, *image.shape))]
        else:
            slots = [Slot(name=name, datatype="INT64", shape=(-1, -1)) for name in ("input_ids", "attention_mask")]
        return settings.model_copy(update={"slots": settings.slots or tuple(slots)})

    def tensors(settings: RemoteSettings, rows: np.ndarray) -> Tensors:
        scorer = RemoteScorer(filled(settings), image, tokenizer, pad)
        return scorer.tensors(max((batch for _, batch in scorer.batches(rows)), key=len))

    most = _PICTURES if image else _TEXTS
    settings = negotiate(given, layouts, most, lambda trying, count: tensors(trying, sample[:1].repeat(count, axis=0)))
    settings, classes = read_answers(settings, tensors(settings, sample), hints)
    return RemoteScorer(filled(settings), image, tokenizer, pad), classes
