"""Reads how an image or text model wants its inputs: from its library, or as the user states it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image
from pydantic import ValidationError

from whyserve.core import limits
from whyserve.core.card import TextInput
from whyserve.core.errors import InvalidArgument, choices, describe_invalid, quote
from whyserve.core.pictures import ImageInput
from whyserve.models.importers.trace import unsupported

IMAGENET = {"size": 224, "resize": 256, "mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
_STATED = ("size", "resize", "interpolation", "mean", "std", "channels")
_USUAL_TOKENS = 512


@dataclass(frozen=True)
class Tokenizing:
    content: bytes
    spec: TextInput


def bad_preprocessing(problem: str) -> InvalidArgument:
    return InvalidArgument("INVALID_SETTING", f"preprocessing: {problem}", "preprocessing")


def _listed(value: Any) -> list[Any]:
    return np.ravel(value).tolist()


def stated(fields: Mapping[str, Any], shape: tuple[int | None, ...] = (None, None, None)) -> ImageInput:
    """`shape` is what the model or its data says of the channels, height and width."""
    for name in fields.keys() - {*_STATED, "crop_rounds_down"}:
        raise bad_preprocessing(f"{quote(name)} is unknown; {choices(str(name), _STATED)}")
    steps = {name: _listed(value) if name in ("resize", "mean", "std") else value for name, value in fields.items()}
    size = _listed(steps.pop("size", shape[1:]))
    if None in size or len(size) not in (1, 2):
        raise bad_preprocessing('give the model\'s input size, as in {"size": 224} or {"size": [240, 320]}')
    channels = steps.pop("channels", shape[0] or 3)
    steps.setdefault("resize", [size[0], size[-1]])
    try:
        return ImageInput.model_validate(
            {"channels": channels, "height": size[0], "width": size[-1], "preprocessing": steps}
        )
    except ValidationError as error:
        raise bad_preprocessing(describe_invalid(error, _STATED)[1].removeprefix("preprocessing.")) from None


def _probes() -> list[Image.Image]:
    """Busy pictures in several shapes, on which a crop that is one pixel off shows."""
    random = np.random.default_rng(0)
    sizes = (641, 479), (333, 500), (500, 371), (400, 400), (713, 402)
    blotches = (random.integers(0, 256, (height // 8, width // 8, 3), np.uint8) for width, height in sizes)
    return [Image.fromarray(small).resize(size) for small, size in zip(blotches, sizes, strict=True)]


def _checked(fields: Mapping[str, Any], original: Callable[[Image.Image], Any], what: str) -> ImageInput:
    """The form of `fields` that gives what the library's own code gives, to within a level of brightness."""
    pictures = _probes()
    expected = [np.asarray(original(picture), np.float32) for picture in pictures]
    for rounds_down in (False, True):
        spec = stated({**fields, "channels": len(expected[0]), "crop_rounds_down": rounds_down})
        level = np.ptp(spec.normalize(np.array([[[0, 1]]], np.uint8)), axis=2).max()
        ours = [spec.normalize(spec.crop(picture)[0]) for picture in pictures]
        if all(a.shape == b.shape and np.abs(a - b).mean() < level / 2 for a, b in zip(ours, expected, strict=True)):
            return spec
    problem = f"{what} does more than resize, crop the centre and standardise"
    raise unsupported(problem, "state the steps in `preprocessing`, or add the model with preprocessed arrays as data")


def from_transform(transform: Any) -> ImageInput:
    """A torchvision `Compose`, which timm makes too, or the preset that comes with torchvision's weights."""
    fields: dict[str, Any] = {}
    for step in getattr(transform, "transforms", [transform]):
        kind = type(step).__name__
        if kind in ("Resize", "ImageClassification"):
            fields["resize"] = step.size if kind == "Resize" else step.resize_size
            fields["interpolation"] = getattr(step.interpolation, "value", step.interpolation)
        if kind in ("CenterCrop", "ImageClassification"):
            fields["size"] = step.size if kind == "CenterCrop" else step.crop_size
        if kind in ("Normalize", "ImageClassification"):
            fields["mean"], fields["std"] = step.mean, step.std
    if len(_listed(fields.get("resize", ()))) == 2:
        fields.setdefault("size", fields["resize"])
    if "size" not in fields:
        raise bad_preprocessing("the transform gives no fixed size; add Resize((height, width)) or CenterCrop to it")
    return _checked(fields, transform, "the transform")


def from_image_processor(processor: Any) -> ImageInput:
    settings = processor.to_dict()
    size, share = settings.get("size") or {}, settings.get("crop_pct")

    def original(picture: Image.Image) -> np.ndarray:
        return processor(picture, return_tensors="pt")["pixel_values"][0].numpy()

    shape = original(_probes()[0]).shape
    resize = (
        [size["shortest_edge"]]
        if size.get("shortest_edge")
        else [size.get("height", shape[1]), size.get("width", shape[2])]
    )
    if (
        share and (size.get("shortest_edge") or 0) < 384
    ):  # ConvNeXt's and ResNet's, which from that size on squash the picture
        resize = [int(length / share) for length in resize]
    elif share:
        resize = list(shape[1:])
    scale = 255 * settings.get("rescale_factor", 1 / 255) if settings.get("do_rescale", True) else 255
    mean, std = (settings["image_mean"], settings["image_std"]) if settings.get("do_normalize") else (0, 1)
    fields = {
        "size": shape[1:],
        "resize": resize,
        "interpolation": Image.Resampling(int(settings.get("resample", 2))).name.lower(),
        "mean": np.divide(mean, scale),
        "std": np.divide(std, scale),
    }
    return _checked(fields, original, type(processor).__name__)


def from_tokenizer(tokenizer: Any, most: int | None = None) -> Tokenizing:
    """One of transformers', or of the tokenizers package. `most` is what the model's positions allow."""
    backend = getattr(tokenizer, "backend_tokenizer", tokenizer)
    if not hasattr(backend, "to_str"):
        raise unsupported(f"{type(tokenizer).__name__} is written in Python", "use its form with a tokenizer.json")
    fillers = {}
    for name in ("mask", "pad", "unk"):
        spellings = getattr(tokenizer, f"{name}_token", None), f"[{name.upper()}]", f"<{name}>"
        ids = [backend.token_to_id(str(spelling)) for spelling in spellings if spelling]
        if found := [number for number in ids if number is not None]:
            fillers[name] = found[0]
    # transformers writes 10**30 for a length that it does not know.
    known = [length for length in (getattr(tokenizer, "model_max_length", None), most) if length and length < 10**9]
    spec = TextInput(max_tokens=min(*known or [_USUAL_TOKENS], limits.TOKENS), fillers=fillers)
    return Tokenizing(backend.to_str().encode(), spec)
