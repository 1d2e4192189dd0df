"""timm and transformers models, from the hub, a folder or memory, with their preprocessing and labels."""

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from whyserve.core.card import TaskKind
from whyserve.core.errors import NotFound, WhyserveError
from whyserve.core.pictures import ImageInput
from whyserve.models.importers.preprocessing import Tokenizing, from_image_processor, from_tokenizer, from_transform
from whyserve.models.importers.quiet import without_logs
from whyserve.models.importers.trace import class_task, unsupported
from whyserve.models.links import LinkName

_DAY = 86_400
_ONNX_FILES = ("model.onnx", "onnx/model.onnx")
Steps = ImageInput | Tokenizing


@dataclass(frozen=True)
class Outputs:
    """What a model's own configuration says of its scores."""

    names: list[Any] | None = None
    link: tuple[TaskKind, LinkName] | None = None


@contextlib.contextmanager
def _fetching(ref: str) -> Iterator[None]:
    from huggingface_hub import constants

    # Some mirrors tell their users to set decades, which overflows in the hub's HTTP client.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _DAY)
    try:
        with without_logs(logging.WARNING):
            yield
    except WhyserveError:
        raise
    except Exception as error:  # the hub, its client and the libraries each have errors of their own
        cause = " ".join(str(error).split())[:300]
        advice = "check the name or folder, and for a private model the token"
        raise NotFound("SOURCE_NOT_FOUND", f"model: cannot load {ref} ({cause}); {advice}", "model") from error


def _location(ref: str) -> str:
    name = ref.partition(":")[2]
    return str(Path(name).expanduser()) if name.startswith("~") else name


def _timm_name(ref: str) -> str:
    name = _location(ref)
    return f"local-dir:{name}" if Path(name).is_dir() else f"hf-hub:{name}" if "/" in name else name


def _config(ref: str) -> Any:
    import transformers

    transformers.utils.logging.disable_progress_bar()
    return transformers.AutoConfig.from_pretrained(_location(ref), trust_remote_code=False)


def _takes_text(config: Any) -> bool:
    return getattr(config, "vocab_size", None) is not None


def load(ref: str) -> tuple[Any, Any]:
    """The model that "timm:ID" or "hf:ID" names, and the `transformers` configuration if it has one."""
    with _fetching(ref):
        if ref.startswith("timm:"):
            import timm

            return timm.create_model(_timm_name(ref), pretrained=True), None
        import onnx
        import transformers

        config, folder = _config(ref), Path(_location(ref))
        graphs = [folder / name for name in _ONNX_FILES if (folder / name).is_file()]
        if graphs and not any(folder.glob("*.safetensors")) and not any(folder.glob("pytorch_model*")):
            return onnx.load(graphs[0]), config
        kind = "Sequence" if _takes_text(config) else "Image"
        model, report = getattr(transformers, f"AutoModelFor{kind}Classification").from_pretrained(
            _location(ref), trust_remote_code=False, output_loading_info=True
        )
    if missing := sorted(report["missing_keys"]):
        raise unsupported(f"{ref} has no trained {missing[0]}, so its answers would be random", "name a classifier")
    return model, config


def preprocessing_of(ref: str) -> Steps:
    with _fetching(ref):
        if ref.startswith("timm:"):
            import timm

            return timm_preprocessing(timm.create_model(_timm_name(ref), pretrained=False))
        import transformers

        location = _location(ref)
        if Path(location).is_dir() and not Path(location, "config.json").exists():
            text, positions = not Path(location, "preprocessor_config.json").exists(), None
        else:
            text, positions = _takes_text(config := _config(ref)), _positions(config)
        if not text:
            return from_image_processor(
                transformers.AutoImageProcessor.from_pretrained(location, trust_remote_code=False)
            )
        tokenizer = transformers.AutoTokenizer.from_pretrained(location, trust_remote_code=False)
        if len(tokenizer) <= len(tokenizer.all_special_ids):  # what transformers makes of a folder without one
            raise unsupported(f"{ref} has no tokenizer", "save it beside the model, or name one in `preprocessing`")
        return from_tokenizer(tokenizer, positions)


def _positions(config: Any) -> int | None:
    """RoBERTa and its kin keep two positions for padding."""
    count = getattr(config, "max_position_embeddings", None)
    return count - 2 if count and count % 128 == 2 else count


def timm_preprocessing(model: Any) -> ImageInput:
    import timm.data

    return from_transform(timm.data.create_transform(**timm.data.resolve_model_data_config(model)))


def timm_outputs(model: Any) -> Outputs:
    import timm.data

    if not model.num_classes:
        raise unsupported("the model has no classifier", "name weights that were trained on labels")
    names = model.pretrained_cfg.get("label_names")
    if not names and (subset := timm.data.infer_imagenet_subset(model)):
        names = list(map(timm.data.ImageNetInfo(subset).index_to_description, range(model.num_classes)))
    names = list(names.values()) if isinstance(names, dict) else names
    return Outputs(_distinct(names) if names and len(names) == model.num_classes else None)


def transformers_outputs(config: Any) -> Outputs:
    names = [config.id2label[at] for at in range(config.num_labels)]
    own = None if names == [f"LABEL_{at}" for at in range(len(names))] else _distinct(names)
    if config.problem_type == "multi_label_classification":
        return Outputs(own, ("multiclass", "sigmoid"))
    if config.problem_type == "regression":
        return Outputs(own, ("regression", "identity"))
    return Outputs(own, (class_task(len(names)), "softmax") if len(names) > 1 else None)


def _distinct(names: list[Any]) -> list[Any]:
    """ImageNet has the bird and the machine both as "crane"."""
    texts = list(map(str, names))
    return [name if texts.count(str(name)) == 1 else f"{name} ({at})" for at, name in enumerate(names)]
