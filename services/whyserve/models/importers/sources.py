"""Opens a user's model, live or from a file, with the importer for its library."""

import os
from importlib import import_module
from pathlib import Path
from typing import Any

from whyserve.core.errors import InvalidArgument, WhyserveError, cannot_read
from whyserve.models.importers.media_examples import holds_images, holds_texts
from whyserve.models.importers.trace import Source, unsupported

HUB_PREFIXES = ("timm:", "hf:")
# By the package that defines a base class; each module has a `source(model)`.
_IMPORTERS = {
    "sklearn": "sklearn_models",
    "xgboost": "xgboost_models",
    "lightgbm": "lightgbm_models",
    "torch": "torch_models",
    "onnx": "onnx_models",
}


def packages_of(model: object) -> set[str]:
    return {kind.__module__.partition(".")[0].removesuffix("_ml_pb2") for kind in type(model).__mro__}


def read(model: Any) -> Any:
    """A file's model. A live one, and a name on the hub, stay as they are."""
    on_hub = isinstance(model, str) and model.startswith(HUB_PREFIXES)
    return _read(Path(model)) if isinstance(model, str | os.PathLike) and not on_hub else model


def takes_media(model: Any, data: Any, preprocessing: Any) -> bool:
    """Whether it is a model of images or texts."""
    packages = packages_of(model)
    importer = next((_IMPORTERS[package] for package in ("torch", "onnx") if package in packages), None)
    if importer is None and not isinstance(model, str):
        if preprocessing is not None:
            raise unsupported("`preprocessing` is for torch and ONNX models of images or text", "leave it out")
        return False
    if importer is None or preprocessing is not None or packages & {"timm", "transformers"} or holds_images(data):
        return True
    axes = import_module(f"{__package__}.{importer}").input_axes(model)
    return len(axes) == 4 or holds_texts(data) or (data is None and "torchvision" in packages)


def open_source(model: Any) -> Source:
    for package, importer in _IMPORTERS.items():
        if package in packages_of(model):
            return import_module(f"{__package__}.{importer}").source(model)
    advice = "whyserve takes scikit-learn, XGBoost, LightGBM, ONNX and torch models"
    if isinstance(model, dict):
        advice = "if it is a state dict, load it into its module and save the whole module"
    raise unsupported(f"a {type(model).__name__} is no model that can be stored", advice)


def _read(path: Path) -> Any:
    if path.is_dir():
        raise InvalidArgument("UNREADABLE_FILE", f"{path} is a folder; write hf:{path} or timm:{path}", "model")
    try:
        with path.open("rb") as file:
            start = file.read(16).removeprefix(b"\xef\xbb\xbf").lstrip()
    except OSError as error:
        raise cannot_read(path, error, "model") from None
    try:
        if path.suffix.lower() == ".onnx":
            return import_module("onnx").load(path)
        if start.startswith(b"{"):
            return import_module("xgboost").Booster(
                model_file=bytearray(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
            )
        if start.startswith(b"tree"):
            return import_module("lightgbm").Booster(model_str=path.read_text("utf-8-sig"))
        if start.startswith(b"PK"):
            return import_module(f"{__package__}.torch_models").read(path)
        return import_module("joblib").load(path)
    except WhyserveError:
        raise
    except (ImportError, AttributeError) as error:
        message = f"{path} needs code that is not here ({error}); put it on PYTHONPATH, or call whyserve.add_model"
        raise InvalidArgument("UNREADABLE_FILE", message, "model") from error
    except Exception as error:  # each library has errors of its own
        kinds = "a pickle or joblib file, an XGBoost or LightGBM model, an .onnx file or a saved torch module"
        message = f"{path} is not {kinds} ({type(error).__name__}: {str(error).partition(chr(10))[0][:200]})"
        raise InvalidArgument("UNREADABLE_FILE", message, "model") from error
