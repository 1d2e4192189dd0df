"""From a user's image or text model to the files and the manifest of a version."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import safetensors.numpy

from whyserve.core.errors import FailedPrecondition, WhyserveError, quote
from whyserve.core.pictures import ImageInput
from whyserve.core.work import Work, spans
from whyserve.models.importers import hub, onnx_models, remote_media, remote_models, torch_models
from whyserve.models.importers import preprocessing as steps
from whyserve.models.importers.labelling import name_labels, read_network, read_truths
from whyserve.models.importers.media_examples import Kept, Pictures, Texts, holds_texts
from whyserve.models.importers.preprocessing import Tokenizing, bad_preprocessing
from whyserve.models.importers.sources import HUB_PREFIXES, packages_of
from whyserve.models.importers.torch_graphs import export
from whyserve.models.importers.trace import Hints, unsupported
from whyserve.models.links import Link
from whyserve.models.manifest import CHECKS, NETWORK, ONNX
from whyserve.models.media_model import differ
from whyserve.models.networks import devices
from whyserve.models.networks.graph import Graph
from whyserve.models.networks.survey import squash, survey
from whyserve.models.reference import REFERENCE, Reference
from whyserve.models.remote.settings import RemoteSettings
from whyserve.models.scorers import OnnxScorer, Scorer, TorchScorer, has_channels_last
from whyserve.models.words import TOKENIZER, Splitter

_CHECKED = 4
_LABELLED = 200  # examples in which a remote model's labels are looked for
_PROBES = ("Yes", "It rained all day, but we didn't mind.", "The 2nd train left at 9, and it was late again!")


@dataclass(frozen=True)
class _Stored:
    """A model's stored form, read back, beside the original."""

    files: dict[str, bytes]
    scorer: Scorer
    original: Callable[[np.ndarray], np.ndarray]
    squashed: bool
    fields: dict[str, Any]


class MediaSource:
    """`examples` can be counted and labelled before `convert` is called."""

    def __init__(self, model: Any, data: Any, preprocessing: Any, label_column: str | None) -> None:
        ref = model if isinstance(model, str) else None
        model, config = hub.load(ref) if ref else (model, None)
        self._model, self._packages = model, packages_of(model)
        self._is_onnx, self._is_remote = isinstance(model, onnx.ModelProto), isinstance(model, RemoteSettings)
        self._kind = ref or ("ONNX model" if self._is_onnx else f"torch {type(model).__name__}")
        if ref and Path(ref.partition(":")[2]).expanduser().is_dir():  # callers see the source, and need no path
            self._kind = f"{ref.partition(':')[0]}:{Path(ref.partition(':')[2]).resolve().name}"
        if self._is_remote:
            self._kind, self._axes = remote_models.kind_of(model), remote_media.input_axes(model)
        else:
            self._axes = onnx_models.input_axes(model) if self._is_onnx else torch_models.input_axes(model)
        self._outputs, origin = hub.Outputs(), None
        if config is not None or "transformers" in self._packages:
            config = config or model.config
            self._outputs, origin = hub.transformers_outputs(config), ref or f"hf:{config.name_or_path}"
        elif hasattr(model, "pretrained_cfg"):
            self._outputs = hub.timm_outputs(model)
        self._stated = preprocessing is not None
        self._steps = (
            _read_preprocessing(preprocessing) if self._stated else self._own_steps(origin, data, label_column)
        )
        self.examples = Texts(data, label_column) if isinstance(self._steps, Tokenizing) else Pictures(data)
        if isinstance(self.examples, Pictures) and label_column is not None:
            raise FailedPrecondition("INVALID_LABELS", "label_column: pictures are labelled by their subfolders")

    def _own_steps(self, origin: str | None, data: Any, label_column: str | None) -> hub.Steps | None:
        if self._is_remote:
            return remote_media.own_steps(self._model, data, label_column)
        if origin and origin != "hf:":
            return hub.preprocessing_of(origin)
        if hasattr(self._model, "pretrained_cfg"):
            return hub.timm_preprocessing(self._model)
        if holds_texts(data) or len(self._axes) == 2 or getattr(self._model, "main_input_name", "") == "input_ids":
            raise bad_preprocessing('a text model needs its tokenizer, or "hf:ID" of a model or folder that has it')
        return None

    def _known_shape(self, pictures: Pictures) -> tuple[int | None, ...]:
        """The channels, height and width, as far as the model or preprocessed data tells them."""
        if isinstance(pictures.items, np.ndarray):
            return pictures.items.shape[1:]
        axes, named = self._axes or [None] * 4, self._is_onnx or self._is_remote
        channels, *size = (axes[3], *axes[1:3]) if named and has_channels_last(axes) else axes[1:]
        return channels or (None if self._is_remote else torch_models.first_channels(self._model)), *size

    def _image_input(self, pictures: Pictures) -> ImageInput:
        """docs/models.md tabulates these cases."""
        shape, given = self._known_shape(pictures), self._steps

        def stated(fields: Mapping[str, Any]) -> ImageInput:
            sized = "size" in fields or None not in shape[1:]
            return steps.stated(fields, shape if sized else (shape[0], *(pictures.size() or (None, None))))

        given = stated(given) if isinstance(given, Mapping) else given
        if isinstance(given, ImageInput):
            if all(theirs in (None, ours) for theirs, ours in zip(shape, given.shape, strict=True)):
                return given
            if self._stated or not pictures.preprocessed:
                raise bad_preprocessing(f"it gives {list(given.shape)}, and the model or its data has {list(shape)}")
        if isinstance(pictures.items, np.ndarray):
            plain = given is None and shape[0] in (1, 3) and 0 <= pictures.items.min() <= pictures.items.max() <= 1
        else:
            plain = bool(len(pictures)) and "torchvision" not in self._packages
        if plain:
            return stated({})
        if None in shape:
            raise bad_preprocessing(f"say how the {self._kind} wants its pictures, for example with 'imagenet'")
        return ImageInput.model_validate(dict(zip(("channels", "height", "width"), shape, strict=True)))

    def _store(self, image: ImageInput | None, example: np.ndarray, pad: int) -> _Stored:
        shape = image.shape if image else None
        if self._is_onnx:
            graph, squashed = onnx_models.scores_only(self._model)
            scorer = OnnxScorer(content := graph.SerializeToString(), shape, pad)
            return _Stored({ONNX: content}, scorer, scorer.on_arrays, squashed, {"family": "onnx"})
        model, original = torch_models.prepare(self._model)
        _run_original(original, example, self._kind)
        network = export(model, example)
        fields = {"family": "torch", "network": survey(network, text=image is None)}
        stored = TorchScorer(Graph.load(content := network.dump()), shape, devices.cpu())
        return _Stored({NETWORK: content}, stored, original, _bounded(network), fields)

    def convert(self, hints: Hints) -> tuple[dict[str, Any], dict[str, bytes]]:
        """The manifest's fields, and the files."""
        fields: dict[str, Any] = {}
        image, files, pad = None, {}, 0
        if isinstance(self.examples, Pictures):
            fields["image"] = image = self._image_input(self.examples)
            kept = self.examples.keep(image)
            noise = np.random.default_rng(0).random((3, int(np.prod(image.shape))), np.float32)
            probes = np.vstack([kept.rows(slice(_CHECKED)), noise]) if len(kept.positions) else noise
            example = probes[:2].reshape(2, *image.shape)
        else:
            assert isinstance(self._steps, Tokenizing)
            text, files[TOKENIZER] = self._steps.spec, self._steps.content
            fixed = self._axes[1] if (self._is_onnx or self._is_remote) and len(self._axes) == 2 else None
            fields["text"] = text = text.model_copy(update={"max_tokens": fixed or text.max_tokens})
            splitter, pad = Splitter(self._steps.content, text.max_tokens), text.fillers.get("pad", 0)
            kept = self.examples.keep(splitter, 2 * text.max_tokens)
            probes = _text_probes(splitter, kept, text.max_tokens)
            example = np.resize(probes[-1, : min(7, text.max_tokens)], (2, min(7, text.max_tokens))).astype(np.int64)
        if self._is_remote:
            tokens = isinstance(self._steps, Tokenizing) and self._stated
            sample = np.vstack([probes, kept.rows(slice(_LABELLED))]) if len(kept.positions) else probes
            scorer, classes = remote_media.connect(
                self._model, image, files.get(TOKENIZER, b""), pad, tokens, sample, hints
            )
            remote = {"family": "remote", "remote": scorer.caller.settings}
            stored, self._outputs = (
                _Stored({}, scorer, scorer.on_arrays, False, remote),
                hub.Outputs(names=classes or None),
            )
        else:
            stored = self._store(image, example, pad)
        native = self._check(stored, probes)
        hints = replace(hints, truths=None if hints.truths is None else hints.truths[kept.positions])
        known = self._outputs.link if hints.task in (None, (self._outputs.link or [None])[0]) else None
        if self._is_remote:
            known = remote_models.read_scores(hints, native, bool(self._outputs.names))
        task, link_name = known or read_network(hints, native, stored.squashed, len(self._outputs.names or ()) > 1)
        link = Link(link_name, task)

        def predict() -> np.ndarray:
            parts = [stored.scorer.run(kept.rows(part), Work()) for part in spans(len(kept.positions), 64)]
            return link.scores(np.concatenate(parts))

        labels, label_type = name_labels(self._outputs.names, hints, task, link.scores(native).shape[1], predict)
        fields |= {"source": self._kind, "task": task, "labels": labels, "label_type": label_type, "link": link_name}
        files[CHECKS] = safetensors.numpy.save({"rows": probes[:1], "native": native[:1]})
        files[REFERENCE] = Reference(kept.stored, kept.stored[:0], read_truths(hints.truths, labels, task)).dump()
        return fields | stored.fields | {"reference_rows": len(kept.positions)}, files | stored.files

    def _check(self, stored: _Stored, probes: np.ndarray) -> np.ndarray:
        """The original's scores, which the stored form must give too: for each input alone, and in a batch."""
        expected: dict[int, np.ndarray] = {}
        for positions, batch in stored.scorer.batches(probes):
            expected.update(zip(positions.tolist(), _run_original(stored.original, batch, self._kind), strict=True))
        if len({scores.shape for scores in expected.values()}) > 1:
            raise unsupported("the model gives scores for each token", "add one that classifies a whole text")
        native = np.array([expected[at] for at in range(len(probes))], float)
        try:
            batch, first = (stored.scorer.run(rows, Work()) for rows in (np.vstack([probes, probes[:1]]), probes[:1]))
            problem = "gives other scores" if differ(batch[:-1], native) or differ(first, native[:1]) else ""
        except (RuntimeError, IndexError) as error:
            problem = f"fails ({str(error)[:200]})"
        if problem:
            raise FailedPrecondition(
                "CONVERSION_MISMATCH",
                f"the stored form of this {self._kind} {problem}, so nothing was stored; its forward pass must treat "
                "inputs apart, at any batch size and text length, and an exported one needs those axes dynamic",
                "model",
            )
        return native


def _bounded(network: Any) -> bool:
    """Whether it ends in a step that gives probabilities, and not their logarithms."""
    last = squash(network)
    return last is not None and "log" not in last.op


def _run_original(original: Callable[[np.ndarray], np.ndarray], inputs: np.ndarray, kind: str) -> np.ndarray:
    try:
        scores = original(inputs)
    except WhyserveError:
        raise
    except Exception as error:  # the user's code may raise anything
        problem = f"the {kind} itself fails on inputs of shape {list(inputs.shape[1:])} ({str(error)[:300]})"
        raise FailedPrecondition("MODEL_FAILS", f"{problem}; check `preprocessing` and the data", "model") from error
    if not np.isfinite(scores).all():
        raise FailedPrecondition("MODEL_FAILS", f"the {kind} gives NaN or infinity", "model")
    if sum(length > 1 for length in scores.shape[1:]) > 1:
        raise unsupported(f"the {kind} gives {list(scores.shape[1:])} values an input", "add a classifier or regressor")
    return scores.reshape(len(inputs), -1)


def _text_probes(splitter: Splitter, kept: Kept, most: int) -> np.ndarray:
    """Short texts, some of the user's, and last one of the greatest length."""
    own = Texts(list(_PROBES), None).keep(splitter, 2 * most).rows(slice(None))
    tokens = own[-1, :most]
    longest = np.concatenate([np.resize(tokens[tokens >= 0][:-1], most - 1), tokens[tokens >= 0][-1:], [-1] * most])
    return np.vstack([own, kept.rows(slice(_CHECKED)), longest]).astype(np.float32)


def _read_preprocessing(given: Any) -> hub.Steps | Mapping[str, Any]:
    if isinstance(given, str) and given.lstrip().startswith("{"):
        try:
            given = json.loads(given)
        except json.JSONDecodeError as error:
            raise bad_preprocessing(f"it is not valid JSON: {error}") from None
    if isinstance(given, Mapping):
        return given
    if given == "imagenet":
        return steps.IMAGENET
    if isinstance(given, str) and given.startswith(HUB_PREFIXES):
        return hub.preprocessing_of(given)
    if hasattr(given, "model_max_length") or hasattr(given, "token_to_id"):
        return steps.from_tokenizer(given)
    if "transformers" in packages_of(given):
        return steps.from_image_processor(given)
    if "torchvision" in packages_of(given):
        return steps.from_transform(given)
    forms = "'imagenet', 'timm:ID', 'hf:ID', settings such as {\"size\": 224}, a torchvision transform or a tokenizer"
    raise bad_preprocessing(f"expected {forms}; got {quote(given)}")
