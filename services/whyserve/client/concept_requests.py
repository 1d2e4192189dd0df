"""Python arguments as the concept service's requests."""

import io
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from whyserve.client.requests import CardSource, fill, job_key, modality_of, pack_inputs, several, take_target, whole
from whyserve.core import limits
from whyserve.core.errors import InvalidArgument, listing
from whyserve.core.media import as_array, list_pictures, pack_images, picture_bytes
from whyserve.v1 import concepts_pb2 as pb

_TOO_LARGE = "take a sample, or add them to the model as its reference data"


def references(concepts: Any) -> list[str]:
    """Ids and names, from those or from concepts themselves."""
    return [str(getattr(concept, "id", concept)) for concept in several(concepts)]


def _paths(pictures: Any) -> list[Path]:
    """Empty unless all are files."""
    named = isinstance(pictures, list) and all(isinstance(one, str | os.PathLike) for one in pictures)
    return list(map(Path, pictures)) if named else []


def _give_pictures(pictures: Any, examples: pb.Examples, field: str = "inputs") -> list[Path]:
    if pictures is None:
        return []
    pictures = list_pictures(pictures, field)
    try:
        pack_images(pictures, examples.inputs.images, field, _TOO_LARGE)
    except OSError as error:  # a Pillow image that is cut short
        raise InvalidArgument("MALFORMED_INPUTS", f"{field}: {error}", field) from None
    examples.names.extend(os.fsencode(path).decode(errors="replace") for path in _paths(pictures))
    return _paths(pictures)


def explain_request(model: object, inputs: Any, options: Mapping[str, Any]) -> pb.ExplainConceptsRequest:
    params = dict(options)
    top = params.pop("top", None)
    request = pb.ExplainConceptsRequest(
        model=str(model),
        layer=str(params.pop("layer", None) or ""),
        top=None if top is None else whole("top", top, 31),
        concepts=references(params.pop("concepts", None)),
        skip_cache=not params.pop("cache", True),
        skip_heatmaps=not params.pop("heatmaps", True),
    )
    take_target(params, request)
    fill(request.params, params, "params")
    pack_inputs(inputs, request.inputs, None)
    return request


def discover_request(model: object, inputs: Any, options: Mapping[str, Any]) -> pb.DiscoverConceptsRequest:
    settings = dict(options)
    layer = str(settings.pop("layer") or "")
    request = pb.DiscoverConceptsRequest(model=str(model), layer=layer, idempotency_key=job_key(settings))
    fill(request.settings, settings, "settings")
    _give_pictures(inputs, request.data)
    return request


def _mask_bytes(mask: Any) -> bytes:
    from PIL import Image

    mask = as_array(mask)
    if isinstance(mask, np.ndarray) and mask.dtype.kind in "biuf" and mask.squeeze().ndim == 2:
        mask = Image.fromarray(mask.squeeze() > mask.max() / 2)
    if not isinstance(mask, Image.Image):
        return picture_bytes(mask, "masks")
    mask.save(file := io.BytesIO(), "PNG", exif=mask.getexif())
    return file.getvalue()


def _masks_for(pictures: Sequence[Path], masks: Any) -> list[Any]:
    """In a folder they are found by their pictures' names. Else they come in their pictures' order."""
    if not isinstance(masks, str | os.PathLike):
        return list(as_array(masks))
    files = _paths(list_pictures(masks, "masks"))
    if not pictures or not Path(masks).is_dir():
        return files
    paired = []
    for picture in pictures:
        found = [file for file in files if re.fullmatch(rf"{re.escape(picture.stem)}([-_. ]mask)?", file.stem, re.I)]
        found = [file for file in found if len(found) == 1 or file.parent.name == picture.parent.name]
        if len(found) != 1:
            problem = f"{masks} needs one mask named as {picture}; its files are {listing(file.name for file in files)}"
            raise InvalidArgument("MALFORMED_INPUTS", f"masks: {problem}", "masks")
        paired += found
    return paired


def teach_request(model: object, name: str, examples: Any, options: Mapping[str, Any]) -> pb.TeachConceptRequest:
    left = dict(options)
    request = pb.TeachConceptRequest(
        model=str(model),
        name=str(name or ""),
        layer=str(left.pop("layer", None) or ""),
        classes=map(str, several(left.pop("classes", None))),
        seed=whole("seed", left.pop("seed", 0), 64),
        idempotency_key=job_key(left),
    )
    masks, counterexamples = left.pop("masks"), left.pop("counterexamples", None)
    if left:
        raise InvalidArgument("UNKNOWN_PARAMETER", f"teach_concept takes no {listing(left)}")
    pictures = _give_pictures(examples, request.examples, "examples")
    limits.require_at_most(len(pictures), limits.TEACHING_EXAMPLES, "pictures", "give fewer", "examples")
    _give_pictures(counterexamples, request.counterexamples, "counterexamples")
    if masks is not None:
        request.masks.extend(map(_mask_bytes, _masks_for(pictures, masks)))
    return request


def ablate_request(model: object, inputs: Any, options: Mapping[str, Any]) -> pb.AblateConceptsRequest:
    settings = dict(options)
    request = pb.AblateConceptsRequest(
        model=str(model),
        concepts=references(settings.pop("concepts")),
        layer=str(settings.pop("layer", None) or ""),
        seed=whole("seed", settings.pop("seed", 0), 64),
        idempotency_key=job_key(settings),
    )
    _give_pictures(inputs, request.data)
    labels, folders = settings.pop("labels", None), [Path(name).parent.name for name in request.data.names]
    take_target(settings, request)
    request.labels_guessed = labels is None
    request.labels.extend(folders if labels is None else map(str, several(as_array(labels))))
    fill(request.settings, settings, "settings")
    return request


def _as_counted(path: Path) -> list[tuple[int, str]]:
    """So that frame2 comes before frame10."""
    return [(int(digits or -1), rest) for digits, rest in re.findall(r"([0-9]*)([^0-9]*)", str(path))]


def give_examples(inputs: Any, sequences: Any, card: CardSource, examples: pb.Examples) -> list[str]:
    """Any kind of inputs, or None. It gives the id of each one's sequence; with True, that is its folder."""
    if sequences is True:
        frames = _paths(list_pictures(inputs)) if inputs is not None and card().image else []
        if not frames:
            message = "sequences: only picture files have folders to tell their sequences; give an id for each input"
            raise InvalidArgument("MALFORMED_INPUTS", message, "sequences")
        _give_pictures(sorted(frames, key=_as_counted), examples)
        return [str(Path(name).parent) for name in examples.names]
    if inputs is not None and modality_of(as_array(inputs), card) == "image":
        _give_pictures(inputs, examples)
    elif inputs is not None:
        pack_inputs(inputs, examples.inputs, card)
    return list(map(str, () if sequences is False else several(as_array(sequences))))


def cluster_request(model: object, inputs: Any, card: CardSource, options: Mapping[str, Any]) -> pb.FindClustersRequest:
    params = dict(options)
    count, sequences = params.pop("clusters", None), params.pop("sequences", None)
    request = pb.FindClustersRequest(
        model=str(model),
        method=str(params.pop("method", None) or ""),
        clusters=None if count is None else whole("clusters", count, 31),
        seed=whole("seed", params.pop("seed", 0), 64),
        idempotency_key=job_key(params),
    )
    take_target(params, request)
    fill(request.params, params, "params")
    request.sequences.extend(give_examples(inputs, sequences, card, request.data))
    return request
